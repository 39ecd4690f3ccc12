"""Checkpoints with the shapes of real models and random weights, which run at the same speed.

python bench/shapes.py qwen3-0.6b FOLDER [FOLDER WITH SMOLLM2'S TOKENIZER]
"""

import json
import math
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import huggingface_hub
import numpy as np
from numpy.typing import NDArray

TOKENIZER_SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TITLES = {"qwen3-0.6b": "Qwen3-0.6B", "llama-3.2-1b": "Llama-3.2-1B"}
TITLES |= {"gemma-3-1b": "Gemma-3-1B", "lfm2-1.2b": "LFM2-1.2B", "llama-2-7b": "Llama-2-7B"}
TITLES |= {"gemma-3-4b": "Gemma-3-4B", "qwen3-30b-a3b": "Qwen3-30B-A3B (8 of 48 layers)"}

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
    "gemma-3-1b": {
        "model_type": "gemma3_text",
        "vocab_size": 262144,
        "hidden_size": 1152,
        "intermediate_size": 6912,
        "num_hidden_layers": 26,
        "num_attention_heads": 4,
        "num_key_value_heads": 1,
        "head_dim": 256,
        "sliding_window": 512,
        "max_position_embeddings": 32768,
        "rope_theta": 1000000,
        "rms_norm_eps": 1e-6,
    },
    "gemma-3-4b": {
        "model_type": "gemma3_text",
        "vocab_size": 262208,
        "hidden_size": 2560,
        "intermediate_size": 10240,
        "num_hidden_layers": 34,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "sliding_window": 1024,
        "max_position_embeddings": 131072,
        "rope_theta": 1000000,
        "rms_norm_eps": 1e-6,
    },
    "lfm2-1.2b": {
        "model_type": "lfm2",
        "vocab_size": 65536,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "block_auto_adjust_ff_dim": False,
        "num_hidden_layers": 16,
        "full_attn_idxs": [2, 5, 8, 10, 12, 14],
        "conv_L_cache": 3,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 64,
        "max_position_embeddings": 128000,
        "rope_theta": 1000000,
        "rms_norm_eps": 1e-5,
    },
    "llama-2-7b": {
        "model_type": "llama",
        "vocab_size": 49152,  # The real 32,000 are too few for the tokenizer that is used here.
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 32,
        "head_dim": 128,
        "max_position_embeddings": 4096,
        "rope_theta": 10000,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": False,
    },
    "qwen3-30b-a3b": {
        "model_type": "qwen3_moe",
        "vocab_size": 151936,
        "hidden_size": 2048,
        "intermediate_size": 6144,
        "moe_intermediate_size": 768,
        "num_experts": 128,
        "num_experts_per_tok": 8,
        "norm_topk_prob": True,
        "num_hidden_layers": 8,  # All 48 would take 78 GB of disk.
        "num_attention_heads": 32,
        "num_key_value_heads": 4,
        "head_dim": 128,
        "max_position_embeddings": 40960,
        "rope_theta": 1000000,
        "rms_norm_eps": 1e-6,
        "tie_word_embeddings": False,
    },
}

Shapes = dict[str, tuple[int, ...]]


def layer_shapes(config: dict[str, Any], index: int) -> Shapes:
    width, hidden, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    family = config["model_type"]
    attention: Shapes = {
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
    }
    if family == "lfm2":
        attention["self_attn.out_proj"] = (width, queries)
        attention |= {"self_attn.q_layernorm": (head,), "self_attn.k_layernorm": (head,)}
        convolution: Shapes = {
            "conv.in_proj": (3 * width, width),
            "conv.conv": (width, 1, config["conv_L_cache"]),
            "conv.out_proj": (width, width),
        }
        return (attention if index in config["full_attn_idxs"] else convolution) | {
            "operator_norm": (width,),
            "ffn_norm": (width,),
            "feed_forward.w1": (hidden, width),
            "feed_forward.w3": (hidden, width),
            "feed_forward.w2": (width, hidden),
        }
    layer = attention | {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.o_proj": (width, queries),
    }
    mlps = ["mlp"]
    if experts := config.get("num_experts"):
        layer["mlp.gate"] = (experts, width)
        mlps = [f"mlp.experts.{expert}" for expert in range(experts)]
        hidden = config["moe_intermediate_size"]
    for mlp in mlps:
        layer |= {f"{mlp}.gate_proj": (hidden, width), f"{mlp}.up_proj": (hidden, width)}
        layer[f"{mlp}.down_proj"] = (width, hidden)
    if family != "llama":
        layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    if family == "gemma3_text":
        layer |= {"pre_feedforward_layernorm": (width,), "post_feedforward_layernorm": (width,)}
    return layer


def tensor_shapes(config: dict[str, Any]) -> Iterator[tuple[str, tuple[int, ...]]]:
    table = (config["vocab_size"], config["hidden_size"])
    yield "model.embed_tokens.weight", table
    if not config["tie_word_embeddings"]:
        yield "lm_head.weight", table
    last_norm = "embedding_norm" if config["model_type"] == "lfm2" else "norm"
    yield f"model.{last_norm}.weight", (config["hidden_size"],)
    for index in range(config["num_hidden_layers"]):
        for name, shape in layer_shapes(config, index).items():
            yield f"model.layers.{index}.{name}.weight", shape


def write_header(header: dict[str, Any], file: BinaryIO) -> None:
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)


def write_tensors(shapes: Shapes, pool: NDArray[np.float16], path: Path, neutral: int = 1) -> None:
    """A tensor at a time, since the largest shape would not fit in memory.

    Drawing every weight afresh would take minutes, so rows are runs of the pool.
    """
    header, size = {}, 0
    for name, shape in shapes.items():
        start, size = size, size + 2 * math.prod(shape)
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [start, size]}

    random = np.random.default_rng(0)
    with path.open("wb") as file:
        write_header(header, file)
        for shape in shapes.values():
            if len(shape) == 1:
                file.write(np.full(shape, neutral, np.float16).tobytes())
                continue
            runs = np.lib.stride_tricks.sliding_window_view(pool, shape[-1])
            file.write(runs[random.integers(len(runs), size=shape[0])].tobytes())


def write_weights(config: dict[str, Any], path: Path, is_on_grid: bool) -> None:
    pool = 0.02 * np.random.default_rng(0).standard_normal(1 << 22, np.float32)
    if is_on_grid:
        pool = np.clip(np.round(pool * 128), -8, 7) / 128
    neutral = 0 if config["model_type"] == "gemma3_text" else 1
    write_tensors(dict(tensor_shapes(config)), pool.astype(np.float16), path, neutral)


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


def write_shape(
    name: str, folder: Path, tokenizer_folder: Path | None = None, *, is_on_grid: bool = False
) -> None:
    config = {"tie_word_embeddings": True, "bos_token_id": 1, "eos_token_id": 2} | SHAPES[name]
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
    write_weights(config, folder / "model.safetensors", is_on_grid)
    (folder / "config.json").write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    write_shape(sys.argv[1], *map(Path, sys.argv[2:]))
