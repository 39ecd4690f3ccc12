"""The speech that is measured, and how far a text is from what was said."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import programs
from model_files import fingerprint
from numpy.typing import NDArray
from workspace import Workspace, cached, run

RATE = 16000
RAW = ("-f", "f32le", "-ar", str(RATE), "-ac", "1")


@dataclass(frozen=True)
class Utterance:
    file: Path
    raw: Path
    text: str

    @property
    def samples(self) -> NDArray[np.float32]:
        return np.fromfile(self.raw, np.float32)

    @property
    def seconds(self) -> float:
        return self.raw.stat().st_size / 4 / RATE


def read_corpus(workspace: Workspace, folder: Path) -> list[Utterance]:
    def utterance(file: Path, text: str) -> Utterance:
        raw = cached(
            workspace.folder / "speech" / f"{fingerprint(file)}.raw",
            lambda partial: run(["ffmpeg", "-y", "-i", file, *RAW, partial]),
        )
        return Utterance(file, raw, text)

    programs.transformers_python()
    lines = (folder / "transcripts.tsv").read_text("utf-8-sig").splitlines()
    rows = csv.DictReader(lines, delimiter="\t")
    return [utterance(folder / row["file"], row["text"]) for row in rows]


def joined(workspace: Workspace, parts: Sequence[Utterance]) -> Utterance:
    stem = workspace.folder / "speech" / fingerprint(parts)
    raw = cached(stem.with_suffix(".raw"), np.concatenate([part.samples for part in parts]).tofile)
    file = cached(
        stem.with_suffix(".flac"), lambda partial: run(["ffmpeg", "-y", *RAW, "-i", raw, partial])
    )
    return Utterance(file, raw, " ".join(part.text for part in parts))


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def edits(said: str, heard: str, *, anywhere: bool = False) -> int:
    """The edit distance in words. With `anywhere`, from the best-matching part of `said`."""
    expected = np.array(words_of(said))
    steps = np.arange(len(expected) + 1)
    row = steps * (not anywhere)
    for word in words_of(heard):
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (expected != word)))
        row = np.minimum.accumulate(row - steps) + steps
    return int(row.min() if anywhere else row[-1])


def error_rate(utterances: Sequence[Utterance], texts: Sequence[str]) -> float:
    wrong = sum(edits(said.text, text) for said, text in zip(utterances, texts, strict=True))
    return wrong / sum(len(words_of(said.text)) for said in utterances)
