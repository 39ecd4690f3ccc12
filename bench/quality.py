"""How far each file's next-token distribution is from that of the f32 weights, as KL divergence."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import texts
from driver import CONTEXT, Driver, Launch, PeerSettings, peer_launch, sedum_launch
from model_files import fingerprint, peer_file, sedum_file
from numpy.typing import NDArray
from workspace import BenchError, Json, Workspace, cached, say

WINDOW = 512
IMPORTANCE = " with importance matrix"
PRECISIONS = ("int3", "int4", "int5", "int6", "int8")
# Sedum's `--bits` is given the size of each of these.
MATCHED_TYPES = ("Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K")
PEER_FILES = ("Q4_0", *(f"{quant}{IMPORTANCE}" for quant in MATCHED_TYPES), "Q8_0")
SEDUM_FILES = (*PRECISIONS, *(f"bits of {quant}" for quant in MATCHED_TYPES))

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Window:
    """Tokens that start a context. The last WINDOW of them are scored."""

    kind: str
    tokens: Sequence[int]


@dataclass(frozen=True)
class Samples:
    windows: list[Window]
    long_window: Window
    calibration: list[int]


def read_samples(sedum: Driver, text: Path, count: int, more_calibration: Path | None) -> Samples:
    """Both engines get these tokens, so that only their arithmetic is compared."""
    tokens = sedum.tokens({"prompt": text.read_text()})
    if len(tokens) < (needed := max(CONTEXT, count * WINDOW)):
        raise BenchError(f"{text} has {len(tokens)} tokens, and {needed} are needed")
    starts = [index * (len(tokens) // count) for index in range(count)]
    windows = [Window("text", tokens[start : start + WINDOW]) for start in starts]

    # Run together as one chat, so that the system message does not fill the window with repeats.
    chat = sedum.tokens(texts.chat_request([*sum(texts.CONVERSATIONS, []), "Thanks."]))
    windows.append(Window("chat", chat[:WINDOW]))

    calibration = [
        token
        for turns in texts.converter_conversations()
        for token in sedum.tokens(texts.chat_request(turns))
    ]
    if more_calibration:
        calibration += sedum.tokens({"prompt": more_calibration.read_text()})
    return Samples(windows, Window("text", tokens[:CONTEXT]), calibration)


def log_probabilities(driver: Driver, window: Window) -> Floats:
    logits = driver.logits(window.tokens, WINDOW)
    shifted: Floats = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


@dataclass(frozen=True)
class Scorer:
    workspace: Workspace
    model: str
    windows: Sequence[Window]

    def references(self) -> list[Path]:
        paths = [
            self.workspace.folder / "reference" / f"{self.model}-{fingerprint(window.tokens)}.npy"
            for window in self.windows
        ]
        if not all(path.exists() for path in paths):
            file = sedum_file(self.workspace, self.model, quant="f32")
            with Driver(sedum_launch(self.workspace, file)) as exact:
                for path, window in zip(paths, self.windows, strict=True):
                    save_reference(exact, window, path)
            # It is the largest file by far, and has no other use.
            file.unlink()
        return paths

    def key(self, name: str) -> str:
        return f"{self.model} {name}"

    def has_scored(self, name: str, file: Path) -> bool:
        result = self.workspace.load("quality").get(self.key(name), {})
        return (result.get("tokens"), result.get("file")) == (fingerprint(self.windows), file.name)

    def score(self, name: str, file: Path, launch: Launch) -> None:
        references = self.references()
        divergences: dict[str, list[float]] = {"all": []}
        with Driver(launch) as driver:
            for window, path in zip(self.windows, references, strict=True):
                exact, found = np.load(path), log_probabilities(driver, window)
                divergence = float((np.exp(exact) * (exact - found)).sum(axis=1).mean())
                divergences.setdefault(window.kind, []).append(divergence)
                divergences["all"].append(divergence)
            described = driver.ask("describe")
        read_bytes = described["weight_bytes_per_token"]
        result: Json = {kind: float(np.mean(values)) for kind, values in divergences.items()}
        result |= {"model": self.model, "name": name, "tokens": fingerprint(self.windows)}
        result |= {"file": file.name, "file_bytes": file.stat().st_size, "read_bytes": read_bytes}
        result["caches"] = described.get("cache_precisions")
        say(f"{self.model} {name}: KL {result['all']:.4f}")
        self.workspace.save("quality", self.key(name), result)

    def score_sedum(self, name: str, **options: str) -> None:
        file = sedum_file(self.workspace, self.model, **options)
        self.score(name, file, sedum_launch(self.workspace, file))

    def score_peer(self, name: str, calibration: Sequence[int]) -> None:
        quant = name.removesuffix(IMPORTANCE)
        tokens = calibration if name != quant else ()
        file = peer_file(self.workspace, self.model, quant, calibration=tokens)
        if not self.has_scored(name, file):
            settings = PeerSettings(quant)
            launch = peer_launch(self.workspace, file, settings, context=WINDOW, rows=WINDOW)
            self.score(name, file, launch)


def save_reference(exact: Driver, window: Window, path: Path) -> None:
    cached(path, lambda partial: np.save(partial, log_probabilities(exact, window)))


def measure(
    workspace: Workspace,
    model: str,
    *,
    parts: Collection[str],
    engines: Collection[str],
    text: Path,
    windows: int,
    more_calibration: Path | None,
) -> None:
    # Any of the model's files has its tokenizer, and converting a large one again takes minutes.
    tokenizer = sedum_file(replace(workspace, keep_models=True), model, quant="int4")
    with Driver(sedum_launch(workspace, tokenizer)) as sedum:
        samples = read_samples(sedum, text, windows, more_calibration)
        parameters = sedum.ask("describe")["parameters"]
    scorer = Scorer(workspace, model, samples.windows)

    if "peer" in engines:
        for name in PEER_FILES:
            scorer.score_peer(name, samples.calibration)
    if "sedum" not in engines:
        return
    for precision in PRECISIONS:
        if precision in parts:
            scorer.score_sedum(precision, quant=precision)
    for quant in MATCHED_TYPES if "bits" in parts else ():
        file = peer_file(workspace, model, quant, calibration=samples.calibration)
        # Rounded down, so that the budget is never above the peer's.
        bits = math.floor(8000 * file.stat().st_size / parameters) / 1000
        scorer.score_sedum(f"bits of {quant}", bits=f"{bits}")
    if "cache" in parts:
        long_scorer = Scorer(workspace, model, [samples.long_window])
        long_scorer.score_sedum("default cache", quant="int4")
        long_scorer.score_sedum("int8 cache", quant="int4", cache="int8")
