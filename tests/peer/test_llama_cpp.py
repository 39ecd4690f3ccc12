"""Files from llama.cpp's own converter and quantiser, against llama.cpp and Transformers."""

import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import gguf
import numpy as np
import pytest
from support.checkpoints import FAMILIES, FULL, LONG_ROPE, SLIDING, write_checkpoint
from support.gguf_files import WIDTH, Type, random_tensors, write_gguf
from support.library import BUILD, ROOT, Model, convert
from support.quality import divergence, reference_logits

sys.path.append(str(ROOT / "bench"))
import programs
from driver import Driver, PeerSettings, peer_launch
from imported import TYPES
from model_files import quantise
from workspace import Workspace

TOKENS = np.random.default_rng(0).integers(0, 300, 150).tolist()
SEPARATOR = "\n__ggml_vocab_test__\n"
# K-quants need rows of 256.
WIDE = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 8, "head_dim": 32}
WIDE |= {"initializer_range": 0.04}
LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3_ROPE |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 128}
# Without the features that GGUF cannot state, or that llama.cpp leaves out.
PORTABLE = {
    "llama": {"rope_parameters": LLAMA3_ROPE, "attention_bias": True},
    "phi3": {"sliding_window": None, "rope_parameters": LONG_ROPE},
    "gemma3": {
        "vocab_size": 320,
        "num_hidden_layers": 6,
        "layer_types": [SLIDING] * 5 + [FULL],
        "query_pre_attn_scalar": 32,
    },
    "gemma4": {"vocab_size": 320, "vocab_size_per_layer_input": 320},
    "lfm2": {"conv_bias": False, "block_multiple_of": 256},
    "qwen3_5": {"linear_num_value_heads": 8, "linear_value_head_dim": 32},
    "gemma2": {"vocab_size": 320, "query_pre_attn_scalar": 32},
    "smollm3": {"num_hidden_layers": 4, "no_rope_layers": [1, 1, 1, 0]},
    "qwen3_moe": {"norm_topk_prob": True, "mlp_only_layers": [], "moe_intermediate_size": 256},
    "lfm2_moe": {"conv_bias": False, "routed_scaling_factor": 1.0, "moe_intermediate_size": 256},
}
PORTABLE["qwen3_5_moe"] = PORTABLE["qwen3_5"] | {
    "moe_intermediate_size": 256,
    "shared_expert_intermediate_size": 256,
}
QUANTS = {
    "llama": (*TYPES, "TQ1_0", "TQ2_0", "Q1_0", "Q2_0"),
    "granitemoe": ("Q4_0", "Q4_K_M", "MXFP4_MOE"),
}


@pytest.fixture(scope="session")
def workspace():
    folder = Path(os.environ.get("SEDUM_BENCH_DIR", BUILD / "bench"))
    return Workspace(folder, BUILD, checkpoints=None, threads=os.cpu_count(), keep_models=False)


def converted(workspace, folder, *flags, is_tiny=True):
    source, path = programs.peer_source(workspace), folder / "f32.gguf"
    for_tiny = [Path(__file__).with_name("convert_with_llama_cpp.py"), source]
    script = for_tiny if is_tiny else [source / "convert_hf_to_gguf.py"]
    arguments = [folder, "--outfile", path, "--outtype", "f32", *flags]
    subprocess.run([sys.executable, *script, *arguments], check=True)
    return path


def check_agreement(workspace, source, quant, exact):
    """The two engines differ by far less than the file differs from what it was made of."""
    path = source.with_name(f"{quant}.gguf")
    quantise(workspace, source, path, quant)
    with Driver(
        peer_launch(workspace, path, PeerSettings(quant), context=2048, rows=len(TOKENS))
    ) as peer:
        theirs = peer.logits(TOKENS, len(TOKENS))
    imported = convert(path, path.with_suffix(".sedum"))
    ours = Model(imported).logits(TOKENS)
    exact, own = exact[:, : ours.shape[1]], divergence(exact[:, : ours.shape[1]], theirs)
    assert divergence(theirs, ours) < max(own / 10, 1e-3)
    assert divergence(exact, ours) < 1.1 * own + 1e-5


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_imports_and_agrees(workspace, family, tmp_path):
    model = write_checkpoint(tmp_path, **FAMILIES[family] | WIDE | PORTABLE.get(family, {}))
    exact = reference_logits(model, TOKENS)
    source = converted(workspace, tmp_path, *["--no-mtp"] * family.startswith("qwen3_5"))
    logits = Model(convert(source, tmp_path / "f32.sedum", "f32")).logits(TOKENS)
    assert abs(logits - exact[:, : logits.shape[1]]).max() < 1e-3
    for quant in QUANTS.get(family, ("Q4_0", "Q4_K_M")):
        check_agreement(workspace, source, quant, exact)


def test_fused_queries_keys_and_values_are_taken_apart(workspace, tmp_path):
    exact = reference_logits(write_checkpoint(tmp_path, **FAMILIES["qwen2"] | WIDE), TOKENS)
    source = converted(workspace, tmp_path, "--fuse-qkv")
    assert "blk.0.attn_qkv.bias" in [tensor.name for tensor in gguf.GGUFReader(source).tensors]
    assert (
        abs(Model(convert(source, tmp_path / "f32.sedum", "f32")).logits(TOKENS) - exact).max()
        < 1e-3
    )


@pytest.mark.parametrize(
    "name", ["llama-spm", "llama-bpe", "phi-3", "gemma-4", "qwen2", "qwen35", "gpt-2"]
)
def test_real_vocabularies_give_the_ids_that_their_tokenizers_do(workspace, name, tmp_path):
    path = programs.peer_source(workspace) / f"models/ggml-vocab-{name}.gguf"
    fields = gguf.GGUFReader(path).fields

    def copy_tokenizer(writer):
        for key, field in fields.items():
            if key.startswith("tokenizer."):
                writer.add_key_value(key, field.contents(), *field.types)

    rows = len(fields["tokenizer.ggml.tokens"].data)
    tensors = random_tensors(Type.Q8_0, tied=True)
    tensors["token_embd.weight"] = np.zeros((rows, WIDTH // 32 * 34), np.uint8), Type.Q8_0
    source = write_gguf(tmp_path / "model.gguf", tensors, tokenizer=copy_tokenizer)
    model = Model(convert(source, tmp_path / "model.sedum"))

    texts = Path(f"{path}.inp").read_bytes().decode().removesuffix(SEPARATOR).split(SEPARATOR)
    lines = Path(f"{path}.out").read_text().splitlines()
    assert len(texts) > 40
    for text, line in zip(texts, lines, strict=True):
        # Qwen3.5's own tokenizer composes accents, but these ids were made without that.
        if name == "qwen35" and not unicodedata.is_normalized("NFC", text):
            continue
        assert model.tokenize(text) == list(map(int, line.split())), text
