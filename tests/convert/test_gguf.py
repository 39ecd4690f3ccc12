"""GGUF files of every tensor type, against the gguf package's decoding run by Transformers."""

import json
import struct
import subprocess

import gguf
import numpy as np
import pytest
import torch
import transformers
from support.gguf_files import HEAD_DIM, TYPES, VOCABULARY, WIDTH, Type, random_tensors, write_gguf
from support.library import CORRUPT, UNSUPPORTED, Model, SedumError, Session, convert
from support.quality import divergence, reference_logits

TOKENS = np.random.default_rng(0).integers(0, VOCABULARY, 40).tolist()


def in_transformers(tensors):
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=WIDTH // HEAD_DIM,
        num_key_value_heads=2,
        rms_norm_eps=1e-5,
        tie_word_embeddings="output.weight" not in tensors,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    for name, parameter in model.named_parameters():
        values = gguf.dequantize(*tensors[names.get_name(name, try_suffixes=[".weight"])])
        if "q_proj" in name or "k_proj" in name:
            values = values.reshape(-1, HEAD_DIM // 2, 2, WIDTH).swapaxes(1, 2)
        parameter.data = torch.tensor(values).reshape(parameter.shape)
    return model


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.name)
def test_every_type_keeps_its_values(kind, tmp_path):
    tensors = random_tensors(kind, tied=kind % 2 == 0)
    source = write_gguf(tmp_path / "model.gguf", tensors)
    expected = reference_logits(in_transformers(tensors), TOKENS)

    kept = convert(source, tmp_path / "kept.sedum")
    assert abs(Model(kept, "reference").logits(TOKENS) - expected).max() < 1e-3
    model = Model(kept)
    assert model.describe()["quant"] == "original"
    matrices = sum(
        data.nbytes for name, (data, _) in tensors.items() if "blk" in name and data.ndim == 2
    )
    head = tensors["token_embd.weight"][0].nbytes
    growth = 1.25 if kind == Type.TQ1_0 else 1.2  # Its digits become two bits each.
    assert model.describe()["weight_bytes_per_token"] <= growth * (matrices + head)
    logits = model.logits(TOKENS)
    assert divergence(expected, logits) < 5e-3
    session = Session(model)
    assert np.array_equal(np.concatenate([session.feed([token]) for token in TOKENS]), logits)

    widened = Model(convert(source, tmp_path / "f32.sedum", "f32"))
    assert abs(widened.logits(TOKENS) - expected).max() < 1e-3


def test_the_tokenizer_template_and_defaults_come_along(tmp_path):
    source = write_gguf(
        tmp_path / "model.gguf",
        random_tensors(Type.Q4_0),
        edit=lambda writer: (
            writer.add_float32("general.sampling.temp", 0.5),
            writer.add_int32("general.sampling.top_k", 20),
        ),
    )
    model = Model(convert(source, tmp_path / "model.sedum"))
    assert model.tokenize("the é", 1) == [1, 267, 261, 5 + 0xC3, 5 + 0xA9]
    assert model.render(messages=[{"role": "user", "content": "the"}])["tokens"][0] == 3
    facts = model.describe()
    assert facts["stop_tokens"] == [2, 4]
    assert (facts["sampling"]["temperature"], facts["sampling"]["top_k"]) == (0.5, 20)


def test_quirks_of_published_files_are_put_right(tmp_path):
    def edit(writer):
        writer.add_token_types([2, 3, 3, 3, 1] + [6] * 256 + [1] * 7)
        writer.add_chat_template("{{ raise_exception('This one only translates.') }}")

    model = Model(
        convert(
            write_gguf(tmp_path / "a.gguf", random_tensors(Type.Q4_0), edit=edit),
            tmp_path / "a.sedum",
        )
    )
    assert model.tokenize("<|im_end|>") == [4]
    assert 4 in model.describe()["stop_tokens"]


def test_counts_that_leave_no_layer_are_refused(tmp_path):
    def edit(writer):
        writer.add_uint32("llama.nextn_predict_layers", 1)

    source = write_gguf(tmp_path / "a.gguf", random_tensors(Type.Q4_0), edit=edit)
    with pytest.raises(SedumError, match="nextn_predict_layers"):
        convert(source, tmp_path / "a.sedum")


def test_a_split_file_equals_a_whole_one_from_any_part(tmp_path):
    tensors = random_tensors(Type.Q4_K)
    whole = convert(write_gguf(tmp_path / "whole.gguf", tensors), tmp_path / "whole.sedum")
    write_gguf(tmp_path / "cut.gguf", tensors, split=4)
    parts = sorted(tmp_path.glob("cut-*"))
    assert len(parts) == 3
    for part in parts[:2]:
        assert convert(part, tmp_path / "cut.sedum").read_bytes() == whole.read_bytes()

    with pytest.raises(SedumError, match="one of 3 parts"):
        convert(parts[0].rename(tmp_path / "alone.gguf"), tmp_path / "out.sedum")
    with pytest.raises(SedumError, match="cut-00001-of-00003"):
        convert(parts[1], tmp_path / "out.sedum")


def test_requantising_says_what_it_costs(sedum_binary, tmp_path):
    tensors = random_tensors(Type.Q4_K)
    source = write_gguf(tmp_path / "model.gguf", tensors)
    command = [
        sedum_binary,
        "convert",
        source,
        "-o",
        tmp_path / "int4.sedum",
        "--quant",
        "int4",
        "--json",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["bytes"] > 0
    stated = float(result.stderr.split("adds about ")[1].split()[0])
    expected = reference_logits(in_transformers(tensors), TOKENS)
    assert (
        stated / 4
        < divergence(expected, Model(tmp_path / "int4.sedum").logits(TOKENS))
        < stated * 4
    )


def unknown_type():
    return {"output.weight": (np.zeros((VOCABULARY, 66), np.uint8), Type.IQ2_XXS)}


@pytest.mark.parametrize(
    ("named", "options", "extra"),
    [
        ("mamba", {"architecture": "mamba"}, {}),
        ("mixture of experts", {"edit": lambda writer: writer.add_expert_count(8)}, {}),
        (
            "dynamic",
            {"edit": lambda writer: writer.add_string("llama.rope.scaling.type", "dynamic")},
            {},
        ),
        ("adapter", {"edit": lambda writer: writer.add_type("adapter")}, {}),
        ("`t5`", {"tokenizer": lambda writer: writer.add_tokenizer_model("t5")}, {}),
        (
            "`jais`",
            {"tokenizer": lambda w: (w.add_tokenizer_model("gpt2"), w.add_tokenizer_pre("jais"))},
            {},
        ),
        ("IQ2_XXS", {}, unknown_type()),
        ("blk.0.attn_sinks", {}, {"blk.0.attn_sinks": (np.zeros(4, np.float32), Type.F32)}),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(named, options, extra, tmp_path):
    source = write_gguf(tmp_path / "model.gguf", random_tensors(Type.Q8_0) | extra, **options)
    with pytest.raises(SedumError, match=named) as refusal:
        convert(source, tmp_path / "out.sedum")
    assert refusal.value.kind == UNSUPPORTED


def test_damage_is_reported_and_the_source_is_never_written_over(tmp_path):
    source = write_gguf(tmp_path / "model.gguf", random_tensors(Type.Q8_0))
    whole = source.read_bytes()
    with pytest.raises(SedumError, match="another name"):
        convert(source, source)
    assert source.read_bytes() == whole

    huge = struct.pack("<Q", 2**63)
    cuts = [whole[:size] for size in [*range(0, 7000, 97), len(whole) - 1]]
    for damaged in [*cuts, *(whole[:at] + huge + whole[at + 8 :] for at in (8, 16, 24))]:
        source.write_bytes(damaged)
        with pytest.raises(SedumError, match=r"model\.gguf") as refusal:
            convert(source, tmp_path / "out.sedum")
        assert refusal.value.kind == CORRUPT
