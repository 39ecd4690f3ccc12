import json
import subprocess

import pytest
from support import library

NEVER = -50


@pytest.fixture(scope="module")
def model(tiny_model):
    return library.Model(tiny_model)


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """Two kinds of request, which even a random model's hidden states tell apart."""
    path = tmp_path_factory.mktemp("examples") / "examples.jsonl"
    lines = [
        {
            "prompt": f"{index} " + ("zzzzzzzzzzzz" if index % 3 else "the quick brown fox"),
            "needs_cloud": index % 3 > 0,
        }
        for index in range(60)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture(scope="session")
def fitted(sedum_binary, tiny_model, examples):
    path = examples.parent / "fitted.json"
    options = ["--data", examples, "--max-tokens", "10", "-o", path]
    subprocess.run(
        [sedum_binary, "calibrate", tiny_model, *options], check=True, capture_output=True
    )
    return path


@pytest.fixture
def calibration(fitted, tmp_path):
    """Writes one whose stages give these log-odds, or weigh these features."""

    def write(**stages):
        file = json.loads(fitted.read_text())
        for stage in file["odds"]:
            odds = stages.get(stage, NEVER)
            file["odds"][stage] = odds if isinstance(odds, dict) else {"bias": odds}
        path = tmp_path / "calibration.json"
        path.write_text(json.dumps(file))
        return path

    return write
