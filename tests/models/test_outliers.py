"""Plants the outliers of real Qwen and Gemma in tiny models: huge key channels and residuals."""

import copy

import numpy as np
import pytest
import torch
from support.checkpoints import FAMILIES, write_checkpoint
from support.library import Model, convert
from support.quality import divergence, reference_logits

TOKENS = np.random.default_rng(0).integers(0, 333, 300).tolist()
LOUD_CHANNEL = 7


def scale(module, factors):
    """Multiplies the outputs of a linear layer or a norm."""
    factors = torch.as_tensor(factors)
    if module.weight.ndim == 2:
        module.weight *= factors.reshape(-1, 1)
    elif type(module).__name__ in ("Gemma3RMSNorm", "Qwen3_5RMSNorm"):
        module.weight.copy_((1 + module.weight) * factors - 1)
    else:
        module.weight *= factors
    if getattr(module, "bias", None) is not None:
        module.bias *= factors


def first_of(module, *names):
    return next((getattr(module, name) for name in names if hasattr(module, name)), None)


def plant_in_keys(attention, config):
    """Two RoPE pairs of each key head grow 300 times, and the queries shrink to match."""
    size = attention.head_dim
    pairs = {"phi3": 12, "qwen3_5_text": 4}.get(config.model_type, size // 2)
    factors = torch.ones(size)
    factors[[1, 3, pairs + 1, pairs + 3]] = 300
    heads, key_heads = config.num_attention_heads, 2
    if hasattr(attention, "qkv_proj"):
        parts = [1 / factors.repeat(heads), factors.repeat(key_heads), torch.ones(size * key_heads)]
        scale(attention.qkv_proj, torch.cat(parts))
    elif norm := first_of(attention, "q_norm", "q_layernorm"):
        scale(norm, 1 / factors)
        if norm := first_of(attention, "k_norm", "k_layernorm"):
            scale(norm, factors)
    else:
        scale(attention.q_proj, 1 / factors.repeat(heads))
        scale(attention.k_proj, factors.repeat(key_heads))
    if config.model_type == "qwen2":
        # Like the real one: a bias on a slow RoPE channel, with queries of the usual size.
        attention.k_proj.bias[pairs - 1 :: size] = 300


def plant_in_residual(model):
    """The residual grows a thousand times, and one channel to 1e5. Later norms make up for it."""
    width = model.config.hidden_size
    readers = ("input_layernorm", "pre_feedforward_layernorm", "operator_norm", "ffn_norm")
    readers += ("model.norm", "embedding_norm", "post_attention_layernorm")
    writers = ("o_proj", "out_proj", "down_proj", "w2")
    embedding_scale = 1
    if model.config.model_type.startswith("gemma"):
        writers = ("post_attention_layernorm", "post_feedforward_layernorm", "per_layer_input_norm")
        embedding_scale = width**0.5

    model.model.embed_tokens.weight *= 5000 / embedding_scale
    model.model.embed_tokens.weight[:, LOUD_CHANNEL] = 1.5e5 / embedding_scale
    factors = torch.full([width], 150 / width**0.5)
    factors[LOUD_CHANNEL] = 0.3
    for name, module in model.named_modules():
        if name.endswith(writers):
            scale(module, 1000.0)
        elif name.endswith(readers):
            scale(module, factors)


def plant(model):
    plant_in_residual(model)
    for layer in model.model.layers:
        if hasattr(layer, "self_attn"):
            plant_in_keys(layer.self_attn, model.config)


def with_noise(model, size):
    """Each weight is off by a share of itself, which no outlier can make worse."""
    noisy = copy.deepcopy(model)
    for module in noisy.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.data *= 1 + size * torch.randn_like(module.weight)
    return noisy


@pytest.mark.parametrize("family", FAMILIES)
def test_integer_models_stay_close_to_f32(family, tmp_path):
    config = FAMILIES[family] | {"tie_word_embeddings": False}
    reference = write_checkpoint(tmp_path, edit=plant, **config)
    with torch.no_grad():
        states = reference(torch.tensor([TOKENS]), output_hidden_states=True).hidden_states
    assert states[1].abs().max() > 1e5
    expected = reference_logits(reference, TOKENS)

    exact = Model(convert(tmp_path, tmp_path / "f32.sedum", "f32"))
    assert divergence(expected, exact.logits(TOKENS)) < 1e-9
    # Rounding ordinary weights and activations is about this much noise.
    for quant, noise in (("int8", 0.015), ("int4", 0.09)):
        unavoidable = divergence(expected, reference_logits(with_noise(reference, noise), TOKENS))
        model = Model(convert(tmp_path, tmp_path / f"{quant}.sedum", quant))
        assert divergence(expected, model.logits(TOKENS)) < 2 * unavoidable, quant
