"""The command and the server, through libcurl, with a second server on loopback as the cloud."""

import json
import select
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cli.harness import PATIENCE
from router.hosting import ANSWER, words
from server.client import Server, chat, events_in

SCHEMA = {
    "type": "object",
    "properties": {"n": {"enum": [1, 2]}},
    "required": ["n"],
    "additionalProperties": False,
}
SHORT = ("--max-tokens", 12)


@pytest.fixture(scope="module")
def cloud(sedum_binary, tiny_checkpoint, tmp_path_factory):
    """It has other weights than the device's, being at another precision."""
    home = tmp_path_factory.mktemp("cloud")
    options = ("--quant", "f32", "--alias", "big", "--api-key", "sk-secret")
    with Server(sedum_binary, home, tiny_checkpoint, *options) as server:
        yield server


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def mock(*responses, certificate=None):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            code, headers, body = responses[min(len(server.keys), len(responses) - 1)]
            server.keys.append(self.headers["Authorization"])
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())
            server.may_close.wait(PATIENCE)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.keys, server.url = (
        [],
        f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}",
    )
    server.may_close = threading.Event()
    server.may_close.set()
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def url_of(listening):
    return f"http://127.0.0.1:{listening.getsockname()[1]}"


def was_called(listening):
    return bool(select.select([listening], [], [], 0)[0])


def test_the_command_hands_off_text_schemas_and_tools(
    sedum, tiny_model, cloud, calibration, tmp_path
):
    sedum.environment["SEDUM_CLOUD_API_KEY"] = "sk-secret\n"
    routing = (
        "--cloud-url",
        cloud.url,
        "--cloud-model",
        "big",
        "--calibration",
        calibration(prompt=50),
    )
    run = ("run", tiny_model, "hi", *routing)
    direct = cloud.ask(chat(max_tokens=12), Authorization="Bearer sk-secret").json
    done = sedum.json(*run, *SHORT)
    assert done["text"] == direct["choices"][0]["message"]["content"]
    assert (done["backend"], done["route"]["served_by"], done["route"]["model"]) == (
        "cloud",
        "cloud",
        direct["model"],
    )
    assert done["usage"]["completion_tokens"] == direct["usage"]["completion_tokens"]
    assert (
        b"[cloud: the request looks too hard for the device; confidence 0.00]"
        in sedum.run(*run, *SHORT).stderr
    )

    (tmp_path / "schema").write_text(json.dumps(SCHEMA))
    (tmp_path / "tools").write_text(json.dumps({"name": "pick", "parameters": SCHEMA}))
    done = sedum.json(*run, "--schema", tmp_path / "schema")
    assert done["backend"] == "cloud" and json.loads(done["text"])["n"] in (1, 2)
    done = sedum.json(*run, "--tools", tmp_path / "tools", "--tool-choice", "pick")
    assert (done["backend"], done["finish_reason"], done["tool_calls"][0]["name"]) == (
        "cloud",
        "tool_calls",
        "pick",
    )

    sedum.environment["SEDUM_CLOUD_API_KEY"] = "sk-wrong"
    assert "answered 401" in sedum.json(*run, *SHORT)["route"]["reason"]


def test_the_server_restarts_only_those_who_can_take_it(
    sedum_binary, tiny_model, cloud, calibration, tmp_path
):
    options = ("--cloud-url", cloud.url, "--calibration", calibration(whole=50))
    request = chat(max_tokens=12, temperature=1, seed=5)
    with Server(
        sedum_binary, tmp_path, tiny_model, *options, SEDUM_CLOUD_API_KEY="sk-secret"
    ) as server:
        whole = server.openai().chat.completions.create(model="tiny", **request)
        assert whole.route["served_by"] == "cloud"
        *chunks, last, _ = events_in(server.ask(request | {"stream": True}).body)
        assert last["route"]["served_by"] == "device" and "restart" not in json.dumps(chunks)

        *chunks, last, _ = events_in(server.ask(request | {"stream": True, "restart": True}).body)
        deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
        (restart,) = (index for index, delta in enumerate(deltas) if "restart" in delta)
        assert (
            "".join(delta["content"] for delta in deltas[restart + 1 :])
            == whole.choices[0].message.content
        )
        assert server.status()["cloud"]["used_tokens"] == 2 * whole.usage.total_tokens
        assert "sk-secret" not in json.dumps(server.status())
        choices = server.ask(request | {"n": 2}).json["choices"]
        assert [choice["route"]["served_by"] for choice in choices] == ["cloud"] * 2


def test_no_connection_is_opened_unless_it_may_be(sedum, tiny_model, calibration, listener):
    """Any that was would wait in the listener's queue, be it the cloud's or a proxy's."""
    url = url_of(listener)
    sedum.environment |= {
        "all_proxy": url,
        "HF_ENDPOINT": url,
        "HF_HUB_OFFLINE": "0",
        "SEDUM_CLOUD_API_KEY": "k",
    }
    run = ("run", tiny_model, "hi", *SHORT)
    routing = ("--cloud-url", url, "--calibration", calibration(prompt=50), "--cloud-timeout", 0.1)
    codes = [
        sedum.json(*run, *options)["route"]["code"]
        for options in [
            (),
            ("--route", "auto"),
            (*routing, "--private"),
            (*routing, "--route", "local"),
        ]
    ]
    assert codes == ["no_cloud", "no_cloud", "private", "asked"]
    assert not was_called(listener)
    assert "was silent" in sedum.json(*run, *routing)["route"]["reason"]
    assert was_called(listener)


def test_a_saved_conversation_stays_private(sedum, tiny_model, calibration, listener, tmp_path):
    routing = ("--cloud-url", url_of(listener), "--calibration", calibration(prompt=50))
    run = ("run", tiny_model, "hi", *SHORT, *routing, "--session", tmp_path / "chat")
    assert [sedum.json(*run, *more)["route"]["code"] for more in (["--private"], [], [])] == [
        "private"
    ] * 3
    assert not was_called(listener)


def test_real_faults_are_retried_and_a_redirect_is_not_followed(sedum, tiny_model, listener):
    sedum.environment["SEDUM_CLOUD_API_KEY"] = "sk-secret"
    run = ("run", tiny_model, "hi", *SHORT, "--route", "cloud", "--cloud-url")
    cut = (200, {"Content-Length": "9999"}, words(*"half of"))
    with mock((429, {"Retry-After": "1"}, ""), cut, (200, {}, ANSWER)) as server:
        assert sedum.json(*run, server.url)["text"] == "from afar"
        assert server.keys == ["Bearer sk-secret"] * 3
    with mock(cut) as server:
        server.may_close.clear()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = sedum.start(*run, server.url, **pipes)
        assert process.stdout.read(7) == b"half of"
        server.may_close.set()
        assert b"broke off" in process.communicate(timeout=PATIENCE)[1] and process.returncode == 1
    with mock((307, {"Location": url_of(listener)}, "")) as server:
        assert "answered 307" in sedum.json(*run, server.url)["route"]["reason"]
    assert not was_called(listener)


def test_a_certificate_must_be_trusted(sedum, tiny_model, tmp_path):
    pem = tmp_path / "cloud.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=cloud"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    with mock((200, {}, ANSWER), certificate=pem) as server:
        run = ("run", tiny_model, "hi", *SHORT, "--route", "cloud", "--cloud-url", server.url)
        assert "certificate" in sedum.json(*run)["route"]["reason"] and not server.keys
        sedum.environment["CURL_CA_BUNDLE"] = str(pem)
        assert sedum.json(*run)["text"] == "from afar"
