"""LFM3 against Transformers, from its checkpoint and from llama.cpp's file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from peer.test_llama_cpp import TOKENS, WIDE, check_agreement, converted, workspace  # noqa: F401
from support.library import BUILD, ROOT, Model, Session, convert
from support.quality import divergence

SHAPE = {"num_hidden_layers": 5, "sliding_window": 70, "pad_token_id": 0}


def write_lfm3(folder, **settings):
    paths = os.pathsep.join(map(str, [BUILD / "deps/newer-transformers", ROOT / "tests"]))
    script = Path(__file__).with_name("write_lfm3.py")
    command = [sys.executable, script, folder, json.dumps(SHAPE | settings), json.dumps(TOKENS)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True)
    return np.load(folder / "logits.npy")


@pytest.mark.parametrize(
    "settings",
    [{}, {"use_attention_gate": False, "use_sandwich_norm": False}],
    ids=["all", "plain"],
)
def test_logits_match_transformers(settings, tmp_path):
    expected = write_lfm3(tmp_path, **settings)
    exact = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    for backend in ("reference", "cpu"):
        assert abs(Model(exact, backend).logits(TOKENS) - expected).max() < 1e-3
    model = Model(convert(tmp_path, tmp_path / "int8.sedum", "int8"))
    logits = model.logits(TOKENS)
    assert divergence(expected, logits) < 5e-3
    session = Session(model)
    assert np.array_equal(np.concatenate([session.feed([token]) for token in TOKENS]), logits)


def test_its_gguf_file_imports_and_agrees(workspace, tmp_path):  # noqa: F811
    expected = write_lfm3(tmp_path, **WIDE)
    source = converted(workspace, tmp_path)
    logits = Model(convert(source, tmp_path / "f32.sedum", "f32")).logits(TOKENS)
    assert abs(logits - expected).max() < 1e-3
    check_agreement(workspace, source, "Q4_0", expected)
