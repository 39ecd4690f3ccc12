"""SVG charts: a bar for each ratio of the speed table, and speed against the memory ceiling."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from checkpoints import title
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
