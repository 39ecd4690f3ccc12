"""Long recordings made of separate utterances, and how many words a transcript of one loses."""

import csv
import dataclasses
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from speech import sound
from speech.sound import RATE

CONDITIONS = ["plain", "quiet", "hum"]


@dataclasses.dataclass
class Utterance:
    file: Path
    samples: np.ndarray
    text: str
    is_quiet: bool  # Whether its speaker is one of those that are turned down.


def read_corpus():
    index = Path(os.environ.get("SEDUM_DATA_DIR", "")) / "speech" / "transcripts.tsv"
    if not index.exists():
        pytest.skip("SEDUM_DATA_DIR has no speech/transcripts.tsv")
    rows = list(csv.DictReader(index.read_text().splitlines(), delimiter="\t"))
    files = [index.parent / row["file"] for row in rows]
    speakers = [file.name.split("-")[0] for file in files]
    quiet = sorted(set(speakers))[1::2]
    return [
        Utterance(file, sound.read(file), row["text"], speaker in quiet)
        for file, row, speaker in zip(files, rows, speakers, strict=True)
    ]


def alternating_speakers(corpus, seconds, seed):
    """The utterances again and again, shuffled, with loud and quiet speakers taking turns."""
    random = np.random.default_rng(seed)
    while True:
        shuffled = [corpus[index] for index in random.permutation(len(corpus))]
        sides = [[one for one in shuffled if one.is_quiet == side] for side in (False, True)]
        for one in filter(None, itertools.chain(*itertools.zip_longest(*sides))):
            gap = random.choice([0, random.uniform(0, 1), random.uniform(0, 3)])
            yield one, gap
            if (seconds := seconds - len(one.samples) / RATE - gap) <= 0:
                return


def record(turns, condition, corpus):
    """Quiet speakers are 20 dB down, and hum is 10 dB above the corpus."""
    parts = []
    for one, gap in turns:
        gain = 0.1 if one.is_quiet and "quiet" in condition else 1
        parts += [gain * one.samples, sound.noise(gap)]
    samples = np.concatenate(parts)
    if "hum" not in condition:
        return samples
    level = np.concatenate([one.samples for one in corpus]).std()
    # Halved, or it would clip.
    return (samples + sound.hum(len(samples) / RATE, level * 10**0.5)[: len(samples)]) / 2


def lost_runs(expected, actual):
    """Each stretch of `expected` that has fewer words in its place, with how many fewer.

    The alignment is Levenshtein's, since difflib's goes astray in a text that repeats. Only two
    right words in a row end a stretch, as one may be a chance match.
    """
    table = list(sound.edit_rows(expected, actual))
    row, column = len(expected), len(actual)
    anchors = [(row, column)]
    while row and column:
        is_same = expected[row - 1] == actual[column - 1]
        if table[row][column] == table[row - 1][column - 1] + (not is_same):
            row, column = row - 1, column - 1
            if is_same:
                anchors.append((row, column))
        elif table[row][column] == table[row - 1][column] + 1:
            row -= 1
        else:
            column -= 1
    anchors = [(-1, -1), *reversed(anchors)]
    matched = set(anchors)
    firm = [
        (row, column)
        for row, column in anchors
        if row in (-1, len(expected)) or {(row - 1, column - 1), (row + 1, column + 1)} & matched
    ]
    return [
        (lost, " ".join(expected[first + 1 : end]))
        for (first, other_first), (end, other_end) in itertools.pairwise(firm)
        if (lost := end - first - (other_end - other_first)) > 0
    ]
