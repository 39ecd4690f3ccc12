"""python write_seeds.py FOLDER: small valid files for each fuzz target to start from."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
from support.checkpoints import FAMILIES, write_checkpoint
from support.gguf_files import VOCABULARY, Type, random_tensors, write_gguf
from support.library import convert

SMALL = {
    "hidden_size": 64,
    "intermediate_size": 32,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}
SMALL |= {"linear_num_value_heads": 2, "linear_value_head_dim": 16, "head_dim": 32}


def add_other_families_keys(writer):
    for key in (
        "attention.sliding_window",
        "shortconv.l_cache",
        "ssm.conv_kernel",
        "ssm.group_count",
        "ssm.time_step_rank",
    ):
        writer.add_uint32(f"{writer.arch}.{key}", 2)
    for key in ("attention.key_length_swa", "ssm.state_size", "ssm.inner_size"):
        writer.add_uint32(f"{writer.arch}.{key}", 64)
    writer.add_array(f"{writer.arch}.attention.sliding_window_pattern", [False])


def write_seeds(root):
    folders = {name: root / name for name in ("safetensors", "gguf", "sedum")}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)

    tensors = {
        "a": np.ones((2, 3), np.float16),
        "model.language_model.b": np.ones((2, 1, 3), np.float32),
    }
    safetensors.numpy.save_file(
        tensors | {"c": np.ones(4, np.int8)}, folders["safetensors"] / "seed"
    )

    whole = write_gguf(folders["gguf"] / "whole", random_tensors(Type.Q2_K, tied=True))
    convert(whole, folders["sedum"] / "imported")
    # With few weights, most changes fall in the header.
    table = {"token_embd.weight": (np.ones((VOCABULARY, 1), np.float16), Type.F16)}
    table["rope_freqs.weight"] = np.ones(32, np.float32), Type.F32
    for name in ("llama", "phi3", "gemma3", "gemma4", "lfm2", "qwen35"):
        write_gguf(folders["gguf"] / name, table, name, add_other_families_keys)

    for family in ("phi3", "gemma4", "lfm2", "qwen3_5"):
        with tempfile.TemporaryDirectory() as checkpoint:
            write_checkpoint(checkpoint, **FAMILIES[family] | SMALL)
            convert(checkpoint, folders["sedum"] / family)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
