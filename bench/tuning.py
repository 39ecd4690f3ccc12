"""Finds llama.cpp's best settings for each kind of work, and remembers them.

Every combination would take too long. The format of the weights and the form of attention hardly
interact, so they are searched one after the other. Settings alternate and are judged by their best
run, because a shared machine only ever slows a run down.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace

import programs
from driver import CONTEXT, Driver, Launch, PeerSettings, peer_launch
from model_files import peer_file
from workspace import BenchError, Json, Workspace, say

PEER_QUANTS = {"int4": ("Q4_0", "Q4_K_M"), "int8": ("Q8_0",)}
# A quantised V cache needs flash attention.
ATTENTION: list[Json] = [
    {"flash": True, "cache": "f16"},
    {"flash": True, "cache": "q8_0"},
    {"flash": False, "cache": "f16"},
]
PROMPT_TOKENS = 512
DECODE_TOKENS = 32
# The deep tokens are the last of the context, so that the memory rows can use the same one.
DEPTH = CONTEXT - DECODE_TOKENS
# Enough layers that the KV cache outgrows most processors' caches, as the whole model's does.
LONG_SEARCH_LAYERS = 4

Probe = Callable[[Driver], float]


@dataclass(frozen=True)
class Comparison:
    """A model at one precision, with each engine's own instruction set or held to AVX2."""

    workspace: Workspace
    model: str
    precision: str = "int4"
    avx2: bool = False

    def launch(self, settings: PeerSettings, layers: int | None = None) -> Launch:
        file = peer_file(self.workspace, self.model, settings.quant, layers=layers)
        return peer_launch(self.workspace, file, settings, avx2=self.avx2)

    def formats(self, base: PeerSettings | None = None) -> list[PeerSettings]:
        return [
            replace(base or PeerSettings(quant), quant=quant, repack=repack)
            for quant in PEER_QUANTS[self.precision]
            for repack in (True, False)
        ]

    def key(self, work: str) -> str:
        instructions = "avx2" if self.avx2 else "native"
        machine = f"{programs.processor()}, {self.workspace.threads} threads"
        return f"{self.model} {self.precision} {instructions} {work} ({machine})"

    def remembered(
        self, work: str, search: Callable[[], Iterable[PeerSettings]]
    ) -> list[PeerSettings]:
        def searched() -> list[Json]:
            say(f"searching llama.cpp's settings: {self.key(work)}")
            return [asdict(settings) for settings in search()]

        found = self.workspace.remembered("settings", self.key(work), searched)
        return [PeerSettings(**settings) for settings in found]


def fastest(
    comparison: Comparison,
    rivals: Sequence[PeerSettings],
    probes: Sequence[tuple[Probe, int]],
    layers: int | None = None,
) -> list[PeerSettings]:
    """The fastest settings for each probe. Each probe comes with its number of rounds."""
    launches = {settings: comparison.launch(settings, layers) for settings in rivals}
    winners = []
    with ExitStack() as stack:
        drivers = {key: stack.enter_context(Driver(launch)) for key, launch in launches.items()}
        for settings in rivals:
            try:
                drivers[settings].warm_up()
            except BenchError:
                say(f"  llama.cpp cannot run this model with {settings}")
                del drivers[settings]
        for probe, rounds in probes:
            best = dict.fromkeys(drivers, 0.0)
            for _ in range(rounds):
                for settings, driver in drivers.items():
                    best[settings] = max(best[settings], probe(driver))
            for settings, speed in best.items():
                say(f"  {speed:8.1f} tokens/s  {settings}")
            winners.append(max(best, key=best.__getitem__))
    return winners


def prefill(count: int) -> Probe:
    return lambda driver: driver.speed("prefill", count)


def decode(count: int, depth: int = 0) -> Probe:
    return lambda driver: driver.speed("decode", count, depth)


def with_format(attention: PeerSettings, weights: PeerSettings) -> PeerSettings:
    return replace(attention, quant=weights.quant, repack=weights.repack)


def short_settings(comparison: Comparison) -> list[PeerSettings]:
    """For prefill, and for decode, in a short context."""

    def search() -> Iterable[PeerSettings]:
        formats = fastest(comparison, comparison.formats(), [(prefill(128), 2), (decode(12), 3)])
        # Attention is a small part of this work, so one search serves each model.
        if comparison != (plain := Comparison(comparison.workspace, comparison.model)):
            return map(with_format, short_settings(plain), formats)
        rivals = [replace(formats[0], **attention) for attention in ATTENTION]
        rivals.append(replace(formats[0], ubatch=128))
        forms = fastest(comparison, rivals, [(prefill(PROMPT_TOKENS), 2), (decode(12), 3)])
        return map(with_format, forms, formats)

    return comparison.remembered("short", search)


def long_settings(comparison: Comparison) -> list[PeerSettings]:
    """For filling the context, and for decode at its end. Searched on the first few layers."""

    def search() -> Iterable[PeerSettings]:
        formats = short_settings(comparison)
        base = with_format(PeerSettings(""), formats[0])
        rivals = [replace(base, **attention) for attention in ATTENTION]
        rivals += [replace(base, ubatch=ubatch) for ubatch in (128, 2048)]
        probes = [(prefill(CONTEXT), 1), (decode(16, DEPTH), 5)]
        return map(with_format, fastest(comparison, rivals, probes, LONG_SEARCH_LAYERS), formats)

    return comparison.remembered("long", search)
