"""LoRA adapters at run time, against PEFT."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from convert.test_gguf import in_transformers
from support import library
from support.adapters import write_adapter
from support.checkpoints import FAMILIES, SAMPLED, write_checkpoint
from support.gguf_files import Type, random_tensors, write_gguf
from support.library import Model, SedumError, Session, convert
from support.quality import divergence, reference_logits

TOKENS = np.random.default_rng(0).integers(0, 300, 150).tolist()
EVERY_LAYER = {"target_modules": "all-linear"}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama", {"target_modules": ["k_proj", "up_proj"], "rank_pattern": {"up_proj": 1}}),
        ("llama", {"target_modules": ["lm_head", "down_proj"], "r": 40}),
        ("phi3", EVERY_LAYER),
        ("gemma4", EVERY_LAYER),
        ("lfm2", EVERY_LAYER),
        ("qwen3_5", EVERY_LAYER | {"use_rslora": True}),
        ("granitemoe", {"target_modules": ["q_proj", "v_proj"], "lora_alpha": 60}),
    ],
)
def test_logits_match_peft(family, options, tmp_path):
    base = write_checkpoint(tmp_path, **FAMILIES[family])
    before = reference_logits(base, TOKENS)
    expected = reference_logits(write_adapter(base, tmp_path / "lora", **options), TOKENS)
    assert abs(expected - before).max() > 0.02

    def with_adapter(quant, backend="cpu"):
        model = Model(convert(tmp_path, tmp_path / f"{quant}.sedum", quant), backend)
        model.add_adapter("mine", tmp_path / "lora")
        return model

    for backend in ("reference", "cpu"):
        model = with_adapter("f32", backend)
        assert abs(model.logits(TOKENS, "mine") - expected).max() < 1e-3
        assert abs(model.logits(TOKENS) - before).max() < 1e-3
    for quant, most in (("int8", 2e-3), ("int4", 0.06)):
        model = with_adapter(quant)
        logits = model.logits(TOKENS, "mine")
        assert divergence(expected, logits) < most
        session = Session(model, context=len(TOKENS))
        session.set_adapter("mine")
        assert np.array_equal(np.concatenate([session.feed([each]) for each in TOKENS]), logits)


@pytest.mark.parametrize("kind", [Type.Q4_0, Type.Q6_K, Type.F16], ids=lambda kind: kind.name)
def test_an_imported_base_takes_an_adapter(kind, tmp_path):
    tensors = random_tensors(kind)
    base = in_transformers(tensors)
    before = reference_logits(base, TOKENS)
    expected = reference_logits(write_adapter(base, tmp_path / "lora", **EVERY_LAYER), TOKENS)
    model = Model(convert(write_gguf(tmp_path / "a.gguf", tensors), tmp_path / "a.sedum"))
    model.add_adapter("mine", tmp_path / "lora")
    assert divergence(expected, model.logits(TOKENS, "mine")) < 5e-3
    assert divergence(expected, before) > 0.05


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    base = write_checkpoint(folder)
    for name in ("first", "second"):
        write_adapter(copy.deepcopy(base), folder / name, **EVERY_LAYER)
    convert(folder, folder / "model.sedum")
    return folder


def open_model(folder):
    model = Model(folder / "model.sedum")
    for name in ("first", "second"):
        model.add_adapter(name, folder / name)
    return model


def answer(session, adapter):
    """The system message is long enough for its state to be shared."""
    messages = [{"role": "system", "content": "the lazy dog " * 60}, *SAMPLED["messages"]]
    return session.generate(**SAMPLED | {"messages": messages, "adapter": adapter})


@pytest.fixture(scope="module")
def alone(folder):
    names = (None, "first", "second")
    texts = {name: answer(Session(open_model(folder)), name)["text"] for name in names}
    assert len(set(texts.values())) == len(names)
    return texts


def test_nothing_that_one_adapter_computed_serves_another(folder, alone):
    model = open_model(folder)
    session = Session(model)
    for name, text in alone.items():
        done = answer(session, name)
        assert (done["text"], done["usage"]["cached_tokens"]) == (text, 0)
    for name, text in alone.items():
        done = answer(Session(model), name)
        assert done["text"] == text and done["usage"]["cached_tokens"] > 0


def test_requests_with_different_adapters_run_at_once(folder, alone):
    model = open_model(folder)
    names = list(alone) * 3
    with ThreadPoolExecutor(len(names)) as pool:
        texts = pool.map(lambda name: answer(Session(model), name)["text"], names)
    assert list(texts) == [alone[name] for name in names]


def test_a_name_that_is_given_other_weights_keeps_nothing(folder, alone):
    model = open_model(folder)
    session = Session(model)
    answer(session, "first")
    model.add_adapter("first", folder / "second")
    assert answer(session, "first")["text"] == alone["second"]


def test_a_reply_outlives_its_adapters_removal(folder):
    model = open_model(folder)
    expected = Session(model).generate(**SAMPLED, adapter="first")["text"]
    reply = Session(model).start(**SAMPLED, adapter="first")
    model.remove_adapter("first")
    assert reply.events()[-1][1]["text"] == expected
    with pytest.raises(SedumError, match="no adapter `first`; it has second"):
        answer(Session(model), "first")


def test_a_saved_state_is_used_only_with_its_adapter(folder, alone, tmp_path):
    session = Session(open_model(folder))
    answer(session, "first")
    session.save(tmp_path / "saved")
    for name, text in alone.items():
        restored = Session(open_model(folder))
        restored.restore(tmp_path / "saved")
        done = answer(restored, name)
        assert done["text"] == text
        assert (done["usage"]["cached_tokens"] > 0) == (name == "first")


def test_an_adapter_counts_against_the_ceiling(folder, tmp_path):
    gc.collect()
    write_adapter(write_checkpoint(tmp_path), tmp_path / "large", **EVERY_LAYER, r=96)
    model = Model(folder / "model.sedum")
    library.set_ceiling(model.describe()["overhead_bytes"] + 100_000)
    with pytest.raises(SedumError, match="least that would do"):
        model.add_adapter("large", tmp_path / "large")


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ({}, {"use_dora": True}, "DoRA|use_dora"),
        ({}, {"modules_to_save": ["lm_head"]}, "--lora"),
        ({"hidden_size": 192}, {}, "another"),
    ],
)
def test_what_cannot_be_applied_is_refused(folder, shape, options, words, tmp_path):
    base = write_checkpoint(tmp_path, **shape)
    write_adapter(base, tmp_path / "lora", target_modules=["q_proj"], **options)
    model = Model(folder / "model.sedum")
    with pytest.raises(SedumError, match=words):
        model.add_adapter("mine", tmp_path / "lora")
    assert not model.describe().get("adapters")
