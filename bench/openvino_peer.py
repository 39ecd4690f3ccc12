"""Installs OpenVINO GenAI and times it beside Sedum, on llama.cpp's Q4_0 file."""

import functools
import sys
from pathlib import Path

import speed
from driver import Driver, Launch
from model_files import peer_file
from rows import Row
from tuning import Comparison
from workspace import ROOT, cached, run

RELEASE = "2026.4.1"
PACKAGES = ("openvino", "openvino-tokenizers", "openvino-genai")


def install(folder: Path) -> None:
    # Leaving out the dependencies leaves out openvino-telemetry, so nothing can be reported.
    pins = [f"{package}=={RELEASE}.*" for package in PACKAGES]
    run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *pins])


def measure(comparison: Comparison, rounds: int) -> None:
    workspace = comparison.workspace
    packages = cached(workspace.folder / f"openvino-{RELEASE}", install)
    script = ROOT / "bench" / "openvino_driver.py"
    file = peer_file(workspace, comparison.model, "Q4_0")
    command = (sys.executable, str(script), str(file), str(workspace.threads))
    launch = Launch(command, {"PYTHONPATH": str(packages)})
    with speed.start_sedum(comparison) as sedum, Driver(launch) as peer:
        for work in speed.SHORT_WORK:
            # OpenVINO compiles its kernels for a shape when it first meets it.
            for driver in (sedum, peer):
                work.speed(driver)
            row = Row(f"openvino {work.command}", comparison.model, f"Q4_0, {RELEASE}", [], [])
            speed.race(row, work, sedum, functools.partial(work.speed, peer), rounds)
            row.save(workspace)
