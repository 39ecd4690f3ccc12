"""Drafting with a smaller model."""

import gc
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import library
from support.checkpoints import FAMILIES, SAMPLED, write_checkpoint
from support.library import Model, SedumError, Session, convert

REQUEST = SAMPLED | {"max_tokens": 120, "temperature": 1}


@pytest.fixture(scope="module", params=["llama", "gemma3", "qwen3_5"])
def pair(request, tmp_path_factory):
    """One checkpoint as a slow model and as a quick one, which agree on most tokens."""
    folder = tmp_path_factory.mktemp("pair")
    write_checkpoint(folder, **FAMILIES[request.param])
    return convert(folder, folder / "f32.sedum", "f32"), convert(
        folder, folder / "int6.sedum", "int6"
    )


def reply(model, context=0, **request):
    *events, (_, done) = Session(model, context).start(**REQUEST | request).events()
    return (events, done["finish_reason"]), done["usage"]["guessed_tokens"]


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"temperature": 0, "repetition_penalty": 3},
        {"top_p": 0.9, "top_k": 30, "logit_bias": {"7": 2}},
        {"context": 90},
    ],
)
def test_drafts_are_taken_and_change_nothing(pair, change):
    model = Model(pair[0], "reference")
    expected, _ = reply(model, speculate=False, **change)
    model.set_draft(Model(pair[1]))
    gc.collect()
    actual, accepted = reply(model, **change)
    assert actual == expected
    assert accepted > 15


def test_a_long_prompt_and_other_sessions_change_nothing(pair):
    model = Model(pair[0])
    request = {"messages": [{"role": "user", "content": "one two three, " * 60}]}
    expected = [reply(model, seed=seed, **request)[0] for seed in range(4)]
    model.set_draft(Model(pair[1]))
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda seed: reply(model, seed=seed, **request)[0], range(4))) == expected
        )


def test_a_draft_gives_up_the_room_that_the_conversation_needs(pair):
    gc.collect()
    model = Model(pair[0])
    model.set_draft(Model(pair[1]))
    compared = 0
    for ceiling in range(8 << 20, 40 << 20, 1 << 17):
        try:
            library.set_ceiling(ceiling)
            expected, _ = reply(model, speculate=False, max_tokens=400)
        except SedumError:
            continue
        assert reply(model, max_tokens=400)[0] == expected
        if (compared := compared + 1) == 12:
            break
    assert compared == 12


def test_a_draft_gives_up_the_room_that_another_session_needs(pair):
    gc.collect()
    model = Model(pair[0])
    model.set_draft(Model(pair[1]))
    request = REQUEST | {"prompt": "one two three, " * 40, "messages": None}

    def state_while_replying(speculate):
        library.trim()
        running = Session(model).start(**request, speculate=speculate)
        events = [running.next() for _ in range(30)]
        return running, events, library.memory()["state_bytes"]

    running, start, plain = state_while_replying(False)
    expected = start + running.events()[:-1]
    running, start, drafting = state_while_replying(True)
    assert drafting > plain
    with pytest.raises(SedumError, match="least that would do"):
        library.set_ceiling(1 << 20)
    assert library.memory()["state_bytes"] < drafting - (drafting - plain) // 2
    assert start + running.events()[:-1] == expected


def test_a_draft_is_paused_and_throttled_with_its_model(pair):
    model, draft = Model(pair[0], "cpu", 2), Model(pair[1], "cpu", 2)
    model.set_threads(1)
    model.set_draft(draft)
    assert draft.describe()["threads"] == 1
    draft.pause()
    assert reply(model)[0] == reply(model, speculate=False)[0]
    model.set_draft(None)
    assert draft.describe()["threads"] == 2
    assert reply(draft)[0]


def test_the_command_keeps_its_context_before_its_draft(pair, sedum):
    def run(ceiling, *arguments):
        options = f"hi --json --ignore-eos --max-tokens 9000 --seed 1 --memory {ceiling}K"
        return sedum.run("run", pair[0], *options.split(), *arguments)

    facts = Model(pair[0]).describe()
    ceiling = (facts["overhead_bytes"] + facts["fixed_state_bytes"] + (1 << 19)) >> 10
    plain, drafted = run(ceiling), run(ceiling, "--draft", pair[1])
    assert json.loads(drafted.stdout)["text"] == json.loads(plain.stdout)["text"]
    assert b"without the draft" in drafted.stderr
    assert b"without the draft" not in run(ceiling + 20000, "--draft", pair[1]).stderr


def test_a_draft_that_is_slower_than_its_model_is_left_alone(pair):
    model = Model(pair[1])
    model.set_draft(Model(pair[0], "reference"))
    assert reply(model)[1] < 20


@pytest.mark.parametrize("vocabulary", [333, 400])
def test_either_may_pad_its_vocabulary(tmp_path, tiny_model, vocabulary):
    write_checkpoint(tmp_path, vocab_size=vocabulary, max_position_embeddings=64)
    other = convert(tmp_path, tmp_path / "other.sedum")
    for first, second, most in ((tiny_model, other, 120), (other, tiny_model, 20)):
        model = Model(first, "reference")
        expected, _ = reply(model, max_tokens=most)
        model.set_draft(Model(second))
        assert reply(model, max_tokens=most)[0] == expected


def test_pairs_that_cannot_work_are_refused(tiny_model, smollm2_checkpoint, tmp_path):
    model, other = Model(tiny_model), Model(tiny_model)
    with pytest.raises(SedumError, match="their tokenizers differ"):
        model.set_draft(Model(convert(smollm2_checkpoint, tmp_path / "real.sedum", "f32")))
    with pytest.raises(SedumError, match="its own draft"):
        model.set_draft(model)
    model.set_draft(other)
    with pytest.raises(SedumError, match="a draft of its own"):
        other.set_draft(model)
    model.set_draft(None)
    other.set_draft(model)
