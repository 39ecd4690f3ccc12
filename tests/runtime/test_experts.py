"""Mixtures of experts under a memory ceiling. bench/experts.py measures their speed."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import library
from support.checkpoints import FAMILIES, SAMPLED, write_checkpoint
from support.library import Model, Session, convert

TOKENS = np.random.default_rng(0).integers(0, 333, 160).tolist()


@pytest.fixture(scope="module", params=["int4", "f32"])
def path(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("experts")
    shape = {"hidden_size": 256, "num_local_experts": 32, "intermediate_size": 256}
    write_checkpoint(folder, **FAMILIES["granitemoe"] | shape)
    return convert(folder, folder / "model.sedum", request.param)


def with_room_for(share, path):
    """Opens it under a ceiling that holds all else, and this share of its experts."""
    gc.collect()
    model = Model(path)
    facts = model.describe()
    others = (
        facts["streamed_bytes"] - facts["experts"]["bytes"] + facts["state_bytes_per_token"] * 512
    )
    library.set_ceiling(facts["overhead_bytes"] + others + int(share * facts["experts"]["bytes"]))
    return model


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_logits_are_the_same_under_any_ceiling(path, share):
    expected = Model(path).logits(TOKENS)
    session = Session(with_room_for(share, path), context=len(TOKENS))
    logits = [session.feed(TOKENS[:100], 100), session.feed(TOKENS[100:103], 3)]
    logits += [session.feed([token]) for token in TOKENS[103:]]
    assert np.array_equal(np.concatenate(logits), expected)


def test_the_experts_that_are_in_use_are_kept(path):
    model = with_room_for(0.3, path)
    session = Session(model, context=8)

    def misses_of(token):
        before = model.describe()["experts"]["cache_misses"]
        for _ in range(100):
            session.truncate(0)
            session.feed([token])
        return model.describe()["experts"]["cache_misses"] - before

    # Each token uses 3 of 32 in each of 2 layers, and there is no room for those of all ten.
    for token in range(10, 20):
        misses_of(token)
        assert misses_of(token) == 0
    experts = model.describe()["experts"]
    assert experts["cache_misses"] > 0.3 * 64
    assert experts["cache_hits"] + experts["cache_misses"] == 10 * 200 * 6


def test_replies_that_share_steps_are_the_same_as_alone(path):
    def text_of(model, seed):
        return Session(model, context=128).generate(**SAMPLED | {"seed": seed})["text"]

    expected = [text_of(Model(path), seed) for seed in range(4)]
    model = with_room_for(0.2, path)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda seed: text_of(model, seed), range(4))) == expected
