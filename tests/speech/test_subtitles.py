"""Whisper's word times, and the subtitles that are made from them."""

import json
import re
import shutil
import zlib

import numpy as np
import pytest
import torch
import transformers
from openai.types.audio import TranscriptionVerbose
from server.client import Server
from speech import sound, word_times
from speech.sound import RATE, noise, says
from support import library

LONG = (
    "The committee met on the first day of the week and talked for many hours about the harbour "
    "and the bridge and the new school without coming to any agreement on who should pay for them"
)


def cues_of(subtitles):
    def seconds(clock):
        return sum(float(part) * 60**n for n, part in enumerate(re.split(":", clock)[::-1]))

    found = re.findall(r"([\d:.,]+) --> ([\d:.,]+)\n(.*?)\n\n", subtitles, re.S)
    cues = [
        (seconds(start.replace(",", ".")), seconds(end.replace(",", ".")), text.split("\n"))
        for start, end, text in found
    ]
    times = [time for start, end, _ in cues for time in (start, end)]
    assert cues and times == sorted(times)
    for start, end, lines in cues:
        assert 0 < end - start <= 7.001 and len(lines) <= 2 and max(map(len, lines)) <= 42
    return cues


@pytest.mark.parametrize("names_heads", [True, False])
def test_word_times_are_near_those_of_transformers(
    whisper_checkpoint, samples, tmp_path, names_heads
):
    folder = shutil.copytree(whisper_checkpoint, tmp_path / "copy")
    settings = json.loads((folder / "generation_config.json").read_text())
    if not names_heads:
        del settings["alignment_heads"]
    (folder / "generation_config.json").write_text(json.dumps(settings))
    model = library.Model(library.convert(folder, tmp_path / "a.sedum"))
    errors = word_times.errors(model, whisper_checkpoint, [samples])
    assert len(errors) >= 28 and np.median(errors) <= (0.06 if names_heads else 0.1)


def test_the_reference_gives_the_same_word_times(random_model, samples):
    path = random_model[2]["f32"]
    own, plain = (
        word_times.own_words(library.Model(path, backend), samples[: 2 * RATE])
        for backend in ("cpu", "reference")
    )
    assert own
    assert own == plain


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_ffmpeg_reads_the_subtitles(sedum, whisper_tiny, samples, tmp_path, kind):
    path = sound.write(tmp_path / "a.wav", noise(61), samples)
    (cues := tmp_path / f"a.{kind}").write_text(
        sedum.text("transcribe", whisper_tiny, path, "--format", kind)
    )
    lines = re.findall(
        r"Dialogue: 0,([\d:.]+),.*?0,,(.*)", sound.ffmpeg(cues, "-f", "ass").decode()
    )
    assert lines[0][0].startswith("0:01:01")
    assert says(" ".join(text.replace("\\N", " ") for _, text in lines))


def test_cues_can_be_read_and_end_with_the_speech(sedum, whisper_tiny, samples, tmp_path):
    long = sound.read(sound.speak(tmp_path / "long.wav", LONG))
    path = sound.write(tmp_path / "a.wav", long, noise(3.5, 0.001), samples)
    cues = cues_of(sedum.text("transcribe", whisper_tiny, path, "--format", "srt"))
    done = sedum.json("transcribe", whisper_tiny, path, "--timestamps")
    assert " ".join(line for *_, lines in cues for line in lines) == done["text"]
    quiet = np.flatnonzero(np.abs(long) > 0.02)[-1] / RATE, len(long) / RATE + 3.5
    assert all(end < quiet[0] + 0.3 or start > quiet[1] - 0.3 for start, end, _ in cues)
    assert min(len(" ".join(lines)) for *_, lines in cues) > 15


def test_any_text_fits_its_cues(sedum, random_model, samples, tmp_path):
    """A random model writes long runs of any characters, with few spaces."""
    path = sound.write(tmp_path / "a.wav", *[samples] * 3)
    subtitles = sedum.text("transcribe", random_model[2]["int8"], path, "--format", "srt")
    if subtitles:
        cues_of(subtitles)
    else:
        assert sedum.json("transcribe", random_model[2]["int8"], path, "--timestamps")["text"] == ""


def test_a_script_without_spaces_is_timed_by_its_characters(whisper_tiny, tmp_path):
    said = sound.read(sound.speak(tmp_path / "a.wav", "今天天气很好，我们去公园散步。", "cmn"))
    words = word_times.own_words(library.Model(whisper_tiny), said, language="zh")
    assert len(words) >= 6 and max(len(word["word"]) for word in words) <= 2


def chance_of_no_speech(checkpoint, samples):
    processor = transformers.WhisperProcessor.from_pretrained(checkpoint)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features
    start = torch.tensor([[model.config.decoder_start_token_id]])
    chances = model(features, decoder_input_ids=start).logits[0, 0].softmax(0)
    return chances[model.generation_config.no_timestamps_token_id - 1].item()


def test_verbose_json_passes_openais_own_type(
    sedum_binary, whisper_checkpoint, whisper_tiny, spoken, tmp_path
):
    with Server(sedum_binary, tmp_path, whisper_tiny) as server:
        raw = server.openai().audio.transcriptions.with_raw_response.create(
            model="gpt-4o-transcribe",
            file=spoken,
            response_format="verbose_json",
            timestamp_granularities=["word", "segment"],
        )
    verbose = TranscriptionVerbose.model_validate_json(raw.content, strict=True)
    assert " ".join(word.word for word in verbose.words) == verbose.text
    no_speech = chance_of_no_speech(whisper_checkpoint, sound.read(spoken))
    for segment in verbose.segments:
        text = segment.text.encode()
        # Two encoders differ by some bytes in how they frame a short text.
        size = len(text) / segment.compression_ratio
        assert size == pytest.approx(len(zlib.compress(text)), abs=6)
        assert segment.no_speech_prob == pytest.approx(no_speech, abs=0.05)
