import json
import re

import pytest

SCHEMA = {
    "type": "object",
    "properties": {"größe": {"enum": [1, 2]}},
    "required": ["größe"],
    "additionalProperties": False,
}
TOOL = {"type": "function", "function": {"name": "measure", "parameters": SCHEMA}}


def saved_on_windows(path, text):
    path.write_bytes(("\ufeff" + text + "\n\n").replace("\n", "\r\n").encode())
    return path


def test_each_format_is_followed(sedum, tiny_model, tmp_path):
    schema = saved_on_windows(tmp_path / "A.JSON", json.dumps(SCHEMA, indent=2))
    grammar = saved_on_windows(tmp_path / "a.lark", 'start: WORD "!"\nWORD: "yes" | "no"')
    run = ("run", tiny_model, "hi")
    assert json.loads(sedum.text(*run, "--schema", schema))["größe"] in (1, 2)
    assert sedum.text(*run, "--grammar", grammar) in ("yes!\n", "no!\n")
    assert re.fullmatch(r"\[[0-9]{3}\]\n", sedum.text(*run, "--raw", "--regex", r"\[[0-9]{3}\]"))
    cut = sedum.run(*run, "--any-json", "--max-tokens", 1)
    assert cut.stdout == b"{\n" and b"cut off" in cut.stderr


@pytest.mark.parametrize("tools", [[TOOL], {"tools": [TOOL]}, TOOL["function"]])
def test_calls_are_printed_and_kept_in_the_session(sedum, tiny_model, tmp_path, tools):
    path = saved_on_windows(tmp_path / "tools.json", json.dumps(tools))
    run = ("run", tiny_model, "hi", "--tools", path, "--tool-choice", "measure")
    call = json.loads(sedum.text(*run, "--session", tmp_path / "chat"))
    done = sedum.json(*run)
    assert done["finish_reason"] == "tool_calls"
    assert [(each["name"], each["arguments"]) for each in done["tool_calls"]] == [
        ("measure", call["arguments"])
    ]
    assert b'"tool_calls"' in (tmp_path / "chat").read_bytes()


def test_wrong_use_is_explained(sedum, tiny_model, tmp_path):
    run = ("run", tiny_model, "hi")
    assert "excludes" in sedum.fails(*run, "--regex", "a", "--any-json", status=2)
    assert "--tools" in sedum.fails(*run, "--tool-choice", "required", status=2)
    assert "absent.json" in sedum.fails(*run, "--schema", tmp_path / "absent.json")
