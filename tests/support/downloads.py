from pathlib import Path

import pytest

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def download(name, others=("generation_config.json",)):
    """Gives the folder of a checkpoint from the Hub, or skips the test."""
    import huggingface_hub

    try:
        paths = [huggingface_hub.hf_hub_download(name, file) for file in [*FILES, *others]]
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    return Path(paths[0]).parent
