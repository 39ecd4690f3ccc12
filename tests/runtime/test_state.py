"""Every kind of state gives the logits of one cold pass, however it got to where it is."""

import random

import numpy as np
import pytest
from support.checkpoints import FAMILIES, write_checkpoint
from support.library import Model, Session, convert

TOKENS = np.random.default_rng(0).integers(0, 333, 400).tolist()


@pytest.fixture(scope="module", params=FAMILIES)
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    write_checkpoint(folder, **FAMILIES[request.param])
    return Model(convert(folder, folder / "int4.sedum"))


@pytest.fixture(scope="module")
def cold(model):
    return model.logits(TOKENS)


@pytest.mark.parametrize("step", [1, 69, 70, 140])
def test_prefill_equals_stepwise_decode(model, cold, step):
    session = Session(model)
    pieces = [TOKENS[start : start + step] for start in range(0, len(TOKENS), step)]
    assert np.array_equal(
        np.concatenate([session.feed(piece, len(piece)) for piece in pieces]), cold
    )


def test_cutting_back_anywhere_changes_nothing(model, cold):
    choices = random.Random(0)
    session = Session(model)
    for _ in range(12):
        length = len(session)
        session.feed([5] * choices.choice([0, 3, 150]), 0)
        session.truncate(max(0, length - choices.choice([0, 0, 1, 40, 200])))
        end = min(len(session) + choices.choice([1, 7, 180]), len(TOKENS))
        if end > len(session):
            assert np.array_equal(session.feed(TOKENS[len(session) : end])[0], cold[end - 1])


def test_guessing_changes_no_token(model):
    # The penalty keeps breaking the repetitions that the guesses follow.
    request = {"prompt": "the quick brown fox " * 8, "max_tokens": 120, "ignore_eos": True}
    request |= {"temperature": 0, "frequency_penalty": 0.05}
    guessed = Session(model).generate(**request)
    assert guessed["text"] == Session(model).generate(**request, speculate=False)["text"]
