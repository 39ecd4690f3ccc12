import itertools
import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from support import library
from support.checkpoints import write_checkpoint
from support.library import Model, SedumError, convert
from support.quality import divergence, reference_logits

TOKENS = np.random.default_rng(0).integers(0, 333, 200).tolist()


@pytest.fixture
def folder(tiny_checkpoint, tmp_path):
    return shutil.copytree(tiny_checkpoint, tmp_path / "checkpoint")


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def refusal(folder):
    before = set(folder.parent.iterdir())
    with pytest.raises(SedumError) as caught:
        convert(folder, folder.parent / "out.sedum")
    assert set(folder.parent.iterdir()) == before
    return caught.value


def test_the_file_does_not_depend_on_threads_or_on_how_text_was_saved(folder, tmp_path):
    clean = convert(folder, tmp_path / "clean.sedum", threads=1).read_bytes()
    for path in folder.glob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert convert(folder, tmp_path / "windows.sedum", threads=3).read_bytes() == clean


@pytest.mark.parametrize(
    "change, kind, words",
    [
        ({"model_type": "mamba"}, library.UNSUPPORTED, "`mamba`"),
        ({"hidden_act": "relu"}, library.UNSUPPORTED, "`relu`"),
        ({"rope_scaling": {"rope_type": "dynamic"}}, library.UNSUPPORTED, "`dynamic`"),
        ({"quantization_config": {"bits": 4}}, library.UNSUPPORTED, "`quantization_config`"),
        ({"hidden_size": None}, library.CORRUPT, "`hidden_size` is missing"),
        ({"hidden_size": "96"}, library.CORRUPT, "`hidden_size` must be"),
        ({"num_attention_heads": 0}, library.CORRUPT, "`num_attention_heads`"),
        ({"num_key_value_heads": 4}, library.CORRUPT, "key heads"),
        ({"num_hidden_layers": 10**9}, library.CORRUPT, "from 1 to 1024"),
        ({"num_hidden_layers": 3}, library.CORRUPT, "model.layers.2"),
        ({"intermediate_size": 199}, library.CORRUPT, "is 200 x 96, but .* needs 199 x 96"),
        ({"num_hidden_layers": 1}, library.CORRUPT, "model.layers.1.* no use for"),
        ({"head_dim": 24}, library.UNSUPPORTED, "`head_dim` of 24"),
        ({"vocab_size": 100}, library.CORRUPT, "knows only 100"),
    ],
)
def test_a_bad_config_is_refused_by_name(folder, change, kind, words):
    edit_json(folder / "config.json", **change)
    error = refusal(folder)
    assert error.kind == kind
    with pytest.raises(SedumError, match=words):
        raise error


@pytest.mark.parametrize("length", [0, 7, 100, -1])
def test_truncated_weights_are_refused(folder, length):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:length])
    assert "truncated" in str(refusal(folder))


@pytest.mark.parametrize("rows", [2e30, 200.5, -1])
def test_a_shape_that_is_not_a_count_is_named(folder, rows):
    name = "model.layers.1.mlp.up_proj.weight"
    path = folder / "model.safetensors"
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    header[name]["shape"][0] = rows
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + content[end:])
    assert f"`{name}` is malformed" in str(refusal(folder))


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda weight: weight.index_fill(0, torch.tensor(5), float("nan")), "NaN"),
        (lambda weight: weight.to(torch.int8), "I8"),
        (lambda weight: weight[None], "needs 200 x 96"),
    ],
)
def test_a_bad_tensor_is_named(folder, spoil, words):
    name = "model.layers.1.mlp.up_proj.weight"
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    tensors[name] = spoil(tensors[name])
    safetensors.torch.save_file(tensors, folder / "model.safetensors")
    message = str(refusal(folder))
    assert name in message and words in message


def test_an_index_cannot_point_outside_its_folder(folder):
    (folder / "model.safetensors").rename(folder.parent / "outside.safetensors")
    index = {"weight_map": {"a": "../outside.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "not a file beside it" in str(refusal(folder))


def test_a_broken_template_is_reported_on_import(folder):
    (folder / "chat_template.jinja").write_text("{% if %}")
    assert "template" in str(refusal(folder))


def test_every_stop_token_and_sampling_default_is_read(folder, tmp_path):
    stated = {"temperature": 0.6, "top_k": 20, "top_p": 0.95}
    edit_json(folder / "generation_config.json", eos_token_id=[7, 9], do_sample=True, **stated)
    edit_json(folder / "config.json", eos_token_id=5)
    described = Model(convert(folder, tmp_path / "out.sedum", "f32")).describe()
    assert described["stop_tokens"] == [2, 5, 7, 9]
    assert described["sampling"].items() >= stated.items()


def test_one_huge_channel_costs_little(tmp_path):
    def move_scale_into_activations(model):
        for layer in model.model.layers:
            layer.post_attention_layernorm.weight[3] *= 1000
            layer.mlp.gate_proj.weight[:, 3] /= 1000
            layer.mlp.up_proj.weight[:, 3] /= 1000
            attention = layer.self_attn
            attention.k_norm.weight[[5, 21]] *= 300
            attention.q_norm.weight[[5, 21]] /= 300

    reference = write_checkpoint(tmp_path, "qwen3", edit=move_scale_into_activations)
    model = Model(convert(tmp_path, tmp_path / "out.sedum", "int8"))
    assert model.describe()["cache_precisions"] == ["int8", "int8"]
    assert divergence(reference_logits(reference, TOKENS), model.logits(TOKENS)) < 1e-3


def test_a_layer_that_int8_would_spoil_keeps_16_bits(tmp_path):
    def add_huge_key_bias(model):
        attention = model.model.layers[1].self_attn
        for projection in (attention.q_proj, attention.k_proj):
            projection.bias[15::32] += 60

    slow_rope = {"rope_type": "default", "rope_theta": 1e9}
    reference = write_checkpoint(
        tmp_path, edit=add_huge_key_bias, attention_bias=True, rope_parameters=slow_rope
    )
    model = Model(convert(tmp_path, tmp_path / "out.sedum", "int8"))
    assert model.describe()["cache_precisions"] == ["int8", "int16"]
    assert divergence(reference_logits(reference, TOKENS), model.logits(TOKENS)) < 2e-3


def test_a_size_budget_goes_to_the_weight_that_matters(tmp_path):
    def silence_all_but_one_mlp(model):
        for name, weight in model.named_parameters():
            if "o_proj" in name or "0.mlp.down_proj" in name:
                weight *= 0.01

    reference = write_checkpoint(tmp_path, edit=silence_all_but_one_mlp)
    expected = reference_logits(reference, TOKENS)
    plain = Model(convert(tmp_path, tmp_path / "plain.sedum"))
    parameters = plain.describe()["parameters"]
    # Room for that MLP at 8 bits, which is a third of the layers' weights, and the worst padding.
    size = plain.describe()["file_bytes"] + 3 * 208 * 96 // 2 + 2 * 16384

    larger = Model(convert(tmp_path, tmp_path / "larger.sedum", bits=8 * size / parameters))
    assert larger.describe()["file_bytes"] <= size
    before, after = (divergence(expected, model.logits(TOKENS)) for model in (plain, larger))
    assert after < before / 2
    with pytest.raises(SedumError, match="too few; this model needs"):
        convert(tmp_path, tmp_path / "smaller.sedum", bits=3)


def test_each_further_bit_divides_the_error(tmp_path):
    expected = reference_logits(write_checkpoint(tmp_path), TOKENS)
    errors = []
    for bits in (3, 4, 5, 6):
        model = Model(convert(tmp_path, tmp_path / f"{bits}.sedum", f"int{bits}", cache="int8"))
        assert model.describe()["quant"] == f"int{bits}"
        errors.append(divergence(expected, model.logits(TOKENS)))
    assert all(narrow > 2 * wide for narrow, wide in itertools.pairwise(errors))


def test_a_budget_smaller_than_int4_starves_the_weights_that_do_not_matter(tmp_path):
    def silence_mlps(model):
        for layer in model.model.layers:
            layer.mlp.down_proj.weight *= 0.01

    reference = write_checkpoint(tmp_path, edit=silence_mlps, intermediate_size=2048)
    expected = reference_logits(reference, TOKENS)
    plain = Model(convert(tmp_path, tmp_path / "plain.sedum"))
    size = 0.97 * plain.describe()["file_bytes"]
    bits = 8 * size / plain.describe()["parameters"]
    smaller = Model(convert(tmp_path, tmp_path / "smaller.sedum", bits=bits))
    assert smaller.describe()["file_bytes"] <= size
    before, after = (divergence(expected, model.logits(TOKENS)) for model in (plain, smaller))
    assert after < before / 2


def test_values_get_four_bits_only_where_that_costs_little(tmp_path):
    def silence_second_attention(model):
        model.model.layers[0].self_attn.o_proj.weight *= 5
        model.model.layers[1].self_attn.o_proj.weight *= 0.02

    write_checkpoint(tmp_path, edit=silence_second_attention)
    model = Model(convert(tmp_path, tmp_path / "default.sedum"))
    wide = Model(convert(tmp_path, tmp_path / "wide.sedum", cache="int8"))
    assert model.describe()["cache_precisions"] == ["int8", "k8v4"]
    assert 0 < divergence(wide.logits(TOKENS), model.logits(TOKENS)) < 1e-3


def test_the_cache_precision_can_be_forced(folder, tmp_path):
    model = Model(convert(folder, tmp_path / "out.sedum", "int8", cache="f32"))
    assert model.describe()["cache_precisions"] == ["f32", "f32"]
    with pytest.raises(SedumError, match="`int2` is unknown"):
        convert(folder, tmp_path / "out.sedum", cache="int2")
