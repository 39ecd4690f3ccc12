"""A running `sedum serve`, and plain HTTP to it."""

import http.client
import json
import os
import re
import subprocess
from pathlib import Path

import openai
from cli.harness import PATIENCE, STOP_SIGNAL, WINE_BUILD, wines_own_bytes
from support.system import require_linux

CHAT = "/v1/chat/completions"


def chat(content="hi", **keys):
    return {"messages": [{"role": "user", "content": content}], **keys}


def events_in(body):
    """The data of each server-sent event."""
    lines = [line for line in body.decode().split("\n\n") if line and not line.startswith(":")]
    assert all(line.startswith("data: ") for line in lines)
    return [line if line == "data: [DONE]" else json.loads(line[6:]) for line in lines]


def text_in(body):
    """The text of a stream that has ended well."""
    *chunks, last = events_in(body)
    assert last == "data: [DONE]", last
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


def refusal(response, status):
    assert response.status == status, response.body
    assert response.json["error"].keys() == {"message", "type", "param", "code"}
    return response.json["error"]


class Server:
    def __init__(self, binary, home, *arguments, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.endswith("_API_KEY")}
        inherited |= {"HF_HOME": f"{home}/huggingface"}  # Not the developer's token or cache.
        self.process = subprocess.Popen(
            [binary, "serve", *map(str, arguments), "--port", "0", "--json"],
            env=inherited | {"SEDUM_HOME": str(home), "HF_HUB_OFFLINE": "1"} | variables,
            stdout=subprocess.PIPE,
        )
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        """Under the sanitizers, a clean exit also means no leak."""
        self.process.send_signal(STOP_SIGNAL)
        try:
            assert kind or self.process.wait(PATIENCE) == 0
        finally:
            self.process.kill()

    def openai(self, key="none"):
        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(
            base_url=self.url + "/v1", api_key=key, max_retries=0, http_client=direct
        )

    def send(self, body=None, path=CHAT, method=None, **headers):
        """Gives the connection, without waiting for an answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = json.dumps(body) if isinstance(body, dict | list) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
        return connection

    def ask(self, *arguments, **options):
        """The response, with its bytes as `body`, and as `json` if that is what they are."""
        connection = self.send(*arguments, **options)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        is_json = response.getheader("Content-Type") == "application/json"
        response.json = json.loads(response.body) if is_json else None
        return response

    def status(self):
        return self.ask(path="/api/status").json

    def load(self):
        return tuple(self.status()["requests"].values())

    def private_kilobytes(self):
        return self.kilobytes("RssAnon")

    def peak_mebibytes(self):
        # Wine's sockets, and its side of each thread, are beyond what a run that does nothing has.
        wines_share = wines_own_bytes(self.process.args[0]) / 2**20 + (3 if WINE_BUILD else 0)
        return self.kilobytes("VmHWM") / 1024 - wines_share

    def kilobytes(self, name):
        require_linux("/proc")
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s*(\d+)", status)[1])
