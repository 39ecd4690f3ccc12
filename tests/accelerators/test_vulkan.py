"""What is particular to the GPU's back end. Its shim makes lesser devices out of the real one."""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from accelerators import device
from accelerators.device import accelerated, assert_fell_back, assert_ran, failing
from router.conftest import calibration, examples, fitted  # noqa: F401
from router.hosting import ANSWER, Router
from support import library
from support.checkpoints import FAMILIES, HELLO, SAMPLED, write_checkpoint
from support.embedders import write_embedder
from support.library import Model, SedumError, Session, convert

pytestmark = pytest.mark.skipif(device.BACKEND != "vulkan", reason="it is for Vulkan alone")

TOKENS = np.random.default_rng(0).integers(0, 333, 700).tolist()
PATHS = {"": "cooperative matrices", "dots": "integer dot products", "least": "plain arithmetic"}


def made(folder, quant="f32", **config):
    write_checkpoint(folder, **config)
    return convert(folder, folder / f"{quant}.sedum", quant)


def own(model):
    return model.describe()["accelerators"]["vulkan"]


@pytest.mark.parametrize("quant", ["int4", "int5", "int8"])
def test_every_path_and_step_size_gives_the_same_bits(tmp_path, monkeypatch, quant):
    path = made(tmp_path, quant, **FAMILIES["gemma3"])
    if not os.environ.get("SEDUM_TEST_MATRICES"):
        pytest.skip("it needs a glslang and a lavapipe that have cooperative matrices")
    results = []
    for kind, words in PATHS.items():
        monkeypatch.setenv("SEDUM_TEST_DEVICE", kind)
        model = accelerated(path)
        assert own(model)["device"].endswith(words)
        assert (own(model)["copied_bytes"] == 0) == (kind == "")
        session = Session(model)
        results.append(Session(model).feed(TOKENS[:150]))
        for first, end in itertools.pairwise([0, 70, 140, 143, 149, 150]):
            last = session.feed(TOKENS[first:end])
        results.append(last)
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_token_is_one_submission(tiny_model):
    model = accelerated(tiny_model)
    session = Session(model)
    session.feed(TOKENS[:20])
    with failing(11):
        for token in TOKENS[:10]:
            session.feed([token])
        assert_ran(model, "decode")
        session.feed([1])
    assert_fell_back(model)


def test_a_long_step_is_split_into_submissions_even_within_a_product(tmp_path):
    path = made(tmp_path, "int8", hidden_size=768, intermediate_size=24576, num_hidden_layers=1)
    expected = Model(path, "cpu").logits(TOKENS[:250])
    model = accelerated(path)
    assert device.error(model.logits(TOKENS[:250]), expected) < 0.05
    with failing(6):
        Session(model).feed(TOKENS[1:251], 250)
    assert_fell_back(model)


def test_attention_over_a_long_text_is_split_too(tmp_path, agrees):
    heads = {"num_attention_heads": 96, "num_key_value_heads": 96, "head_dim": 128}
    path = made(tmp_path, num_hidden_layers=1, **heads)

    def logits(model):
        session = Session(model)
        for first in range(0, 528, 264):
            session.feed(TOKENS[first : first + 264])
        return session.feed(TOKENS[:260], 260)

    agrees(logits(accelerated(path)), logits(Model(path, "cpu")), "f32")


@pytest.mark.parametrize("quant", ["f32", "int8"])
def test_a_vocabulary_past_one_dispatch_and_many_rows_of_logits(tmp_path, agrees, quant):
    path = made(tmp_path, quant, vocab_size=140_001, hidden_size=36, num_hidden_layers=1)

    def logits(model):
        session = Session(model)
        return np.concatenate([session.feed(TOKENS[:40], 35), session.feed([140_000])])

    agrees(logits(accelerated(path)), logits(Model(path, "cpu")), quant)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_float_weights_of_any_width(tmp_path, agrees, dtype):
    path = made(tmp_path, dtype=dtype, intermediate_size=101)
    for tokens in (TOKENS[:1], TOKENS[:7], TOKENS[:40]):
        agrees(accelerated(path).logits(tokens), Model(path, "reference").logits(tokens), "f32")


@pytest.mark.parametrize(("cache", "quant"), [("k8v4", "int8"), ("int8", "int8"), ("int16", "f32")])
def test_each_precision_of_cache(tmp_path, agrees, cache, quant):
    write_checkpoint(tmp_path)
    path = convert(tmp_path, tmp_path / "model.sedum", quant, cache)
    model = accelerated(path)
    assert set(model.describe()["cache_precisions"]) == {cache}
    agrees(model.logits(TOKENS[:80]), Model(path, "reference").logits(TOKENS[:80]), quant)


@pytest.mark.parametrize("offset", [4, 4160])
def test_a_model_inside_another_file(tiny_model, tmp_path, offset):
    content = tiny_model.read_bytes()
    (tmp_path / "app.apk").write_bytes(b"x" * offset + content)
    inside = accelerated(tmp_path / "app.apk", offset=offset, length=len(content))
    assert np.array_equal(inside.logits(range(20)), accelerated(tiny_model).logits(range(20)))
    assert_ran(inside, "prefill")


@pytest.mark.parametrize("family", ["llama", "gemma4", "lfm2", "qwen3_5"])
def test_conversations_that_share_a_start_and_a_batch_keep_apart(tmp_path, family):
    path = made(tmp_path, "int8", **FAMILIES[family])
    system = {"role": "system", "content": "the quick brown fox " * 20}

    def reply(model, number):
        messages = [system, {"role": "user", "content": f"why {number}? " * (1 + 3 * number)}]
        return Session(model).generate(**SAMPLED | {"messages": messages})

    alone = [reply(accelerated(path), number)["text"] for number in range(4)]
    model = accelerated(path)
    reply(model, 0)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(reply, [model] * 4, range(4)))
    assert [each["text"] for each in together] == alone
    assert all(each["usage"]["cached_tokens"] > 0 for each in together)
    assert model.describe()["shared_steps"] > 0
    assert_ran(model, "decode")


def test_more_texts_than_one_pass_takes(tmp_path, agrees):
    write_embedder(tmp_path)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    texts = [f"text number {number} " * (1 + number % 7) for number in range(150)]
    model = accelerated(path)
    agrees(model.embed(texts), Model(path, "cpu").embed(texts), "f32")
    assert model.describe()["placement"]["encode"]["steps"] > 1


def test_the_router_reads_the_same_hidden_states(tiny_model, calibration, tmp_path):  # noqa: F811
    probed = calibration(**dict.fromkeys(["prompt", "opening", "whole"], {"bias": 0, "probe": 0.2}))

    def odds(model):
        router = Router(tmp_path, ANSWER).prepare(model, probed)
        reply = router.start(Session(model), messages=HELLO, max_tokens=1)
        confidence = reply.events()[-1][1]["route"]["confidence"]
        return np.log(confidence / (1 - confidence))

    expected = odds(Model(tiny_model, "cpu"))
    assert abs(expected) > 0.05
    assert odds(accelerated(tiny_model)) == pytest.approx(expected, rel=0.05)


def test_any_allocation_may_fail(tmp_path, monkeypatch):
    monkeypatch.setenv("SEDUM_TEST_DEVICE", "least")
    path = made(tmp_path, num_hidden_layers=1)

    def converse(model):
        session = Session(model)
        return np.concatenate([session.feed(TOKENS[:30]), session.feed(TOKENS[30:80])])

    expected = converse(Model(path, "cpu"))
    for allocation in itertools.count(1):
        with failing(f"memory {allocation}"):
            model = Model(path, "vulkan")
            assert device.error(converse(model), expected) < 1e-4
        if model.describe()["backend"] == "vulkan":
            break
        assert "memory is full" in model.describe()["backend_reason"]
    assert allocation > 8


def test_trimming_gives_back_scratch_and_idle_states(tiny_model):
    model = accelerated(tiny_model)
    idle = own(model)["held_bytes"]
    session = Session(model)
    session.feed(TOKENS[:200])
    library.trim()
    assert own(model)["held_bytes"] > idle
    assert np.array_equal(session.feed([5]), Session(model).feed([*TOKENS[:200], 5]))
    session.release()
    library.trim()
    assert own(model)["held_bytes"] == idle
    Session(model).feed([5])
    assert_ran(model, "decode")


def test_compiled_shaders_are_kept_and_a_damaged_file_is_ignored(tiny_model, tmp_path):
    expected = accelerated(tiny_model, cache_folder=tmp_path).logits([1, 2])
    (kept,) = tmp_path.glob("compiled/*/vulkan-pipelines")
    for damaged in (b"", kept.read_bytes()[:-1], os.urandom(5000)):
        kept.write_bytes(damaged)
        model = accelerated(tiny_model, cache_folder=tmp_path)
        assert np.array_equal(model.logits([1, 2]), expected)
        assert kept.read_bytes() != damaged


def test_damaged_weights_are_still_noticed(tiny_model, tmp_path):
    content = np.fromfile(tiny_model, np.uint8)
    content[len(content) // 2 :] = 255
    content.tofile(tmp_path / "damaged.sedum")
    model = accelerated(tmp_path / "damaged.sedum")
    with pytest.raises(SedumError, match="not numbers; check it with"):
        Session(model).generate(**SAMPLED)
    # The file is blamed only once the CPU has found the same.
    assert_fell_back(model)


def test_a_device_that_is_wrong_cannot_win_a_measurement(tiny_model):
    with failing("idle"):
        description = Model(tiny_model, "measure").describe()
    assert "away from the CPU's" in description["accelerators"]["vulkan"]["status"]
    assert "vulkan" not in description["measured_seconds"]


def test_a_tight_ceiling_costs_slack_and_not_the_device(tmp_path):
    model = accelerated(made(tmp_path, head_dim=128, num_key_value_heads=6))
    session = Session(model)
    session.generate(prompt=TOKENS[:576], max_tokens=1)
    try:
        library.set_ceiling(model.describe()["overhead_bytes"] + (3 << 20))
        session.generate(prompt=TOKENS[:580], max_tokens=1)
        # This one fits in the slots that the last gives up.
        session.generate(prompt=TOKENS[:10] + TOKENS[100:600], max_tokens=1)
    finally:
        library.set_ceiling(0)
    assert_ran(model, "prefill")


@pytest.mark.parametrize(("head_dim", "backend"), [(256, "vulkan"), (512, "vulkan"), (528, "cpu")])
def test_the_widest_heads(tmp_path, agrees, head_dim, backend):
    path = made(tmp_path, head_dim=head_dim, num_hidden_layers=1)
    model = Model(path, "vulkan")
    agrees(model.logits(TOKENS[:30]), Model(path, "reference").logits(TOKENS[:30]), "f32")
    assert model.describe()["backend"] == backend
    assert ("up to 512 channels" in model.describe()["backend_reason"]) == (backend == "cpu")


def test_a_machine_with_no_driver_uses_the_cpu(sedum, tiny_model):
    sedum.environment |= {"VK_DRIVER_FILES": "/dev/null", "SEDUM_TEST_VALIDATION": ""}
    done = sedum.run("run", tiny_model, "hi", "--backend", "vulkan", "--max-tokens", 1, "--json")
    assert json.loads(done.stdout)["backend"] == "cpu" and b"there is no driver" in done.stderr
