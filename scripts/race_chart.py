"""Draws the ratios in a race's Markdown table as an SVG bar chart.

    python scripts/race_chart.py race.md --title "Warm calls, 2 threads" > docs/race.svg

The table's columns are the model, the input, the unit, one for each engine, and the ratio: the
best peer's figure over tench's. Lines that are no part of such a table are ignored.
"""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

PLOT_WIDTH, ROW_HEIGHT, BAR_HEIGHT, TOP, BOTTOM, MARGIN = 480, 22, 14, 60, 28, 16
CHARACTER_WIDTH = 7.2  # a generous mean, since no font is measured
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #24292f; dominant-baseline: middle }
.title { font-size: 15px; font-weight: 600 } .note { fill: #656d76 }
.page { fill: #fff } .grid { stroke: #d8dee4 } .even { stroke: #24292f }
.leads { fill: #1f77b4 } .trails { fill: #d9661f }
"""


@dataclass(frozen=True)
class Bar:
    name: str
    unit: str
    peer: str
    ratio: float

    @property
    def is_drawn(self) -> bool:
        """A race prints 0 where tench failed, and NaN where every peer did."""
        return 0 < self.ratio < math.inf

    @property
    def caption(self) -> str:
        if self.is_drawn:
            return f"{self.ratio:.2f}× {self.peer}"
        return "tench did not answer" if self.peer else "no peer answered"


def read_bars(text: str) -> list[Bar]:
    bars: list[Bar] = []
    engines: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if not line.lstrip().startswith("|"):
            continue
        if cells[:3] == ["model", "input", "unit"] and cells[-1] == "ratio":
            engines = cells[3:-1]
        elif engines and set(cells[0]) - set("-:"):
            try:
                bars.append(read_bar(cells, engines))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    if not bars:
        raise ValueError("there is no table with the columns model, input, unit, ..., ratio")
    return bars


def read_bar(cells: list[str], engines: list[str]) -> Bar:
    if len(cells) != len(engines) + 4:
        raise ValueError(f"expected {len(engines) + 4} cells, got {len(cells)}")
    model, shape, unit, *figures, ratio = cells
    answers = zip(engines, figures, strict=True)
    peers = [(float(cell), name) for name, cell in answers if name != "tench" and cell != "-"]
    return Bar(f"{model} {shape}".strip(), unit, min(peers)[1] if peers else "", float(ratio))


def draw(bars: list[Bar], title: str) -> Iterator[str]:
    """The axis is logarithmic, so that a lead and a loss by the same factor look alike."""
    has_units = len({bar.unit for bar in bars}) > 1
    names = [f"{bar.name}, {bar.unit}" if has_units else bar.name for bar in bars]
    powers = [math.log2(bar.ratio) for bar in bars if bar.is_drawn]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))
    left = 2 * MARGIN + CHARACTER_WIDTH * max(map(len, names))
    captions = CHARACTER_WIDTH * max(len(bar.caption) for bar in bars)
    width, end = round(left + PLOT_WIDTH + captions + MARGIN), TOP + ROW_HEIGHT * len(bars)

    def place(power: float) -> float:
        return round(left + PLOT_WIDTH * (power - low) / (high - low), 1)

    def label(x: float, y: float, text: str, style: str = "", anchor: str = "start") -> str:
        attributes = f'x="{x:g}" y="{y:g}" class="{style}" text-anchor="{anchor}"'
        return f"<text {attributes}>{escape(text)}</text>"

    size = f'width="{width}" height="{end + BOTTOM}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {end + BOTTOM}">'
    yield f"<title>{escape(title)}</title><style>{STYLE}</style>"
    yield f'<rect class="page" {size}/>'
    yield label(MARGIN, 20, title, "title")
    yield label(MARGIN, 40, "The best peer's figure over tench's. Above 1×, tench leads.", "note")
    for power in range(low, high + 1):
        x, style = place(power), "grid" if power else "even"
        yield f'<line class="{style}" x1="{x}" x2="{x}" y1="{TOP}" y2="{end}"/>'
        yield label(x, end + BOTTOM / 2, f"{2.0**power:g}×", "note", "middle")
    for number, (name, bar) in enumerate(zip(names, bars, strict=True)):
        y = TOP + ROW_HEIGHT * (number + 0.5)
        start, stop = sorted([place(0), place(math.log2(bar.ratio) if bar.is_drawn else 0)])
        style = "leads" if bar.ratio >= 1 else "trails"
        yield label(left - MARGIN, y, name, anchor="end")
        if bar.is_drawn:
            box = f'x="{start}" y="{y - BAR_HEIGHT / 2:g}" width="{stop - start:.1f}"'
            yield f'<rect class="{style}" {box} height="{BAR_HEIGHT}"/>'
        yield label(stop + 6, y, bar.caption)
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", type=Path, help="default: standard input")
    parser.add_argument("--title", default="tench against the best peer")
    options = parser.parse_args()
    try:
        bars = read_bars(options.table.read_text("utf-8") if options.table else sys.stdin.read())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    sys.stdout.buffer.write("\n".join([*draw(bars, options.title), ""]).encode())


if __name__ == "__main__":
    main()
