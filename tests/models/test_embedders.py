"""Embedding models against sentence-transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from support.downloads import download_all
from support.embedders import SHAPES, write_embedder
from support.library import (
    CONTEXT_FULL,
    INVALID_ARGUMENT,
    UNSUPPORTED,
    Model,
    SedumError,
    Session,
    convert,
)

# Lengths from one block of attention's keys to two chunks of them.
TEXTS = ["a", "The quick brown fox!", "", "why is the sky blue? " * 5, "jumps over it, " * 25]
SENTENCES = [
    "A man is playing the flute.",
    "How do I reset my router's password?",
    "Der Zug fährt morgen früh ab, aber niemand weiß, von welchem Gleis.",
    "猫はソファの上で寝ています。",
    "SELECT name FROM users WHERE age > 30;",
    "ok",
    "Photosynthesis turns light into chemical energy. Plants store it as sugar, and release "
    "oxygen as they do. Nearly all life depends on it, either directly or through what it eats.",
]


def cosines(left, right):
    norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
    return (left * right).sum(axis=1) / norms


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return write_embedder(folder), Model(convert(folder, folder / "f32.sedum", "f32")), folder


@pytest.mark.parametrize("family", SHAPES)
def test_each_family_matches_at_each_precision(family, tmp_path):
    oracle = write_embedder(tmp_path, family, "lasttoken" if family == "qwen3" else "mean")
    expected = oracle.encode(TEXTS, prompt_name="query")
    exact = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    for backend in ("reference", "cpu"):
        assert abs(Model(exact, backend).embed(TEXTS, "query") - expected).max() < 2e-5
    for quant, cache, least in (("int8", "int8", 0.999), ("int4", "int16", 0.9)):
        model = Model(convert(tmp_path, tmp_path / "rough.sedum", quant, cache))
        assert least < cosines(model.embed(TEXTS, "query"), expected).min() < 1 - 1e-6


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("pooling", ["cls", "max", "mean_sqrt_len_tokens", "weightedmean"])
def test_the_whole_pipeline_is_imported(pooling, include_prompt, tmp_path):
    oracle = write_embedder(
        tmp_path,
        pooling=pooling,
        dense=[(50, torch.nn.Tanh()), (20, torch.nn.Identity())],
        normalize=False,
        include_prompt=include_prompt,
        default_prompt_name="document",
    )
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    for model in (Model(path), Model(path, "reference")):
        assert abs(model.embed(TEXTS[:4]) - oracle.encode(TEXTS[:4])).max() < 1e-4
    expected = oracle.encode(TEXTS[:2], prompt="so, ", normalize_embeddings=True)
    assert abs(model.embed(TEXTS[:2], prompt="so, ", normalize=True) - expected).max() < 1e-4
    rough = Model(convert(tmp_path, tmp_path / "int8.sedum", "int8"))
    assert cosines(rough.embed(TEXTS), oracle.encode(TEXTS)).min() > 0.998


@pytest.mark.parametrize("family", ["mpnet", "qwen3"])
def test_a_vector_does_not_depend_on_the_batch_or_the_threads(family, tmp_path):
    write_embedder(tmp_path, family)
    path = convert(tmp_path, tmp_path / "int4.sedum", "int4", cache="int8")
    random = np.random.default_rng(7)
    texts = ["".join(random.choice(list("abcdef  "), size)) for size in random.integers(1, 380, 30)]
    lone = Model(path, threads=1)
    alone = np.concatenate([lone.embed([text]) for text in texts])
    assert (Model(path, threads=3).embed(texts) == alone).all()


def test_a_long_text_is_refused_unless_it_may_be_cut(bert):
    oracle, model, _ = bert
    texts = ["short", "a " * 398, "a " * 398 + "b c"]
    model.embed(texts[:2])
    with pytest.raises(SedumError, match="text 3: it has 402 tokens.* takes 400") as refusal:
        model.embed(texts)
    assert refusal.value.kind == CONTEXT_FULL
    assert abs(model.embed(texts, truncate=True) - oracle.encode(texts)).max() < 2e-5
    assert model.usage == {"dimensions": 72, "tokens": 807, "truncated": 1}


def test_fewer_dimensions_are_still_a_unit_vector(bert):
    oracle, model, _ = bert
    expected = oracle.encode(TEXTS)[:, :10]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert abs(model.embed(TEXTS, dimensions=10) - expected).max() < 1e-4
    assert model.embed([]).shape == (0, 72)


def test_text_that_spells_a_special_token_stays_text(bert):
    _, model, _ = bert
    assert (model.embed(["[SEP]"]) == model.embed(["[ sep ]"])).all()


def test_wrong_uses_are_refused(bert, tiny_model):
    _, model, _ = bert
    for use, named in (
        (lambda: model.embed(["a"], "qeury"), "no prompt `qeury`; it has document, query"),
        (lambda: model.embed(["a"], "query", "b"), "either"),
        (lambda: model.embed(["a"], dimensions=73), "more than the model's 72"),
        (lambda: Session(model), "cannot chat"),
        (lambda: Model(tiny_model).embed(["a"]), "is a chat model"),
    ):
        with pytest.raises(SedumError, match=named) as refusal:
            use()
        assert refusal.value.kind == INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        ("modules.json", lambda list_: list_[1].update(type="models.LSTM"), "models.LSTM"),
        ("modules.json", lambda list_: list_[1].update(path="../elsewhere"), "../elsewhere"),
        ("1_Pooling/config.json", lambda it: it.update(pooling_mode=["cls", "max"]), "names 2"),
        ("config.json", lambda it: it.update(position_embedding_type="rotary"), "position_"),
        ("config.json", lambda it: it.update(model_type="lfm2"), "embedding model of the type"),
    ],
)
def test_a_pipeline_that_is_not_implemented_is_refused(file, change, named, bert, tmp_path):
    path = shutil.copytree(bert[2], tmp_path / "copy") / file
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    with pytest.raises(SedumError, match=named) as refusal:
        convert(tmp_path / "copy", tmp_path / "out.sedum")
    assert refusal.value.kind == UNSUPPORTED


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_real_weights_at_int8(name, tmp_path):
    folder = download_all(name)
    expected = SentenceTransformer(str(folder), device="cpu").encode(SENTENCES)
    actual = Model(convert(folder, tmp_path / "int8.sedum", "int8")).embed(SENTENCES)
    assert cosines(actual, expected).min() > 0.999
    assert np.allclose(np.linalg.norm(actual, axis=1), np.linalg.norm(expected, axis=1), rtol=0.02)
