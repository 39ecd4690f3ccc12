import json
from pathlib import Path

import pytest

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def default_quant(repository):
    """The precision that `sedum pull` gives a model, from the catalogue."""
    catalogue = json.loads((Path(__file__).parents[2] / "src/store/catalogue.json").read_text())
    [entry] = [entry for entry in catalogue if entry["repository"] == repository]
    return entry.get("quant", "int4")


def download(name, others=("generation_config.json",)):
    """Gives the folder of a checkpoint from the Hub, or skips the test, which fails .ci/run."""
    import huggingface_hub

    try:
        paths = [huggingface_hub.hf_hub_download(name, file) for file in [*FILES, *others]]
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    return Path(paths[0]).parent


def download_file(name, file):
    """Gives one file of a checkpoint, for tests that need no weights."""
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(name, file))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def download_all(name):
    """Gives a checkpoint with all of its settings, such as a pipeline's or a processor's."""
    import huggingface_hub

    try:
        patterns = ["*.json", "*.jinja", "model*.safetensors"]
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
