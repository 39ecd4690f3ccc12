import json
import subprocess

import pytest
from router.hosting import ANSWER, HALF, HALF_SEEN, REQUEST, Router, answers_in
from support import library
from support.library import DONE, TEXT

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
        file = json.loads(fitted.read_text()) | {"opening_tokens": 8}
        unused = file["probes"][0] | {"reads": "call", "odds": {}}
        file["probes"] = [unused]  # Calls are checked only if a probe reads the result.
        for stage in file["odds"]:
            odds = stages.get(stage, NEVER)
            file["odds"][stage] = odds if isinstance(odds, dict) else {"bias": odds}
        path = tmp_path / "calibration.json"
        path.write_text(json.dumps(file))
        return path

    return write


@pytest.fixture
def own(model):
    done = library.Session(model).generate(**REQUEST)
    assert done["usage"]["completion_tokens"] == 20
    return done["text"]


@pytest.fixture
def routed(model, calibration, tmp_path):
    def make(*responses, odds=None, **options):
        router = Router(tmp_path, *responses or [ANSWER], **options)
        return router.prepare(model, calibration(**{"prompt": 50} if odds is None else odds))

    return make


@pytest.fixture
def ask(model):
    def run(router, **keys):
        session = library.Session(model)
        reply = router.start(session, **REQUEST | keys)
        events = [reply.next()]
        while events[-1][0] != DONE:
            if events[-1] == (TEXT, HALF[-1]):
                HALF_SEEN.release()
            events.append(reply.next())
        session.truncate(0)  # It is free again, though the reply is still held.
        route = events[-1][1]["route"]
        return answers_in(events), route["served_by"], route["code"]

    return run
