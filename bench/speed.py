"""Prefill and decode, in short runs that alternate between the engines."""

import functools
import re
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import tuning
from checkpoints import checkpoint, read_config
from driver import CONTEXT, SETTLING_SECONDS, Driver, PeerSettings, sedum_launch
from model_files import peer_file, sedum_file
from rows import Row
from tuning import DECODE_TOKENS, DEPTH, PROMPT_TOKENS, Comparison
from workspace import BenchError, Command, Json, run

CACHE_BYTES_PER_VALUE = {"f16": 2.0, "q8_0": 34 / 32}


@dataclass(frozen=True)
class Work:
    command: str
    count: int
    depth: int = 0

    def speed(self, driver: Driver) -> float:
        return driver.speed(self.command, self.count, self.depth)

    def cost_per_token(self, model: Json) -> float:
        """Multiply-adds for prefill, and bytes read for decode."""
        if self.command == "decode":
            mean_depth = self.depth + (self.count + 1) / 2
            return float(
                model["weight_bytes_per_token"] + model["state_bytes_per_token"] * mean_depth
            )
        # What only the logits need is counted for the last token alone, for both engines.
        macs = model["macs"]
        total = self.count * macs["body"] - (self.count - 1) * macs["last_rows_only"] + macs["head"]
        for kind, most in (("attention", self.count), ("window", model["window"])):
            keys = [min(row, most) for row in range(1, self.count + 1)]
            total += sum(keys) * macs[kind] - sum(keys[:-1]) * macs[f"last_rows_{kind}"]
        return float(total) / self.count


SHORT_WORK = (Work("prefill", PROMPT_TOKENS), Work("decode", DECODE_TOKENS))
LONG_WORK = (Work("prefill", CONTEXT), Work("decode", DECODE_TOKENS, DEPTH))


def start_sedum(comparison: Comparison) -> Driver:
    file = sedum_file(comparison.workspace, comparison.model, quant=comparison.precision)
    return Driver(sedum_launch(comparison.workspace, file, avx2=comparison.avx2))


def race(row: Row, work: Work, sedum: Driver, peer: Callable[[], float], rounds: int) -> Row:
    """Fills in a row, but for the peer's share. The engines take turns at going first."""
    limit_name = "bytes_per_second" if work.command == "decode" else "int8_macs_per_second"
    limits = []
    ours: Callable[[], float] = functools.partial(work.speed, sedum)
    turns = [(row.sedum, ours), (row.peer, peer)]
    for _ in range(rounds):
        for samples, measure in turns:
            samples.append(measure())
        turns.reverse()
        time.sleep(SETTLING_SECONDS)
        limits.append(sedum.ask("limits")[limit_name])
    row.limit = statistics.median(limits)
    row.sedum_share = share(row.sedum, work.cost_per_token(sedum.ask("describe")), row.limit)
    return row


def share(speeds: Sequence[float], cost_per_token: float, limit: float | None) -> float | None:
    return statistics.median(speeds) * cost_per_token / limit if limit else None


def describe_peer(comparison: Comparison, peer: Driver, settings: PeerSettings) -> Json:
    description = peer.ask("describe")
    if comparison.avx2 and description["avx512"]:
        raise BenchError("llama.cpp loaded its AVX-512 kernels, although it is to be held to AVX2")
    config = read_config(checkpoint(comparison.workspace, comparison.model))
    layers = len(config.get("full_attn_idxs", range(config["num_hidden_layers"])))
    values = 2 * layers * config["num_key_value_heads"] * config["head_dim"]
    return description | {"state_bytes_per_token": values * CACHE_BYTES_PER_VALUE[settings.cache]}


def race_peer(
    comparison: Comparison,
    name: str,
    sedum: Driver,
    races: Sequence[tuple[Work, PeerSettings, int]],
) -> None:
    """Each race is some work, the peer's settings for it, and a number of rounds."""
    with ExitStack() as stack:
        peers: dict[PeerSettings, Driver] = {}
        sedum.warm_up()
        for work, settings, rounds in races:
            if settings not in peers:
                peers[settings] = stack.enter_context(Driver(comparison.launch(settings)))
                peers[settings].warm_up()
            peer = peers[settings]
            if work.depth:
                # Filled beforehand, so that the first round's two runs are close in time.
                for driver in (sedum, peer):
                    driver.speed("decode", 1, work.depth)
            description = sedum.ask("describe") | describe_peer(comparison, peer, settings)
            row = Row(f"{name} {work.command}", comparison.model, str(settings), [], [])
            race(row, work, sedum, functools.partial(work.speed, peer), rounds)
            row.peer_share = share(row.peer, work.cost_per_token(description), row.limit)
            row.save(comparison.workspace)


def measure_short(comparison: Comparison, rounds: int) -> None:
    races = list(zip(SHORT_WORK, tuning.short_settings(comparison), (rounds, rounds), strict=True))
    with start_sedum(comparison) as sedum:
        race_peer(comparison, "avx2" if comparison.avx2 else comparison.precision, sedum, races)


def measure_long(comparison: Comparison, fills: int, rounds: int) -> float:
    """Returns the megabytes of private memory that Sedum holds with its context filled."""
    races = list(zip(LONG_WORK, tuning.long_settings(comparison), (fills, rounds), strict=True))
    with start_sedum(comparison) as sedum:
        race_peer(comparison, "long", sedum, races)
        return sedum.private_megabytes()


def measure_llama_bench(comparison: Comparison, command: Sequence[str], rounds: int) -> None:
    """Any build or fork of llama-bench, on the file that llama.cpp itself is fastest with."""
    with start_sedum(comparison) as sedum:
        sedum.warm_up()
        for work, settings in zip(SHORT_WORK, tuning.short_settings(comparison), strict=True):
            file = peer_file(comparison.workspace, comparison.model, settings.quant)
            counts = (work.count, 0) if work.command == "prefill" else (0, work.count)
            options = (
                f"-p {counts[0]} -n {counts[1]} -t {comparison.workspace.threads} -r 1 -o json"
            )
            timed = functools.partial(time_llama_bench, [*command, "-m", file, *options.split()])
            label = " ".join([settings.quant, *command[1:]])
            row = Row(f"llama-bench {work.command}", comparison.model, label, [], [])
            race(row, work, sedum, timed, rounds).save(comparison.workspace)


def time_llama_bench(command: Command) -> float:
    # Searched for, so that anything else that a fork prints does no harm.
    return float(re.findall(r'"avg_ts": *([\d.]+)', run(command))[-1])
