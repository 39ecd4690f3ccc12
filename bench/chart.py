"""SVG charts: the ratios of the speed table, speed against the ceiling, and KL against size."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from checkpoints import OTHER_CHAT_MODELS, REAL_MODELS, title
from quality import IMPORTANCE, PEER_FILES, SEDUM_FILES
from rows import KINDS, Row
from workspace import Json

WIDTH = 820
MODEL_RIGHT = 385
BARS_LEFT = 395
BARS_RIGHT = 750
TOP = 44
ROW_HEIGHT = 19
BAR_HEIGHT = 13
GREEN, AMBER, INK, GRID = "#3f8f5b", "#d9982b", "#24292f", "#d8dee4"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def elements(rows: Sequence[Row], height: int) -> Iterator[str]:
    # A logarithmic axis, since memory differs by far more than speed. Bars start from parity.
    values = [row.ratio for row in rows]
    low = min(0, math.floor(math.log2(min(values))))
    high = max(1, math.ceil(math.log2(max(values))))

    def place(ratio: float) -> float:
        return BARS_LEFT + (BARS_RIGHT - BARS_LEFT) * (math.log2(ratio) - low) / (high - low)

    # Its own background keeps the chart legible on a dark page.
    yield box(0, 0, WIDTH, height, "white")
    yield text(12, 22, "Times better than llama.cpp at its best settings, unless another is named")
    for power in range(low, high + 1):
        yield box(place(2**power), TOP - 4, 1, height - TOP - 4, GRID)
        yield text(place(2**power), TOP - 8, f"{2**power:g}x", "middle")
    for index, row in enumerate(rows):
        top = TOP + index * ROW_HEIGHT
        baseline = top + BAR_HEIGHT - 2
        if index == 0 or rows[index - 1].kind != row.kind:
            yield text(12, baseline, KINDS[row.kind].label)
        yield text(MODEL_RIGHT, baseline, title(row.model), "end")
        left, right = sorted((place(1), place(row.ratio)))
        yield box(left, top, right - left, BAR_HEIGHT, GREEN)
        yield text(WIDTH - 12, baseline, f"{row.ratio:.2f}x", "end")


def document(height: int, parts: Iterator[str]) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    return "\n".join([opening, *parts, "</svg>", ""])


def svg(rows: Sequence[Row]) -> str:
    height = TOP + len(rows) * ROW_HEIGHT + 8
    return document(height, elements(rows, height))


def ceiling_elements(rows: Sequence[Json], height: int) -> Iterator[str]:
    sizes = [row["ceiling"] or row["peak"] / 2**20 for row in rows]
    fastest = 10 * math.ceil(max(row["decode_tps"] for row in rows) / 10)

    def place(size: float, speed: float) -> tuple[float, float]:
        return 50 + (WIDTH - 100) * size / max(sizes), height - 44 - (height - 94) * speed / fastest

    yield box(0, 0, WIDTH, height, "white")
    yield text(12, 22, "Decode, tokens a second. Green: from the page cache. Amber: from the disk.")
    yield text(WIDTH / 2, height - 8, "Ceiling, MiB", "middle")
    for speed in range(0, fastest + 1, 10 if fastest <= 100 else 20):
        left, y = place(0, speed)
        yield box(left, y, WIDTH - 100, 1, GRID)
        yield text(left - 8, y + 4, str(speed), "end")
    for size, row in zip(sizes, rows, strict=True):
        yield text(place(size, 0)[0], height - 26, str(row["ceiling"] or "none"), "middle")
        if "hit_rate" in row:
            x, y = place(size, row["decode_tps"])
            yield text(x, y - 10, f"{row['hit_rate']:.0%} hits", "middle")
    for key, colour in (("decode_tps", GREEN), ("cold_decode_tps", AMBER)):
        points = [
            place(size, row[key]) for size, row in zip(sizes, rows, strict=True) if key in row
        ]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (box(x - 3, round(y - 3), 6, 6, colour) for x, y in points)


def ceiling_svg(rows: Sequence[Json]) -> str:
    return document(300, ceiling_elements(rows, 300))


PANEL_WIDTH, PANEL_HEIGHT = WIDTH // 2, 250
LEAST_KL, GREATEST_KL = 0.001, 0.5


def quality_panel(results: Json, model: str, left: int, top: int) -> Iterator[str]:
    ours, theirs = (
        [results[f"{model} {name}"] for name in names if f"{model} {name}" in results]
        for names in (SEDUM_FILES, PEER_FILES)
    )
    sizes = [result["file_bytes"] / 1e6 for result in ours + theirs]
    least, greatest = 0.95 * min(sizes), 1.05 * max(sizes)
    width, height = PANEL_WIDTH - 80, PANEL_HEIGHT - 60

    def place(megabytes: float, divergence: float) -> tuple[float, float]:
        down = math.log(GREATEST_KL / divergence) / math.log(GREATEST_KL / LEAST_KL)
        return left + 50 + width * (megabytes - least) / (
            greatest - least
        ), top + 24 + height * down

    yield text(left + 50, top + 16, title(model))
    for divergence in (0.001, 0.01, 0.1):
        x, y = place(least, divergence)
        yield box(x, round(y), width, 1, GRID)
        yield text(x - 6, y + 4, f"{divergence:g}", "end")
    for size in (min(sizes), (min(sizes) + max(sizes)) / 2, max(sizes)):
        x, y = place(size, LEAST_KL)
        yield text(x, y + 16, f"{size:,.0f} MB", "middle")
    for files, colour in ((ours, GREEN), (theirs, AMBER)):
        points = {each["name"]: place(each["file_bytes"] / 1e6, each["all"]) for each in files}
        # The line joins the best that each engine has at a size.
        best = [
            (x, y) for x, y in points.values() if all(y >= v or x < u for u, v in points.values())
        ]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in sorted(best))
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        for name, (x, y) in points.items():
            yield box(x - 3, round(y - 3), 6, 6, colour)
            if colour == AMBER:
                yield text(x + 5, y - 5, name.removesuffix(IMPORTANCE))


def quality_svg(results: Json) -> str:
    models = [model for model in (*REAL_MODELS, *OTHER_CHAT_MODELS) if f"{model} int4" in results]
    height = 32 + PANEL_HEIGHT * math.ceil(len(models) / 2)
    caption = "KL divergence from f32, against the file's size. Green: Sedum. Amber: llama.cpp."
    parts = [box(0, 0, WIDTH, height, "white"), text(12, 22, caption)]
    for index, model in enumerate(models):
        parts += quality_panel(
            results, model, index % 2 * PANEL_WIDTH, 32 + index // 2 * PANEL_HEIGHT
        )
    return document(height, iter(parts))
