"""Speed and peak memory under a ceiling, with the file in the page cache and with it on disk."""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from model_files import sedum_file
from workspace import BenchError, Json, Workspace, run, say

MIB = 1 << 20
CEILINGS = (80, 140, 260, 380, 500, 620)  # In MiB.
PROMPT_TOKENS = 512
DIGITS = "".join(str(index * index % 10) for index in range(PROMPT_TOKENS))  # Each is a token.
# A cgroup counts the page cache too, so it needs room for what is being read.
CGROUP_MARGIN = 52 * MIB


@contextmanager
def memory_cgroup(limit: int) -> Iterator[Path]:
    """Makes a child of this process's cgroup, which needs the permission to do so."""
    groups = dict(
        line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()
    )
    older = "memory" in groups
    parent = f"/sys/fs/cgroup/memory{groups['memory']}" if older else f"/sys/fs/cgroup{groups['']}"
    group = Path(parent) / f"sedum-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if older else "memory.max")).write_text(str(limit))
        yield group
    finally:
        group.rmdir()


def evict(file: Path) -> None:
    with file.open("rb") as opened:
        os.fsync(opened.fileno())
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def answer(
    workspace: Workspace,
    file: Path,
    ceiling: int,
    tokens: int,
    group: Path | None = None,
    *,
    prompt: str = DIGITS,
    flags: Sequence[str] = ("--raw",),
) -> Json:
    """A ceiling of zero means no limit."""
    command = [workspace.sedum, "run", file, *flags, "--json", "--ignore-eos", "--no-speculate"]
    command += [f"--max-tokens={tokens}", f"--threads={workspace.threads}", "--logprobs=0"]
    command += [f"--memory={ceiling}M"] if ceiling else []
    cgroup_prefix: list[str | Path] = (
        ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group] if group else []
    )
    done = subprocess.run(
        [*cgroup_prefix, *map(str, command)], input=prompt, text=True, capture_output=True
    )
    if done.returncode != 0:
        raise BenchError(f"with a ceiling of {ceiling} MiB: {done.stderr or done.returncode}")
    reply = json.loads(done.stdout)
    said = [(token["id"], token["logprob"]) for token in reply["logprobs"]]
    figures = {"peak": reply["memory"]["peak_bytes"], "said": said, "experts": reply.get("experts")}
    return dict(reply["timings"] | figures)


def predicted_peak(workspace: Workspace, file: Path, ceiling: int, context: int) -> int:
    options = [
        f"--context={context}",
        f"--threads={workspace.threads}",
        *[f"--memory={ceiling}M"] * (ceiling > 0),
    ]
    return int(
        json.loads(run([workspace.sedum, "info", file, "--json", *options]))["memory"]["peak_bytes"]
    )


def median_of(answers: Sequence[Json], key: str) -> float:
    return float(statistics.median(each[key] for each in answers))


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    file, tokens = sedum_file(workspace, model, quant="int4"), 24
    expected = answer(workspace, file, 0, tokens)["said"]
    ceilings = [*(size for size in CEILINGS if size * MIB < file.stat().st_size), 0]
    warm: dict[int, list[Json]] = {ceiling: [] for ceiling in ceilings}
    for _ in range(rounds):
        for ceiling, answers in warm.items():
            answers.append(answer(workspace, file, ceiling, tokens))

    rows = []
    for ceiling, answers in warm.items():
        row: Json = {"ceiling": ceiling, "peak": max(each["peak"] for each in answers)}
        row |= {key: median_of(answers, key) for key in ("prefill_tps", "decode_tps")}
        row["predicted"] = predicted_peak(workspace, file, ceiling, PROMPT_TOKENS + tokens)
        row["identical"] = all(each["said"] == expected for each in answers)
        if ceiling:
            evict(file)
            with memory_cgroup(ceiling * MIB + CGROUP_MARGIN) as group:
                cold = answer(workspace, file, ceiling, 6, group)
            row |= {"cold_prefill_tps": cold["prefill_tps"], "cold_decode_tps": cold["decode_tps"]}
            row["identical"] &= cold["said"] == expected[:6]
        say(f"{model}: {row}")
        rows.append(row)
    workspace.save("ceiling", model, rows)
