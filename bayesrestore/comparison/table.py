"""The comparison's numbers, as rows and as text."""

import math
import re
from collections.abc import Sequence
from typing import Any

from bayesrestore.files.restoration import Restoration

Row = dict[str, Any]

# Each column's heading and number format.
COLUMNS = {
    "case": ("Case", ""),
    "input": ("Input", ""),
    "solver": ("Solver", ""),
    "prior": ("Prior", ""),
    "seconds": ("Time (s)", ".2f"),
    "iterations": ("Iterations", ".0f"),
    "ms_per_sample": ("ms / sample", ".2f"),
    "speed_up": ("Speed-up", ".2f"),
    "snr": ("SNR (dB)", ".2f"),
    "isnr": ("ISNR (dB)", ".2f"),
    "psnr": ("PSNR (dB)", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "fid": ("FID", ".1f"),
    "mae": ("MAE", "#.3g"),
    "normalised_mae": ("MAE / peak", ".3f"),
    "mean_std": ("Mean sd", "#.4g"),
    "ess": ("ESS", ".0f"),
    "ess_per_second": ("ESS / s", ".1f"),
    "coverage": ("Coverage", ".1%"),
    "converged": ("Converged", ""),
}
_ONLY_IF_VARIED = ("case", "input", "prior")
_MARKUP = re.compile(r"([\\|`*_<>\[\]&~$])")


def measure(case: str, source: str, solver: str, restoration: Restoration) -> Row:
    report = restoration.report
    row: Row = {"case": case, "input": source, "solver": solver}
    row |= {
        key: report.get(key) for key in ("prior", "weight", "seconds", "cpu_seconds", "iterations")
    }
    row |= dict.fromkeys(("snr", "isnr", "psnr", "ssim", "mae", "normalised_mae", "coverage"))
    ess = report["ess"]
    return (row | report["metrics"]) | {
        "mean_std": None if restoration.std is None else float(restoration.std.mean()),
        "ess": ess,
        "ess_per_second": ess and ess / report["seconds"],
        "converged": report["converged"],
        "rho": report["solver_details"].get("rho"),
    }


def with_means(rows: Sequence[Row]) -> list[Row]:
    """Where a case has several inputs, add each solver's mean over them."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["case"], row["solver"]), []).append(row)

    def mean(values: list[Any]) -> Any:
        if all(isinstance(value, bool) for value in values):
            return all(values)
        if all(isinstance(value, int | float) for value in values):
            return sum(values) / len(values)
        return values[0] if all(value == values[0] for value in values) else None

    means = [
        {key: mean([row.get(key) for row in group]) for key in group[0]} | {"input": "mean"}
        for group in groups.values()
        if len({row["input"] for row in group}) > 1
    ]
    return [*rows, *means]


def as_text(rows: Sequence[Row], *, markdown: bool = False) -> str:
    """Aligned columns, without those that are empty or that say the same in every row."""
    by_case = len({row["case"] for row in rows}) == len({(r["case"], r["input"]) for r in rows})
    columns = []
    for key, (heading, style) in COLUMNS.items():
        cells = [_cell(row.get(key), style, markdown) for row in rows]
        idle = (key in _ONLY_IF_VARIED and len(set(cells)) == 1) or (key == "input" and by_case)
        if any(cells) and not idle:
            width = max(map(len, [heading, *cells]))
            rule = "-" * (width - 1) + (":" if style and markdown else "-")
            align = str.rjust if style else str.ljust
            columns.append([align(cell, width) for cell in (heading, rule, *cells)])
    lines = zip(*columns, strict=True)
    notes = "".join(f"\n{note}\n" for note in dict.fromkeys(r.get("note") for r in rows) if note)
    if markdown:
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + notes
    return "".join("  ".join(line).rstrip() + "\n" for line in lines) + notes


def _cell(value: Any, style: str, markdown: bool) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if style and not isinstance(value, str):
        return format(value, style).rstrip(".")
    text = "".join(letter if letter.isprintable() else "?" for letter in str(value))
    return _MARKUP.sub(r"\\\1", text) if markdown else text
