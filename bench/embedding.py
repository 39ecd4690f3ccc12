"""Embedding models: closeness to sentence-transformers, and MiniLM's speed beside ONNX Runtime."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import huggingface_hub
import numpy as np
import programs
from checkpoints import checkpoint
from driver import Driver, Launch
from model_files import sedum_file
from numpy.typing import NDArray
from workspace import ROOT, Json, Workspace, cached, run, say

RACED = "all-MiniLM-L6-v2"
ONNX_FILE = ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
ONNX_PACKAGES = ("onnxruntime==1.*", "flatbuffers")
BATCHES = (1, 4, 16, 64)
# ONNX Runtime's threads spin for longer than Sedum's.
SETTLING_SECONDS = 0.3


def write_texts(workspace: Workspace, data: Path) -> dict[str, Path]:
    def column(name: str, *keys: str) -> list[str]:
        records = map(json.loads, (data / f"{name}.jsonl").read_text().splitlines())
        return [" ".join(record[key].split()) for record in records for key in keys]

    works = {
        "sentences": column("stsb_dev", "sentence1", "sentence2"),
        "passages": column("xquad_en_passages", "text")[::2],
    }
    for name, texts in works.items():
        (workspace.folder / f"{name}.txt").write_text("\n".join(texts))
    return {name: workspace.folder / f"{name}.txt" for name in works}


def sedum_launch(workspace: Workspace, model: str, quant: str, isa: str = "") -> Launch:
    program = programs.sedum_driver(workspace, "embed_driver")
    options = (f"model={sedum_file(workspace, model, quant=quant)}", f"threads={workspace.threads}")
    environment = {"LD_LIBRARY_PATH": str(workspace.build)} | ({"SEDUM_ISA": isa} if isa else {})
    return Launch((str(program), *options), environment)


def peer_launch(
    workspace: Workspace, model: str, batch: int | None = None, *, avx2: bool = False
) -> Launch:
    """Launches ONNX Runtime if given a batch size, and otherwise sentence-transformers."""
    python, script = programs.transformers_python(), ROOT / "bench" / "embedding_driver.py"
    command = tuple(map(str, (python, script, checkpoint(workspace, model), workspace.threads)))
    if batch is None:
        return Launch(command, {})
    packages = cached(
        workspace.folder / "onnxruntime",
        lambda folder: run(
            [python, "-m", "pip", "install", "--no-deps", "--target", folder, *ONNX_PACKAGES]
        ),
    )
    file = huggingface_hub.hf_hub_download(*ONNX_FILE)
    environment = {"PYTHONPATH": str(packages)}
    if avx2:
        environment["LD_PRELOAD"] = str(
            programs.compiled(workspace, "avx2_only", ["-shared", "-fPIC"])
        )
    return Launch((*command, file, str(batch)), environment)


def embedded(driver: Driver, texts: Path) -> tuple[float, NDArray[np.float32]]:
    """Texts a second, and their unit vectors."""
    time.sleep(SETTLING_SECONDS)
    seconds = driver.ask("embed", texts, texts.with_suffix(".f32"))["seconds"]
    count = len(texts.read_text().splitlines())
    vectors = np.fromfile(texts.with_suffix(".f32"), np.float32).reshape(count, -1)
    return count / seconds, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fastest_batch(workspace: Workspace, texts: Path, *, avx2: bool = False) -> int:
    def speed(batch: int) -> float:
        with Driver(peer_launch(workspace, RACED, batch, avx2=avx2)) as driver:
            return max(embedded(driver, texts)[0] for _ in range(2))

    return max(BATCHES, key=speed)


def measure(workspace: Workspace, model: str, data: Path, rounds: int) -> None:
    works = write_texts(workspace, data)
    with Driver(peer_launch(workspace, model)) as oracle:
        expected = {work: embedded(oracle, texts)[1] for work, texts in works.items()}
    for work, texts in works.items():
        say(f"{model}: {work}")
        launches = {f"Sedum {q}": sedum_launch(workspace, model, q) for q in ("int8", "int4")}
        if model == RACED:
            batch = fastest_batch(workspace, texts)
            launches[f"ONNX Runtime int8, batches of {batch}"] = peer_launch(
                workspace, model, batch
            )
            if programs.has_avx512() and "cpuid_fault" in Path("/proc/cpuinfo").read_text():
                batch = fastest_batch(workspace, texts, avx2=True)
                launches["Sedum int8, AVX2"] = sedum_launch(workspace, model, "int8", "avx2")
                launches[f"ONNX Runtime int8, batches of {batch}, AVX2"] = peer_launch(
                    workspace, model, batch, avx2=True
                )
        engines: Json = {}
        with ExitStack() as stack:
            drivers = {name: stack.enter_context(Driver(each)) for name, each in launches.items()}
            for name, driver in drivers.items():
                cosines = (embedded(driver, texts)[1] * expected[work]).sum(axis=1)
                engines[name] = {"mean": float(cosines.mean()), "least": float(cosines.min())}
                engines[name]["speeds"] = []
            for turn in range(rounds if model == RACED else 1):
                for name in list(drivers)[:: (-1) ** turn]:
                    engines[name]["speeds"].append(embedded(drivers[name], texts)[0])
        result = {"model": model, "work": work, "engines": engines}
        workspace.save("embedding", f"{model} {work}", result)
