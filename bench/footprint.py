"""What a fresh process costs: the time to its first token, and its private memory."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from driver import CONTEXT, SETTLING_SECONDS, Driver, Launch, PeerSettings, sedum_launch
from model_files import sedum_file
from rows import Row
from texts import START_TEXT
from tuning import ATTENTION, Comparison, long_settings
from workspace import BenchError, say

PROMPT_TOKENS = 32


@dataclass(frozen=True)
class Start:
    milliseconds: float
    megabytes: float


def short_prompt(sedum: Launch) -> str:
    """The shortest start of the text that has enough tokens in this model's vocabulary."""
    with Driver(sedum) as driver:
        starts = (START_TEXT[:length] for length in range(1, len(START_TEXT)))
        return next(
            text for text in starts if len(driver.tokens({"prompt": text})) == PROMPT_TOKENS
        )


def start(launch: Launch, prompt: str) -> Start:
    time.sleep(SETTLING_SECONDS)
    began = time.perf_counter()
    with Driver(launch) as driver:
        count = driver.ask("first", prompt)["prompt_tokens"]
        milliseconds = 1000 * (time.perf_counter() - began)
        if count != PROMPT_TOKENS:
            raise BenchError(f"{launch.command[0]} made {count} tokens of {PROMPT_TOKENS}")
        return Start(milliseconds, driver.private_megabytes())


def lightest_settings(comparison: Comparison) -> list[PeerSettings]:
    """The peer's settings that start soonest, and those that take the least memory."""

    def search() -> list[PeerSettings]:
        prompt = short_prompt(plain_sedum(comparison))
        seen: dict[PeerSettings, Start] = {}

        def best(rivals: Sequence[PeerSettings], cost: Callable[[Start], float]) -> PeerSettings:
            for settings in rivals:
                if settings not in seen:
                    # The first of the two may have to read the file from disk.
                    starts = [start(comparison.launch(settings), prompt) for _ in range(2)]
                    found = seen[settings] = min(starts, key=lambda each: each.milliseconds)
                    say(f"  {found.milliseconds:6.0f} ms {found.megabytes:6.0f} MB  {settings}")
            return min(seen, key=lambda settings: cost(seen[settings]))

        # A small cache and small batches leave the least to allocate and to clear.
        frugal = PeerSettings("", cache="q8_0", ubatch=PROMPT_TOKENS)
        base = best(comparison.formats(frugal), lambda each: each.milliseconds)
        forms = [replace(base, **attention) for attention in ATTENTION]
        soonest = best([*forms, replace(base, ubatch=512)], lambda each: each.milliseconds)
        return [soonest, best([], lambda each: each.megabytes)]

    return comparison.remembered("start", search)


def plain_sedum(comparison: Comparison) -> Launch:
    file = sedum_file(comparison.workspace, comparison.model, quant="int4")
    return sedum_launch(comparison.workspace, file)


def measure_start(comparison: Comparison, rounds: int) -> None:
    soonest, smallest = lightest_settings(comparison)
    sedum, peer = plain_sedum(comparison), comparison.launch(soonest)
    prompt = short_prompt(sedum)
    # An extra first round puts both files in the page cache.
    pairs = [(start(sedum, prompt), start(peer, prompt)) for _ in range(rounds + 1)][1:]
    ours, theirs = ([pair[side].milliseconds for pair in pairs] for side in (0, 1))
    Row("start", comparison.model, str(soonest), ours, theirs).save(comparison.workspace)

    ours, theirs = [pairs[0][0].megabytes], [start(comparison.launch(smallest), prompt).megabytes]
    Row("short memory", comparison.model, str(smallest), ours, theirs).save(comparison.workspace)


def record_filled_memory(comparison: Comparison, sedum_megabytes: float) -> None:
    """The peer is slow to fill, and its memory is the same every time."""

    def fill(settings: PeerSettings) -> float:
        say(f"filling llama.cpp's context, once: {settings}")
        with Driver(comparison.launch(settings)) as peer:
            peer.ask("prefill", CONTEXT)
            return peer.private_megabytes()

    rivals = {
        "filled memory": lightest_settings(comparison)[1],
        "filled memory, fastest": long_settings(comparison)[1],
    }
    for kind, settings in rivals.items():
        measure = functools.partial(fill, settings)
        theirs = comparison.workspace.remembered("settings", comparison.key(kind), measure)
        Row(kind, comparison.model, str(settings), [sedum_megabytes], [theirs]).save(
            comparison.workspace
        )
