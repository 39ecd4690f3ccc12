"""What `auto` makes of measurements, and of the memory ceiling."""

import gc
import json

import numpy as np
import pytest
from accelerators.device import BACKEND, accelerated, assert_fell_back
from speech import oracle, speech_api
from support import library
from support.checkpoints import write_checkpoint
from support.library import Model, Session, convert

MIB = 1 << 20


@pytest.fixture(autouse=True)
def no_ceiling():
    gc.collect()
    yield
    library.set_ceiling(0)


def rewrite_measurement(cache, speed_up, **fields):
    """Rewrites the real measurement, since an emulated device cannot be relied on to win one."""
    (record,) = (cache / "measured").iterdir()
    ((conditions, times),) = json.loads(record.read_text()).items()
    times[BACKEND] |= {"seconds": times["cpu"]["seconds"] / speed_up, **fields}
    record.write_text(json.dumps({conditions: {name: times[name] for name in ("cpu", BACKEND)}}))


def test_auto_takes_it_only_if_it_is_faster_present_and_within_the_ceiling(tiny_model, tmp_path):
    def auto():
        return Model(tiny_model, cache_folder=tmp_path).describe()

    on_cpu = auto()
    assert on_cpu["accelerators"][BACKEND]["status"] == "not measured"
    measured = Model(tiny_model, "measure", cache_folder=tmp_path).describe()["measured_seconds"]
    assert measured[BACKEND] > 0

    rewrite_measurement(tmp_path, 1.05)
    assert auto()["backend"] == "cpu"
    assert "1.05 times" in auto()["accelerators"][BACKEND]["status"]
    rewrite_measurement(tmp_path, 2)
    assert auto()["backend"] == BACKEND and "2.00 times" in auto()["backend_reason"]

    library.set_ceiling(on_cpu["overhead_bytes"] + 128 * on_cpu["state_bytes_per_token"])
    assert auto()["backend"] == "cpu" and "memory ceiling" in auto()["backend_reason"]
    library.set_ceiling(0)

    rewrite_measurement(tmp_path, 2, device="an older driver")
    assert "measure it again" in auto()["backend_reason"]
    assert auto()["accelerators"][BACKEND]["status"] == "not measured"


def test_a_lower_ceiling_or_another_model_takes_the_accelerators_room(tiny_model):
    on_cpu = Model(tiny_model, "cpu").describe()["overhead_bytes"]
    model = accelerated(tiny_model)
    session = Session(model)
    session.feed(range(40))
    library.set_ceiling(on_cpu + 2 * MIB)
    assert_fell_back(model)
    assert len(session) == 40 and np.isfinite(session.feed([1])).all()

    library.set_ceiling(0)
    del session
    model = accelerated(tiny_model)
    library.trim()
    library.set_ceiling(model.describe()["overhead_bytes"])
    assert Model(tiny_model, "cpu").describe()["backend"] == "cpu"
    assert_fell_back(model)


def test_no_ceiling_that_suits_the_cpu_fails_a_transcription(tmp_path, spoken):
    oracle.write_whisper(tmp_path)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    model = accelerated(path)
    library.set_ceiling(model.describe()["overhead_bytes"] + 2 * MIB)
    assert speech_api.transcribe(model, spoken.read_bytes(), language="en").events()
    assert_fell_back(model)


def test_a_conversation_that_outgrows_the_ceiling_moves_to_the_cpu(tmp_path):
    write_checkpoint(tmp_path, head_dim=128, num_key_value_heads=6)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    tokens = np.random.default_rng(0).integers(0, 333, 1000).tolist()
    request = {"prompt": tokens, "max_tokens": 4, "temperature": 0, "ignore_eos": True}
    expected = Session(Model(path, "cpu")).generate(**request)["text"]
    least = Model(path, "cpu").describe()["overhead_bytes"]

    model = accelerated(path)
    description = model.describe()
    least += 1100 * description["state_bytes_per_token"]
    library.set_ceiling(max(least, description["overhead_bytes"] + MIB))
    assert Session(model).generate(**request)["text"] == expected
    assert_fell_back(model)
    assert "memory ceiling" in model.describe()["backend_reason"]


def test_info_says_what_runs_where_and_what_it_takes(sedum, tiny_model):
    model = sedum.json("info", tiny_model, "--backend", BACKEND)["model"]
    own = model["accelerators"][BACKEND]
    assert own["device"] and own["held_bytes"] >= own["copied_bytes"]
    assert model["placement"]["decode"]["backend"] == ("cpu" if BACKEND == "npu" else BACKEND)
    text = sedum.text("info", tiny_model, "--backend", BACKEND)
    lines = [line.split() for line in text.splitlines()]
    assert any(words[:1] == ["prefill"] and words[1].startswith(BACKEND) for words in lines)
    assert any(words[:1] == ["Accelerator"] for words in lines)


def test_bench_sets_no_accelerator_against_the_processors_limits(sedum, tiny_model):
    result = sedum.json("bench", tiny_model, "--backend", BACKEND, "-p", 32, "-n", 2, "-r", 1)
    assert (result["backend"], result["prefill_share"]) == (BACKEND, None)
    assert result["prefill_tps"] > 0 and result["decode_bytes_per_second"] > 0
