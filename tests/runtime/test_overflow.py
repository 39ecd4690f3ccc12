"""A chat that outgrows its context."""

import json
from random import Random

import pytest
from support import library
from support.library import Model, SedumError, Session

REQUEST = {"temperature": 1, "seed": 1, "max_tokens": 8, "ignore_eos": True}
SYSTEM = {"role": "system", "content": "be brief"}


def turn(number):
    return [
        {"role": "user", "content": f"why {number}"},
        {"role": "assistant", "content": "so " * 6},
    ]


def test_the_oldest_turns_are_dropped_only_when_asked_and_the_system_prompt_stays(tiny_model):
    model = Model(tiny_model)
    session, history, dropped = Session(model, context=600), [], []
    for number in range(40):
        messages = [SYSTEM, *history, turn(number)[0]]
        done = session.generate(**REQUEST, messages=messages, truncation="auto")
        dropped.append(done["dropped_messages"])
        kept = [SYSTEM, *messages[1 + dropped[-1] :]]
        assert kept[1]["role"] == "user"
        assert done["usage"]["prompt_tokens"] == len(model.render(messages=kept)["tokens"]) <= 592
        assert done["text"] == Session(model).generate(**REQUEST, messages=kept)["text"]
        history += turn(number)
    # One cut serves for several turns, so that they need not be computed again.
    assert dropped == sorted(dropped) and 2 < len(set(dropped)) < 10

    size = len(model.render(messages=messages)["tokens"])
    with pytest.raises(SedumError, match=f"{size} tokens.* 600") as refusal:
        session.generate(**REQUEST, messages=messages)
    assert refusal.value.kind == library.CONTEXT_FULL


def test_the_last_turn_is_never_cut(tiny_model):
    messages = [SYSTEM, *turn(0), {"role": "user", "content": "0" * 100}]
    with pytest.raises(SedumError, match=r"tokens.* 100"):
        Session(Model(tiny_model), context=100).generate(messages=messages, truncation="auto")


@pytest.mark.parametrize("unit", ["the quick brown fox ", "a", "語", " "])
@pytest.mark.parametrize("key", ["messages", "prompt"])
def test_a_prompt_far_past_the_context_is_refused_with_an_estimate(tiny_model, unit, key):
    model = Model(tiny_model)
    text = unit * (400_000 // len(unit.encode()))
    request = {key: text if key == "prompt" else [{"role": "user", "content": text}]}
    with pytest.raises(SedumError, match=r"has about \d+ tokens, .* holds 2048") as refusal:
        Session(model).generate(**request)
    assert refusal.value.kind == library.CONTEXT_FULL
    estimate = int(str(refusal.value).split()[4])
    assert estimate == pytest.approx(len(model.render(**request)["tokens"]), rel=0.02)


def test_a_conversation_of_any_length_is_truncated_as_a_short_one_is(tiny_model):
    model = Model(tiny_model)
    huge = [{"role": "user", "content": "so " * 1_000_000}, turn(0)[1]]
    history = [message for number in range(5000) for message in turn(number)]
    messages = [SYSTEM, *huge, *history, turn(0)[0]]
    done = Session(model, context=600).generate(**REQUEST, messages=messages, truncation="auto")
    kept = [SYSTEM, *messages[1 + done["dropped_messages"] :]]
    assert 300 < done["usage"]["prompt_tokens"] == len(model.render(messages=kept)["tokens"]) <= 592


@pytest.mark.parametrize("seed", range(12))
def test_truncation_stops_at_the_first_cut_that_fits(tiny_model, seed):
    """Cuts are at the user's messages, a context's worth of JSON bytes apart, and at the last."""
    model, random, context = Model(tiny_model), Random(seed), 400
    # These differ widely in their tokens for each byte, which is what the search goes by.
    units = random.sample(["a", "語", "\n", "the quick ", "\x01"], 2)
    messages = [
        {"role": role, "content": random.choice(units) * random.randint(0, 12)}
        for role in ["user", "assistant"] * random.choice([3, 10, 60]) + ["user"]
    ]
    cuts, size = [0], 0
    for index, message in enumerate(messages):
        if message["role"] == "user" and (size >= context or index == len(messages) - 1):
            cuts, size = [*cuts, index], 0
        size += len(json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode())
    fits = (cut for cut in cuts if len(model.render(messages=messages[cut:])["tokens"]) <= context)
    done = Session(model, context).generate(messages=messages, truncation="auto", max_tokens=0)
    assert done["dropped_messages"] == next(fits)
