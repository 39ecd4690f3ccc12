"""A Hub on loopback that serves one folder as every repository, and misbehaves on request."""

import contextlib
import hashlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0" * 20
WEIGHTS = "model.safetensors"


@dataclass
class Response:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # The connection is dropped after this much of the body.
    stalls: bool = False  # At the cut it is held open instead, until the server is closed.


class MockHub:
    def __init__(self, folder):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.commit = COMMIT
        self.requests = []
        self.on_weights = lambda response: response
        self.closing = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.hub = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def weight_requests(self, header):
        """That header of each request for the weights."""
        return [headers[header] for path, headers in self.requests if path.endswith(WEIGHTS)]

    def entry(self, name):
        content = self.files[name]
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        entry = {"type": "file", "path": name, "size": len(content), "oid": blob}
        if name.endswith((".safetensors", ".sedum", ".gguf")):
            digest = hashlib.sha256(content).hexdigest()
            entry["lfs"] = {"size": len(content), "oid": digest, "pointerSize": 130}
        return entry

    def listing(self, folder):
        names = [name.removeprefix(folder) for name in self.files if name.startswith(folder)]
        folders = sorted({name.split("/")[0] for name in names if "/" in name})
        return [self.entry(folder + name) for name in names if "/" not in name] + [
            {"type": "directory", "path": folder + name, "oid": COMMIT} for name in folders
        ]

    def answer(self, path, headers):
        self.requests.append((path, headers))
        if path.startswith("/api/models/missing/"):
            return Response(status=401, headers={"X-Error-Code": "RepoNotFound"})
        path = path.partition("?")[0]
        if path.endswith("/revision/main"):
            return Response(json.dumps({"id": "owner/tiny", "sha": self.commit}).encode())
        if f"/tree/{self.commit}" in path:
            folder = path.partition(f"/tree/{self.commit}")[2][1:]
            return Response(json.dumps(self.listing(folder and f"{folder}/")).encode())

        name = path.replace("/main/", f"/{self.commit}/").partition(f"/resolve/{self.commit}/")[2]
        content = self.files[name]
        response = Response(content)
        if headers["Range"]:
            first = int(headers["Range"].removeprefix("bytes=").removesuffix("-"))
            part = f"bytes {first}-{len(content) - 1}/{len(content)}"
            response = Response(content[first:], 206, {"Content-Range": part})
        return self.on_weights(response) if name == WEIGHTS else response


class QuietHandler(BaseHTTPRequestHandler):
    """Any page may call it, as it may the real services."""

    protocol_version = "HTTP/1.1"

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Access-Control-Allow-Headers", "Authorization, Content-Type, Range")
        super().end_headers()

    def do_OPTIONS(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Handler(QuietHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        response = self.server.hub.answer(self.path, self.headers)
        self.send_response(response.status)
        for name, value in {"Content-Length": len(response.body), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body[: response.cut_at])
        self.close_connection = response.cut_at is not None
        if response.stalls:
            self.server.hub.closing.wait()

    def do_HEAD(self):
        """As huggingface_hub asks for a file's commit and digest."""
        hub = self.server.hub
        entry = hub.entry(self.path.partition("/resolve/")[2].partition("/")[2])
        self.send_response(200)
        self.send_header("X-Repo-Commit", hub.commit)
        self.send_header("ETag", f'"{entry.get("lfs", entry)["oid"]}"')
        self.send_header("Content-Length", entry["size"])
        self.end_headers()
