"""Sounds in conversations: what is computed again, what is kept, and what is refused."""

import gc
import subprocess

import pytest
from runtime.test_images import afresh, answer
from support import library
from support.library import UNSUPPORTED, Model, SedumError, Session, convert
from support.vision_models import message, picture, sound, sound_part, wav_of, write_vision_model


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gemma4")
    write_vision_model(folder, "gemma4")
    return convert(folder, folder / "model.sedum")


def of_file(file):
    return {"role": "user", "content": [sound_part(file), {"type": "text", "text": "what?"}]}


def test_another_sound_of_the_same_length_is_not_taken_from_the_cache(path):
    session = Session(Model(path))
    first, second = (message(sound(1, seed), "what?") for seed in (1, 2))
    assert answer(session, first)[0] != answer(session, second)[0] == afresh(path, second)


def test_a_saved_conversation_keeps_its_sounds_and_pictures(path, tmp_path):
    turns = [message(picture(40, 30), sound(1), "what?")]
    session = Session(Model(path))
    answer(session, *turns)
    session.save(tmp_path / "saved")
    model = Model(path)
    restored = Session(model)
    restored.restore(tmp_path / "saved")
    turns += [message("a fox", role="assistant"), message("sure?")]
    assert answer(restored, *turns)[0] == afresh(path, *turns)
    assert model.describe()["encoded_tiles"] == 0


def test_a_long_sound_is_heard_whole_in_even_clips(path):
    whole = sound(50)
    halves = message(whole[:400_000], whole[400_000:], "what?")
    assert afresh(path, message(whole, "what?")) == afresh(path, halves)


def test_a_compressed_file_is_heard_as_its_samples_are(path):
    wav = wav_of(sound(1))
    command = ["ffmpeg", "-loglevel", "error", "-i", "-", "-f", "flac", "-"]
    flac = subprocess.run(command, input=wav, capture_output=True, check=True).stdout
    assert afresh(path, of_file(flac)) == afresh(path, of_file(wav))


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (b"", "a sound needs"),
        (b"just some words", r"messages\[0\]: .*format"),
        (wav_of(sound(0.01)), "less than 20 ms"),
        (wav_of(sound(601)), "up to 10 minutes"),
    ],
    ids=["empty", "text", "short", "long"],
)
def test_a_bad_sound_is_refused(path, file, words):
    with pytest.raises(SedumError, match=words):
        afresh(path, of_file(file))


def test_a_model_that_cannot_hear_says_so(path, tiny_model):
    assert Model(path).describe()["takes_sound"]
    with pytest.raises(SedumError, match="input_audio") as refusal:
        afresh(tiny_model, message(sound(1), "what?"))
    assert refusal.value.kind == UNSUPPORTED


def test_hours_of_sound_are_refused_without_being_held(path):
    command = ["ffmpeg", "-loglevel", "error", "-i", "-", "-f", "flac", "-"]
    silence = subprocess.run(command, input=wav_of(0 * sound(599)), capture_output=True).stdout
    gc.collect()
    model = Model(path)
    library.set_ceiling(model.describe()["overhead_bytes"] + (24 << 20))
    with pytest.raises(SedumError, match="2 hours in all"):
        answer(Session(model), *[of_file(silence)] * 13)
