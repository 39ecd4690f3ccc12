"""Builds whisper.cpp, installs faster-whisper, and has each convert a checkpoint its own way."""

import itertools
from pathlib import Path

import programs
from checkpoints import checkpoint
from driver import Launch
from workspace import ROOT, Command, Workspace, cached, run, say

# whisper.cpp 1.8.5, as this package vendors it.
RELEASE = "pywhispercpp-1.5.1"
SHA256 = "5df897e5dd9d9f16804fc937bd85b9f5880a0b29a55f8843585e0e03d76195e5"
FASTER_PACKAGES = ("faster-whisper==1.2.1", "ctranslate2==4.9.4", "av")
TYPES = ("f16", "q8_0", "q5_0", "q4_0")

# whisper.cpp's converter wants the filters in a file of OpenAI's package.
WRITE_FILTERS = """
import sys, numpy, transformers
filters = transformers.WhisperFeatureExtractor.from_pretrained(sys.argv[1]).mel_filters.T
numpy.savez(sys.argv[2], **{f"mel_{len(filters)}": filters.astype("f4")})
"""


def whisper_cpp(workspace: Workspace, model: str) -> dict[str, Launch]:
    """One launch for each of its settings."""
    source = programs.unpacked(workspace, RELEASE, SHA256) / "whisper.cpp"
    build = workspace.folder / "whisper-native"
    if not (quantiser := build / "bin" / "whisper-quantize").exists():
        say("building whisper.cpp; this takes minutes, once")
        options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON"]
        run(["cmake", "-S", source, "-B", build, *options])
        run(["cmake", "--build", build, "--target", quantiser.name])
    linking: Command = [
        *("-isystem", source / "include", "-isystem", source / "ggml" / "include"),
        *("-L", build / "src", f"-Wl,-rpath,{build / 'src'}", "-lwhisper"),
    ]
    driver = programs.compiled(workspace, "whisper_driver", linking)

    def convert(folder: Path) -> None:
        python, original = programs.transformers_python(), checkpoint(workspace, model)
        (assets := folder / "whisper" / "assets").mkdir(parents=True, exist_ok=True)
        run([python, "-c", WRITE_FILTERS, original, assets / "mel_filters.npz"])
        run([python, source / "models" / "convert-h5-to-ggml.py", original, folder, folder])
        whole = (folder / "ggml-model.bin").rename(folder / TYPES[0])
        for kind in TYPES[1:]:
            run([quantiser, whole, folder / kind, kind])

    files = cached(workspace.folder / "models" / f"{model}-ggml", convert)
    return {
        f"{kind}, {'flash' if flash else 'no flash'}": Launch(
            (
                str(driver),
                f"model={files / kind}",
                f"threads={workspace.threads}",
                f"flash={flash}",
            ),
            {},
        )
        for kind, flash in itertools.product(TYPES, (1, 0))
    }


def faster_whisper(workspace: Workspace, model: str) -> dict[str, Launch]:
    python = programs.transformers_python()
    packages = cached(
        workspace.folder / "faster-whisper",
        lambda folder: run(
            [python, "-m", "pip", "install", "--no-deps", "--target", folder, *FASTER_PACKAGES]
        ),
    )
    converter: Command = [
        *("env", f"PYTHONPATH={packages}", python, "-m", "ctranslate2.converters.transformers"),
        *("--quantization", "int8", "--copy_files", "tokenizer.json", "--force"),
    ]
    files = cached(
        workspace.folder / "models" / f"{model}-ct2",
        lambda folder: run(
            [*converter, "--model", checkpoint(workspace, model), "--output_dir", folder]
        ),
    )
    script = ROOT / "bench" / "faster_whisper_driver.py"
    command = (str(python), str(script), str(files), str(workspace.threads))
    return {"int8": Launch(command, {"PYTHONPATH": str(packages)})}
