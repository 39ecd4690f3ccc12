"""Starts the drivers and talks to them, in the protocol of drivers/protocol.h."""

import json
import os
import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import programs
from numpy.typing import NDArray
from workspace import BenchError, Json, Workspace

CONTEXT = 4096
# Both engines' threads spin for a while after their work, which would slow the next to run.
SETTLING_SECONDS = 0.05


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    environment: dict[str, str]


@dataclass(frozen=True)
class PeerSettings:
    quant: str
    repack: bool = True
    flash: bool = True
    cache: str = "f16"
    ubatch: int = 512

    def __str__(self) -> str:
        parts = [self.quant, "repacked" if self.repack else "mapped"]
        parts += [
            "flash" if self.flash else "no flash",
            f"{self.cache} KV",
            f"ubatch {self.ubatch}",
        ]
        return ", ".join(parts)


def sedum_launch(
    workspace: Workspace, file: Path, *, avx2: bool = False, context: int = CONTEXT
) -> Launch:
    options = (f"model={file}", f"threads={workspace.threads}", f"context={context}")
    environment = {"LD_LIBRARY_PATH": str(workspace.build)} | (
        {"SEDUM_ISA": "avx2"} if avx2 else {}
    )
    return Launch((str(programs.sedum_driver(workspace)), *options), environment)


def peer_launch(
    workspace: Workspace,
    file: Path,
    settings: PeerSettings,
    *,
    avx2: bool = False,
    context: int = CONTEXT,
    rows: int = 1,
) -> Launch:
    command = (
        str(programs.peer_program(workspace, "llama_driver")),
        *(f"model={file}", f"threads={workspace.threads}", f"context={context}", f"rows={rows}"),
        *(f"repack={settings.repack:d}", f"flash={settings.flash:d}"),
        *(f"cache={settings.cache}", f"ubatch={settings.ubatch}"),
    )
    libraries = [programs.peer_libraries(workspace, avx2=True)] if avx2 else []
    libraries.append(programs.peer_libraries(workspace))
    # A backtrace would go to standard output, among the answers.
    return Launch(
        command, {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "GGML_NO_BACKTRACE": "1"}
    )


class Driver:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.process = subprocess.Popen(
            launch.command,
            env=os.environ | launch.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdin and self.process.stdout
        self.commands, self.answers = self.process.stdin, self.process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, *words: object) -> Json:
        try:
            self.commands.write(" ".join(map(str, words)).encode() + b"\n")
            self.commands.flush()
        except BrokenPipeError:
            pass  # The missing answer is reported below.
        if not (answer := self.answers.readline()):
            command = " ".join(self.launch.command)
            raise BenchError(f"`{command}` ended with status {self.process.wait()} at `{words[0]}`")
        return dict(json.loads(answer))

    def speed(self, command: str, count: int, *rest: int) -> float:
        """Tokens a second for `prefill` or `decode`."""
        time.sleep(SETTLING_SECONDS)
        return count / float(self.ask(command, count, *rest)["seconds"])

    def warm_up(self) -> None:
        """Brings in the pages of the weights."""
        self.ask("prefill", 16)
        self.ask("decode", 2, 0)

    def tokens(self, request: Json) -> list[int]:
        return list(self.ask("render", json.dumps(request))["tokens"])

    def logits(self, tokens: Sequence[int], rows: int) -> NDArray[np.float32]:
        data = self.answers.read(self.ask("logits", rows, *tokens)["bytes"])
        return np.frombuffer(data, np.float32).reshape(rows, -1)

    def private_megabytes(self) -> float:
        return private_megabytes(self.process.pid)


def private_megabytes(process: int) -> float:
    """Zero once the process has ended."""
    status = Path(f"/proc/{process}/status").read_text()
    return sum(map(int, re.findall(r"RssAnon:\s*(\d+) kB", status))) * 1024 / 1e6
