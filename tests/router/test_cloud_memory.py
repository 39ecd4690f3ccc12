"""The kernel's peak for the command, with a cloud and while a probe is fitted."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from router.hosting import event, words

MEBIBYTE = 1 << 20
FLOODS = {
    "tokens": words(" word").encode() * 4096,
    "sentences": words(" word" * 50_000).encode(),
    "one line": b"a" * MEBIBYTE,
    "values": event(padding=[[]] * 300_000).encode(),
}


@contextlib.contextmanager
def flooding(flood):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            with contextlib.suppress(OSError):
                for _ in range(100 * MEBIBYTE // len(flood)):
                    self.wfile.write(flood)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_keeps_to_the_ceiling(sedum, tiny_model, flood):
    with flooding(FLOODS[flood]) as url:
        run = ("run", tiny_model, "hi", "--route", "cloud", "--cloud-url", url, "--memory", "40MiB")
        done = sedum.json(*run, "--max-tokens", 4)
    assert done["usage"]["completion_tokens"] <= 4
    assert done["route"]["served_by"] == ("cloud" if flood in ("tokens", "sentences") else "device")
    assert done["memory"]["peak_bytes"] < 40 * MEBIBYTE * 1.05


def test_an_endless_answer_ends_at_the_ceiling(sedum, tiny_model):
    with flooding(FLOODS["sentences"]) as url:
        run = ("run", tiny_model, "hi", "--route", "cloud", "--cloud-url", url, "--memory", "40MiB")
        done = sedum.json(*run, "--context", 64)
    assert "more than there is memory for" in done["route"]["reason"]
    assert done["memory"]["peak_bytes"] < 40 * MEBIBYTE * 1.05


def test_fitting_is_refused_before_it_starts_if_it_would_not_fit(sedum, tiny_model, tmp_path):
    lines = (json.dumps({"prompt": str(n), "needs_cloud": n % 2 == 0}) for n in range(5000))
    (tmp_path / "examples").write_text("\n".join(lines))
    options = ("--data", tmp_path / "examples", "--max-tokens", 1, "--memory", "60MiB")
    least = re.search(r"would do is (\d+) MiB", sedum.fails("calibrate", tiny_model, *options))[1]
    # A triangle of doubles, for the 3,500 that are fitted to.
    assert int(least) * MEBIBYTE > 3500**2 * 8 / 2
