"""Features and logits, against Transformers."""

import json
import shutil

import numpy as np
import pytest
import transformers
from speech import oracle, sound
from support import library
from support.quality import divergence

TOKENS = [257, 258, 261, 265, *range(40, 60)]


def cases(model, samples):
    """Lengths that fall unevenly on frames and rows, up to more rows than a block has."""
    if oracle.is_whisper(model):
        return [(samples[:size], TOKENS) for size in (30011, 96000)]
    long = np.tile(samples, 6) + sound.noise(60, 0.001)[: 6 * len(samples)]
    return [(long[:size], []) for size in (4801, 30011, 380000)]


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_f32_logits_match_transformers(random_model, samples, backend):
    model, _, files = random_model
    for sound_part, tokens in cases(model, samples)[: 1 if backend == "reference" else None]:
        expected = oracle.logits(model, sound_part, tokens)
        actual = oracle.probe(files["f32"], sound_part, tokens, backend)
        np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-3)


def test_features_match_transformers(random_model, samples):
    model, _, files = random_model
    for sound_part, _ in cases(model, samples):
        expected = oracle.features(model, sound_part)
        actual = oracle.probe(files["f32"], sound_part, step=0)
        np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=2e-3)


@pytest.mark.parametrize(("quant", "most"), [("int8", 0.005), ("int4", 0.1)])
def test_quantised_logits_are_close_and_always_the_same(random_model, samples, quant, most):
    model, _, files = random_model
    sound_part, tokens = cases(model, samples)[-1]
    expected = oracle.logits(model, sound_part, tokens)
    actual = oracle.probe(files[quant], sound_part, tokens)
    assert divergence(expected, actual.reshape(expected.shape)) < most
    assert np.array_equal(actual, oracle.probe(files[quant], sound_part, tokens, threads=1, step=1))


def test_a_random_model_ends_with_times_in_order(sedum, random_model, spoken):
    """It writes nonsense and loops, which is the worst that a real one does."""
    done = sedum.json("transcribe", random_model[2]["int8"], spoken, "--timestamps")
    assert done["segments"] or done["untranscribed"]
    for parts in (done["segments"], done["untranscribed"]):
        times = [part[key] for part in parts for key in ("start", "end")] + [done["duration"]]
        assert times == sorted(times)


def test_a_speech_model_does_not_chat_nor_a_chat_model_transcribe(
    sedum, random_model, tiny_model, spoken
):
    path = random_model[2]["int8"]
    assert "is a speech model" in sedum.fails("run", path, "hi")
    assert "not a speech model" in sedum.fails("transcribe", tiny_model, spoken)
    assert "speech to text" in sedum.text("info", path)


def test_an_unknown_activation_is_refused_by_name(random_model, tmp_path):
    folder = shutil.copytree(random_model[1], tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    key = "hidden_act" if "encoder_config" in config else "activation_function"
    config.get("encoder_config", config)[key] = "mish"
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(library.SedumError, match=key):
        library.convert(folder, tmp_path / "out.sedum")


def test_real_whisper_matches_transformers(whisper_checkpoint, samples, tmp_path):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(whisper_checkpoint)
    library.convert(whisper_checkpoint, path := tmp_path / "f32.sedum", "f32")
    np.testing.assert_allclose(
        oracle.probe(path, samples, step=0), oracle.features(model, samples).ravel(), atol=1e-3
    )
    tokens = [50258, 50259, 50359, 50363, 12320, 406, 437, 428, 1941]
    np.testing.assert_allclose(
        oracle.probe(path, samples, tokens),
        oracle.logits(model, samples, tokens).ravel(),
        atol=2e-3,
    )
