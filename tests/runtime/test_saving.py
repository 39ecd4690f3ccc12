"""Saved sessions, when things go wrong."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import library
from support.library import ROOT, Model, SedumError, Session

TOKENS = np.random.default_rng(0).integers(0, 333, 200).tolist()


@pytest.fixture
def saved(tiny_model, tmp_path):
    session = Session(Model(tiny_model))
    session.feed(TOKENS, 0)
    session.save(tmp_path / "chat é", "my\0notes")
    return tmp_path / "chat é"


def test_other_kernels_compute_the_state_again_from_the_tokens(tiny_model, saved):
    for backend in ("cpu", "reference"):
        model = Model(tiny_model, backend)
        session = Session(model)
        assert session.restore(saved) == "my\0notes"
        assert np.array_equal(session.feed([7])[0], model.logits([*TOKENS, 7])[-1])


def test_a_file_that_is_wrong_is_refused_and_the_session_keeps_what_it_had(
    tiny_model, family_file, saved
):
    model = Model(tiny_model)
    session = Session(model)
    session.feed([1, 2], 0)
    whole = saved.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (30, 100, len(whole) - 9)
    ]
    cases = [(content, "damaged") for content in [*flipped, whole[:-1], whole[:20]]]
    cases += [(b"hello", "not a saved session"), (tiny_model.read_bytes(), "not a saved session")]
    cases += [(whole[:16] + b"\x63" + whole[17:], "version 99")]
    for content, words in cases:
        (wrong := saved.with_name("wrong")).write_bytes(content)
        with pytest.raises(SedumError, match=words):
            session.restore(wrong)
    assert np.array_equal(session.feed([3])[0], model.logits([1, 2, 3])[-1])

    with pytest.raises(SedumError, match="another model"):
        Session(Model(family_file("llama"))).restore(saved)
    with pytest.raises(SedumError, match=r"200 tokens .* 199") as refusal:
        Session(model, context=199).restore(saved)
    assert refusal.value.kind == library.CONTEXT_FULL
    with pytest.raises(SedumError, match="is a model"):
        session.save(tiny_model)


FOREVER = """
import sys
from support.library import Model, Session, convert
job, model, checkpoint, path = sys.argv[1:]
session = Session(Model(model))
session.feed(range(300), 0)
while True:
    session.save(path) if job == "save" else convert(checkpoint, path, "f32")
    print(flush=True)
"""


@pytest.mark.parametrize("job", ["save", "convert"])
def test_a_killed_writer_leaves_the_old_file_whole(job, tiny_model, tiny_checkpoint, tmp_path):
    path = tmp_path / "out"
    command = [sys.executable, "-c", FOREVER, job, tiny_model, tiny_checkpoint, path]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    for delay in (0, 0.001, 0.003, 0.01):
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as writer:
            writer.stdout.readline()
            whole = path.read_bytes()
            time.sleep(delay)
            writer.kill()
        assert writer.returncode == -signal.SIGKILL
        assert path.read_bytes() == whole
        Session(Model(tiny_model)).restore(path) if job == "save" else Model(path)
