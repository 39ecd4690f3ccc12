"""Installs onnx-asr and sherpa-onnx, and gives them the same weights as Sedum."""

from pathlib import Path

import programs
from checkpoints import checkpoint
from driver import Launch
from workspace import ROOT, Workspace, cached, run

PACKAGES = ("onnx-asr==0.12.0", "sherpa-onnx==2.0.4", "onnxruntime==1.32.0", "onnx==1.24.0")
PACKAGES_TO_SPEAK = ("piper-tts==1.8.0",)


def packages(workspace: Workspace) -> Path:
    """A folder to put on the path of the tests' Python."""
    install = [str(programs.transformers_python()), "-m", "pip", "install", "--target"]
    return cached(
        workspace.folder / "speech-packages",
        lambda folder: run([*install, folder, *PACKAGES, *PACKAGES_TO_SPEAK]),
    )


def launches(workspace: Workspace, model: str) -> dict[str, Launch]:
    """One for each peer, and each way of quantising."""
    python, path = str(programs.transformers_python()), str(packages(workspace))
    exporter = ["env", f"PYTHONPATH={path}", python, str(ROOT / "bench" / "parakeet_export.py")]
    files = cached(
        workspace.folder / "models" / f"{model}-onnx",
        lambda folder: run([*exporter, checkpoint(workspace, model), folder]),
    )
    script = str(ROOT / "bench" / "parakeet_driver.py")
    return {
        f"{peer}: int8, {recipe.name}": Launch(
            (python, script, peer, str(recipe), str(workspace.threads)), {"PYTHONPATH": path}
        )
        for peer in ("sherpa-onnx", "onnx-asr")
        for recipe in sorted(files.iterdir())
    }
