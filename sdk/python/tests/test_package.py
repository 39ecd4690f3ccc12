"""The installed package, against the header and the manual."""

import asyncio
import ctypes
import dataclasses
import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sedum
from sedum import _abi, _events, _native, _record
from support import CLOUD, FIXTURES, model


def test_the_wheel_is_typed_and_has_the_engines_version() -> None:
    files = {str(file) for file in importlib.metadata.files("sedum") or ()}
    assert "sedum/py.typed" in files
    assert importlib.metadata.version("sedum") == sedum.__version__


def test_structs_are_laid_out_as_in_the_header() -> None:
    lines = ["#include <sedum/sedum.h>"]
    for struct in (_abi.sedum_string, _abi.sedum_job_options, _abi.sedum_job_event):
        name = struct.__name__
        for field, kind, *_ in struct._fields_:
            offset = f"offsetof({name}, {field}) == {getattr(struct, field).offset}"
            size = f"sizeof((({name}*)0)->{field}) == {ctypes.sizeof(kind)}"
            lines.append(f'_Static_assert({offset} && {size}, "{name}.{field}");')
    headers = Path(os.environ["SEDUM_PREFIX"]) / "include"
    command = ["cc", "-fsyntax-only", f"-I{headers}", "-xc", "-"]
    done = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_what_a_later_engine_adds_is_kept() -> None:
    event = _native.RawEvent(99, 0, b"\xff", b"")
    assert _events.decode(event) == sedum.UnknownEvent(99, b"\xff")
    done = _record.load(sedum.Completion, {"text": "Hi", "raw": 1, "usage": {"joules": 2}})
    assert (done.text, done.tool_calls, done.usage.raw) == ("Hi", [], {"joules": 2})


def test_descriptions_have_their_fields() -> None:
    embedder = model("embed")
    records: list[Any] = [sedum.device(), sedum.device().memory, embedder.describe()]
    for record in records + sedum.catalogue():
        assert None not in [getattr(record, field.name) for field in dataclasses.fields(record)]


def test_threads_and_memory_can_be_limited() -> None:
    used = sedum.Session(sedum.Model(FIXTURES / "tiny.sedum", threads=2), context=64)
    expected = used.chat("Hello", temperature=0, max_tokens=4).result().text
    used.model.set_threads(1)
    sedum.trim_memory()
    sedum.set_memory_ceiling(1 << 40)
    assert sedum.device().memory.ceiling_bytes == 1 << 40
    sedum.set_memory_ceiling(None)
    assert used.chat("Hello", temperature=0, max_tokens=4).result().text == expected
    assert 0 < used.length <= used.context == 64


def test_a_request_chooses_an_adapter() -> None:
    session = sedum.Session(sedum.Model(FIXTURES / "tiny.sedum"))
    session.model.add_adapter("mine", FIXTURES / "adapter")
    plain = list(session.chat("Hello", temperature=0, max_tokens=1, logprobs=True))
    adapted = list(
        session.chat("Hello", temperature=0, max_tokens=1, logprobs=True, adapter="mine")
    )
    assert isinstance(plain[0], sedum.Logprob) and isinstance(adapted[0], sedum.Logprob)
    assert adapted[0].logprob != plain[0].logprob
    session.model.remove_adapter("mine")
    with pytest.raises(Exception, match="no adapter `mine`"):
        session.chat("Hello", adapter="mine").result()


def test_a_draft_model_is_set_and_removed() -> None:
    model, draft = (sedum.Model(FIXTURES / "tiny.sedum") for _ in range(2))
    model.set_draft(draft)
    with pytest.raises(Exception, match="a draft of its own"):
        draft.set_draft(model)
    model.set_draft(None)
    draft.set_draft(model)


def test_the_manuals_examples_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    manual = (Path(__file__).parents[1] / "README.md").read_text()
    monkeypatch.chdir(tmp_path)
    shutil.copy(FIXTURES / "picture.png", "photo.jpg")  # Files are known by their content.
    shutil.copy(FIXTURES / "spoken.wav", "talk.m4a")
    names: dict[str, Any] = {
        "__name__": "manual",
        "vision": model("vision"),
        "whisper": model("speech"),
        "embedder": model("embed"),
        "samples": np.zeros(4800),
        "url": CLOUD,
        "key": "key",
    }
    for example in re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S):
        if "router.prepare" in example:  # Which is slow with a real model.
            monkeypatch.setenv("SEDUM_HOME", str(tmp_path))
            names["model"] = model("tiny")
            names["session"] = sedum.Session(names["model"], context=64)
        exec(example, names)
        if "async def main" in example:
            asyncio.run(names["main"]())
    assert isinstance(names["city"], names["City"])
    assert names["vectors"].shape == (2, 384)
