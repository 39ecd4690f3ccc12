"""The work folder: files that are made once, and results that accumulate from run to run."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

Json = dict[str, Any]
Command = Sequence[str | Path]


class BenchError(Exception):
    """A failure that its message explains, so that no traceback is shown."""


@dataclass(frozen=True)
class Workspace:
    folder: Path
    build: Path
    checkpoints: Path | None
    threads: int
    keep_models: bool

    @property
    def sedum(self) -> Path:
        return self.build / "sedum"

    def load(self, name: str) -> Json:
        path = self.folder / "results" / f"{name}.json"
        return dict(json.loads(path.read_text())) if path.exists() else {}

    def save(self, name: str, key: str, value: Any) -> None:
        """Replaces one entry at once, so that an interrupted run keeps what it has measured."""
        path = self.folder / "results" / f"{name}.json"
        text = json.dumps(self.load(name) | {key: value}, indent=1)
        cached(path, lambda partial: partial.write_text(text), stale=True)

    def remembered(self, name: str, key: str, measure: Callable[[], Any]) -> Any:
        if key not in self.load(name):
            self.save(name, key, measure())
        return self.load(name)[key]


def say(message: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)


def run(command: Command, given: str = "") -> str:
    """Returns what a command prints, and shows its errors only if it fails."""
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise BenchError(f"`{words}` failed:\n{(done.stdout + done.stderr)[-4000:].strip()}")
    return done.stdout


def is_older(path: Path, *sources: Path) -> bool:
    return path.exists() and any(path.stat().st_mtime < each.stat().st_mtime for each in sources)


def cached(path: Path, make: Callable[[Path], object], *, stale: bool = False) -> Path:
    """Makes a file under another name first, so that half of one is never taken for the whole."""
    if stale or not path.exists():
        if path.suffix != ".json":
            say(f"making {path.name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{path.name}")
        make(partial)
        partial.replace(path)
    return path
