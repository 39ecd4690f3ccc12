"""The local index: its recall, and the time of a search among 100,000 passages.

Those passages are sentences of Wikipedia, drawn at random, so their words are about as common as in
real text, and none is as rare. To take a minute and not an hour, they are embedded by a tiny random
model. MiniLM embeds the queries. A search does the same work whatever its vectors.
"""

import argparse
import importlib
import json
import os
import random
import re
import shutil
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from workspace import ROOT, BenchError, Json, Workspace, cached, run, say

MINILM = "minilm:l6"
MODELS = (MINILM, "e5:small", "minilm:multilingual")
MODES = ("hybrid", "vectors", "keywords")
RANKS = (1, 5, 10)
PARAPHRASE_SCORE = 4
PASSAGE_WORDS = 90
PASSAGES_PER_FILE = 100
COMMON_QUERIES = [
    "the",
    "to be or not to be",
    "what is it that they were to do with all of this, and when was it the first time",
    "which one of the two was also used as a new part of the other after that year",
    "who had been there before, but would not have more than most of them",
]


def load_sdk(workspace: Workspace) -> Any:
    """The Python SDK loads the library as it is imported, so it must first be told which."""
    os.environ["SEDUM_LIBRARY"] = str(workspace.build / "libsedum.so")
    sys.path.insert(0, str(ROOT / "sdk" / "python"))
    return importlib.import_module("sedum")


@contextmanager
def opened(workspace: Workspace, folder: Path, model_path: Path) -> Iterator[tuple[Any, Any]]:
    """An index and its model."""
    sedum = load_sdk(workspace)
    with (
        sedum.Model(model_path, threads=workspace.threads) as model,
        sedum.Index(folder, model) as index,
    ):
        yield index, model


def read_lines(data: Path, name: str) -> list[Json]:
    path = data / "retrieval" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()]


# Documents by their names, and queries with the name of the one that each should find.
Task = tuple[dict[str, str], list[tuple[str, str]]]


def xquad(data: Path) -> Task:
    passages = read_lines(data, "xquad_en_passages")
    questions = read_lines(data, "xquad_en_questions")
    return (
        {f"{each['id']}.txt": each["text"] for each in passages},
        [(each["question"], f"{each['passage_id']}.txt") for each in questions],
    )


def paraphrases(data: Path) -> Task:
    """Each pair's first sentence is a query, and all the second sentences are the documents."""
    pairs = read_lines(data, "stsb_dev")
    names = {each["sentence2"]: f"{number}.txt" for number, each in enumerate(pairs)}
    alike = [each for each in pairs if each["score"] >= PARAPHRASE_SCORE]
    return (
        {name: text for text, name in names.items()},
        [(each["sentence1"], names[each["sentence2"]]) for each in alike],
    )


def pulled(workspace: Workspace, model: str) -> Path:
    """Pulls a model by its name in the catalogue, which gives its precision and any prompts."""
    return Path(run([workspace.sedum, "pull", model]).strip())


def fill_index(workspace: Workspace, folder: Path, model: Path, files: dict[str, str]) -> Path:
    documents = folder / "documents"
    shutil.rmtree(folder, ignore_errors=True)
    documents.mkdir(parents=True)
    for name, text in files.items():
        (documents / name).write_text(text)
    options = [f"--model={model}", f"--threads={workspace.threads}"]
    run([workspace.sedum, "index", "add", folder, documents, *options])
    shutil.rmtree(documents)
    return folder


def measure_recall(workspace: Workspace, task: Task, model: str) -> Json:
    """A hit is any passage of the right document, among the first few."""
    documents, queries = task
    say(f"measuring {model} on {len(queries)} queries of {len(documents)} documents")
    path = pulled(workspace, model)
    folder = fill_index(workspace, workspace.folder / "indexes" / "recall", path, documents)
    result: Json = {}
    with opened(workspace, folder, path) as (index, _):
        for mode in MODES:
            hits = [
                [
                    Path(hit.source).name == name
                    for hit in index.search(query, mode=mode, limit=max(RANKS))
                ]
                for query, name in queries
            ]
            result[mode] = [statistics.mean(any(row[:rank]) for row in hits) for rank in RANKS]
    return result


def random_files(data: Path, passages: int) -> dict[str, str]:
    """An empty heading makes each paragraph a passage."""
    texts = list(xquad(data)[0].values())
    texts += [path.read_text() for path in sorted((data / "text").glob("*.txt"))]
    pieces = [each.split() for text in texts for each in re.split(r"(?<=\.) |\n", text)]
    sentences = [words for words in pieces if 5 <= len(words) <= 50 and words[0] != "="]
    chooser = random.Random(0)

    def section() -> str:
        words: list[str] = []
        while len(words) < PASSAGE_WORDS:
            words += chooser.choice(sentences)
        return f"#\n{' '.join(words)}\n"

    return {
        f"{first}.md": "".join(section() for _ in range(min(PASSAGES_PER_FILE, passages - first)))
        for first in range(0, passages, PASSAGES_PER_FILE)
    }


def write_stand_in(folder: Path) -> None:
    """It has MiniLM's tokenizer, longest text and dimensions, and does almost no work."""
    import transformers
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1}
    config = transformers.AutoConfig.for_model("bert", num_hidden_layers=1, **shape)
    model = transformers.AutoModel.from_config(config)  # type: ignore[no-untyped-call]
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokenizer.save_pretrained(folder)
    encoder = modules.Transformer(str(folder), max_seq_length=256)
    parts = [encoder, modules.Pooling(32), modules.Dense(32, 384)]
    SentenceTransformer(modules=parts, device="cpu").save(str(folder), create_model_card=False)


def write_large_index(workspace: Workspace, data: Path, passages: int, folder: Path) -> None:
    stand_in = cached(workspace.folder / "models" / "stand-in-embedder", write_stand_in)
    fill_index(workspace, folder, stand_in, random_files(data, passages))

    # An index refuses any model but its own, so it is given MiniLM's fingerprint.
    donor = fill_index(workspace, folder / "donor", pulled(workspace, MINILM), {})
    with closing(sqlite3.connect(donor / "index.sqlite")) as database:
        identity = database.execute("SELECT model, fingerprint FROM summary").fetchone()
    with closing(sqlite3.connect(folder / "index.sqlite")) as database, database:
        database.execute("UPDATE summary SET model = ?, fingerprint = ?", identity)
    shutil.rmtree(donor)


def private_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("RssAnon:")[2].split()[0])


def milliseconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def spread(times: Sequence[float]) -> list[float]:
    """The median, the 95th percentile and the longest."""
    return [
        statistics.median(times),
        statistics.quantiles(times, n=20, method="inclusive")[-1],
        max(times),
    ]


def measure_search(workspace: Workspace, data: Path, passages: int = 100_000) -> Json:
    model = pulled(workspace, MINILM)
    folder = cached(
        workspace.folder / "indexes" / f"{passages}-passages",
        lambda partial: write_large_index(workspace, data, passages, partial),
    )
    result: Json = json.loads(run([workspace.sedum, "index", "info", folder, "--json"]))
    questions = [question for question, _ in xquad(data)[1]]

    say("timing searches")
    options = [f"--model={model}", f"--threads={workspace.threads}"]
    result["command_ms"] = statistics.median(
        milliseconds(run, [workspace.sedum, "index", "search", folder, question, *options])
        for question in questions[:10]
    )

    # What importing takes is no part of the index's memory.
    load_sdk(workspace)
    importlib.import_module("numpy")
    before = private_bytes()
    with opened(workspace, folder, model) as (index, embedder):
        result["first_ms"] = milliseconds(index.search, questions[0])
        result["times"] = {}
        for kind, queries in [("questions", questions), ("common words", COMMON_QUERIES * 20)]:
            row = [
                [milliseconds(index.search, each, mode=mode) for each in queries] for mode in MODES
            ]
            row.append([milliseconds(embedder.embed, [each]) for each in queries])
            result["times"][kind] = [spread(times) for times in row]
        result["private_bytes"] = private_bytes() - before
    workspace.save("search", str(passages), result)
    return result


def print_recall(name: str, results: dict[str, Json]) -> None:
    ranks = ", ".join(map(str, RANKS))
    print(f"| {name}: recall at {ranks} | {' | '.join(MODES)} |\n|---|---|---|---|")
    for model, result in results.items():
        cells = [", ".join(f"{share:.3f}" for share in result[mode]) for mode in MODES]
        print(f"| {model} | {' | '.join(cells)} |")
    print()


def print_search(result: Json) -> None:
    columns = ["ms: median, 95th percentile, longest", *MODES, "embedding alone"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for kind, row in result["times"].items():
        cells = [", ".join(f"{each:.1f}" for each in times) for times in row]
        print(f"| {kind} | {' | '.join(cells)} |")
    print("\nThe times of hybrid and vectors include embedding the query.", end="")
    print(
        f"\n{result['passages']:,} passages in {result['bytes'] / 2**20:.0f} MiB. The first search "
        f"takes {result['first_ms']:.1f} ms, and the whole command {result['command_ms']:.0f} ms. "
        f"With its model, the index takes {result['private_bytes'] / 2**20:.1f} MiB of private "
        "memory."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder with retrieval/ and text/")
    add("--parts", nargs="+", choices=("search", "recall"), default=("search", "recall"))
    add("--passages", type=int, default=100_000, help="to search among (default: 100000)")
    add("--work", type=Path, default=ROOT / "build" / "bench", help="for files and results")
    add("--build", type=Path, default=ROOT / "build", help="Sedum's build (default: build)")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    given = parser.parse_args(arguments)
    workspace = Workspace(given.work.resolve(), given.build.resolve(), None, given.threads, False)
    os.environ["SEDUM_HOME"] = str(workspace.folder / "store")
    if "search" in given.parts:
        print_search(measure_search(workspace, given.data, given.passages))
    if "recall" in given.parts:
        for name, task in [("XQuAD", xquad(given.data)), ("STS", paraphrases(given.data))]:
            results = {model: measure_recall(workspace, task, model) for model in MODELS}
            workspace.save("recall", name, results)
            print_recall(name, results)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))
