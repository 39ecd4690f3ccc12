"""The arm64 build under qemu, on an old phone's core, a middling one and the newest."""

import json
import subprocess

import numpy as np
import pytest
from support.checkpoints import FAMILIES, MIXTURES, write_checkpoint
from support.library import BUILD, Model, convert
from support.packaging import check_packaging
from support.quality import divergence, reference_logits

ARM_BUILD = BUILD / "linux-arm64"
SETS = {
    "cortex-a53": ["scalar", "neon"],
    "cortex-a76": ["scalar", "neon", "dotprod"],
    "max": ["scalar", "neon", "dotprod", "i8mm"],
}
TOKENS = np.random.default_rng(0).integers(0, 333, 100).tolist()

on_every_core = pytest.mark.parametrize("core", SETS)


def emulate(core, program, *arguments):
    # The newest core also gets the 16 KiB pages of recent phones.
    pages = ["-p", "16384"] if core == "max" else []
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", core, *pages]
    command = [*qemu, ARM_BUILD / "tests" / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:].decode(errors="replace")
    return done.stdout


def logits(core, path, step):
    floats = emulate(core, "model_probe", "logits", path, step, *TOKENS)
    return np.frombuffer(floats, np.float32).reshape(len(TOKENS), -1)


def test_the_library_is_fit_to_ship():
    check_packaging(ARM_BUILD / "libsedum.so", "aarch64-linux-gnu-")


@on_every_core
def test_the_best_set_that_the_core_has_is_chosen(core):
    device = json.loads(emulate(core, "model_probe", "device"))
    assert (device["available_kernels"], device["kernels"]) == (SETS[core], SETS[core][-1])


@on_every_core
def test_unit_tests_pass_on_that_set(core):
    others = [name for name in SETS["max"] if name != SETS[core][-1]]
    left_out = ":".join(f"*/{name}" for name in others)
    report = emulate(core, "sedum_tests", f"--gtest_filter=-{left_out}").decode()
    assert f"OK ] ProductKernel.DoesNotSaturateAtTheEndsOfEveryRange/{SETS[core][-1]}" in report


@pytest.mark.parametrize("family", FAMILIES)
def test_files_from_x86_match_transformers_and_are_exact_everywhere(family, tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path, **FAMILIES[family]), TOKENS)
    # In a mixture, rounding sends a few tokens to other experts.
    at_int8 = 2e-3 if family in MIXTURES else 1e-3
    for quant, bound in (("f32", 1e-7), ("int8", at_int8), ("int4", 0.05)):
        path = convert(tmp_path, tmp_path / f"{quant}.sedum", quant)
        first = logits("cortex-a53", path, 1)
        assert divergence(expected, first) < bound
        for core in SETS:
            for step in (5, len(TOKENS)) if family == "llama" else [len(TOKENS)]:
                assert np.array_equal(logits(core, path, step), first), (quant, core, step)


def test_a_file_from_the_oldest_core_runs_on_x86(tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path), TOKENS)
    emulate("cortex-a53", "model_probe", "convert", tmp_path, tmp_path / "arm.sedum", "int4")
    assert divergence(expected, Model(tmp_path / "arm.sedum").logits(TOKENS)) < 0.05


@pytest.fixture(scope="module")
def smollm2(smollm2_checkpoint, tmp_path_factory):
    return convert(smollm2_checkpoint, tmp_path_factory.mktemp("smollm2") / "int4.sedum")


@on_every_core
def test_smollm2_from_x86_answers(core, smollm2):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "What is the capital of France?"},
    ]
    request = json.dumps({"messages": messages, "max_tokens": 8})
    assert "Paris" in json.loads(emulate(core, "model_probe", "reply", smollm2, request))["text"]
