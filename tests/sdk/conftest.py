"""The installed engine, and the files that the conformance cases name."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from sdk.servers import serving
from speech import sound
from support.downloads import download, download_all

ROOT = Path(__file__).parents[2]
WORK = ROOT / "build" / "sdk"


def write_fixtures(folder, sedum):
    from gguf import GGMLQuantizationType
    from support.adapters import write_adapter
    from support.checkpoints import write_checkpoint
    from support.gguf_files import random_tensors, write_gguf
    from support.vision_models import picture, write_vision_model

    def run(*arguments):
        environment = os.environ | {"SEDUM_HOME": str(folder / "store")}
        return subprocess.check_output([sedum, *arguments], env=environment, text=True).strip()

    def convert(source, name, *options):
        run("convert", source, "-o", folder / f"{name}.sedum", *options)

    download("HuggingFaceTB/SmolLM2-135M-Instruct")  # Or skips.
    shutil.copy(run("pull", "smollm2:135m"), folder / "chat.sedum")
    convert(download("openai/whisper-tiny"), "speech", "--quant", "int8")
    convert(download_all("sentence-transformers/all-MiniLM-L6-v2"), "embed", "--quant", "int8")

    write_adapter(
        write_checkpoint(folder / "tiny"), folder / "adapter", target_modules="all-linear"
    )
    convert(folder / "tiny", "tiny")
    config = shutil.copytree(folder / "tiny", folder / "endless") / "config.json"
    config.write_text(config.read_text().replace("2048", "1048576"))
    convert(folder / "endless", "endless")
    write_gguf(folder / "tiny.gguf", random_tensors(GGMLQuantizationType.Q4_0))
    (folder / "vision").mkdir()
    write_vision_model(folder / "vision")
    convert(folder / "vision", "vision")

    picture(60, 40).save(folder / "picture.png")
    sound.read(sound.speak(folder / "spoken.wav", sound.SENTENCE)).tofile(folder / "spoken.f32")


@pytest.fixture(scope="session")
def prefix(sedum_binary):
    if "SEDUM_PREFIX" in os.environ:
        return Path(os.environ["SEDUM_PREFIX"])
    command = ["cmake", "--install", sedum_binary.parent, "--prefix", WORK / "prefix"]
    subprocess.run(command, check=True, capture_output=True)
    return WORK / "prefix"


@pytest.fixture(scope="session")
def fixtures(prefix):
    folder = WORK / "fixtures"
    stamp, recipe = folder / "recipe", Path(__file__).read_text()
    if not stamp.exists() or stamp.read_text() != recipe:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write_fixtures(folder, prefix / "bin" / "sedum")
        stamp.write_text(recipe)
    return folder


@pytest.fixture(scope="session")
def environment(prefix, fixtures):
    with serving(fixtures / "tiny") as (cloud, hub):
        yield os.environ | {
            "SEDUM_PREFIX": str(prefix),
            "SEDUM_FIXTURES": str(fixtures),
            "SEDUM_HOME": str(fixtures / "store"),
            "SEDUM_TEST_CLOUD": cloud,
            "SEDUM_TEST_HUB": hub,
        }
