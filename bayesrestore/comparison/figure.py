"""One case's estimates, interval widths, traces and autocorrelations."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesrestore.arrays import Array
from bayesrestore.files.restoration import Restoration
from bayesrestore.inference.diagnostics import autocorrelation

Result = tuple[str, Restoration]
PANEL = 2.5  # inches
MOST_SHOWN = 512  # pixels along a side
FADED = 0.05  # the autocorrelation at which a curve ends


def draw_comparison(path: Path, title: str, results: Sequence[Result]) -> None:
    sampled = [(label, each) for label, each in results if each.lower is not None]
    traced = [(label, each) for label, each in sampled if each.traces is not None]
    columns, rows = len(results) + 1, 1 + bool(sampled) + bool(traced)
    figure = Figure((PANEL * columns + 0.8, (PANEL + 0.25) * rows), layout="constrained")
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(rows, columns, squeeze=False)
    source = results[0][1].source

    def show(axes: Any, values: Array, name: str, limits: Array, colours: str) -> Any:
        axes.set_title(name, fontsize=10, parse_math=False)
        axes.set_axis_off()
        origin = "lower" if source.format == "fits" else "upper"
        low, high = limits
        return axes.imshow(_plane(values, source.axes), colours, vmin=low, vmax=high, origin=origin)

    limits = np.nanpercentile(_plane(results[0][1].restored, source.axes), [0.2, 99.8])
    figure.colorbar(show(grid[0, 0], source.values, "Input", limits, "gray"), ax=grid[0], pad=0.01)
    for axes, (label, each) in zip(grid[0, 1:], results, strict=True):
        snr = each.report["metrics"].get("snr")
        show(axes, each.restored, label + (f", {snr:.2f} dB" if snr else ""), limits, "gray")
    for axes in grid[1:].flat:
        axes.set_axis_off()

    widths = {
        column: (each.upper - each.lower, each)
        for column, (_, each) in enumerate(results, 1)
        if each.lower is not None and each.upper is not None
    }
    if widths:
        limits = np.percentile([_plane(w, source.axes) for w, _ in widths.values()], [0.2, 99.8])
        for column, (width, each) in widths.items():
            name = f"Width of the {each.report['level']:.0%} interval"
            shown = show(grid[1, column], width, name, limits, "magma")
            if each.traces is not None:
                label, colour = results[column - 1][0], f"C{column - 1}"
                _draw_trace(grid[2, column], each, _uncertain(traced[0][1])[0], colour)
                _draw_autocorrelation(grid[2, 0], each, label, colour)
        figure.colorbar(shown, ax=grid[1], pad=0.01)
    if traced and (curves := grid[2, 0].lines):
        for text in grid[1, 0].legend(handles=curves, frameon=False, loc="lower left").get_texts():
            text.set_parse_math(False)
    with warnings.catch_warnings(action="ignore"):  # letters of a label that the font lacks
        figure.savefig(path, dpi=100)


def _plane(values: Array, axes: str) -> Array:
    """The middle plane of a stack, in grey."""
    index = tuple(
        slice(None, None, -(-size // MOST_SHOWN)) if letter in "YXS" else size // 2
        for letter, size in zip(axes, values.shape, strict=True)
    )
    plane = np.asarray(values[index], np.float32)
    return np.atleast_2d(plane.mean(axis=-1) if "S" in axes else plane)


def _uncertain(result: Restoration) -> list[int]:
    """The half of the traced pixels that vary most. The others mix at once, and show nothing."""
    assert result.traces is not None
    order = np.argsort(result.traces.var(axis=(0, 1)))
    return order[len(order) // 2 :][::-1].tolist()


def _draw_trace(axes: Any, result: Restoration, probe: int, colour: str) -> None:
    assert result.traces is not None
    trace = result.traces[0, :, probe]
    axes.set_axis_on()
    axes.plot(np.arange(len(trace)) * result.trace_spacing, trace, colour, linewidth=0.7)
    axes.set_title("Trace of one pixel", fontsize=10)
    axes.set_xlabel("iteration")
    axes.locator_params(nbins=4)


def _draw_autocorrelation(axes: Any, result: Restoration, label: str, colour: str) -> None:
    assert result.traces is not None
    if result.traces.shape[1] < 8:
        return
    curve = autocorrelation(result.traces[..., _uncertain(result)])
    curve = curve[: np.argmax(np.append(curve, 0) < FADED) + 1]
    axes.set_axis_on()
    axes.plot(np.arange(len(curve)) * result.trace_spacing, curve, colour, label=label)
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set_title("Autocorrelation", fontsize=10)
    axes.set(xlabel="lag in iterations", ylim=(-0.05, 1))
    axes.margins(x=0)
