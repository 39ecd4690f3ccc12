"""Live sound, pushed in real time: the delay and errors of partial text, and idle cost."""

import bisect
import itertools
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from checkpoints import default_quant
from driver import Driver
from transcription import sedum_launch
from utterances import RATE, Utterance, edits, error_rate, joined, read_corpus, words_of
from workspace import BenchError, Json, Workspace, say

CHUNK_MS = 320
SEGMENT, PARTIAL, PROGRESS = 6, 7, 8
SPEECH_LEVEL = 0.01  # Quieter chunks may need no work, and would flatter the median.
ROOM_LEVEL = 0.002
QUIET_SECONDS = 20

Events = Sequence[Sequence[Any]]


def delays(events: Events, sound: Utterance) -> list[float]:
    """For each chunk of speech, the milliseconds until the text took account of it."""
    progress = [(data["audio_ms"], 1000 * time) for time, kind, data in events if kind == PROGRESS]
    size, samples = CHUNK_MS * RATE // 1000, sound.samples
    levels = samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)
    arrivals = (np.flatnonzero(levels > SPEECH_LEVEL) + 1) * CHUNK_MS
    places = ((int(arrival), bisect.bisect_left(progress, (arrival, 0))) for arrival in arrivals)
    return [progress[place][1] - arrival for arrival, place in places if place < len(progress)]


def partial_error_rate(events: Events, parts: Sequence[Utterance]) -> float:
    """The word error rate of all partial texts, each against its best match in the last 30 s."""
    ends = list(itertools.accumulate(part.seconds for part in parts))
    wrong = shown = 0
    for data in (data for _, kind, data in events if kind == PARTIAL):
        first, last = (bisect.bisect(ends, data["audio_ms"] / 1000 - ago) for ago in (30, 0))
        said = " ".join(part.text for part in parts[first : last + 1])
        wrong += edits(said, data["text"], anywhere=True)
        shown += len(words_of(data["text"]))
    return wrong / max(shown, 1)


def measure(workspace: Workspace, model: str, folder: Path, minutes: int) -> None:
    parts: list[Utterance] = []
    for utterance in itertools.cycle(read_corpus(workspace, folder)):
        if sum(part.seconds for part in parts) >= 60 * minutes:
            break
        parts.append(utterance)
    sound = joined(workspace, parts)
    quiet = sound.raw.with_name("quiet.raw")
    (ROOM_LEVEL * np.random.default_rng(0).standard_normal(QUIET_SECONDS * RATE, "f4")).tofile(
        quiet
    )

    with Driver(sedum_launch(workspace, model, default_quant(model))) as driver:
        say(f"{model}: listening for {minutes} min")
        driver.ask("transcribe", parts[0].file)
        heard, idle = driver.ask("listen", sound.raw), driver.ask("listen", quiet)
    events = heard["events"]
    if events[-1][2]["duration"] < sound.seconds - 1:
        raise BenchError(f"{model} fell 30 seconds behind the sound")
    found = delays(events, sound)
    fifth = len(found) // 5
    final = " ".join(data["text"] for _, kind, data in events if kind == SEGMENT)
    result: Json = {
        "model": model,
        "minutes": minutes,
        "delays": [statistics.median(part) for part in (found, found[:fifth], found[-fifth:])],
        "slow": statistics.quantiles(found, n=20)[-1],
        "errors": [partial_error_rate(events, parts), error_rate([sound], [final])],
        "idle": idle["busy"] / idle["seconds"],
    }
    workspace.save("listening", model, result)
