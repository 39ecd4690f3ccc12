"""Models, sessions and replies, through the shared library."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import library
from support.checkpoints import HELLO, SAMPLED
from support.library import Model, SedumError, Session


@pytest.fixture(scope="module")
def model(tiny_model):
    return Model(tiny_model)


@pytest.mark.parametrize("offset", [4, 4100, 16384])
def test_a_model_inside_another_file_gives_the_same_logits(model, tiny_model, tmp_path, offset):
    content = tiny_model.read_bytes()
    (tmp_path / "app.apk").write_bytes(b"x" * offset + content + b"y" * 99)
    inside = Model(tmp_path / "app.apk", offset=offset, length=len(content))
    assert np.array_equal(inside.logits(range(20)), model.logits(range(20)))


def test_damaged_weights_never_crash(tiny_model, tmp_path):
    content = np.fromfile(tiny_model, np.uint8)
    content[len(content) // 2 :] = np.random.default_rng(1).integers(
        0, 256, len(content) // 2 + len(content) % 2
    )
    content.tofile(tmp_path / "damaged.sedum")
    with pytest.raises(SedumError, match="not numbers; check it with"):
        Session(Model(tmp_path / "damaged.sedum")).generate(**SAMPLED)


def test_a_failed_feed_leaves_the_session_as_it_was(model):
    session = Session(model, context=10)
    session.feed([1, 2, 3])
    for tokens, words in (([4, 333], "token 333"), ([-1], "token -1"), ([4] * 8, "11 .* 10")):
        with pytest.raises(SedumError, match=words):
            session.feed(tokens)
    assert np.array_equal(session.feed([4])[0], model.logits([1, 2, 3, 4])[-1])


def test_truncating_forgets_exactly(model):
    session = Session(model)
    session.feed(range(200))
    session.truncate(70)
    assert np.array_equal(session.feed([9, 8])[0], model.logits([*range(70), 9, 8])[-1])


def test_a_negative_seed_stands_for_its_64_bits(model):
    signed, unsigned = (
        Session(model).generate(**SAMPLED | {"seed": seed})["text"] for seed in (-1, 2**64 - 1)
    )
    assert signed == unsigned


def test_a_seed_gives_the_same_reply_cold_or_cached(model):
    session = Session(model)
    cold = session.generate(**SAMPLED)
    assert session.generate(**{**SAMPLED, "seed": 6})["text"] != cold["text"]
    warm = session.generate(**SAMPLED)
    assert warm["text"] == cold["text"]
    assert cold["usage"]["cached_tokens"] == 0
    assert warm["usage"]["cached_tokens"] == warm["usage"]["prompt_tokens"] - 1


@pytest.mark.parametrize(
    "change",
    [
        {"temperature": 0.3},
        {"top_k": 2},
        {"top_p": 0.2},
        {"min_p": 0.5},
        {"repetition_penalty": 3},
        {"presence_penalty": 2},
        {"frequency_penalty": 2},
    ],
)
def test_each_sampling_key_reaches_the_sampler(model, change):
    assert (
        Session(model).generate(**SAMPLED | change)["text"]
        != Session(model).generate(**SAMPLED)["text"]
    )


def test_streamed_text_joins_to_the_reply_and_ends_before_a_stop_string(model):
    whole = Session(model).generate(**SAMPLED)["text"]
    stop = next(letter for letter in whole[10:] if letter.isalpha())
    *pieces, (_, done) = Session(model).start(**SAMPLED, stop=stop).events()
    assert "".join(text for _, text in pieces) == done["text"] == whole[: whole.index(stop)]
    assert done["finish_reason"] == "stop"


def test_logprobs_are_those_of_the_logits(model):
    _, first = Session(model).start(**SAMPLED, logprobs=True, top_logprobs=3).next()
    logits = model.logits(model.render(messages=HELLO)["tokens"])[-1].astype(float)
    expected = logits - np.log(np.exp(logits).sum())
    assert first["logprob"] == pytest.approx(expected[first["id"]], abs=1e-4)
    assert [rival["id"] for rival in first["top_logprobs"]] == list(np.argsort(-logits)[:3])


def test_the_context_bounds_prompt_and_reply(model):
    size = len(model.render(messages=HELLO)["tokens"])
    with pytest.raises(SedumError, match=f"{size} tokens.* {size - 1}") as caught:
        Session(model, context=size - 1).generate(**SAMPLED)
    assert caught.value.kind == library.CONTEXT_FULL

    done = Session(model, context=size + 3).generate(**SAMPLED)
    assert (done["finish_reason"], done["context_full"]) == ("length", True)
    assert done["usage"]["completion_tokens"] == 4


@pytest.mark.parametrize(
    "change, words",
    [
        ({"temprature": 1}, "unknown key `temprature`"),
        ({str(key): 0 for key in range(30000)}, "too large"),
        ({"temperature": -1}, "`temperature`"),
        ({"top_k": 1.5}, "`top_k`"),
        ({"max_tokens": -1}, "`max_tokens`"),
        ({"stop": [""]}, "`stop`"),
        ({"logprobs": False, "top_logprobs": 1}, "`logprobs`"),
        ({"prompt": "both"}, "one of"),
        ({"messages": None, "prompt": ""}, "empty"),
        ({"messages": "hello"}, "messages"),
    ],
)
def test_a_bad_request_is_refused_and_the_next_one_works(model, change, words):
    session = Session(model)
    with pytest.raises(SedumError, match=words) as caught:
        session.generate(**SAMPLED | change)
    assert caught.value.kind == library.INVALID_ARGUMENT
    assert session.generate(**SAMPLED)["usage"]["completion_tokens"] == 40


def test_a_session_is_busy_until_its_reply_is_cancelled(model):
    session = Session(model)
    reply = session.start(**SAMPLED)
    reply.next()
    with pytest.raises(SedumError) as caught:
        session.feed([1])
    assert caught.value.kind == library.BUSY

    canceller = threading.Thread(target=reply.cancel)
    canceller.start()
    canceller.join()
    assert reply.events()[-1][1]["finish_reason"] == "cancelled"
    assert session.generate(**SAMPLED)["text"] == Session(model).generate(**SAMPLED)["text"]


def test_handles_are_released_in_any_order(model, tiny_model):
    own = Model(tiny_model)
    session = Session(own)
    reply = session.start(**SAMPLED)
    own.release()
    session.release()
    assert reply.events()[-1][1]["text"] == Session(model).generate(**SAMPLED)["text"]


def test_one_model_serves_many_threads(model):
    def text(seed):
        return Session(model).generate(**SAMPLED | {"seed": seed})["text"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(text, range(12))) == [text(seed) for seed in range(12)]


@pytest.mark.parametrize(
    "change, context",
    [({}, 0), ({"max_tokens": 61}, 0), ({}, 100), ({"temperature": 0.15, "logprobs": True}, 0)],
)
def test_speculation_changes_nothing_but_the_steps(model, change, context):
    # Left to itself, a random model soon goes round in circles, which gives plenty to guess.
    request = SAMPLED | {"temperature": 0, "max_tokens": 200} | change
    plain, guessing = Session(model, context), Session(model, context)
    *expected, (_, slow) = plain.start(**request, speculate=False).events()
    *actual, (_, fast) = guessing.start(**request).events()
    assert actual == expected
    assert len(guessing) == len(plain)
    assert slow["usage"].pop("guessed_tokens") == 0 < fast["usage"].pop("guessed_tokens")
    del slow["usage"]["cached_tokens"], fast["usage"]["cached_tokens"]
    assert (fast["usage"], fast["finish_reason"]) == (slow["usage"], slow["finish_reason"])


def test_long_prompts_and_running_replies_change_each_other_in_nothing(model):
    def text(index):
        prompt = [(index + place * place) % 300 for place in range(900 if index % 2 else 3)]
        request = {"temperature": 1, "seed": index, "ignore_eos": True, "logprobs": True}
        reply = Session(model).start(prompt=prompt, max_tokens=5 if index % 2 else 150, **request)
        return reply.events()[:-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(text, range(12))) == [text(index) for index in range(12)]


def test_a_cut_off_alone_turns_sampling_on(model):
    request = {"messages": HELLO, "max_tokens": 20, "top_k": 50}
    assert len({Session(model).generate(**request, seed=seed)["text"] for seed in (1, 2)}) == 2


def test_a_retained_reply_outlives_another_holders_release(model):
    reply = Session(model).start(**SAMPLED)
    library.invoke("reply_retain", None, reply.handle)
    other = threading.Thread(target=library.Reply(reply.handle).release)
    other.start()
    assert reply.events()[-1][1]["usage"]["completion_tokens"] == 40
    other.join()
