"""Installs LiteRT-LM, exports the checkpoint with its own converter, and times it beside Sedum."""

import functools
from contextlib import ExitStack
from pathlib import Path

import programs
import speed
from checkpoints import checkpoint
from driver import Driver, Launch
from rows import Row
from tuning import PROMPT_TOKENS, Comparison
from workspace import ROOT, cached, run, say

RELEASE = "0.20.1"
# The converter imports TensorFlow without declaring it.
PACKAGES = (
    f"litert-lm-api=={RELEASE}",
    "litert-torch==0.10.0",
    "transformers==5.14.1",
    "tensorflow-cpu==2.22.*",
)
RECIPES = {
    "4 bits in blocks of 64": "dynamic_wi4b64_afp32",
    "4 bits by channel": "dynamic_wi4c_afp32",
}
# It attends to the whole of its cache, so that is no longer than the prompt needs.
CACHE_LENGTH = 640


def install(folder: Path) -> None:
    """On top of the tests' Python, which has PyTorch."""
    run([programs.transformers_python(), "-m", "venv", "--system-site-packages", folder])
    run([folder / "bin" / "python", "-m", "pip", "install", "--no-compile", *PACKAGES])


def launch(comparison: Comparison, recipe: str) -> Launch:
    workspace = comparison.workspace
    python = cached(workspace.folder / f"litert-{RELEASE}", install) / "bin" / "python"

    def export(folder: Path) -> None:
        options = {
            "model": checkpoint(workspace, comparison.model),
            "output_dir": folder,
            "quantization_recipe": recipe,
            "prefill_lengths": [PROMPT_TOKENS],
            "cache_length": CACHE_LENGTH,
        }
        flags = [f"--{key}={value}" for key, value in options.items()]
        run([python, "-m", "litert_torch.generative.export_hf", *flags])

    folder = cached(workspace.folder / "models" / f"{comparison.model}-{recipe}", export)
    script = ROOT / "bench" / "litert_driver.py"
    return Launch(
        tuple(map(str, (python, script, folder / "model.litertlm", workspace.threads))), {}
    )


def measure(comparison: Comparison, rounds: int) -> None:
    launches = {name: launch(comparison, recipe) for name, recipe in RECIPES.items()}
    with speed.start_sedum(comparison) as sedum, ExitStack() as stack:
        peers = {name: stack.enter_context(Driver(each)) for name, each in launches.items()}
        sedum.warm_up()
        for work in speed.SHORT_WORK:
            # The first run of each packs its weights.
            best = {name: max(work.speed(peer) for _ in range(3)) for name, peer in peers.items()}
            for name, figure in best.items():
                say(f"  {figure:8.1f} tokens/s  {name}")
            name = max(best, key=best.__getitem__)
            row = Row(f"litert {work.command}", comparison.model, f"{name}, {RELEASE}", [], [])
            speed.race(row, work, sedum, functools.partial(work.speed, peers[name]), rounds)
            row.save(comparison.workspace)
