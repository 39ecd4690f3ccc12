"""Transcribing files: each model beside its peers, and Parakeet also beside the int8 peak."""

import json
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import parakeet_peers
import programs
import whisper_peers
from checkpoints import checkpoint, default_quant
from driver import SETTLING_SECONDS, Driver, Launch
from model_files import sedum_file
from utterances import Utterance, error_rate, joined, read_corpus
from workspace import Json, Workspace, say

PEERS = {"whisper.cpp": whisper_peers.whisper_cpp, "faster-whisper": whisper_peers.faster_whisper}
QUANTS = ("int8", "int4")
PARAKEET_ROWS_IN_SECOND = 12.5


def sedum_launch(workspace: Workspace, model: str, quant: str, *, avx2: bool = False) -> Launch:
    file = sedum_file(workspace, model, quant=quant)
    program = programs.sedum_driver(workspace, "speech_driver")
    environment = {"LD_LIBRARY_PATH": str(workspace.build)} | (
        {"SEDUM_ISA": "avx2"} if avx2 else {}
    )
    return Launch((str(program), f"model={file}", f"threads={workspace.threads}"), environment)


def fastest(launches: dict[str, Launch], utterance: Utterance) -> str:
    def seconds(settings: str) -> float:
        with Driver(launches[settings]) as driver:
            return min(float(driver.ask("transcribe", utterance.raw)["seconds"]) for _ in range(2))

    return min(launches, key=seconds)


def parakeet_macs_in_second(workspace: Workspace, model: str) -> float:
    """Multiply-adds for a second of sound, without the stem, attention and the filters."""
    config = json.loads((checkpoint(workspace, model) / "config.json").read_text())[
        "encoder_config"
    ]
    width = config["hidden_size"]
    layer = 4 * width * config["intermediate_size"] + 7 * width * width
    return float(layer * config["num_hidden_layers"] * PARAKEET_ROWS_IN_SECOND)


def race(drivers: dict[str, Driver], utterances: Sequence[Utterance], rounds: int) -> Json:
    """The engines take turns at each utterance. Speeds are in times real time."""
    results: Json = {name: {"speeds": [], "peaks": []} for name in drivers}
    for _ in range(rounds):
        answers: dict[str, list[Json]] = {name: [] for name in drivers}
        for index, utterance in enumerate(utterances):
            for name in list(drivers)[:: (-1) ** index]:
                time.sleep(SETTLING_SECONDS)
                path = utterance.file if name.startswith("Sedum") else utterance.raw
                answers[name].append(drivers[name].ask("transcribe", path))
        for name, given in answers.items():
            seconds = sum(answer["seconds"] for answer in given)
            results[name]["speeds"].append(sum(each.seconds for each in utterances) / seconds)
            results[name]["errors"] = error_rate(utterances, [a["done"]["text"] for a in given])
            if name.startswith("Sedum"):
                results[name]["peaks"].append(drivers[name].ask("limits")["int8_macs_per_second"])
    return results


def measure(workspace: Workspace, model: str, folder: Path, rounds: int) -> None:
    corpus = read_corpus(workspace, folder)
    launches = {f"Sedum {quant}": sedum_launch(workspace, model, quant) for quant in QUANTS}
    if "tdt" in model:
        launches |= parakeet_peers.launches(workspace, model)
    elif model.startswith("whisper"):
        for peer, prepare in PEERS.items():
            choices = prepare(workspace, model)
            settings = fastest(choices, corpus[0])
            launches[f"{peer}: {settings}"] = choices[settings]
    elif programs.has_avx512():
        for quant in QUANTS:
            launches[f"Sedum {quant}, AVX2"] = sedum_launch(workspace, model, quant, avx2=True)

    with ExitStack() as stack:
        drivers = {name: stack.enter_context(Driver(launch)) for name, launch in launches.items()}
        race(drivers, corpus[:1], 1)
        works = {"utterances": corpus[::4], "one recording": [joined(workspace, corpus[:15])]}
        for work, utterances in works.items():
            say(f"{model}: {work}")
            engines = race(drivers, utterances, rounds)
            own = [result for name, result in engines.items() if name.startswith("Sedum")]
            for result in own if model.startswith("parakeet") else ():
                macs = statistics.median(result["speeds"]) * parakeet_macs_in_second(
                    workspace, model
                )
                result["share"] = macs / statistics.median(result["peaks"])
            result = {"model": model, "work": work, "engines": engines}
            result["default"] = f"Sedum {default_quant(model)}"
            workspace.save("transcription", f"{model} {work}", result)
