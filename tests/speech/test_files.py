"""`sedum transcribe`, with the real whisper-tiny, on what people record."""

import itertools
import json
import re
import struct

import numpy as np
import pytest
from cli.harness import PATIENCE, failure_line
from speech import sound
from speech.sound import RATE, noise, says

FORMATS = {
    "48 kHz stereo 24-bit.WAV": ["-ar", 48000, "-ac", 2, "-c:a", "pcm_s24le"],
    "telephone.wav": ["-ar", 8000, "-c:a", "pcm_mulaw"],
    "surround.wav": ["-ar", 96000, "-ac", 6, "-c:a", "pcm_f32le"],
    "modèle 模型.mp3": ["-ar", 44100, "-ac", 2, "-q:a", 4],
    "a.flac": ["-ar", 22050],
    "a.ogg": ["-ar", 32000, "-c:a", "libvorbis"],
    "a.m4a": ["-ar", 44100],
    "lossless.m4a": ["-c:a", "alac"],
    "a.aiff": [],
    "voice message.opus": ["-c:a", "libopus", "-b:a", "24k", "-application", "voip"],
    "surround.opus": ["-ar", 48000, "-ac", 6, "-c:a", "libopus"],
    "a.webm": ["-ac", 2, "-c:a", "libopus"],
    "no length.webm": ["-c:a", "libopus", "-live", 1],
    "opus.mp4": ["-c:a", "libopus", "-movflags", "frag_keyframe+empty_moov"],
    "film.mkv": ["-f", "lavfi", "-i", "color=s=32x32", "-shortest", "-c:a", "aac"],
    "a.mka": ["-c:a", "flac"],
    "a.caf": [],
    "lossless.caf": ["-c:a", "alac"],
    "opus.caf": ["-c:a", "libopus"],
    "long.wav": ["-rf64", "always"],
    "surround.m4a": ["-ar", 48000, "-ac", 6],
    "seven.m4a": ["-ar", 48000, "-ac", 7],
    "eight.aac": ["-ar", 48000, "-ac", 8],
    "three.aac": ["-ar", 48000, "-ac", 3],
    "a.amr": ["-ar", 8000, "-c:a", "libopencore_amrnb", "-b:a", "12.2k", "-dtx", 1],
    "wide.amr": ["-c:a", "libvo_amrwbenc", "-b:a", "23.85k"],
    "opposed channels.flac": ["-af", sound.OPPOSED],
}


def needs_encoder(name):
    if name.endswith("amr") and b"libvo_amrwbenc" not in sound.run_tool("ffmpeg", "-encoders"):
        pytest.skip("this ffmpeg cannot write AMR")


@pytest.fixture
def transcribe(sedum, whisper_tiny, tmp_path):
    def run(*parts, options=()):
        return sedum.json(
            "transcribe", whisper_tiny, sound.write(tmp_path / "a.wav", *parts), *options
        )

    return run


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_transcribed_from_a_file_and_a_pipe(
    sedum, whisper_tiny, spoken, samples, tmp_path, name
):
    needs_encoder(name)
    sound.ffmpeg(spoken, *FORMATS[name], to=tmp_path / name)
    done = sedum.json("transcribe", whisper_tiny, tmp_path / name)
    assert says(done["text"]) and done["language"] == "en"
    assert done["duration"] == pytest.approx(len(samples) / RATE, abs=0.15)
    assert (
        sedum.text("transcribe", whisper_tiny, "-", stdin=(tmp_path / name).read_bytes())
        == done["text"] + "\n"
    )


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_piped_wavs_length_is_not_trusted(sedum, whisper_tiny, spoken, length):
    data = bytearray(spoken.read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", length)
    assert says(sedum.text("transcribe", whisper_tiny, stdin=bytes(data)))


def test_a_file_that_goes_on_past_its_stated_length_is_all_transcribed(
    sedum, whisper_tiny, spoken, samples
):
    def seconds_of(data):
        return sedum.json("transcribe", whisper_tiny, stdin=bytes(data))["duration"]

    whole = pytest.approx(len(samples) / RATE, abs=0.2)
    stale = bytearray(spoken.read_bytes())
    assert seconds_of(stale + b"LIST\0\x80\0\0" + bytes(0x8000)) == whole
    stale[40:44] = struct.pack("<I", 2 * RATE)
    assert seconds_of(stale) == whole
    padded = sound.ffmpeg(spoken, "-af", "apad=pad_dur=20", "-q:a", 2, "-f", "mp3")
    assert seconds_of(padded) - 20 == whole
    sound.ffmpeg(spoken, to=(path := spoken.with_suffix(".mp3")))
    assert seconds_of(path.read_bytes() * 3) / 3 == whole


HOLED = ["a.flac", "a.ogg", "a.mp3", "voice message.opus", "a.webm", "no length.webm", "a.mka"]
HOLED += ["surround.m4a", "opus.caf", "wide.amr", "eight.aac"]


@pytest.mark.parametrize("name", HOLED)
def test_a_hole_is_reported_and_moves_no_times(sedum, whisper_tiny, samples, tmp_path, name):
    needs_encoder(name)
    source = sound.write(tmp_path / "a.wav", noise(30, 0.002), samples)
    sound.ffmpeg(source, *FORMATS.get(name, []), to=(path := tmp_path / name))
    data = bytearray(path.read_bytes())
    fifth = len(data) // 5
    data[fifth : 2 * fifth] = bytes(fifth)
    done = json.loads(sedum.text("transcribe", whisper_tiny, "--json", stdin=bytes(data), status=1))
    assert "cannot be decoded" in done["damage"]
    assert done["segments"][0]["start"] == pytest.approx(30, abs=1)


FRAGMENTS = ["-c:a", "aac", "-movflags", "frag_keyframe+empty_moov", "-frag_duration", 1000000]
SCRIBBLED = {name: FORMATS.get(name, []) for name in ("a.ogg", "voice message.opus", "a.webm")}
SCRIBBLED |= {"no length.webm": FORMATS["no length.webm"], "a.m4a": [], "a.mp4": FRAGMENTS}


@pytest.mark.parametrize("name", SCRIBBLED)
def test_random_bytes_are_reported_and_what_follows_them_is_read(
    sedum, whisper_tiny, samples, tmp_path, name
):
    needs_encoder(name)
    source = sound.write(tmp_path / "a.wav", noise(20, 0.002), samples)
    sound.ffmpeg(source, *SCRIBBLED[name], to=(path := tmp_path / name))
    whole = path.read_bytes()
    random = np.random.default_rng(0)
    for place in random.integers(len(whole) // 8, len(whole) // 4, 4):
        data = whole[:place] + random.bytes(4000) + whole[place + 4000 :]
        done = json.loads(sedum.text("transcribe", whisper_tiny, "--json", stdin=data, status=1))
        assert done["damage"] and says(done["text"]), place


@pytest.mark.parametrize("back", [100, 3000, 0])
def test_damage_to_the_last_ogg_page_is_reported(sedum, whisper_tiny, spoken, tmp_path, back):
    sound.ffmpeg(spoken, to=(path := tmp_path / "a.opus"))
    data = bytearray(path.read_bytes())
    data[-back if back else data.rindex(b"OggS")] ^= 1
    done = json.loads(sedum.text("transcribe", whisper_tiny, "--json", stdin=bytes(data), status=1))
    assert "cannot be decoded" in done["damage"]


@pytest.mark.parametrize(
    ("options", "copies"), [(["-f", "caf"], 1), (["-c:a", "libopus", "-f", "webm"], 2)]
)
def test_piped_and_joined_recordings_are_read_whole(
    sedum, whisper_tiny, spoken, samples, options, copies
):
    done = sedum.json("transcribe", whisper_tiny, stdin=sound.ffmpeg(spoken, *options) * copies)
    assert done["duration"] == pytest.approx(copies * len(samples) / RATE, abs=0.15)


def test_a_recorders_pause_is_no_damage_and_moves_no_times(sedum, whisper_tiny, samples, tmp_path):
    source = sound.write(tmp_path / "a.wav", noise(2, 0.002), samples)
    paused = ["-af", "asetpts='PTS+gte(T,1)*20/TB'", "-c:a", "libopus", "-live", 1]
    sound.ffmpeg(source, *paused, to=(path := tmp_path / "a.webm"))
    done = sedum.json("transcribe", whisper_tiny, path)
    assert done["segments"][0]["start"] == pytest.approx(22, abs=0.3)


def test_chunks_after_the_sound_of_rf64_are_not_taken_for_it(
    sedum, whisper_tiny, spoken, samples, tmp_path
):
    sound.ffmpeg(spoken, "-rf64", "always", to=(path := tmp_path / "a.wav"))
    done = sedum.json(
        "transcribe", whisper_tiny, stdin=path.read_bytes() + b"axml\0\x80\0\0" + bytes(0x8000)
    )
    assert done["duration"] == pytest.approx(len(samples) / RATE, abs=0.01)


def test_silence_and_noise_give_no_text(transcribe):
    burst = [noise(2, 0.001), noise(1, 0.1), noise(2, 0.001)]
    for parts in ([noise(30)], [noise(0)], [noise(40, 0.003)], [noise(5), noise(9, 0.1)], burst):
        done = transcribe(*parts)
        assert (done["text"], done["segments"]) == ("", [])
    assert (
        transcribe(*burst, options=["--prompt", "Sedum, Parakeet", "--language", "en"])["text"]
        == ""
    )


def test_speech_is_found_under_hum_and_at_a_whisper(transcribe, samples):
    hum = sound.hum(10, samples.std() * 10**0.5)[: len(samples)]
    for faint in ((samples + hum) / 4, samples / 300):
        done = transcribe(faint)
        assert says(done["text"]) and done["untranscribed"] == []


def test_what_gives_no_text_is_reported_with_its_times(sedum, whisper_tiny, tmp_path):
    path = sound.write(tmp_path / "a.wav", noise(10), sound.music(3.6), noise(5))
    result = sedum.run("transcribe", whisper_tiny, path, "--json", "--quiet")
    done = json.loads(result.stdout)
    assert done["text"] == ""
    assert done["untranscribed"] == [pytest.approx({"start": 10, "end": 13.6}, abs=0.4)]
    assert b"Nothing was transcribed from 10.0 to 13." in result.stderr


def test_times_are_the_recordings_own_and_a_long_one_is_all_there(transcribe, samples):
    length = len(samples) / RATE
    for options in ([], ["--timestamps"]):
        done = transcribe(
            noise(20), samples, noise(60, 0.002), samples, noise(60, 0.002), options=options
        )
        assert says(done["text"], f"{sound.SENTENCE} {sound.SENTENCE}")
        assert done["segments"][0]["start"] == pytest.approx(20, abs=0.3)
        assert done["segments"][-1]["end"] == pytest.approx(80 + 2 * length, abs=1)


def test_a_single_short_word_is_transcribed(transcribe, tmp_path):
    word = sound.read(sound.speak(tmp_path / "word.wav", "Hello."))[: RATE // 2]
    assert sound.words_of(transcribe(word, options=["--language", "en-GB"])["text"]) == ["hello"]


def languages_in(segments):
    return [language for language, _ in itertools.groupby(part["language"] for part in segments)]


def test_a_language_is_detected_and_translated(transcribe, samples, tmp_path):
    text = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen in die Stadt."
    german = sound.read(sound.speak(tmp_path / "de.wav", text, "de"))
    done = transcribe(german)
    assert done["language"] == "de" and "und" in sound.words_of(done["text"])
    assert "the" in sound.words_of(transcribe(german, options=["--translate"])["text"])
    both = transcribe(german, noise(6), samples)["segments"]
    assert languages_in(both) == ["de", "en"]
    # Now the pause is too short to end the utterance.
    both = transcribe(samples, noise(1), german)["segments"]
    assert languages_in(both) == ["en", "de"]


def test_a_prompt_sets_the_spelling(transcribe, samples):
    assert (
        "COUNTRY"
        in transcribe(samples, options=["--prompt", "WE ALL LOVE OUR COUNTRY. " * 200])["text"]
    )


def test_what_cannot_be_read_is_named(sedum, whisper_tiny, spoken, tmp_path):
    def refusal(data):
        (path := tmp_path / "a.wav").write_bytes(data)
        return sedum.fails("transcribe", whisper_tiny, path)

    assert "is empty" in refusal(b"")
    assert "no known audio format" in refusal(b"plain text\n" * 500)
    assert "damaged" in refusal(spoken.read_bytes()[:30])
    assert "damaged" in refusal(spoken.read_bytes()[:44])
    assert "codec" in refusal(sound.ffmpeg(spoken, "-c:a", "ac3", "-f", "matroska"))
    assert "no length" in refusal(sound.ffmpeg(spoken, "-f", "aiff"))
    assert "not raw samples" in sedum.fails("listen", whisper_tiny, "-", stdin=spoken.read_bytes())
    assert "speech model" in sedum.fails("bench", whisper_tiny)
    assert "No such file" in sedum.fails("transcribe", whisper_tiny, tmp_path / "none.mp3")
    assert "`xx`" in sedum.fails("transcribe", whisper_tiny, spoken, "--language", "xx")


@pytest.mark.parametrize(
    "name",
    sorted({"a.wav", "long.wav", "a.caf", "opus.mp4", *HOLED} - {"surround.m4a", "opus.caf"}),
)
def test_a_file_that_is_cut_short_gives_what_it_has_and_says_so(
    sedum, whisper_tiny, spoken, tmp_path, name
):
    needs_encoder(name)
    sound.ffmpeg(spoken, *FORMATS.get(name, []), to=(path := tmp_path / name))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    done = sedum.run("transcribe", whisper_tiny, path, status=1)
    assert b"country" in done.stdout and "is damaged" in failure_line(done.stderr)


def test_damage_anywhere_ends_in_text_or_a_message(sedum, random_model, spoken, tmp_path):
    random = np.random.default_rng(3)
    for kind in ("wav", "mp3", "flac", "ogg", "m4a", "opus", "webm", "caf", "aac"):
        sound.ffmpeg(spoken, "-t", 1, to=(path := tmp_path / f"a.{kind}"))
        whole = np.frombuffer(path.read_bytes(), np.uint8)
        for reach in (60, 600, len(whole)):
            data = whole.copy()
            data[random.integers(0, reach, 4)] = random.integers(0, 256, 4)
            path.write_bytes(data.tobytes())
            with sedum.start(
                "transcribe", random_model[2]["int8"], path, "--json", stdout=-1, stderr=-1
            ) as process:
                out, errors = process.communicate(timeout=PATIENCE)
            assert (
                json.loads(out)["damage"] is None
                if process.returncode == 0
                else failure_line(errors)
            )


def test_a_ceiling_changes_no_text_and_an_hour_takes_no_more_memory(transcribe, samples):
    minute = transcribe(samples, noise(54))
    hour = transcribe(*[samples, noise(354)] * 10)
    assert len(hour["segments"]) == 10
    assert hour["memory"]["peak_bytes"] < minute["memory"]["peak_bytes"] + (4 << 20)
    bound = transcribe(samples, noise(54), options=["--memory", "80M"])
    assert bound["text"] == minute["text"] and bound["memory"]["peak_bytes"] < 80 << 20


def with_cover(mp3, size):
    """Behind an ID3v2.3 tag that holds a picture of this many bytes."""
    picture = b"\0image/png\0\3\0" + b"\1" * size
    frame = b"APIC" + struct.pack(">IH", len(picture), 0) + picture
    return b"ID3\3\0\0" + bytes(len(frame) >> bits & 127 for bits in (21, 14, 7, 0)) + frame + mp3


@pytest.mark.parametrize("kind", ["a full window", "many channels", "a large cover"])
def test_the_least_ceiling_does_at_the_first_try(sedum, whisper_tiny, samples, tmp_path, kind):
    path = sound.write(tmp_path / "a.wav", samples, noise(3), *[sound.music(0.4), noise(2)] * 12)
    if kind == "many channels":
        options = ["-t", 7, "-ar", 192000, "-ac", 8, "-frame_size", 65535, "-f", "flac"]
        path.write_bytes(sound.ffmpeg(path, *options))
    if kind == "a large cover":
        options = ["-t", 7, "-id3v2_version", 0, "-f", "mp3"]
        path.write_bytes(with_cover(sound.ffmpeg(path, *options), 8 << 20))
    refusal = sedum.fails("transcribe", whisper_tiny, path, "--memory", "40M")
    least = int(re.search(r"would do is (\d+) MiB", refusal)[1])
    done = sedum.json("transcribe", whisper_tiny, path, "--memory", f"{least}M")
    assert "country" in done["text"] and done["memory"]["peak_bytes"] <= least << 20
