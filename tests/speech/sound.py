"""Making and reading sound, through ffmpeg and eSpeak."""

import os
import re
import subprocess
import wave

import numpy as np

RATE = 16000
SENTENCE = "Ask not what your country can do for you. Ask what you can do for your country."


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


def write(path, *parts):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(as_s16(np.concatenate(parts)))
    return path


def speak(path, text, voice="en-us"):
    run_tool("espeak-ng", "-v", voice, "-s", "150", "-w", path, text)
    return write(path, read(path))


def noise(seconds, level=0.0, seed=1):
    return (level * np.random.default_rng(seed).standard_normal(int(seconds * RATE))).astype("f4")


def words_of(text):
    return re.findall(r"[\w']+", text.lower())


def edits(expected, actual):
    """Levenshtein's distance between two lists."""
    row = list(range(len(actual) + 1))
    for index, word in enumerate(expected):
        above, row = row, [index + 1]
        for place, other in enumerate(actual):
            row.append(min(above[place] + (word != other), above[place + 1] + 1, row[place] + 1))
    return row[-1]


def says(text, expected=SENTENCE):
    """Near enough, since the smallest model is hearing a robot."""
    return edits(words_of(expected), words_of(text)) <= len(words_of(expected)) // 5
