"""Parakeet's transducers and Nemotron's streaming encoder, on random weights."""

import json
import shutil

import numpy as np
import pytest
from speech import sound, transducers
from speech.sound import RATE, noise
from speech.speech_api import Listener
from support import library
from support.library import PARTIAL, SEGMENT


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    made = {}

    def made_once(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            model = transducers.write(folder, name)
            files = {q: library.convert(folder, folder / f"{q}.sedum", q) for q in ("f32", "int4")}
            made[name] = model, folder, files
        return made[name]

    return made_once


@pytest.fixture(scope="module")
def long(samples):
    return np.tile(samples, 6) + noise(60, 0.001)[: 6 * len(samples)]


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", transducers.KINDS)
def test_f32_rows_and_tokens_equal_those_of_transformers(make, long, name, backend):
    model, _, files = make(name)
    for size in (4801, 30011) + ((51200, 491520) if backend == "cpu" else ()):
        expected = transducers.rows(model, long[:size])
        actual = transducers.probe(files["f32"], long[:size], "rows", backend)
        np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-3)
    expected = transducers.tokens(model, long[:60000])
    assert len(expected) > 8 and len({row for _, row in expected}) > 4
    assert transducers.probe(files["f32"], long[:60000], "tokens", backend) == expected


@pytest.mark.parametrize("name", transducers.KINDS)
def test_quantised_rows_are_close(make, long, name):
    model, _, files = make(name)
    expected = transducers.rows(model, long[:90000]).ravel()
    actual = transducers.probe(files["int4"], long[:90000], "rows")
    assert np.linalg.norm(actual - expected) < 0.2 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("backend", "chunk", "piece"),
    [("cpu", 1, 1280), ("cpu", 2, 97), ("cpu", 2, 5120), ("cpu", 6, 30011), ("cpu", 3, 10**6)]
    + [("reference", 1, 1280), ("reference", 2, 7001)],
)
def test_a_stream_gives_the_rows_of_the_whole_sound(make, long, backend, chunk, piece):
    model, _, files = make("nemotron")
    heard = long[: 400000 if backend == "cpu" else 60000]
    expected = transducers.rows(model, heard, num_lookahead_tokens=chunk - 1)
    actual = transducers.probe(files["f32"], heard, "rows", backend, chunk, piece)
    actual = actual.reshape(-1, expected.shape[1])
    # Only the last chunk waits for more sound.
    assert len(actual) == (len(heard) + 1080) // 1280 // chunk * chunk
    np.testing.assert_allclose(actual, expected[: len(actual)], atol=1e-3)


def test_streamed_text_only_grows(make, long):
    """The sound is longer than an utterance can be, so one is cut while the stream goes on."""
    listener = Listener(library.Model(make("nemotron")[2]["f32"]), pause=5)
    events = listener.play(np.concatenate([noise(1), long]), RATE // 4)
    partials = [data["text"] for kind, data in events if kind == PARTIAL]
    steps = list(zip(partials, partials[1:], strict=False))
    assert len(steps) > 100 and sum(not now.startswith(last) for last, now in steps) <= 3
    times = [data["audio_ms"] for kind, data in events if kind in (PARTIAL, SEGMENT)]
    assert times == sorted(times)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("tdt", "durations", [0, 1e9]),
        ("tdt", "blank_token_id", 257),
        ("rnnt", "hidden_act", "tanh"),
        ("nemotron", "default_num_lookahead_tokens", 16),
    ],
)
def test_a_setting_out_of_reach_is_refused_by_name(make, tmp_path, name, key, value):
    folder = shutil.copytree(make(name)[1], tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    (config if key in config else config["encoder_config"])[key] = value
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(library.SedumError, match=key):
        library.convert(folder, tmp_path / "out.sedum")


@pytest.mark.parametrize("name", transducers.KINDS)
def test_the_least_ceiling_is_enough(sedum, make, long, tmp_path, name):
    run = ("transcribe", make(name)[2]["int4"], sound.write(tmp_path / "a.wav", long))
    least = sedum.fails(*run, "--memory", "16M").split("would do is ")[1].split()[0]
    done = sedum.json(*run, "--memory", f"{least}M")
    assert done["text"] == sedum.json(*run)["text"]
    assert done["memory"]["peak_bytes"] <= int(least) << 20
