"""A GGUF file imported by Sedum, against the same file in llama.cpp: size, speed and quality."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import quality
import speed
import tuning
from checkpoints import REAL_MODELS
from driver import Driver, PeerSettings, sedum_launch
from model_files import imported_file, peer_file, sedum_file
from rows import Row
from tuning import Comparison
from workspace import Json, Workspace, say

USUAL_TYPES = ("Q4_0", "Q4_K_M", "Q8_0")
K_TYPES = ("Q2_K", "Q3_K_M", "Q5_K_M", "Q6_K")
TYPES = (*USUAL_TYPES, "Q4_1", "Q5_0", "Q5_1", *K_TYPES, "IQ4_NL", "IQ4_XS", "F16", "BF16")


def speed_ratios(comparison: Comparison, file: Path, quant: str, rounds: int) -> Json:
    """llama.cpp runs with its fastest attention, and with both repacked and mapped weights."""
    ratios: Json = {}
    with ExitStack() as stack:
        sedum = stack.enter_context(
            Driver(sedum_launch(comparison.workspace, file, avx2=comparison.avx2))
        )
        sedum.warm_up()
        usual = tuning.short_settings(replace(comparison, avx2=False))
        peers: dict[PeerSettings, Driver] = {}
        for work, best in zip(speed.SHORT_WORK, usual, strict=True):
            rivals = [replace(best, quant=quant, repack=repack) for repack in (True, False)]
            for settings in set(rivals) - set(peers):
                peers[settings] = stack.enter_context(Driver(comparison.launch(settings)))
                peers[settings].warm_up()
            trial = replace(work, count=work.count // 4)
            peer = max((peers[settings] for settings in rivals * 2), key=trial.speed)
            row = Row(f"int4 {work.command}", comparison.model, "", [], [])
            speed.race(row, work, sedum, functools.partial(work.speed, peer), rounds)
            ratios[work.command + (" avx2" if comparison.avx2 else "")] = row.ratios
    return ratios


def divergences(scorer: quality.Scorer, source: Path, quant: str) -> Json:
    workspace = scorer.workspace
    scorer.score_peer(quant, ())
    files = {"imported": imported_file(workspace, source)}
    if quant in USUAL_TYPES[:2]:
        files["requantised"] = imported_file(workspace, source, "--quant=int4")
    for name, file in files.items():
        scorer.score(f"{quant} {name}", file, sedum_launch(workspace, file))
    results = workspace.load("quality")
    found = {name: results[scorer.key(f"{quant} {name}")]["all"] for name in files}
    return found | {"own": results[scorer.key(quant)]["all"]}


def measure(
    comparison: Comparison, quants: Sequence[str], rounds: int, text: Path | None, windows: int
) -> None:
    """With a text, real models are measured for quality and not for speed."""
    workspace: Workspace = comparison.workspace
    scorer = None
    if text and comparison.model in REAL_MODELS:
        tokenizer = sedum_file(replace(workspace, keep_models=True), comparison.model, quant="int4")
        with Driver(sedum_launch(workspace, tokenizer)) as sedum:
            samples = quality.read_samples(sedum, text, windows, None)
        scorer = quality.Scorer(workspace, comparison.model, samples.windows)

    for quant in quants:
        source = peer_file(workspace, comparison.model, quant)
        file = imported_file(workspace, source)
        key = f"{comparison.model} {quant}"
        result = workspace.load("imported").get(key, {}) | {
            "model": comparison.model,
            "quant": quant,
        }
        result["size"] = file.stat().st_size / source.stat().st_size
        result |= (
            divergences(scorer, source, quant)
            if scorer
            else speed_ratios(comparison, file, quant, rounds)
        )
        say(f"{key}: {result}")
        workspace.save("imported", key, result)
