"""Each family against Transformers, on tiny random checkpoints and on real weights."""

import json

import numpy as np
import pytest
import torch
import transformers
from support.checkpoints import (
    FAMILIES,
    FULL,
    SHAPE,
    SLIDING,
    YARN,
    perturb_defaults,
    write_checkpoint,
    write_tokenizer,
)
from support.downloads import download_all
from support.library import UNSUPPORTED, Model, SedumError, Session, convert
from support.quality import divergence, reference_logits

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}

GRANITE4 = FAMILIES["granitemoe"] | {"family": "granitemoehybrid", "shared_intermediate_size": 72}
GRANITE4 |= {"layer_types": ["attention"] * 2, "mamba_n_heads": 6}

VARIANTS = FAMILIES | {
    "llama-tied-f16": {"tie_word_embeddings": True, "dtype": torch.float16},
    "llama-biased": {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 6},
    "llama-linear-rope": {"rope_parameters": {"rope_type": "linear", "factor": 4.0}},
    "llama3-sharded": {"rope_parameters": LLAMA3_ROPE, "dtype": torch.bfloat16, "shard": "100KB"},
    "qwen3-odd-widths": {"family": "qwen3", "hidden_size": 90, "head_dim": 48},
    "phi3-plain": {
        "family": "phi3",
        "hidden_size": 192,
        "initializer_range": 0.05,
        "pad_token_id": 0,
        "dtype": torch.bfloat16,
    },
    "gemma4-plain": {
        "family": "gemma4_text",
        "layer_types": [SLIDING, FULL],
        "global_head_dim": 48,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
        "hidden_size_per_layer_input": 0,
    },
    "lfm2-plain": {
        "family": "lfm2",
        "full_attn_idxs": [1],
        "conv_L_cache": 4,
        "block_auto_adjust_ff_dim": False,
    },
    "qwen2-yarn": {
        "family": "qwen2",
        "rope_parameters": YARN | {"beta_fast": 8, "truncate": False},
    },
    "mistral": {"family": "mistral", "sliding_window": 70},
    "granite4": GRANITE4 | {"num_local_experts": 0, "position_embedding_type": "rope"},
    "granite4-experts": GRANITE4,
    "qwen3_moe-normalised": FAMILIES["qwen3_moe"]
    | {"norm_topk_prob": True, "decoder_sparse_step": 3, "dtype": torch.bfloat16, "shard": "100KB"},
    "lfm2_moe-plain": FAMILIES["lfm2_moe"] | {"use_expert_bias": False, "norm_topk_prob": False},
    "qwen3_5-biased": FAMILIES["qwen3_5"] | {"attention_bias": True, "dtype": torch.bfloat16},
}

TOKENS = np.random.default_rng(0).integers(0, 333, 300).tolist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_transformers(variant, tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path, **VARIANTS[variant]), TOKENS)

    exact = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    for backend in ("reference", "cpu"):
        assert abs(Model(exact, backend).logits(TOKENS) - expected).max() < 1e-3
    for quant, bound in (("int8", 1e-3), ("int4", 0.05)):
        model = Model(convert(tmp_path, tmp_path / f"{quant}.sedum", quant))
        assert divergence(expected, model.logits(TOKENS)) < bound


def rewrite_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def older_llama(config):
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")


def older_phi3(config):
    rope = config.pop("rope_parameters")
    config |= {key: rope[key] for key in ("rope_theta", "partial_rotary_factor")}
    config["rope_scaling"] = {"type": "longrope"} | {
        key: rope[key] for key in ("short_factor", "long_factor")
    }


def older_gemma3(config):
    del config["rope_parameters"], config["layer_types"], config["tie_word_embeddings"]
    config["rope_scaling"] = {"rope_type": "linear", "factor": 8.0}
    config |= {"rope_local_base_freq": 2e4, "sliding_window_pattern": 2}


def older_gemma4(config):
    del config["per_layer_config"]
    config["global_head_dim"] = 64


def older_lfm2(config):
    del config["layer_types"], config["rope_parameters"]
    config |= {"full_attn_idxs": [1], "block_ff_dim": config.pop("intermediate_size")}


OLDER = {
    "llama3-sharded": older_llama,
    "phi3": older_phi3,
    "gemma3": older_gemma3,
    "gemma4": older_gemma4,
    "lfm2": older_lfm2,
}


@pytest.mark.parametrize("variant", OLDER)
def test_configs_are_read_as_older_checkpoints_write_them(variant, tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path, **VARIANTS[variant]), TOKENS)
    rewrite_config(tmp_path, OLDER[variant])
    model = Model(convert(tmp_path, tmp_path / "f32.sedum", "f32"))
    assert abs(model.logits(TOKENS) - expected).max() < 1e-3


def test_only_a_context_that_is_asked_to_be_long_takes_longropes_long_factors(tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path, **FAMILIES["phi3"]), TOKENS[:128])
    model = Model(convert(tmp_path, tmp_path / "f32.sedum", "f32"))
    assert abs(Session(model).feed(TOKENS[:128], 128) - expected).max() < 1e-3
    assert abs(Session(model, context=129).feed(TOKENS[:128], 128) - expected).max() > 0.1


TOWER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
MULTIMODAL = {
    "gemma3": ("gemma3", {"vision_config": TOWER | {"image_size": 28}, "mm_tokens_per_image": 4}),
    "gemma4": ("gemma4", {"vision_config": TOWER | {"position_embedding_size": 8}}),
    "lfm2": ("lfm2_vl", {"vision_config": TOWER, "projector_hidden_size": 32}),
    "ministral3": (
        "mistral3",
        {"vision_config": TOWER | {"head_dim": 16}, "tie_word_embeddings": False},
    ),
    "qwen3_5_moe": ("qwen3_5_moe", {"vision_config": TOWER | {"depth": 1, "num_heads": 2}}),
    "qwen3_5": ("qwen3_5", {"vision_config": TOWER | {"depth": 1, "num_heads": 2}}),
}


@pytest.mark.parametrize("family", MULTIMODAL)
def test_the_text_part_of_a_multimodal_checkpoint_loads_by_itself(family, tmp_path):
    model_type, others = MULTIMODAL[family]
    text = SHAPE | FAMILIES[family]
    text["model_type"] = text.pop("family")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, text_config=text, **others)
    whole = transformers.AutoModelForImageTextToText.from_config(config).eval()
    perturb_defaults(whole)
    whole.save_pretrained(tmp_path)
    write_tokenizer(tmp_path)

    actual = Model(convert(tmp_path, tmp_path / "f32.sedum", "f32")).logits(TOKENS)
    if family == "gemma3":  # Transformers leaves the cap out here, and no release sets one.
        actual = 5 * np.arctanh(actual.astype(np.float64) / 5)
    assert abs(actual - reference_logits(whole, TOKENS)).max() < 1e-3


@pytest.mark.parametrize(
    ("family", "change", "named"),
    [
        ("granitemoe", {"model_type": "granitemoehybrid"}, "Mamba layers"),
        ("gemma4", {"enable_moe_block": True}, "Gemma 4's mixture of experts"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3", {"hidden_activation": "relu"}, "relu"),
        ("gemma3", {"layer_types": [FULL, FULL, "chunked_attention"]}, "chunked_attention"),
        ("qwen2", {"rope_scaling": {"type": "dynamic", "factor": 4.0}}, "dynamic"),
        ("qwen2", {"use_sliding_window": True}, "use_sliding_window"),
        *((family, {"is_causal": False}, "not causal") for family in FAMILIES),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(family, change, named, tmp_path):
    text = SHAPE | FAMILIES[family]
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": text.get("family", "llama")} | text | change)
    )
    with pytest.raises(SedumError, match=named) as refusal:
        convert(tmp_path, tmp_path / "out.sedum")
    assert refusal.value.kind == UNSUPPORTED


@pytest.fixture(scope="module")
def smollm2(smollm2_checkpoint, tmp_path_factory):
    """Transformers' tokenizer and model, and Sedum's file at each precision."""
    folder = tmp_path_factory.mktemp("smollm2")
    return (
        transformers.AutoTokenizer.from_pretrained(smollm2_checkpoint),
        transformers.AutoModelForCausalLM.from_pretrained(smollm2_checkpoint, dtype=torch.float32),
        {q: convert(smollm2_checkpoint, folder / f"{q}.sedum", q) for q in ("f32", "int8", "int4")},
    )


CHAT = [
    {"role": "user", "content": "Écris « 你好 » en Python 🚀\n\tdef f(x):  return x**2"},
    {"role": "assistant", "content": 'print("你好")'},
    {"role": "user", "content": "What is the capital of France?"},
]


def test_smollm2_prompt_and_logits_match_transformers(smollm2):
    tokenizer, reference, files = smollm2
    text = tokenizer.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True)
    tokens = tokenizer.encode(text, add_special_tokens=False)
    rendered = Model(files["f32"]).render(messages=CHAT)
    assert (rendered["text"], rendered["tokens"]) == (text, tokens)

    expected = reference_logits(reference, tokens)
    for backend in ("reference", "cpu"):
        assert abs(Model(files["f32"], backend).logits(tokens) - expected).max() < 1e-3


def test_smollm2_greedy_reply_matches_transformers(smollm2):
    tokenizer, reference, files = smollm2
    model = Model(files["f32"])
    prompt = torch.tensor([model.render(messages=CHAT)["tokens"]])
    tokens = reference.generate(prompt, max_new_tokens=24, do_sample=False)[0, prompt.shape[1] :]
    reply = Session(model).generate(messages=CHAT, max_tokens=24)
    assert reply["text"] == tokenizer.decode(tokens, skip_special_tokens=True)
    assert reply["usage"]["completion_tokens"] == len(tokens)


@pytest.mark.parametrize("quant", ["int8", "int4"])
def test_smollm2_answers_and_is_exact_across_steps(smollm2, quant):
    path = smollm2[2][quant]
    model = Model(path)
    assert "Paris" in Session(model).generate(messages=CHAT[2:], max_tokens=24)["text"]

    tokens = model.render(messages=CHAT)["tokens"] * 4
    session = Session(Model(path, threads=3))
    session.feed(tokens[:-20], 0)
    stepwise = np.concatenate([session.feed([token]) for token in tokens[-20:]])
    assert np.array_equal(Session(model).feed(tokens, 20), stepwise)


@pytest.mark.large
@pytest.mark.parametrize(
    "name", ["ibm-granite/granite-3.1-1b-a400m-instruct", "HuggingFaceTB/SmolLM3-3B"]
)
def test_real_weights_match_transformers(name, tmp_path):
    folder = download_all(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    text = tokenizer.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True)
    tokens = tokenizer.encode(text, add_special_tokens=False)
    expected = reference_logits(
        transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), tokens
    )
    path = convert(folder, tmp_path / "f32.sedum", "f32")
    model = Model(path)
    path.unlink()  # It takes up to 12 GB.
    assert model.render(messages=CHAT)["tokens"] == tokens
    assert abs(model.logits(tokens) - expected).max() < 1e-3
