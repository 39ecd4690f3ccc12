"""Tiny Llama files, written and decoded by llama.cpp's own Python package."""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from .checkpoints import CHATML

WIDTH, HEAD_DIM, VOCABULARY = 256, 64, 300
LAYER = {"attn_q": WIDTH, "attn_k": 2 * HEAD_DIM, "attn_v": 2 * HEAD_DIM, "attn_output": WIDTH}
LAYER |= {"ffn_gate": WIDTH, "ffn_up": WIDTH, "ffn_down": WIDTH}
# Where a block keeps its f16 scales. Any other bytes are valid whatever they are.
HALVES = {
    Type.Q4_0: [0], Type.Q4_1: [0, 2], Type.Q5_0: [0], Type.Q5_1: [0, 2], Type.Q8_0: [0],
    Type.Q2_K: [80, 82], Type.Q3_K: [108], Type.Q4_K: [0, 2], Type.Q5_K: [0, 2], Type.Q6_K: [208],
    Type.IQ4_NL: [0], Type.IQ4_XS: [0], Type.TQ1_0: [52], Type.TQ2_0: [64],
}  # fmt: skip
TYPES = [Type.F32, Type.F16, Type.BF16, *HALVES]
PIECES = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
PIECES += [f"<0x{byte:02X}>" for byte in range(256)] + ["▁", "t", "h", "e", "he", "▁t", "▁the"]


def random_rows(random, kind, rows):
    if kind not in HALVES:
        return gguf.quantize(0.06 * random.standard_normal((rows, WIDTH), np.float32), kind)
    size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (rows * WIDTH // size, block_bytes), np.uint8)
    halves = random.uniform(0.5, 1, (len(HALVES[kind]), len(blocks), 1))
    halves *= random.choice([-1, 1], (len(blocks), 1))

    def with_scale(scale):
        for offset, half in zip(HALVES[kind], halves, strict=True):
            blocks[:, offset : offset + 2] = (half * scale).astype(np.float16).view(np.uint8)
        return blocks.reshape(rows, -1)

    return with_scale(0.06 / gguf.dequantize(with_scale(1), kind).std())


def random_tensors(kind, tied=False):
    """By name: the data, and its type."""
    random = np.random.default_rng(0)
    matrices = {"token_embd": VOCABULARY} | {f"blk.0.{name}": rows for name, rows in LAYER.items()}
    matrices |= {} if tied else {"output": VOCABULARY}
    tensors = {
        f"{name}.weight": (random_rows(random, kind, rows), kind) for name, rows in matrices.items()
    }
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[f"{name}.weight"] = random.normal(1, 0.2, WIDTH).astype(np.float32), Type.F32
    return tensors


def add_pieces(writer):
    writer.add_tokenizer_model("llama")
    writer.add_token_list(PIECES)
    writer.add_token_scores([-float(index) for index in range(len(PIECES))])
    writer.add_token_types([2, 3, 3, 3, 3] + [6] * 256 + [1] * 7)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_chat_template(CHATML)


def write_gguf(path, tensors, architecture="llama", edit=None, split=0, tokenizer=add_pieces):
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split)
    writer.add_block_count(1)
    writer.add_context_length(1024)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(WIDTH // HEAD_DIM)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(1e-5)
    tokenizer(writer)
    if edit:
        edit(writer)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
