"""A device that will not start, or is lost at any point, through a shim around its runtime."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from accelerators import device
from accelerators.device import BACKEND, accelerated, assert_fell_back, failing
from speech import oracle, sound, speech_api
from support import library
from support.checkpoints import FAMILIES, write_checkpoint
from support.embedders import write_embedder
from support.library import Model, Session, convert
from support.vision_models import message, picture, write_vision_model

pytestmark = pytest.mark.skipif(not device.CAN_FAIL, reason="this device has no shim")

TOKENS = np.random.default_rng(0).integers(0, 333, 700).tolist()
GREEDY = {"temperature": 0, "ignore_eos": True}


@pytest.fixture(scope="module", params=["llama", "gemma3", "lfm2"])
def exact_model(request, tmp_path_factory):
    """With each kind of state: a full KV cache, sliding windows and recurrent layers."""
    folder = tmp_path_factory.mktemp(request.param)
    write_checkpoint(folder, **FAMILIES[request.param])
    return convert(folder, folder / "f32.sedum", "f32")


def test_a_device_that_will_not_start_leaves_the_cpu(tiny_model):
    with failing("start"):
        model = Model(tiny_model, BACKEND)
    assert_fell_back(model)
    assert Session(model).generate(prompt="hi", max_tokens=2)["backend"] == "cpu"


@pytest.mark.parametrize("job", [1, 2])
def test_a_loss_within_a_prompt_loses_no_token_of_any_session(exact_model, job):
    def converse(model):
        session, idle = Session(model), Session(model)
        session.feed(TOKENS[:40])
        idle.feed(TOKENS[100:150])
        with failing(job):
            logits = session.feed(TOKENS[40:], 3)
        assert (len(session), len(idle)) == (700, 50)
        return np.concatenate([logits, session.feed([5]), idle.feed([6])])

    model = accelerated(exact_model)
    assert device.error(converse(model), converse(Model(exact_model, "cpu"))) < 1e-4
    assert_fell_back(model)


def test_a_reply_goes_on_where_it_was_and_so_does_the_conversation(exact_model):
    def converse(model):
        session = Session(model)
        reply = session.start(prompt=TOKENS[:60], max_tokens=24, **GREEDY)
        reply.next()
        with failing(1):
            # An NPU does no decoding, so it is another session's prompt that finds it gone.
            if BACKEND == "npu":
                Session(model).feed(TOKENS[100:200])
            first = reply.events()[-1][1]
        reply.release()
        second = session.generate(prompt=TOKENS[:90], max_tokens=8, **GREEDY)
        assert first["backend"] == second["backend"] == "cpu"
        return first["text"], first["usage"]["completion_tokens"], second["text"]

    model = accelerated(exact_model)
    assert converse(model) == converse(Model(exact_model, "cpu"))
    assert_fell_back(model)


def test_sessions_that_run_at_once_all_survive(exact_model):
    def replies(model):
        def reply(start):
            request = {"prompt": TOKENS[start : start + 50], "max_tokens": 12}
            return Session(model).generate(**request, **GREEDY)["text"]

        with ThreadPoolExecutor(4) as pool, failing(3 if BACKEND == "npu" else 9):
            return list(pool.map(reply, range(0, 400, 50)))

    model = accelerated(exact_model)
    assert replies(model) == replies(Model(exact_model, "cpu"))
    assert_fell_back(model)


def test_a_saved_session_opens_on_the_other_back_end(exact_model, tmp_path):
    models = [accelerated(exact_model), Model(exact_model, "cpu")]
    for saver, opener in (models, models[::-1], models[:1] * 2):
        saved, opened = Session(saver), Session(opener)
        saved.feed(TOKENS[:80])
        saved.save(tmp_path / "session")
        opened.restore(tmp_path / "session")
        assert device.error(opened.feed([9]), saved.feed([9])) < 1e-4


def test_the_devices_memory_is_given_back(tiny_model):
    model = accelerated(tiny_model)
    assert model.describe()["overhead_bytes"] > Model(tiny_model).describe()["overhead_bytes"]
    with failing(1):
        Session(model).feed(TOKENS[:40])
    assert_fell_back(model)
    assert model.describe()["overhead_bytes"] == Model(tiny_model).describe()["overhead_bytes"]


def test_embedding_goes_on(tmp_path):
    write_embedder(tmp_path)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    texts = [f"text number {number} " * 3 for number in range(20)]
    model = accelerated(path)
    with failing(1):
        vectors = model.embed(texts)
    assert_fell_back(model)
    assert np.array_equal(vectors, Model(path, "cpu").embed(texts))


@pytest.mark.parametrize("job", [1, 3, 6])
def test_a_conversation_keeps_its_images(tmp_path, job):
    write_vision_model(tmp_path, "gemma3")
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    messages = [message(*(part for seed in range(5) for part in (picture(50, 50, seed), "and")))]
    model = accelerated(path)
    with failing(job):
        reply = Session(model).generate(messages=messages, max_tokens=8, **GREEDY)
    assert_fell_back(model)
    expected = Session(Model(path, "cpu")).generate(messages=messages, max_tokens=8, **GREEDY)
    assert reply["text"] == expected["text"]


@pytest.mark.parametrize("job", [1] if BACKEND == "npu" else [1, 12])
def test_a_transcription_goes_on(tmp_path, spoken, job):
    # Random weights are unsure of every token, and such text would be dropped as a hallucination.
    confident = oracle.write_whisper(tmp_path)
    confident.model.decoder.layer_norm.weight.data *= 30
    confident.save_pretrained(tmp_path)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")

    def transcribe(model):
        with failing(job):
            events = speech_api.transcribe(model, spoken.read_bytes(), language="en").events()
        return [data["text"] for kind, data in events if kind == library.SEGMENT]

    model = accelerated(path)
    assert transcribe(model) == transcribe(Model(path, "cpu")) != []
    assert_fell_back(model)


def test_the_command_says_what_happened(sedum, whisper_tiny, spoken):
    sedum.environment["SEDUM_TEST_FAULT"] = "1"
    done = sedum.run("transcribe", whisper_tiny, spoken, "--backend", BACKEND, "--json")
    result = json.loads(done.stdout)
    assert result["backend"] == "cpu" and sound.says(result["text"])
    assert f"running on the CPU, since {BACKEND}".encode() in done.stderr
