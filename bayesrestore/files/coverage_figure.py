"""The plot of nominal against actual coverage."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

Rows = Sequence[Mapping[str, float]]
CURVES = {"all": "all pixels", "flat": "flattest fifth", "edges": "busiest fifth"}


def draw_coverage(path: Path, average: Rows, each_image: Sequence[Rows]) -> None:
    figure = Figure(figsize=(4.6, 4.6), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 100), ylim=(0, 100), aspect="equal")
    axes.plot([0, 100], [0, 100], "k--", linewidth=0.8, label="honest")

    def percent(rows: Rows, key: str) -> list[float]:
        return [100 * row[key] for row in rows]

    for number, rows in enumerate(each_image if len(each_image) > 1 else []):
        label = None if number else "each image"
        axes.plot(percent(rows, "level"), percent(rows, "all"), "0.8", linewidth=0.8, label=label)
    for key, label in CURVES.items():
        axes.plot(percent(average, "level"), percent(average, key), "o-", markersize=3, label=label)
    axes.text(4, 96, "too wide", color="0.4", va="top")
    axes.text(96, 36, "too narrow", color="0.4", ha="right")
    axes.set(xlabel="Nominal level (%)", ylabel="Pixels whose interval holds the truth (%)")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=140)
