"""The models that are measured, as checkpoint folders that both engines convert."""

import json
from pathlib import Path

import huggingface_hub
import shapes
from workspace import BenchError, Json, Workspace, cached

REAL_MODELS = ("135M", "360M", "1.7B")
FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*.json"]


def title(model: str) -> str:
    return f"SmolLM2-{model}" if model in REAL_MODELS else f"{shapes.TITLES[model]} shape"


def checkpoint(workspace: Workspace, model: str) -> Path:
    if model in shapes.SHAPES:
        return cached(
            workspace.folder / "models" / model,
            lambda folder: shapes.write_shape(model, folder, checkpoint(workspace, "135M")),
        )
    if workspace.checkpoints is None:
        name = f"HuggingFaceTB/SmolLM2-{model}-Instruct"
        return cached(
            workspace.folder / "models" / model,
            lambda folder: huggingface_hub.snapshot_download(
                name, local_dir=folder, allow_patterns=FILES
            ),
        )
    if not (workspace.checkpoints / model / "config.json").exists():
        raise BenchError(f"{workspace.checkpoints} has no checkpoint folder named {model}")
    return workspace.checkpoints / model


def read_config(folder: Path) -> Json:
    config: Json = json.loads((folder / "config.json").read_text())
    config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
    return config
