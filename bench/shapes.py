"""Checkpoints with the shapes of real models and random weights, which run at the same speed.

python bench/shapes.py qwen3-0.6b FOLDER [FOLDER WITH SMOLLM2'S TOKENIZER]
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors.numpy

TOKENIZER_SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TITLES = {"qwen3-0.6b": "Qwen3-0.6B", "llama-3.2-1b": "Llama-3.2-1B"}

SHAPES: dict[str, dict[str, Any]] = {
    "qwen3-0.6b": {
        "model_type": "qwen3",
        "vocab_size": 151936,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "max_position_embeddings": 40960,
        "rope_theta": 1000000,
        "rms_norm_eps": 1e-6,
    },
    "llama-3.2-1b": {
        "model_type": "llama",
        "vocab_size": 128256,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 64,
        "max_position_embeddings": 131072,
        "rope_theta": 500000,
        "rms_norm_eps": 1e-5,
    },
}


def tensor_shapes(config: dict[str, Any]) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, hidden, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    if config["model_type"] == "qwen3":
        layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    yield "model.embed_tokens.weight", (config["vocab_size"], width)
    yield "model.norm.weight", (width,)
    for index in range(config["num_hidden_layers"]):
        for name, shape in layer.items():
            yield f"model.layers.{index}.{name}.weight", shape


def grown_tokenizer(tokenizer: dict[str, Any], size: int) -> dict[str, Any]:
    """Adds random merges, since the size of a vocabulary counts towards start-up time."""
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    parts = list(vocabulary)[300:5000]
    choose = random.Random(0).choice
    while len(vocabulary) < size:
        left, right = choose(parts), choose(parts)
        if left + right not in vocabulary:
            vocabulary[left + right] = len(vocabulary)
            merges.append(f"{left} {right}" if isinstance(merges[0], str) else [left, right])
    return tokenizer


def write_shape(name: str, folder: Path, tokenizer_folder: Path | None = None) -> None:
    config = SHAPES[name] | {"tie_word_embeddings": True, "bos_token_id": 1, "eos_token_id": 2}
    folder.mkdir(parents=True, exist_ok=True)

    def fetched(file: str) -> Any:
        if tokenizer_folder is not None:
            return json.loads((tokenizer_folder / file).read_bytes())
        return json.loads(
            Path(huggingface_hub.hf_hub_download(TOKENIZER_SOURCE, file)).read_bytes()
        )

    tokenizer = grown_tokenizer(fetched("tokenizer.json"), config["vocab_size"])
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(fetched("tokenizer_config.json")))
    normal = np.random.default_rng(0).standard_normal
    tensors = {
        key: np.ones(shape, np.float16)
        if len(shape) == 1
        else (0.02 * normal(shape, np.float32)).astype(np.float16)
        for key, shape in tensor_shapes(config)
    }
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    write_shape(sys.argv[1], *map(Path, sys.argv[2:]))
