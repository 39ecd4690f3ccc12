"""Each family against Transformers, on tiny random checkpoints and on real weights."""

import json

import numpy as np
import pytest
import torch
import transformers
from support.checkpoints import write_checkpoint
from support.library import Model, Session, convert
from support.quality import divergence, reference_logits

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}

VARIANTS = {
    "llama": {},
    "llama-tied-f16": {"tie_word_embeddings": True, "dtype": torch.float16},
    "llama-biased": {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 6},
    "llama-linear-rope": {"rope_parameters": {"rope_type": "linear", "factor": 4.0}},
    "llama3-sharded": {"rope_parameters": LLAMA3_ROPE, "dtype": torch.bfloat16, "shard": "100KB"},
    "qwen3": {"family": "qwen3", "head_dim": 128, "tie_word_embeddings": True},
    "qwen3-odd-widths": {"family": "qwen3", "hidden_size": 90, "head_dim": 48},
}

TOKENS = np.random.default_rng(0).integers(0, 333, 300).tolist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_transformers(variant, tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path, **VARIANTS[variant]), TOKENS)

    exact = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    for backend in ("reference", "cpu"):
        assert abs(Model(exact, backend).logits(TOKENS) - expected).max() < 1e-3
    for quant, bound in (("int8", 5e-4), ("int4", 0.05)):
        model = Model(convert(tmp_path, tmp_path / f"{quant}.sedum", quant))
        assert divergence(expected, model.logits(TOKENS)) < bound


def test_rope_scaling_is_read_as_older_checkpoints_write_it(tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path, rope_parameters=LLAMA3_ROPE), TOKENS)
    config = json.loads((tmp_path / "config.json").read_text())
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    (tmp_path / "config.json").write_text(json.dumps(config))

    model = Model(convert(tmp_path, tmp_path / "f32.sedum", "f32"))
    assert abs(model.logits(TOKENS) - expected).max() < 1e-3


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
    assert Model(files["f32"]).render(messages=CHAT) == {"text": text, "tokens": tokens}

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
