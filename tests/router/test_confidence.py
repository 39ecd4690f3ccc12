"""What is judged before it is given, where a calibration comes from, and reports."""

import json
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from router import hosting
from router.hosting import ANSWER, END, NO_CLOUD, REQUEST, Router, said
from support import library
from support.library import TOOL_CALL

TOOL = {"name": "send", "parameters": {"properties": {"to": {"enum": ["a", "b"]}}}}
CALLING = {"tools": [TOOL], "tool_choice": "required", "parallel_tool_calls": False}
CALLING |= {"max_tokens": 200}
PATIENCE = 600


def done_of(router, model, **keys):
    return router.start(library.Session(model), **REQUEST | keys).events()[-1][1]


def test_a_short_answer_is_judged_whole_before_any_is_given(routed, ask):
    router = routed(odds={"whole": 50})
    assert ask(router, max_tokens=5) == (["from afar"], "cloud", "unsure")
    assert ask(router, max_tokens=12)[1] == "device"


def test_none_of_a_doubtful_call_is_given(routed, model):
    router = routed(hosting.calls(("send", {"to": "b"})) + END, odds={"call": 50})
    *events, (_, done) = router.start(library.Session(model), **REQUEST | CALLING).events()
    assert (done["route"]["served_by"], done["route"]["code"]) == ("cloud", "unsure")
    assert {data.get("id") for kind, data in events if kind == TOOL_CALL} <= {"c0", None}
    assert "tool call" in done["route"]["reason"]


def test_checking_a_call_leaves_the_reply_and_the_next_turn_as_they_were(routed, model):
    router = routed(odds={"call": {"bias": -3, "denial": 0.01}})
    checked, plain = library.Session(model), library.Session(model)
    done = router.start(checked, **REQUEST | CALLING).events()[-1][1]
    expected = plain.generate(**REQUEST | CALLING)
    assert done["tool_calls"][0]["arguments"] == expected["tool_calls"][0]["arguments"]
    assert 0 < abs(done["route"]["confidence"] - 1 / (1 + np.exp(-3))) < 0.01
    assert len(checked) <= len(plain)
    assert checked.generate(**REQUEST)["text"] == plain.generate(**REQUEST)["text"]


def test_without_a_cloud_a_call_still_has_its_confidence(model, calibration, tmp_path):
    router = Router(tmp_path, url="", flags=NO_CLOUD).prepare(model, calibration(call=2))
    route = done_of(router, model, **CALLING)["route"]
    assert (route["served_by"], route["code"]) == ("device", "no_cloud")
    assert route["confidence"] == pytest.approx(1 / (1 + np.exp(2)), abs=1e-3)
    with pytest.raises(library.SedumError, match="no cloud"):
        done_of(router, model, route="cloud")


def test_no_confidence_is_given_for_what_no_calibration_has_seen(routed, model, tmp_path):
    reply = routed(odds={}).start(library.Session(model), prompt="Hello", max_tokens=3)
    assert reply.events()[-1][1]["route"]["confidence"] is None
    router = Router(tmp_path, ANSWER).prepare(model)
    assert done_of(router, model, route="local")["route"]["confidence"] is None
    assert [each["ready"] for each in router.describe()["calibrations"]] == [False]


def test_what_was_sent_is_shown_even_if_the_cloud_then_fails(routed, model):
    messages = said("Write to ann@example.com")
    for response, side in [(ANSWER, "cloud"), (hosting.status(400), "device")]:
        router = routed(response)
        route = done_of(router, model, messages=messages, show_sent=True)["route"]
        (received,) = router.requests
        assert route["served_by"] == side and "[EMAIL_1]" in route["sent"]
        assert json.loads(route["sent"]).items() <= received.items()
    assert "sent" not in done_of(routed(), model)["route"]
    assert "sent" not in done_of(routed(consent=lambda _: False), model, show_sent=True)["route"]


def test_a_calibration_can_be_shipped_beside_a_model_or_inside_it(
    sedum, tiny_model, examples, fitted, tmp_path
):
    def confidence_with(path, calibration=""):
        model = library.Model(path)
        router = Router(tmp_path / "empty").prepare(model, calibration)
        return done_of(router, model, route="local")["route"]["confidence"]

    beside, inside = shutil.copy(tiny_model, tmp_path / "a.sedum"), tmp_path / "b.sedum"
    shutil.copy(fitted, f"{beside}.calibration.json")
    command = ("calibrate", tiny_model, "--data", examples, "--max-tokens", 10, "-o", inside)
    sedum.text(*command)
    sedum.text("info", inside, "--verify")
    expected = confidence_with(tiny_model, fitted)
    assert expected and confidence_with(beside) == confidence_with(inside) == expected
    assert not (tmp_path / "empty").exists()
    assert "exists" in sedum.fails(*command)
    again = sedum.json("calibrate", inside, *command[2:-2])
    assert len(again["before"]["items"]) == 60 and again["before"]["auroc"] == again["auroc"] == 1


def test_reports_correct_a_calibration_now_and_later(model, calibration, tmp_path):
    base = calibration(prompt=0, opening=0, whole=0)

    def route_for(router, index, is_right):
        prompt = f"{index} " + ("the quick brown fox" if is_right else "zzzzzzzzzzzz")
        return done_of(router, model, messages=said(prompt), route="local")["route"]

    router = Router(tmp_path).prepare(model, base)
    with pytest.raises(library.SedumError, match="5 of each"):
        router.refit(model)
    for index in range(40):
        route = route_for(router, index, index % 2)
        router.report(route["id"], not index % 2)
        router.report(route["id"], index % 2)
    assert route["confidence"] == 0.5 and router.refit(model) == {"reports": 40}
    for each in (router, Router(tmp_path).prepare(model, base)):
        assert route_for(each, 77, False)["confidence"] < 0.3
        assert route_for(each, 77, True)["confidence"] > 0.7
    other = Router(tmp_path).prepare(model, calibration(whole=0))
    assert route_for(other, 77, True)["confidence"] == 0.5
    with pytest.raises(library.SedumError, match="not the id"):
        other.report("../" + route["id"], True)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*.samples")}
    assert modes == {0o600}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_default_is_fitted_in_the_background_and_resumed(sedum, tiny_model, tmp_path):
    home = sedum.environment["SEDUM_HOME"]

    def batches():
        found = Path(home).rglob("*.samples")
        return {path: path.stat().st_mtime_ns for path in found}

    model = library.Model(tiny_model)
    router = Router(home).prepare(model, flags=0)
    wait_until(lambda: len(batches()) > 10)
    assert 0 < router.describe()["calibrations"][0]["progress"] < 1
    model.release()  # This stops it.
    saved = batches()

    # A program may also just exit.
    program = "import sys, time; from router.hosting import *; from support.library import *\n"
    program += "model = Model(sys.argv[1]); router = Router(sys.argv[2]).prepare(model, flags=0)\n"
    program += "while not router.describe()['calibrations'][0]['progress']: time.sleep(0.01)"
    arguments = [sys.executable, "-c", program, tiny_model, home]
    subprocess.run(arguments, cwd=library.ROOT / "tests", check=True, timeout=PATIENCE)
    assert saved.items() <= batches().items()

    damaged = max(saved)
    damaged.write_bytes(damaged.read_bytes()[:-1])
    model = library.Model(tiny_model)
    router.prepare(model, flags=0)
    wait_until(lambda: router.describe()["calibrations"][0]["ready"])
    assert 0 <= done_of(router, model, route="local")["route"]["confidence"] <= 1
    assert not batches()

    shipped = sedum.json("calibrate", tiny_model, "-o", tmp_path / "shipped.json")
    (kept,) = Path(home).glob("calibrations/*.json")
    assert shipped["examples"] > 2500
    assert (tmp_path / "shipped.json").read_text() == kept.read_text()


def test_the_background_fit_gives_its_memory_back(tiny_model, tmp_path):
    """In a process of its own, since a low-memory warning stops every fit for minutes."""
    program = "import sys; from router.test_confidence import *; give_memory_back(*sys.argv[1:])"
    arguments = [sys.executable, "-c", program, tiny_model, tmp_path]
    subprocess.run(arguments, cwd=library.ROOT / "tests", check=True, timeout=PATIENCE)


def give_memory_back(path, folder):
    def least_ceiling():
        with pytest.raises(library.SedumError) as refusal:
            library.set_ceiling(1)
        return refusal.value.needed_ceiling

    def is_fitting():
        return library.memory()["state_bytes"] > 0

    model = library.Model(path)
    before = least_ceiling()
    router = Router(folder, url="", flags=NO_CLOUD).prepare(model, flags=0)
    wait_until(is_fitting)
    assert least_ceiling() <= before + 2**20 and not is_fitting()
    for interrupt in (model.pause, library.trim):
        model.resume()
        wait_until(is_fitting)
        interrupt()
        wait_until(lambda: not is_fitting())
    assert not router.describe()["calibrations"][0]["ready"]
    model.release()
    assert "closed" in router.describe()["calibrations"][0]["problem"]
