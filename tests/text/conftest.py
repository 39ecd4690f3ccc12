import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SEDUM_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()


class Probe:
    """Sedum's text layer, reached through text_probe."""

    def __init__(self, process, folder):
        self.process = process
        self.folder = folder

    def ask(self, **request):
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    def load(self, tokenizer_json):
        path = self.folder / "tokenizer.json"
        path.write_bytes(tokenizer_json.encode())
        return self.ask(load=str(path))["size"]

    def encode(self, text, **options):
        return self.ask(encode=text, **options)["ids"]

    def decode(self, ids):
        return self.ask(decode=ids)["text"]

    def render(self, template, messages, **options):
        return self.ask(render=template, messages=messages, **options)


@pytest.fixture
def probe(tmp_path):
    command = [BUILD / "tests" / "text" / "text_probe"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Probe(process, tmp_path)
    assert process.returncode == 0
