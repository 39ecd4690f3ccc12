"""An accelerator against the reference back end, on the same file of every family."""

import numpy as np
import pytest
import torch
from accelerators.device import BACKEND, accelerated, assert_ran
from speech import oracle, transducers
from support.checkpoints import FAMILIES, HELLO, MIXTURES, write_checkpoint
from support.draft_heads import IN_CYCLE, write_cycling
from support.embedders import SHAPES, write_embedder
from support.gguf_files import TYPES, VOCABULARY, random_tensors, write_gguf
from support.library import LOGPROBS, Model, Session, convert
from support.vision_models import VISION_MODELS, message, picture, sound, write_vision_model

QUANTS = ["f32", "int8", "int4"]
TOKENS = np.random.default_rng(0).integers(0, 333, 420).tolist()
TEXTS = ["a", "The quick brown fox!", "", "why is the sky blue? " * 5, "jumps over it, " * 25]
BY_BOTH = dict.fromkeys(MIXTURES, "experts") | {"gemma2": "soft cap", "gemma3_text": "window"}
DECLINED = {
    "vulkan": BY_BOTH,
    "npu": BY_BOTH | dict.fromkeys(["qwen3_5", "qwen3_5_moe"], "delta rule"),
}
# The CPU runs these, for a decoder on the accelerator.
DECLINED_TOWERS = ["gemma4", "qwen3_5"]


def converse(model):
    """A prompt of several steps, a reply, a second turn, and a turn that replaces that one."""
    session = Session(model, context=len(TOKENS))
    logits = [session.feed(TOKENS[:300], 2)]
    logits += [session.feed([token]) for token in TOKENS[300:303]]
    logits += [session.feed(TOKENS[303:307], 4), session.feed(TOKENS[307:])]
    session.truncate(307)
    return np.concatenate([*logits, session.feed(TOKENS[:70]), session.feed([5])])


def is_declined(family, path):
    """Checks that one which should be is declined by name."""
    if words := DECLINED[BACKEND].get(family):
        description = Model(path, BACKEND).describe()
        assert description["backend"] == "cpu" and words in description["backend_reason"]
    return bool(words)


@pytest.mark.parametrize("family", FAMILIES)
def test_text_families(family, tmp_path, agrees):
    write_checkpoint(tmp_path, **FAMILIES[family])
    for quant in QUANTS:
        path = convert(tmp_path, tmp_path / f"{quant}.sedum", quant)
        if is_declined(family, path):
            continue
        model = accelerated(path)
        actual, expected = converse(model), converse(Model(path, "reference"))
        if quant == "int4":
            # Only the best 64 logits get the head's second plane, where the reference gives all.
            best = np.argsort(expected)[:, -32:]
            actual, expected = (np.take_along_axis(side, best, 1) for side in (actual, expected))
        agrees(actual, expected, quant)
        assert_ran(model, "prefill")


@pytest.mark.parametrize("quant", ["int3", "int5", "int6"])
def test_other_widths(quant, tmp_path, agrees):
    write_checkpoint(tmp_path)
    path = convert(tmp_path, tmp_path / "model.sedum", quant, "int8")
    model = accelerated(path)
    actual, expected = converse(model), converse(Model(path, "reference"))
    best = np.argsort(expected)[:, -32:]
    agrees(*(np.take_along_axis(side, best, 1) for side in (actual, expected)), "int4")
    assert_ran(model, "prefill")


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.name)
def test_gguf_encodings(kind, tmp_path, agrees):
    source = write_gguf(tmp_path / "model.gguf", random_tensors(kind, tied=kind % 2 == 0))
    path = convert(source, tmp_path / "kept.sedum")
    tokens = [token % VOCABULARY for token in TOKENS[:60]]

    def logits(model):
        session = Session(model)
        return np.concatenate([session.feed(tokens, 2), session.feed([7])])

    model = accelerated(path)
    agrees(logits(model), logits(Model(path, "reference")), "original")
    assert_ran(model, "prefill")


@pytest.mark.parametrize("family", SHAPES)
def test_embedders(family, tmp_path, agrees):
    write_embedder(tmp_path, family, "lasttoken" if family == "qwen3" else "mean")
    for quant in QUANTS:
        path = convert(tmp_path, tmp_path / f"{quant}.sedum", quant)
        if is_declined(family, path):
            continue
        model = accelerated(path)
        agrees(model.embed(TEXTS, "query"), Model(path, "reference").embed(TEXTS, "query"), quant)
        assert_ran(model, "encode")


@pytest.mark.parametrize("pooling", ["cls", "max", "mean_sqrt_len_tokens", "weightedmean"])
def test_poolings(pooling, tmp_path, agrees):
    write_embedder(tmp_path, pooling=pooling, dense=[(40, torch.nn.Tanh())], include_prompt=False)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    model = accelerated(path)
    agrees(model.embed(TEXTS, "query"), Model(path, "reference").embed(TEXTS, "query"), "f32")
    assert_ran(model, "encode")


def scores(model, messages):
    """The first token's log-probabilities, by token."""
    reply = Session(model).start(messages=messages, max_tokens=1, top_logprobs=64, temperature=0)
    (step,) = [event["top_logprobs"] for kind, event in reply.events() if kind == LOGPROBS]
    return {rival["id"]: rival["logprob"] for rival in step}


@pytest.mark.parametrize("family", VISION_MODELS)
def test_vision_families(family, tmp_path, agrees):
    write_vision_model(tmp_path, family)
    messages = [message("look: ", picture(150, 90), "and " * 30, picture(21, 37, 1), "what?")]
    if family == "gemma4":
        messages.append(message(sound(0.5)))
    for quant in QUANTS:
        path = convert(tmp_path, tmp_path / f"{quant}.sedum", quant)
        if family in DECLINED[BACKEND]:
            assert "position" in Model(path, BACKEND).describe()["backend_reason"]
            continue
        model = accelerated(path)
        actual, expected = scores(model, messages), scores(Model(path, "reference"), messages)
        shared = sorted(actual.keys() & expected.keys())
        assert len(shared) > 56
        # Logits have a mean near zero over the vocabulary, whose size this takes out.
        lift = np.log(model.describe()["vocabulary_size"])
        agrees(*([side[id_] + lift for id_ in shared] for side in (actual, expected)), quant)
        if family in DECLINED_TOWERS:
            placed = model.describe()["placement"]["encode"]
            assert placed["backend"] == "cpu" and "position" in placed["note"]
        else:
            assert_ran(model, "encode")
        assert_ran(model, "prefill")


@pytest.mark.parametrize("family", ["whisper", "parakeet"])
def test_speech_families(family, tmp_path, samples, agrees):
    getattr(oracle, f"write_{family}")(tmp_path)
    tokens = [257, 258, 261, 265, *range(40, 60)] if family == "whisper" else []
    for quant, size in zip(QUANTS, (30011, 4801, 50000), strict=True):
        path = convert(tmp_path, tmp_path / f"{quant}.sedum", quant)
        assert accelerated(path).describe()["placement"]["encode"]["backend"] == BACKEND
        expected = oracle.probe(path, samples[:size], tokens, "reference")
        agrees(oracle.probe(path, samples[:size], tokens, BACKEND, step=7), expected, quant)


def test_a_transducers_encoder_runs_there_and_its_search_on_the_cpu(tmp_path, samples, agrees):
    transducers.write(tmp_path, "tdt")
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    own, expected = (
        [transducers.probe(path, samples[:30011], what, backend) for what in ("rows", "tokens")]
        for backend in (BACKEND, "reference")
    )
    agrees(own[0], expected[0], "f32")
    assert own[1][:5] == expected[1][:5] != []


def test_a_streaming_encoder_is_declined(tmp_path):
    transducers.write(tmp_path, "nemotron")
    about = Model(convert(tmp_path, tmp_path / "a.sedum"), BACKEND).describe()
    assert about["fell_back"] and "it does not implement" in about["backend_reason"]


@pytest.mark.parametrize("family", ["llama", "gemma3", "lfm2"])
def test_one_conversation_leaves_nothing_in_the_next(family, tmp_path):
    write_checkpoint(tmp_path, **FAMILIES[family])
    model = accelerated(convert(tmp_path, tmp_path / "model.sedum", "int8"))
    first = Session(model).feed(TOKENS[:90], 2)
    Session(model).feed(TOKENS[:100:-1])
    assert np.array_equal(Session(model).feed(TOKENS[:90], 2), first)


@pytest.mark.parametrize("family", ["qwen3_5", "gemma4"])
def test_a_draft_head_guesses_wherever_it_can_read_what_it_needs(family, tmp_path):
    path, head = write_cycling(tmp_path, family)
    if is_declined(family, path):
        return
    model = accelerated(path)
    if head:
        model.set_draft(Model(head))
    request = IN_CYCLE | {"messages": HELLO, "temperature": 0, "ignore_eos": True}
    done = Session(model).generate(**request)
    assert done["text"] == Session(model).generate(speculate=False, **request)["text"]
    needs_caches_on_device = head is not None and BACKEND == "vulkan"
    assert (done["usage"]["guessed_tokens"] > 30) != needs_caches_on_device
    assert model.describe()["backend"] == BACKEND
