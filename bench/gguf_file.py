"""Writes a checkpoint as GGUF, bit for bit, with the peer's own gguf package.

The peer's converter needs PyTorch and Transformers, and refuses a tokenizer that it does not know
by checksum, such as those of the random-weight shapes.
"""

import importlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from checkpoints import read_config
from numpy.typing import NDArray
from workspace import Json

Bits = NDArray[np.uint16]
INTERLEAVED = ("llama", "smollm3", "granitemoe")


def read_tensors(path: Path) -> Iterator[tuple[str, str, Bits]]:
    """Names, types and raw 16-bit values: the safetensors package has no bfloat16 for NumPy."""
    data = np.memmap(path, np.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            values = data[start + begin : start + end].view(np.uint16)
            yield name, entry["dtype"], values.reshape(entry["shape"])


def widened(values: Bits, kind: str) -> NDArray[np.float32]:
    if kind == "BF16":
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.view(np.float16).astype(np.float32)


def interleaved(rows: Bits, head_size: int) -> Bits:
    """llama.cpp's RoPE pairs neighbouring channels, where checkpoints pair a head's halves."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def add_shape(writer: Any, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    heads = config["num_key_value_heads"]
    if config["model_type"] == "lfm2":
        layers = range(config["num_hidden_layers"])
        heads = [heads * (layer in config["full_attn_idxs"]) for layer in layers]
        writer.add_shortconv_l_cache(config["conv_L_cache"])
    if config["model_type"] == "gemma3_text":
        writer.add_sliding_window(config["sliding_window"])
    if config["model_type"] == "granitemoe":
        writer.add_expert_count(config["num_local_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    writer.add_head_count_kv(heads)
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(gguf: Any, writer: Any, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)[:size]
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def all_tensors(folder: Path) -> Iterator[tuple[str, str, Bits]]:
    """Granite stacks each expert's gate above its up, and llama.cpp wants them apart."""
    for path in sorted(folder.glob("model*.safetensors")):
        for name, kind, values in read_tensors(path):
            if "input_linear" not in name:
                yield name, kind, values
                continue
            for part, half in zip(("gate", "up"), np.split(values, 2, axis=1), strict=True):
                yield f"blk.{name.split('.')[2]}.ffn_{part}_exps.weight", kind, half


def write_gguf(folder: Path, destination: Path, peer_source: Path, layers: int | None) -> None:
    """With `layers`, only that many of the first layers are kept."""
    sys.path.insert(0, str(peer_source / "gguf-py"))
    gguf = importlib.import_module("gguf")
    config = read_config(folder)
    config["num_hidden_layers"] = layers or config["num_hidden_layers"]
    family = config["model_type"].removesuffix("_text")
    [architecture] = [key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == family]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])

    writer = gguf.GGUFWriter(destination, family)
    add_shape(writer, config)
    add_tokenizer(gguf, writer, folder, config["vocab_size"])
    for name, kind, values in all_tensors(folder):
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if renamed.startswith("blk.") and layers and int(renamed.split(".")[1]) >= layers:
            continue
        if values.ndim == 1 or renamed.endswith(("conv.weight", "gate_inp.weight")):
            writer.add_tensor(renamed, widened(values, kind).squeeze() + (family == "gemma3"))
            continue
        rotated = family in INTERLEAVED and name.endswith(("q_proj.weight", "k_proj.weight"))
        rows = interleaved(values, config["head_dim"]) if rotated else values
        writer.add_tensor(renamed, rows, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
