import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from cli.harness import WINE_BUILD, Sedum, is_sanitized
from speech import sound
from support.downloads import download

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("SEDUM_BUILD_DIR", ROOT / "build")).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """scripts/test learns from this report what was skipped."""
    if folder := os.environ.get("SEDUM_REPORTS_DIR"):
        config.option.xmlpath = str(Path(folder) / f"pytest-{os.getpid()}.xml")


def pytest_runtest_setup(item):
    if WINE_BUILD and (mark := item.get_closest_marker("not_under_wine")):
        pytest.skip(f"not under Wine: {mark.args[0]}")


@pytest.fixture(scope="session")
def sedum_binary(tmp_path_factory):
    if not WINE_BUILD:
        return BUILD / "sedum"
    launcher = tmp_path_factory.mktemp("wine") / "sedum"
    # Some tests give the command no environment at all.
    settings = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("WINE")]
    command = ["env", *settings, "LC_ALL=C.UTF-8", shutil.which("wine"), f"{WINE_BUILD}/sedum.exe"]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)
    return launcher


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    from support.checkpoints import write_checkpoint

    folder = tmp_path_factory.mktemp("tiny modèle")
    write_checkpoint(folder, tie_word_embeddings=True)
    return folder


@pytest.fixture(scope="session")
def tiny_model(sedum_binary, tiny_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("converted") / "tiny.sedum"
    subprocess.run([sedum_binary, "convert", tiny_checkpoint, "-o", path], check=True)
    return path


@pytest.fixture(scope="session")
def smollm2_checkpoint(sedum_binary):
    if is_sanitized(sedum_binary):
        pytest.skip("a real model is too slow under the sanitizers")
    return download("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def whisper_checkpoint():
    return download("openai/whisper-tiny", ("generation_config.json", "preprocessor_config.json"))


@pytest.fixture(scope="session")
def whisper_tiny(sedum_binary, whisper_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("converted") / "whisper.sedum"
    subprocess.run(
        [sedum_binary, "convert", whisper_checkpoint, "--quant", "int8", "-o", path], check=True
    )
    return path


@pytest.fixture(scope="session")
def spoken(tmp_path_factory):
    return sound.speak(tmp_path_factory.mktemp("spoken") / "spoken.wav", sound.SENTENCE)


@pytest.fixture(scope="session")
def endless_model(sedum_binary, tiny_checkpoint, tmp_path_factory):
    """The tiny model with so long a context that a reply that ignores stop tokens never ends."""
    folder = shutil.copytree(tiny_checkpoint, tmp_path_factory.mktemp("endless") / "checkpoint")
    config = folder / "config.json"
    config.write_text(config.read_text().replace("2048", "131072"))
    subprocess.run([sedum_binary, "convert", folder, "-o", folder / "model.sedum"], check=True)
    return folder / "model.sedum"


@pytest.fixture(scope="session")
def smol_model(sedum_binary, smollm2_checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("converted") / "smol.sedum"
    # With fewer bits, what so small a model says turns on the rounding of single logits.
    command = [sedum_binary, "convert", smollm2_checkpoint, "--quant", "int6", "-o", path]
    subprocess.run(command, check=True)
    return path


@pytest.fixture
def sedum(sedum_binary, tmp_path):
    """The command, with a store of its own, and offline until a test gives it a mock Hub."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HF_") and not name.lower().endswith("_proxy")
    }
    environment |= {"SEDUM_HOME": str(tmp_path / "store 模型"), "HF_HUB_OFFLINE": "1"}
    environment["HF_HOME"] = str(tmp_path / "huggingface")  # Not the developer's token and cache.
    return Sedum(sedum_binary, environment)
