"""All results so far, as Markdown tables."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from checkpoints import OTHER_CHAT_MODELS, REAL_MODELS, title
from quality import IMPORTANCE, MATCHED_TYPES, PEER_FILES, SEDUM_FILES
from rows import KINDS, Row, load_rows
from workspace import Json, Workspace

# A label, Sedum's file, the peer's, the figure compared, and the most that their ratio may be.
QUALITY_GOALS = [
    ("int4 over Q4_0: bytes read a token", "int4", "Q4_0", "read_bytes", 1.0),
    ("int4 over Q4_0: file size", "int4", "Q4_0", "file_bytes", 1.07),
    ("int4 over Q4_0: KL", "int4", "Q4_0", "all", 0.5),
    ("int8 over Q8_0: KL", "int8", "Q8_0", "all", 0.6),
    *(
        (f"`--bits` over {quant}: KL", f"bits of {quant}", f"{quant}{IMPORTANCE}", "all", most)
        for quant, most in zip(MATCHED_TYPES, (1.0, 0.65, 1.0, 1.0), strict=True)
    ),
]
CACHE_COST_LIMIT = 0.005
DRAFT_TARGET = 1.4
COPYING_TARGET = 1.8
FREE_TARGET = 0.97

Cells = Sequence[str]


def table(heading: str, columns: str, rows: Iterable[Cells]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    rule = "|---" * (columns.count("|") + 1) + "|"
    return "\n".join([f"## {heading}", "", f"| {columns} |", rule, *lines, ""]) if lines else ""


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def figure(samples: Sequence[float]) -> str:
    median = statistics.median(samples)
    return f"{median:,.0f}" if median >= 100 else f"{median:.1f}"


def ratio_with_spread(ratios: Sequence[float]) -> str:
    spread = f" ({min(ratios):.2f}-{max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"**{statistics.median(ratios):.2f}x**{spread}"


def speed_cells(row: Row) -> Cells:
    kind, shares = KINDS[row.kind], ""
    if row.limit:
        both = [f"{share:.0%}" if share else "-" for share in (row.sedum_share, row.peer_share)]
        unit = "GB/s" if row.kind.endswith("decode") else "GMAC/s"
        shares = f"{', '.join(both)} of {row.limit / 1e9:.0f} {unit}"
    target = f"{row.target}x" + (f", {row.share_target:.0%}" if row.share_target else "")
    return [
        *(kind.label, title(row.model), ratio_with_spread(row.ratios), target, verdict(row.met)),
        *(f"{figure(row.sedum)} {kind.unit}", figure(row.peer), shares, row.peer_settings),
    ]


def quality_rows(results: Json) -> Iterator[Cells]:
    for model in (*REAL_MODELS, *OTHER_CHAT_MODELS):
        for name in (*SEDUM_FILES, *PEER_FILES):
            if result := results.get(f"{model} {name}"):
                sizes = [f"{result[key] / 1e6:,.1f}" for key in ("file_bytes", "read_bytes")]
                divergences = [f"{result[kind]:.4f}" for kind in ("text", "chat", "all")]
                yield [title(model), "Sedum " * (name in SEDUM_FILES) + name, *sizes, *divergences]


def goal_rows(results: Json) -> Iterator[Cells]:
    for label, our_file, their_file, key, most in QUALITY_GOALS:
        for model in (*REAL_MODELS, *OTHER_CHAT_MODELS):
            ours, theirs = (results.get(f"{model} {name}") for name in (our_file, their_file))
            if not ours or not theirs:
                continue
            ratio = ours[key] / theirs[key]
            if key == "all" and ours["tokens"] != theirs["tokens"]:
                yield [label, title(model), "measured on different tokens", "", ""]
            else:
                yield [label, title(model), f"{ratio:.3f}", f"{most}", verdict(ratio <= most)]
    for model in (*REAL_MODELS, *OTHER_CHAT_MODELS):
        narrow, wide = (results.get(f"{model} {cache} cache") for cache in ("default", "int8"))
        if narrow and wide:
            cost = narrow["all"] - wide["all"]
            layers = f"{narrow['caches'].count('k8v4')} of {len(narrow['caches'])} layers"
            yield [
                *(
                    "KL that 4-bit values add at 4,096 tokens",
                    title(model),
                    f"{cost:.4f}, in {layers}",
                ),
                *(f"{CACHE_COST_LIMIT}", verdict(cost < CACHE_COST_LIMIT)),
            ]


def accuracy_rows(results: Json) -> Iterator[Cells]:
    for result in results.values():
        exact = results.get(f"{result['model']} f32 {result['task']}")
        if not exact or result is exact:
            continue
        gains = [
            100 * (ours - its) for ours, its in zip(result["right"], exact["right"], strict=True)
        ]
        margin = 1.96 * statistics.stdev(gains) / len(gains) ** 0.5
        yield [
            *(title(result["model"]), result["task"], str(len(gains))),
            *(f"{statistics.mean(exact['right']):.1%}", result["precision"]),
            f"{statistics.mean(gains):+.1f} (±{margin:.1f})",
            f"{statistics.mean(gain != 0 for gain in gains):.1%}",
        ]


def speculation_cells(result: Json) -> Cells:
    ratios = [on / off for on, off in zip(result["on"], result["off"], strict=True)]
    target = COPYING_TARGET if result["copying"] else FREE_TARGET
    if result.get("draft"):
        target = DRAFT_TARGET
    met = statistics.median(ratios) >= target and result["identical"]
    return [
        *(result["task"], title(result["model"]), ratio_with_spread(ratios), f"{target}x"),
        *(verdict(met), figure(result["on"]), figure(result["off"]), str(result["tokens"])),
        verdict(result["identical"]),
    ]


def imported_cells(result: Json) -> Cells:
    works = ("prefill", "decode", "prefill avx2", "decode avx2")
    return [
        *(title(result["model"]), result["quant"], f"{result['size']:.2f}x"),
        *(ratio_with_spread(result[work]) if work in result else "" for work in works),
        *(f"{result[kl]:.4f}" if kl in result else "" for kl in ("own", "imported", "requantised")),
    ]


def large_cells(result: Json) -> Cells:
    figures = [f"{result[key]:.0f}" for key in ("megabytes", "seconds")]
    return [
        title(result["model"]),
        *figures,
        f"{result['file_bytes'] / 2**30:.2f}",
        *(f"{result[key]:.1f}" for key in ("decode", "bounded_decode")),
        f"{result['bounded_peak'] / 2**20:.0f}",
        verdict(result["identical"]),
    ]


def expert_rows(results: Json) -> Iterator[Cells]:
    for model, rows in results.items():
        for row in rows:
            yield [
                *(title(model), str(row["ceiling"] or "None"), f"{row['peak'] / 2**20:.0f}"),
                f"{row['hit_rate']:.0%}" if row["ceiling"] else "",
                *(
                    f"{figure([row[key]])}, {ratio_with_spread(row[f'{key}_share'])}"
                    for key in ("prefill_tps", "decode_tps")
                ),
                *(
                    figure([row[key]]) if key in row else ""
                    for key in ("cold_prefill_tps", "cold_decode_tps")
                ),
                verdict(row["identical"]),
            ]


def variant_cells(result: Json) -> Cells:
    ratios = (ratio_with_spread(result[key]) for key in ("prefill", "decode"))
    return [result["title"], title(result["model"]), *ratios]


def ceiling_rows(results: Json) -> Iterator[Cells]:
    speeds = ("prefill_tps", "decode_tps", "cold_prefill_tps", "cold_decode_tps")
    for model, rows in results.items():
        for row in rows:
            yield [
                *(title(model), str(row["ceiling"] or "None")),
                *(f"{row[key] / 2**20:.0f}" for key in ("peak", "predicted")),
                *(figure([row[key]]) if key in row else "" for key in speeds),
                verdict(row["identical"]),
            ]


def session_cells(result: Json) -> Cells:
    served = result.get("served")
    return [
        *(title(result["model"]), *map(ratio_with_spread, result["together"].values())),
        *(ratio_with_spread(result["beside_prompt"][key]) for key in ("decode", "prefill")),
        *(f"{result[key]:.3f}" for key in ("compute", "save", "restore")),
        *(f"{result['file_bytes'] / 1e6:.0f}", f"{1000 * result['trim']:.1f}"),
        f"{served[0]:.1f} to {served[-1]:.1f}" if served else "",
    ]


def tool_cells(result: Json) -> list[str]:
    sides: list[Counter[str]] = [Counter(result[side]) for side in ("constrained", "free")]
    return [
        *(title(result["model"]), result["set"], str(sides[0]["items"])),
        *(f"{side['right'] / side['items']:.0%}" for side in sides),
        *(f"{side['valid']} of {side['calls']}" for side in sides),
        str(sides[0]["cut_off"]),
    ]


def constraint_cells(result: Json) -> list[str]:
    ratios = (ratio_with_spread(result[sampling]) for sampling in ("greedy", "sampled"))
    return [title(result["model"]), result["case"], f"{result['forced']:.0%}", *ratios]


def calibration_rows(results: Json) -> Iterator[list[str]]:
    for result in results.values():
        for name, own in result["results"].items():
            aurocs = (
                f"{source} {value:.3f} ({low:.2f}-{high:.2f})"
                for source, (value, low, high) in own["aurocs"].items()
            )
            error = f"{own['calibration_error']:.3f}"
            yield [title(result["model"]), name, str(own["items"]), ", ".join(aurocs), error]


def default_router_cells(result: Json) -> list[str]:
    return [
        *(title(result["model"]), f"{result['fit_seconds']:.0f}"),
        ", ".join(f"{kind} {left} of {count}" for kind, (left, count) in result["leaving"].items()),
        ", ".join(f"{share:.1%}" for share in result["added"]),
    ]


def transcription_rows(results: Json) -> Iterator[Cells]:
    for result in results.values():
        ours = result["engines"][result["default"]]["speeds"]
        for name, engine in result["engines"].items():
            ratios = [our / their for our, their in zip(ours, engine["speeds"], strict=True)]
            yield [
                *(result["model"], result["work"], name, f"{figure(engine['speeds'])}x"),
                "" if name == result["default"] else ratio_with_spread(ratios),
                *(f"{engine[key]:.1%}" if key in engine else "" for key in ("share", "errors")),
            ]


def embedding_rows(results: Json) -> Iterator[Cells]:
    for result in results.values():
        for name, engine in result["engines"].items():
            ours = result["engines"]["Sedum int8" + ", AVX2" * name.endswith("AVX2")]["speeds"]
            ratios = [our / their for our, their in zip(ours, engine["speeds"], strict=True)]
            yield [
                *(result["model"], result["work"], name, figure(engine["speeds"])),
                "" if name.startswith("Sedum int8") else ratio_with_spread(ratios),
                *(f"{engine[key]:.5f}" for key in ("mean", "least")),
            ]


def browser_rows(results: Json) -> Iterator[Cells]:
    for work, engines in results.items():
        for name, speeds in engines.items():
            ratios = [our / their for our, their in zip(engines["Sedum"], speeds, strict=True)]
            yield [work, name, figure(speeds), "" if name == "Sedum" else ratio_with_spread(ratios)]


def visit_rows(results: Json) -> Iterator[Cells]:
    for name, visit in results.items():
        megabytes = f"{visit['bytes'] / 1e6:.0f}"
        yield [name, f"{visit['seconds']:.2f}", f"{visit['decode']:.1f}", megabytes]


def listening_cells(result: Json) -> Cells:
    return [
        *(result["model"], str(result["minutes"])),
        *(f"{delay:.0f}" for delay in (*result["delays"], result["slow"])),
        *(f"{rate:.1%}" for rate in result["errors"]),
        f"{result['idle']:.2%}",
    ]


def listed_words_cells(result: Json) -> Cells:
    return [
        *(result["model"], str(result["words"]), *map(str, result["missed"])),
        *(f"{rate:.2%}" for rate in result["elsewhere"]),
    ]


def assistant_cells(result: Json) -> Cells:
    return [
        *(result["model"], result["manner"], str(result["utterances"]), str(result["cut"])),
        *(f"{1000 * result[key]:.0f}" for key in ("text", "token")),
    ]


def markdown(workspace: Workspace) -> str:
    quality = workspace.load("quality")
    parts = [
        "".join(f"- {key}: {value}\n" for key, value in workspace.load("machine").items()),
        table(
            "Speed",
            "Measure | Model | Median ratio (range) | Target | Met | Sedum | Peer "
            "| Shares of the limit: Sedum, peer | Peer's settings",
            map(speed_cells, load_rows(workspace)),
        ),
        table(
            "Quality",
            "Model | File | Size, MB | Read a token, MB | KL, text | KL, chat | KL, all",
            quality_rows(quality),
        ),
        table("Quality goals", "Measure | Model | Found | At most | Met", goal_rows(quality)),
        table(
            "Accuracy",
            "Model | Task | Items | f32 | Precision | Points gained (95% interval) | Flips",
            accuracy_rows(workspace.load("accuracy")),
        ),
        table(
            "Speculation",
            "Task | Model | Median ratio (range) | Target | Met | On, tokens/s | Off, tokens/s "
            "| Tokens | Same output",
            map(speculation_cells, workspace.load("speculation").values()),
        ),
        table(
            "Imported GGUF files",
            "Model | Type | Size | Prefill | Decode | Prefill, AVX2 | Decode, AVX2 "
            "| KL in llama.cpp | KL imported | KL with `--quant int4`",
            map(imported_cells, workspace.load("imported").values()),
        ),
        table(
            "Under a ceiling",
            "Model | Ceiling, MiB | Peak, MiB | Predicted | Prefill | Decode | Prefill from disk "
            "| Decode from disk | Same output",
            ceiling_rows(workspace.load("ceiling")),
        ),
        table(
            "Experts under a ceiling",
            "Model | Ceiling, MiB | Peak, MiB | Hits | Prefill, and over no ceiling | Decode "
            "| Prefill from disk | Decode from disk | Same output",
            expert_rows(workspace.load("experts")),
        ),
        table(
            "Adapters, grids and widths",
            "Measure | Model | Prefill | Decode",
            map(variant_cells, workspace.load("variants").values()),
        ),
        table(
            "Sessions",
            "Model | Four at once, over one | Eight | Beside a long prompt: a reply, over alone "
            "| The prompt | 4,000 tokens: compute, s | Save | Restore | File, MB "
            "| Trim, ms | Private MB after 100 and 1,000 requests",
            map(session_cells, workspace.load("sessions").values()),
        ),
        table(
            "Tool calls",
            "Model | Set | Items | Right, constrained | Free | Valid calls, constrained | Free "
            "| Cut off",
            map(tool_cells, workspace.load("tools").values()),
        ),
        table(
            "Decode under a constraint, over decode without",
            "Model | Constraint | Forced tokens | Greedy | Sampled",
            map(constraint_cells, workspace.load("constraints").values()),
        ),
        table(
            "The router's AUROC",
            "Model | Calibration | Items | AUROC (95% interval) | Calibration error",
            calibration_rows(workspace.load("routing")),
        ),
        table(
            "The default router",
            "Model | Fitting, s | Handed off | Time added: to text, to a call",
            map(default_router_cells, workspace.load("default_router").values()),
        ),
        table(
            "Transcribing",
            "Model | Work | Engine | Real time | The default over it | Share of the int8 peak "
            "| Word errors",
            transcription_rows(workspace.load("transcription")),
        ),
        table(
            "Listening",
            "Model | Minutes | Median delay, ms | First fifth | Last fifth | 95th percentile "
            "| Word errors: partial | Final | A core, in silence",
            map(listening_cells, workspace.load("listening").values()),
        ),
        table(
            "Listed words",
            "Model | Words | Missed | Missed when listed | Errors elsewhere | With the list",
            map(listed_words_cells, workspace.load("listed_words").values()),
        ),
        table(
            "Voice assistant",
            "Model | Commands | Utterances | Cut short | Median ms: to text | To first token",
            map(assistant_cells, workspace.load("assistant").values()),
        ),
        table(
            "Embeddings",
            "Model | Work | Engine | Texts a second | Sedum int8 over it | Cosine: mean | Least",
            embedding_rows(workspace.load("embedding")),
        ),
        table(
            "In Chromium",
            "Work | Engine | Tokens or texts a second | Sedum over it",
            browser_rows(workspace.load("browser")),
        ),
        table(
            "A later visit to a page",
            "Model | First token, s | Decode, tokens/s | The module's memory, MB",
            visit_rows(workspace.load("browser-visits")),
        ),
        table(
            "Large models",
            "Model | Converting: peak private MB | Seconds | File, GiB | Decode, tokens/s "
            "| Under a quarter of the file | Peak there, MiB | Same output",
            map(large_cells, workspace.load("large").values()),
        ),
    ]
    return "\n".join(part for part in parts if part)
