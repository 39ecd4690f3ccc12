"""A mixture of experts under ceilings that are shares of its file, and how often its cache hits.

The prompt is real text and the reply is sampled, since which experts are chosen depends on the
tokens, and a reply that repeats itself would flatter the cache.
"""

import texts
from ceiling import CGROUP_MARGIN, MIB, answer, evict, median_of, memory_cgroup
from model_files import sedum_file
from workspace import Json, Workspace, say

SHARES = (1 / 6, 1 / 4, 1 / 3, 1 / 2, 3 / 4)
REPLY_TOKENS = 128
PROMPT = "\n\n".join(
    [*(turn for turns in texts.CONVERSATIONS for turn in turns), texts.FREE_TASKS["Story"]]
)
FLAGS = ("--temperature=0.8", "--seed=1")


def decode_hit_rate(whole: Json, prefill: Json) -> float:
    hits, misses = (
        whole["experts"][key] - prefill["experts"][key] for key in ("cache_hits", "cache_misses")
    )
    return float(hits / (hits + misses))


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    file = sedum_file(workspace, model, quant="int4")

    def reply(ceiling: int, tokens: int = REPLY_TOKENS, is_cold: bool = False) -> Json:
        if not is_cold:
            return answer(workspace, file, ceiling, tokens, prompt=PROMPT, flags=FLAGS)
        evict(file)
        with memory_cgroup(ceiling * MIB + CGROUP_MARGIN) as group:
            return answer(workspace, file, ceiling, tokens, group, prompt=PROMPT, flags=FLAGS)

    expected = reply(0)["said"]
    ceilings = [int(share * file.stat().st_size / MIB) for share in SHARES]
    warm: dict[int, list[Json]] = {ceiling: [] for ceiling in [*ceilings, 0]}
    for _ in range(rounds):
        for ceiling, answers in warm.items():
            answers.append(reply(ceiling))

    rows = []
    for ceiling, answers in warm.items():
        row: Json = {"ceiling": ceiling, "peak": max(each["peak"] for each in answers)}
        for key in ("prefill_tps", "decode_tps"):
            row[key] = median_of(answers, key)
            pairs = zip(answers, warm[0], strict=True)
            row[f"{key}_share"] = [bounded[key] / free[key] for bounded, free in pairs]
        row["identical"] = all(each["said"] == expected for each in answers)
        if ceiling:
            row["hit_rate"] = decode_hit_rate(answers[0], reply(ceiling, 1))
            cold = reply(ceiling, is_cold=True)
            row |= {"cold_prefill_tps": cold["prefill_tps"], "cold_decode_tps": cold["decode_tps"]}
            row["identical"] &= cold["said"] == expected
        say(f"{model}: {row}")
        rows.append(row)
    workspace.save("experts", model, rows)
