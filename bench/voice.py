"""What a voice assistant needs: its own words recognised, and an answer soon after the speech."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import parakeet_peers
import programs
import spoken_texts
from checkpoints import default_quant
from model_files import fingerprint, sedum_file
from numpy.typing import NDArray
from utterances import RATE, RAW, error_rate, read_corpus, words_of
from workspace import ROOT, Command, Json, Workspace, cached, run, say

# Piper's. The constants of the search were chosen with the first two.
VOICES = (
    "en/en_US/john/medium/en_US-john-medium.onnx",
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "en/en_GB/cori/high/en_GB-cori-high.onnx",
)
CHAT_MODEL = "360M"
ROOM_LEVEL = 0.002
GAP_SECONDS = 2.5
HESITATION_SECONDS = 0.5

Samples = NDArray[np.float32]


def speak(workspace: Workspace, texts: Sequence[str]) -> list[Samples]:
    """Every text in the first voice, and then in each of the others."""

    def write(voice: str, folder: Path) -> None:
        model, _ = (
            huggingface_hub.hf_hub_download("rhasspy/piper-voices", voice + ending)
            for ending in ("", ".json")
        )
        python: Command = [
            *("env", f"PYTHONPATH={parakeet_peers.packages(workspace)}"),
            programs.transformers_python(),
        ]
        run([*python, ROOT / "bench" / "piper_driver.py", model, folder], "\n".join(texts))

    def sounds(voice: str) -> list[Samples]:
        path = workspace.folder / "speech" / fingerprint((voice, texts))
        folder = cached(path, lambda partial: write(voice, partial))
        return [np.fromfile(folder / f"{n}.raw", np.float32) for n in range(len(texts))]

    return [(sound / 2).astype(np.float32) for voice in VOICES for sound in sounds(voice)]


def ask(workspace: Workspace, model: str, job: Json) -> Any:
    file = sedum_file(workspace, model, quant=default_quant(model))
    command: Command = [
        *("env", f"PYTHONPATH={ROOT}/sdk/python:{ROOT}/examples"),
        f"SEDUM_LIBRARY={workspace.build}/libsedum.so",
        *(programs.transformers_python(), ROOT / "bench" / "voice_driver.py"),
        *(file, str(workspace.threads)),
    ]
    return json.loads(run(command, json.dumps(job)))


def as_files(workspace: Workspace, sounds: Sequence[Samples]) -> list[str]:
    def write(sound: Samples) -> Path:
        raw = cached(
            workspace.folder / "speech" / f"{fingerprint(sound.tobytes())}.raw", sound.tofile
        )
        return cached(
            raw.with_suffix(".wav"), lambda wav: run(["ffmpeg", "-y", *RAW, "-i", raw, wav])
        )

    return [str(write(sound)) for sound in sounds]


def measure_listed_words(workspace: Workspace, model: str, folder: Path) -> None:
    names, carriers = spoken_texts.NAMES, spoken_texts.CARRIERS
    said = [carriers[index % len(carriers)].format(name) for index, name in enumerate(names)]
    files = as_files(workspace, speak(workspace, said))
    corpus = read_corpus(workspace, folder)
    result: Json = {"model": model, "words": len(files), "missed": [], "elsewhere": []}
    for prompt in ("", ", ".join(names)):
        job = {"files": files + [str(each.file) for each in corpus], "prompt": prompt}
        texts = [transcript["text"] for transcript in ask(workspace, model, job)]
        pairs = zip(names * len(VOICES), texts, strict=False)
        result["missed"].append(sum(name.lower() not in words_of(text) for name, text in pairs))
        result["elsewhere"].append(error_rate(corpus, texts[len(files) :]))
    workspace.save("listed_words", model, result)


def with_hesitations(workspace: Workspace, model: str, sounds: Sequence[Samples]) -> list[Samples]:
    """Each gets a silence before one of its words, which is chosen at random."""
    random = np.random.default_rng(0)
    transcripts = ask(workspace, model, {"files": as_files(workspace, sounds), "prompt": ""})
    silence = np.zeros(int(HESITATION_SECONDS * RATE), np.float32)
    return [
        np.insert(sound, int(random.choice(transcript["starts"][1:]) * RATE), silence)
        for sound, transcript in zip(sounds, transcripts, strict=True)
    ]


def measure_assistant(
    workspace: Workspace, model: str, manner: str, sounds: Sequence[Samples]
) -> None:
    gap = np.zeros(int(GAP_SECONDS * RATE), np.float32)
    parts, spans, place = [gap, gap], [], 2 * len(gap)
    for sound in sounds:
        loud = np.flatnonzero(np.abs(sound) > 5 * ROOM_LEVEL)
        spans.append(((place + loud[0]) / RATE, (place + loud[-1]) / RATE))
        parts += [sound, gap]
        place += len(sound) + len(gap)
    room = ROOM_LEVEL * np.random.default_rng(0).standard_normal(place, np.float32)
    (np.concatenate(parts) + room).tofile(path := workspace.folder / "speech" / "commands.raw")

    say(f"{model}: {place / RATE:.0f} s of {manner} commands")
    chat = sedum_file(workspace, CHAT_MODEL, quant="int4")
    turns = ask(workspace, model, {"sound": str(path), "chat": str(chat)})
    result: Json = {"model": model, "manner": manner, "utterances": len(spans), "cut": 0}
    delays: dict[str, list[float]] = {"text": [], "token": []}
    for start, end in spans:
        own = [turn for turn in turns if start < turn["end"] < end + GAP_SECONDS]
        result["cut"] += len(own) != 1
        for key, found in delays.items():
            found += [turn[key] - end for turn in own[-1:]]
    result |= {key: statistics.median(found) for key, found in delays.items()}
    workspace.save("assistant", f"{model} {manner}", result)


def measure(workspace: Workspace, model: str, folder: Path) -> None:
    measure_listed_words(workspace, model, folder)
    if "tdt" in model:
        sounds = speak(workspace, spoken_texts.COMMANDS)
        measure_assistant(workspace, model, "fluent", sounds)
        measure_assistant(workspace, model, "hesitant", with_hesitations(workspace, model, sounds))
