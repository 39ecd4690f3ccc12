"""A row of the speed table: what was measured in each round, and the goal that it is held to."""

import statistics
from dataclasses import asdict, dataclass

from workspace import Workspace, say


@dataclass(frozen=True)
class Kind:
    label: str
    target: float
    unit: str = "tokens/s"


KINDS = {
    "int4 prefill": Kind("Prefill, 512 tokens", 2.0),
    "long prefill": Kind("Prefill, 4,096 tokens", 2.5),
    "int4 decode": Kind("Decode", 1.5),
    "long decode": Kind("Decode at depth 4,096", 2.0),
    "start": Kind("Process start to first token", 4.0, "ms"),
    "short memory": Kind("Private memory, short prompt", 10.0, "MB"),
    "filled memory, fastest": Kind("Private memory, filled: fastest peer", 2.0, "MB"),
    "filled memory": Kind("Private memory, filled: leanest peer", 2.0, "MB"),
    "int8 prefill": Kind("int8 against Q8_0: prefill", 2.0),
    "int8 decode": Kind("int8 against Q8_0: decode", 1.15),
    "avx2 prefill": Kind("Held to AVX2: prefill", 1.7),
    "avx2 decode": Kind("Held to AVX2: decode", 1.2),
    "vision prefill": Kind("Prefill, 4,500 tokens of image and text", 2.0),
    "vision decode": Kind("Decode after them", 1.0),
    "avx2 vision prefill": Kind("Held to AVX2: prefill of image and text", 2.0),
    "avx2 vision decode": Kind("Held to AVX2: decode after them", 1.0),
    "llama-bench prefill": Kind("Against the given llama-bench: prefill", 1.0),
    "llama-bench decode": Kind("Against the given llama-bench: decode", 1.0),
    "openvino prefill": Kind("Against OpenVINO GenAI: prefill", 1.0),
    "openvino decode": Kind("Against OpenVINO GenAI: decode", 1.0),
    "litert prefill": Kind("Against LiteRT-LM: prefill", 2.0),
    "litert decode": Kind("Against LiteRT-LM: decode", 2.0),
}
MODEL_TARGETS = {
    (kind, model): target
    for kind, target in (("int4 prefill", 1.7), ("int4 decode", 1.3))
    for model in ("llama-3.2-1b", "gemma-3-1b", "lfm2-1.2b")
}
SHARE_TARGETS = {("int4 decode", "qwen3-0.6b"): 0.9, ("int4 decode", "llama-3.2-1b"): 0.9}


@dataclass
class Row:
    kind: str
    model: str
    peer_settings: str
    sedum: list[float]
    peer: list[float]
    # The int8 peak for prefill and the bandwidth for decode, and each engine's share of it.
    limit: float | None = None
    sedum_share: float | None = None
    peer_share: float | None = None

    @property
    def ratios(self) -> list[float]:
        """One for each round, above 1 where Sedum is ahead."""
        more_is_better = KINDS[self.kind].unit == "tokens/s"
        pairs = zip(self.sedum, self.peer, strict=True)
        return [sedum / peer if more_is_better else peer / sedum for sedum, peer in pairs]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def target(self) -> float:
        return MODEL_TARGETS.get((self.kind, self.model), KINDS[self.kind].target)

    @property
    def share_target(self) -> float:
        return SHARE_TARGETS.get((self.kind, self.model), 0.0)

    @property
    def met(self) -> bool:
        return self.ratio >= self.target and (self.sedum_share or 0.0) >= self.share_target

    def save(self, workspace: Workspace) -> None:
        sedum, peer = statistics.median(self.sedum), statistics.median(self.peer)
        say(f"{self.model} {self.kind}: {self.ratio:.2f}x ({sedum:.1f} against {peer:.1f})")
        workspace.save("speed", f"{self.model} {self.kind}", asdict(self))


def load_rows(workspace: Workspace) -> list[Row]:
    rows = [Row(**fields) for fields in workspace.load("speed").values()]
    return sorted(rows, key=lambda row: list(KINDS).index(row.kind))
