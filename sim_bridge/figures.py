"""A result as a Markdown table and a plot."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cs_recovery.storage import atomic_path

#: Each line's points: x to (mean, standard error).
Lines = Mapping[str, Mapping[float, tuple[float, float]]]


@dataclass(frozen=True)
class Result:
    title: str
    x_label: str
    y_label: str
    lines: Lines
    number: str = ".0f"
    logarithmic: str = ""  # The axes that are: "x", "y" or "xy".

    def table(self) -> str:
        columns = sorted({x for points in self.lines.values() for x in points})
        rows = [[self.x_label, *(f"{x:g}" for x in columns)], ["---"] * (len(columns) + 1)]
        for name, points in self.lines.items():
            rows.append([name, *(self._cell(*points[x]) if x in points else "" for x in columns)])
        return "\n".join([f"{self.title}\n", *(f"| {' | '.join(row)} |" for row in rows)]) + "\n"

    def _cell(self, mean: float, error: float) -> str:
        spread = "" if math.isnan(error) else f" ± {error:{self.number}}"
        return f"{mean:{self.number}}{spread}"

    def save(self, stem: Path) -> None:
        """Write STEM.md and STEM.png."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4.2), layout="constrained")
        axes = figure.subplots()
        for name, points in self.lines.items():
            means, errors = zip(*points.values(), strict=True)
            axes.errorbar(list(points), means, errors, label=name, marker="o", ms=4, capsize=3)
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        axes.set(**{f"{axis}scale": "log" for axis in self.logarithmic})
        axes.set_title(self.title, wrap=True, fontsize=10)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper")
        with atomic_path(stem.with_suffix(".png")) as scratch:
            figure.savefig(scratch, dpi=100)
        with atomic_path(stem.with_suffix(".md")) as scratch:
            scratch.write_text(self.table(), encoding="utf-8")


def reward_result(title: str, game: str, lines: Lines) -> Result:
    return Result(title, "dropout", "reward", lines, ".0f" if game == "walker" else ".2f")
