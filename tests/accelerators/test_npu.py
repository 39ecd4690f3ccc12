"""What is particular to the NPU back end: its operators, fp16's range, its shapes and its cache."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from accelerators import device, npu_operators
from accelerators.device import accelerated, assert_fell_back, assert_ran
from cli.harness import wait_until
from gguf import GGMLQuantizationType as Type
from speech import oracle
from support import library
from support.checkpoints import FAMILIES, write_checkpoint
from support.embedders import write_embedder
from support.gguf_files import random_tensors, write_gguf
from support.library import Model, Session, convert
from support.vision_models import write_vision_model

pytestmark = pytest.mark.skipif(device.BACKEND != "npu", reason="another device is under test")

PROVIDER = os.environ.get("SEDUM_NPU_PROVIDER", "")
TOKENS = np.random.default_rng(0).integers(0, 333, 1500).tolist()
MIB = 1 << 20

only_once = pytest.mark.skipif(PROVIDER != "cpu", reason="it is the same for every provider")
compiles = pytest.mark.skipif(
    PROVIDER not in ("openvino-cpu", "qnn-emulator"), reason="the CPU provider compiles nothing"
)


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Gives what the runtime has been asked to do since the last time."""
    log = tmp_path / "calls"
    log.touch()
    monkeypatch.setenv("SEDUM_TEST_LOG", str(log))
    with log.open() as file:
        yield lambda: file.read().splitlines()


def text_model(folder, quant="f32", cache="", **config):
    write_checkpoint(folder, **config)
    return convert(folder, folder / f"{quant}.sedum", quant, cache)


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    """Models that between them have every op and every form of weight."""
    writers = [
        lambda folder: write_checkpoint(folder, **FAMILIES["phi3"]),
        lambda folder: write_checkpoint(folder, **FAMILIES["gemma4"]),
        lambda folder: write_checkpoint(folder, **FAMILIES["lfm2"]),
        lambda folder: write_embedder(folder, "mpnet"),
        lambda folder: write_vision_model(folder, "gemma3"),
        oracle.write_whisper,
        oracle.write_parakeet,
    ]
    paths = []
    for write in writers:
        write(folder := tmp_path_factory.mktemp("kind"))
        paths += [convert(folder, folder / f"{quant}.sedum", quant) for quant in ("f32", "int4")]
    for kind in (Type.Q4_K, Type.Q6_K):
        source = write_gguf(folder / "model.gguf", random_tensors(kind))
        paths.append(convert(source, folder / f"{kind.name}.sedum"))
    return paths


@only_once
@pytest.mark.parametrize("vendor", npu_operators.OPERATORS)
def test_only_documented_operators_and_types_are_used(vendor, every_kind, calls, monkeypatch):
    monkeypatch.setenv("SEDUM_NPU_PROVIDER", "cpu" if vendor == "openvino" else f"{vendor}-on-cpu")
    for path in every_kind:
        accelerated(path)
    lines = [line.split() for line in set(calls())]
    operators = {words[1] for words in lines if words[0] == "operator"}
    assert {"Gemm", "Conv", "Softmax"} <= operators <= npu_operators.OPERATORS[vendor]
    assert {int(words[1]) for words in lines if words[0] == "type"} == npu_operators.TYPES[vendor]


@compiles
def test_the_provider_accepts_all_of_every_graph(every_kind):
    for path in every_kind:
        places = accelerated(path).describe()["placement"].values()
        assert {place["accepted_share"] for place in places if place["backend"] == "npu"} == {1}


@only_once
def test_what_a_provider_refuses_shows_in_its_share(tiny_model, monkeypatch):
    def share(model):
        return model.describe()["placement"]["prefill"]["accepted_share"]

    monkeypatch.setenv("SEDUM_TEST_REFUSED", "Softmax")
    model = accelerated(tiny_model)
    at_first = share(model)
    Session(model).feed(TOKENS[:600])
    assert 0.9 < share(model) == at_first < 1


@only_once
@pytest.mark.parametrize("product", ["Gemm", "MatMul"])
def test_a_provider_that_refuses_a_product_is_not_used(product, tiny_model, monkeypatch):
    monkeypatch.setenv("SEDUM_TEST_REFUSED", product)
    model = Model(tiny_model, "npu")
    assert_fell_back(model)
    assert "does not accept a graph's matrix products" in model.describe()["backend_reason"]


@only_once
def test_weights_go_over_quantised_and_for_all_buckets_at_once(tmp_path):
    write_checkpoint(tmp_path, hidden_size=384, intermediate_size=2048, num_hidden_layers=3)
    attention = 384 * 32 * (6 + 2 + 2 + 6)
    # Of the last layer, only the keys and values are needed.
    weights = 2 * (attention + 3 * 384 * 2048) + 384 * 32 * 4
    for quant, bits in (("f32", 32), ("int8", 8), ("int4", 5)):
        model = accelerated(convert(tmp_path, tmp_path / f"{quant}.sedum", quant))
        Session(model).feed(TOKENS[:600])
        copied = model.describe()["accelerators"]["npu"]["copied_bytes"]
        # The CPU provider keeps what it is given twice.
        assert 0 < copied / 2 - weights * bits / 8 < MIB / 2


def test_two_results_that_are_the_same_are_both_given(tmp_path, samples, agrees):
    model = oracle.write_parakeet(tmp_path)
    for layer in model.encoder.layers:
        layer.self_attn.bias_v.data.copy_(layer.self_attn.bias_u)
    model.save_pretrained(tmp_path)
    path, sound = convert(tmp_path, tmp_path / "f32.sedum", "f32"), samples[:9000]
    agrees(oracle.probe(path, sound, backend="npu"), oracle.probe(path, sound), "f32")


def test_a_long_prompt_crosses_buckets_and_splits_heads(tmp_path, agrees):
    path = text_model(tmp_path, cache="int16", num_attention_heads=12, num_key_value_heads=6)
    model = accelerated(path)
    agrees(Session(model).feed(TOKENS), Session(Model(path, "cpu")).feed(TOKENS), "f32")
    assert_ran(model, "prefill")


def test_long_speech_has_no_seam_between_blocks(tmp_path, samples, agrees):
    oracle.write_parakeet(tmp_path)
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    sound = np.resize(samples, 2 * 128 * 1280 + 1777)
    agrees(oracle.probe(path, sound, backend="npu"), oracle.probe(path, sound), "f32")


def test_texts_do_not_see_each_other_across_blocks_and_bundles(tmp_path, agrees):
    write_embedder(tmp_path, "mpnet", "cls")
    path = convert(tmp_path, tmp_path / "f32.sedum", "f32")
    texts = [f"{number} is " * (number * 7 % 31) for number in range(40)]
    model = accelerated(path)
    agrees(model.embed(texts), Model(path, "cpu").embed(texts), "f32")
    assert model.usage["tokens"] > 2048


@only_once
@pytest.mark.parametrize("family", ["gemma3", "lfm2"])
def test_the_start_of_a_step_stays_in_reach(family, tmp_path, calls):
    """Though the NPU and the CPU each ran a part of that step."""
    model = accelerated(text_model(tmp_path, **FAMILIES[family]))
    session, straight = Session(model), Session(model)
    for each in (session, straight):
        each.feed(TOKENS[:200])
    session.feed(TOKENS[200:400], 2)
    assert "run" in calls()
    session.truncate(200)
    assert np.array_equal(session.feed([8]), straight.feed([8])) and calls() == []


@only_once
@pytest.mark.parametrize("family", ["gemma3", "lfm2"])
def test_a_cancelled_prompt_keeps_the_npu_and_spoils_nothing(family, tmp_path, calls, agrees):
    path = text_model(tmp_path, **FAMILIES[family], max_position_embeddings=1 << 17)
    model = accelerated(path)
    session = Session(model)
    session.feed(TOKENS[:90])
    calls()
    reply = session.start(prompt=TOKENS * 80, max_tokens=1)
    with ThreadPoolExecutor(1) as pool:
        events = pool.submit(reply.events)
        wait_until(lambda: "run" in calls())
        reply.cancel()
        assert events.result()[-1][1]["finish_reason"] == "cancelled"
    reply.release()
    kept = (TOKENS * 80)[: len(session)]
    expected = Session(Model(path, "cpu")).feed(kept + TOKENS[:40])
    agrees(session.feed(TOKENS[:40]), expected, "f32")
    assert_ran(model, "prefill")


def scaling(name, factor):
    def edit(model):
        model.get_parameter(f"model.{name}").mul_(factor)

    return edit


def with_shut_gate(model):
    scaling("layers.0.mlp.up_proj.weight", 1e5)(model)
    scaling("layers.0.mlp.gate_proj.weight", 1e-5)(model)


OVERFLOWS = {
    "gated": {"edit": with_shut_gate},
    "residual": {"edit": scaling("layers.0.mlp.down_proj.weight", 1e5)},
    # The norm after it would hide it.
    "inside": FAMILIES["gemma3"] | {"edit": scaling("layers.0.mlp.down_proj.weight", 1e5)},
    "scores": {"edit": scaling("layers.0.self_attn.k_proj.weight", 1e4)},
    "weight": {"edit": scaling("layers.0.input_layernorm.weight", 1e5)},
}


@pytest.mark.parametrize("place", OVERFLOWS)
def test_a_graph_that_would_overflow_is_declined(place, tmp_path):
    model = Model(text_model(tmp_path, **OVERFLOWS[place]), "npu")
    assert_fell_back(model)
    assert "did not start: its values would overflow fp16" in model.describe()["backend_reason"]


def test_an_overflow_that_only_one_text_shows_falls_back(tmp_path):
    def edit(model):
        model.get_input_embeddings().weight[0, 5] = 1e5

    path = text_model(tmp_path, edit=edit)
    model, tokens = accelerated(path), [*range(3, 30), 0, 4]
    assert np.array_equal(Session(model).feed(tokens), Session(Model(path, "cpu")).feed(tokens))
    assert_fell_back(model)
    assert "fp16" in model.describe()["backend_reason"]


def with_outlier(model):
    model.get_input_embeddings().weight[:, 7] = 30000
    model.get_input_embeddings().weight[:, 8:] *= 3e4


WITHIN_RANGE = {
    "large": {"edit": scaling("embed_tokens.weight", 4000)},
    "small": {"edit": scaling("embed_tokens.weight", 0.02), "rms_norm_eps": 1e-6},
    "outlier": {"edit": with_outlier},
}


@pytest.mark.parametrize("values", WITHIN_RANGE)
def test_values_whose_squares_leave_fp16_are_still_right(values, tmp_path):
    path = text_model(tmp_path, **WITHIN_RANGE[values])
    model = accelerated(path)
    actual, expected = (Session(each).feed(TOKENS[:60]) for each in (model, Model(path, "cpu")))
    assert device.error(actual, expected) < device.tolerance("f32")
    assert_ran(model, "prefill")


@only_once
def test_what_all_keys_share_does_not_count_against_the_scores(tmp_path):
    def edit(model):
        # With this base, RoPE hardly rotates a head's last pair of channels.
        model.get_parameter("model.layers.0.self_attn.k_proj.bias")[15::16] = 3e4

    path = text_model(tmp_path, family="qwen2", rope_theta=1e12, edit=edit)
    model = accelerated(path)
    actual, expected = (Session(each).feed(TOKENS[:60]) for each in (model, Model(path, "cpu")))
    # The CPU's own scores are in the thousands, and lose that much.
    assert device.error(actual, expected) < 0.01
    assert_ran(model, "prefill")


@only_once
def test_a_tower_is_taken_though_its_decoder_overflows(tmp_path):
    _, vision_model = write_vision_model(tmp_path, "gemma3")
    vision_model.model.language_model.layers[0].mlp.down_proj.weight.data *= 1e6
    vision_model.save_pretrained(tmp_path)
    places = accelerated(convert(tmp_path, tmp_path / "f32.sedum", "f32")).describe()["placement"]
    assert (places["encode"]["backend"], places["prefill"]["backend"]) == ("npu", "cpu")
    assert "fp16" in places["prefill"]["note"]


@only_once
def test_a_provider_that_is_wrong_with_no_error_is_not_used(every_kind, monkeypatch):
    monkeypatch.setenv("SEDUM_TEST_FAULT", "wrong")
    for path in every_kind:
        model = Model(path, "npu")
        assert_fell_back(model)
        assert "away from the CPU's" in model.describe()["backend_reason"]


@compiles
@pytest.mark.parametrize("kind", ["", "-folder"] if PROVIDER == "openvino-cpu" else [""])
def test_compiled_graphs_come_from_the_disk_unless_damaged(kind, sedum, tmp_path):
    path, log = text_model(tmp_path, num_hidden_layers=3), tmp_path / "calls"
    cache = Path(sedum.environment["SEDUM_HOME"], "cache")
    sedum.environment |= {"SEDUM_NPU_PROVIDER": PROVIDER + kind, "SEDUM_TEST_LOG": str(log)}

    def reply():
        log.write_text("")
        result = sedum.json(
            "run", path, "a b " * 10, "--seed", 1, "--max-tokens", 30, "--backend", "npu"
        )
        assert result["backend"] == "npu"
        return result["text"]

    def compiled_files():
        """The largest for each net, with when it was written."""
        nets = sorted(cache.glob("compiled/*/npu-*/*"))
        files = [max(net.iterdir(), key=lambda file: file.stat().st_size) for net in nets]
        return [(file, file.stat().st_mtime_ns) for file in files]

    def damage(files):
        flipped = bytearray(files[0].read_bytes())
        flipped[len(flipped) // 2] ^= 1
        files[0].write_bytes(flipped)
        files[1].write_bytes(files[1].read_bytes()[:-1])
        files[2].with_name("checksum").write_bytes(b"")

    expected = reply()
    (folder,) = cache.glob("compiled/*/npu-*")
    stale, nets = folder.with_name("npu-of-an-older-driver"), len(compiled_files())
    assert nets > 3
    for damaged in (0, 3, 0):
        if damaged:
            damage([file for file, _ in compiled_files()])
        before = compiled_files()
        stale.mkdir()
        (folder / "draft-of-a-process-that-died").mkdir()
        assert reply() == expected and not stale.exists()
        rewritten = [old != new for old, new in zip(before, compiled_files(), strict=True)]
        assert rewritten == [True] * damaged + [False] * (nets - damaged)
        # The probe is always compiled, and a provider looks in its own folder for itself.
        assert log.read_text().split().count("compile") == 1 + (nets if kind else damaged)
    placement = sedum.json("info", path, "--backend", "npu")["model"]["placement"]
    assert placement["prefill"]["accepted_share"] == 1


@compiles
def test_nothing_is_kept_on_disk_from_a_damaged_file(tmp_path):
    path = text_model(tmp_path)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    model = Model(path, "npu", cache_folder=tmp_path)
    assert_fell_back(model)
    assert "checksum" in model.describe()["backend_reason"]
    assert not list(tmp_path.glob("compiled/*/npu-*"))


@compiles
def test_a_bucket_is_compiled_though_the_disk_cache_has_gone(tmp_path, agrees):
    path = text_model(tmp_path)
    model = accelerated(path, cache_folder=tmp_path)
    (folder,) = tmp_path.glob("compiled/*/npu-*")
    shutil.rmtree(folder)
    folder.touch()
    expected = Session(Model(path, "cpu")).feed(TOKENS[:300])
    agrees(Session(model).feed(TOKENS[:300]), expected, "f32")
    assert_ran(model, "prefill")


@only_once
def test_telemetry_is_off_from_the_first_and_nothing_is_printed(sedum, tiny_model, tmp_path):
    home, log = tmp_path / "home", tmp_path / "calls"
    home.mkdir()
    sedum.environment.pop("ORT_DISABLE_TELEMETRY", None)
    sedum.environment |= {"HOME": str(home), "SEDUM_TEST_LOG": str(log)}
    done = sedum.run("info", tiny_model, "--backend", "npu", "--json")
    assert json.loads(done.stdout)["model"]["backend"] == "npu" and done.stderr == b""
    first_calls = log.read_text().splitlines()[:2]
    assert first_calls == ["environment ORT_DISABLE_TELEMETRY=1", "telemetry off"]
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("SEDUM_NPU_PROVIDER", "", "finds no NPU"),
        ("SEDUM_NPU_PROVIDER", "tpu", "`tpu`; choose among qnn, openvino"),
        ("SEDUM_TEST_VERSION", "1.23.2", "1.23.2; a full build of 1.24 or later is needed"),
    ],
)
def test_no_stand_in_is_taken_unasked_and_refusals_say_why(
    variable, value, words, tiny_model, monkeypatch
):
    monkeypatch.setenv(variable, value)
    model = Model(tiny_model, "npu")
    assert_fell_back(model)
    assert words in model.describe()["backend_reason"]


@only_once
def test_trimming_gives_back_the_scratch_and_the_work_goes_on(tiny_model):
    model = accelerated(tiny_model)
    at_first = model.describe()["accelerators"]["npu"]["held_bytes"]
    expected = Session(model).feed(TOKENS[:600])
    assert model.describe()["accelerators"]["npu"]["held_bytes"] > at_first
    library.trim()
    assert model.describe()["accelerators"]["npu"]["held_bytes"] < at_first
    assert np.array_equal(Session(model).feed(TOKENS[:600]), expected)


@only_once
def test_buckets_that_are_done_with_make_room_under_a_ceiling(tmp_path):
    model = accelerated(text_model(tmp_path, max_position_embeddings=4096))
    session = Session(model, context=4096)
    session.feed(TOKENS * 2)
    library.trim()
    session.feed(TOKENS[:40])
    enough = model.describe()["overhead_bytes"] + 4096 * model.describe()["state_bytes_per_token"]
    del session
    library.trim()
    library.set_ceiling(enough + 4 * MIB)
    try:
        Session(model, context=4096).feed(TOKENS[::-1] * 2)
    finally:
        library.set_ceiling(0)
    assert_ran(model, "prefill")


@only_once
def test_no_state_of_the_npus_is_saved_as_the_cpus(tiny_model, tmp_path):
    model = accelerated(tiny_model)
    saved = Session(model)
    saved.feed(TOKENS[:80])
    with device.failing(1):
        saved.feed(TOKENS[80:120])
    assert_fell_back(model)
    saved.save(tmp_path / "session")
    opened, fresh = (Session(Model(tiny_model, "cpu")) for _ in range(2))
    opened.restore(tmp_path / "session")
    assert np.array_equal(opened.feed([9]), fresh.feed([*TOKENS[:120], 9]))


@pytest.mark.parametrize("quant", ["f32", "int4"])
def test_the_process_stays_under_a_ceiling_that_it_is_given(quant, sedum, tmp_path):
    """With the runtime's own memory, both when it compiles and when it loads from the cache."""
    layers = {"hidden_size": 384, "intermediate_size": 2048, "num_hidden_layers": 9}
    path = text_model(tmp_path, quant, **({} if PROVIDER == "qnn-emulator" else layers))
    ceiling = accelerated(path, cache_folder=tmp_path).describe()["overhead_bytes"] + 64 * MIB
    command = ["run", path, "a b " * 10, "--max-tokens", "2", "--backend", "npu", "--json"]
    for _ in range(2):
        result = json.loads(sedum.run(*command, "--memory", f"{ceiling // MIB}M").stdout)
        assert result["backend"] == "npu" and result["memory"]["peak_bytes"] <= ceiling
