"""Each engine's files, made from the same checkpoint when they are first needed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import programs
from checkpoints import checkpoint
from gguf_file import write_gguf
from workspace import Workspace, cached, is_older, run


def fingerprint(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]


def sedum_file(workspace: Workspace, model: str, **options: str) -> Path:
    """The options are those of `sedum convert`."""
    name = "-".join([model, *(f"{key}-{value}" for key, value in options.items())])
    path = workspace.folder / "models" / f"{name}.sedum"
    flags = [f"--{key}={value}" for key, value in options.items()]

    def convert(partial: Path) -> None:
        run([workspace.sedum, "convert", checkpoint(workspace, model), "--output", partial, *flags])

    stale = not workspace.keep_models and is_older(path, workspace.sedum)
    return cached(path, convert, stale=stale)


def imported_file(workspace: Workspace, source: Path, *flags: str) -> Path:
    path = source.with_name(f"{source.stem}-imported{''.join(flags)}.sedum")
    return cached(
        path,
        lambda partial: run([workspace.sedum, "convert", source, "--output", partial, *flags]),
        stale=not workspace.keep_models and is_older(path, workspace.sedum),
    )


def quantise(
    workspace: Workspace,
    source: Path,
    destination: Path,
    quant: str,
    calibration: Sequence[int] = (),
) -> None:
    command = [
        "env",
        f"LD_LIBRARY_PATH={programs.peer_libraries(workspace)}",
        str(programs.peer_program(workspace, "llama_quantize")),
        f"source={source}",
        f"destination={destination}",
        f"type={quant}",
        f"threads={workspace.threads}",
    ]
    run(command, given=" ".join(map(str, calibration)))


def peer_file(
    workspace: Workspace,
    model: str,
    quant: str,
    *,
    calibration: Sequence[int] = (),
    layers: int | None = None,
) -> Path:
    """Tokens in `calibration` make an importance matrix, and `layers` cuts the model short."""
    folder = workspace.folder / "models"
    stem = f"{model}-{layers}-layers" if layers else model
    suffix = f"-importance-{fingerprint(calibration)}" if calibration else ""

    def convert(partial: Path) -> None:
        write_gguf(checkpoint(workspace, model), partial, programs.peer_source(workspace), layers)

    def make(partial: Path) -> None:
        quantise(workspace, cached(folder / f"{stem}.gguf", convert), partial, quant, calibration)

    return cached(folder / f"{stem}-{quant}{suffix}.gguf", make)
