"""Making and reading sound, through ffmpeg and eSpeak."""

import io
import os
import re
import subprocess
import wave

import numpy as np

RATE = 16000
SENTENCE = "Ask not what your country can do for you. Ask what you can do for your country."
OPPOSED = "pan=stereo|c0=c0|c1=-1*c0"  # An ffmpeg filter: one channel is the other inverted.


def run_tool(*command):
    """Without the sanitizer that Python may have preloaded, under which eSpeak hangs."""
    environment = os.environ | {"LD_PRELOAD": ""}
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def ffmpeg(source, *options, to="-"):
    return run_tool("ffmpeg", "-v", "error", "-y", "-i", source, *map(str, options), to)


def read(path):
    return np.frombuffer(ffmpeg(path, "-ar", RATE, "-ac", 1, "-f", "f32le"), np.float32)


def as_s16(samples):
    return np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes()


def as_wav(samples):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(as_s16(samples))
    return data.getvalue()


def write(path, *parts):
    path.write_bytes(as_wav(np.concatenate(parts)))
    return path


def speak(path, text, voice="en-us"):
    run_tool("espeak-ng", "-v", voice, "-s", "150", "-w", path, text)
    return write(path, read(path))


def noise(seconds, level=0.0, seed=1):
    return (level * np.random.default_rng(seed).standard_normal(int(seconds * RATE))).astype("f4")


def hum(seconds, level):
    """Mains hum at 60 Hz, with its harmonics."""
    angles = 2 * np.pi * 60 * np.arange(RATE) / RATE
    heights = [0.5, 1, 0.4, 0.3, 0.1, 0.15]
    second = sum(height * np.sin(n * angles + n) for n, height in enumerate(heights, 1))
    return np.resize(level * second / second.std(), round(seconds * RATE)).astype("f4")


def music(seconds, seed=1):
    """Plucked chords, with a drum on each."""
    random, times = np.random.default_rng(seed), np.arange(RATE * 2 // 5) / RATE
    beats = []
    for _ in range(int(seconds * 2.5)):
        pitches = 220 * 2 ** (random.choice([-12, -5, 0, 2, 4, 7, 9, 12, 16], 3) / 12)
        chord = sum(np.sin(2 * np.pi * n * p * times) / n**2 for p in pitches for n in range(1, 6))
        drum = random.standard_normal(len(times)) * np.exp(-60 * times)
        beats.append(0.08 * (chord * np.exp(-5 * times) + drum))
    return np.concatenate(beats).astype("f4")


def words_of(text):
    return re.findall(r"[\w']+", text.lower())


def edit_rows(expected, actual):
    """The rows of Levenshtein's table for two lists."""
    words, places = np.array(actual, str), np.arange(len(actual) + 1)
    yield (row := places)
    for index, word in enumerate(expected):
        row = np.append(index + 1, np.minimum(row[:-1] + (words != word), row[1:] + 1))
        yield (row := np.minimum.accumulate(row - places) + places)


def edits(expected, actual):
    *_, last = edit_rows(expected, actual)
    return int(last[-1])


def says(text, expected=SENTENCE):
    """Allows a few wrong words, since the smallest model is transcribing a synthetic voice."""
    return edits(words_of(expected), words_of(text)) <= len(words_of(expected)) // 5
