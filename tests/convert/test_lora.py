"""Merging adapters, against PEFT."""

import json

import numpy as np
import pytest
from support.adapters import write_adapter
from support.checkpoints import FAMILIES, write_checkpoint
from support.library import Model, SedumError, convert
from support.quality import divergence, reference_logits

TOKENS = np.random.default_rng(0).integers(0, 333, 60).tolist()


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("phi3", {"target_modules": "all-linear"}),
        ("qwen3_5", {"target_modules": "all-linear", "use_rslora": True}),
        ("qwen2", {"target_modules": ["q_proj", "v_proj"], "bias": "all"}),
        (
            "llama",
            {
                "target_modules": ["k_proj", "up_proj"],
                "rank_pattern": {"up_proj": 1},
                "alpha_pattern": {r"1\.self_attn\.k_proj": 20},
                "modules_to_save": ["lm_head", "input_layernorm"],
            },
        ),
    ],
)
def test_a_merged_model_matches_peft(family, options, tmp_path):
    base = write_checkpoint(tmp_path, **FAMILIES[family] | {"original_max_position_embeddings": 32})
    before = reference_logits(base, TOKENS)
    expected = reference_logits(write_adapter(base, tmp_path / "lora", **options), TOKENS)
    assert abs(expected - before).max() > 0.1

    merged = convert(tmp_path, tmp_path / "f32.sedum", "f32", lora=tmp_path / "lora")
    assert abs(Model(merged).logits(TOKENS) - expected).max() < 1e-3
    rounded = convert(tmp_path, tmp_path / "int8.sedum", "int8", lora=tmp_path / "lora")
    assert divergence(expected, Model(rounded).logits(TOKENS)) < 2e-3


def test_what_cannot_be_merged_is_refused_by_name(tiny_checkpoint, tmp_path):
    def refused(named, shape=None, change=None, **options):
        base = write_checkpoint(tmp_path, tie_word_embeddings=True, **shape or {})
        write_adapter(base, tmp_path / "lora", **{"target_modules": ["q_proj"]} | options)
        path = tmp_path / "lora/adapter_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | (change or {})))
        with pytest.raises(SedumError, match=named):
            convert(tiny_checkpoint, tmp_path / "out.sedum", lora=tmp_path / "lora")
        assert not (tmp_path / "out.sedum").exists()

    refused("use_dora", use_dora=True)
    refused("pissa", change={"init_lora_weights": "pissa_niter_4"})
    refused("IA3", change={"peft_type": "IA3"})
    refused("another model", shape={"hidden_size": 48})
    refused("layers.2", shape={"num_hidden_layers": 3})
    refused("lora_embedding_A", target_modules=["embed_tokens"])
