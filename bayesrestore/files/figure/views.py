"""Chooses the slices and the line that a figure shows, and reduces them to drawing size."""

import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.files.figure.sheet import Channel, Profile, Sheet, View
from bayesrestore.files.image import Image
from bayesrestore.files.restoration import Restoration
from bayesrestore.paging import release

Maps = dict[str, NDArray[Any]]

MAX_SIDE = 768  # twice a panel's width
MAX_PROFILE_LENGTH = 512
MAX_CHANNELS = 4
BAND_VALUES = 2**21  # how much of a mapped image is in memory at once


def make_sheet(restoration: Restoration) -> Sheet:
    source, report = restoration.source, restoration.report
    maps: Maps = {
        "observed": source.values,
        "restored": restoration.restored,
        "residual": restoration.residual,
    }
    if restoration.lower is not None and restoration.upper is not None:
        maps |= {"lower": restoration.lower, "upper": restoration.upper}
    axes = _drawn_axes(restoration)
    count = source.values.shape[axes.index("C")] if "C" in axes else 1
    shown = np.linspace(0, count - 1, min(count, MAX_CHANNELS)).round().astype(int)
    sampled = report.get("estimate", "mmse") == "mmse"
    unfinished = report.get("converged") is False
    return Sheet(
        title=PurePath(source.name).name,
        summary=_summary(report),
        warning=("not converged" + ": intervals unreliable" * sampled) * unfinished,
        estimate="Posterior mean" if sampled else "Point estimate",
        interval=f"{100 * restoration.recipe.level:g}% interval",
        unit=source.unit or "input units",
        first_row_at_bottom=source.format == "fits",
        channels=[_channel(*_volume(maps, axes, channel), source) for channel in shown],
    )


def _summary(report: Mapping[str, Any]) -> str:
    metrics = report.get("metrics") or {}
    figures = (
        ("ESS {:.0f}", report.get("ess")),
        ("PSNR {:.1f} dB", metrics.get("psnr")),
        ("ISNR {:+.1f} dB", metrics.get("isnr")),
        ("coverage {:.0%}", metrics.get("coverage")),
    )
    known = [
        form.format(value)
        for form, value in figures
        if isinstance(value, int | float | np.number) and math.isfinite(value)
    ]
    return "  ·  ".join(filter(None, [str(report.get("solver", "")), *known]))


def _drawn_axes(restoration: Restoration) -> str:
    """Planes of unknown meaning are a volume if the PSF has a depth."""
    axes, psf = restoration.source.axes, restoration.psf
    if "Z" not in axes and psf is not None and set(psf.axes) & set("ZQ"):
        return "Z".join(axes.rsplit("Q", 1))
    return axes


def _volume(maps: Maps, axes: str, channel: int) -> tuple[Maps, list[str]]:
    """One channel, at the middle of any series, as ZYXS; and words for that place."""
    index: list[Any] = []
    place = []
    for letter, length in zip(axes, maps["restored"].shape, strict=True):
        index.append({"C": channel, "T": length // 2, "Q": length // 2}.get(letter, slice(None)))
        if letter in "CTQ" and length > 1:
            word = {"C": "channel", "T": "frame", "Q": "plane"}[letter]
            place.append(f"{word} {index[-1] + 1} of {length}")
    kept = [letter for letter in axes if letter in "ZYXS"]
    absent = [letter for letter in "ZYXS" if letter not in kept]
    order = [(kept + absent).index(letter) for letter in "ZYXS"]
    index += [None] * len(absent)
    return {name: values[tuple(index)].transpose(order) for name, values in maps.items()}, place


def _channel(maps: Maps, place: list[str], source: Image) -> Channel:
    depth, height, width, samples = maps["restored"].shape
    z, y, x = _point_of_interest(maps["restored"][..., samples // 2])
    spacing = {letter: source.spacing.get(letter, 0.0) for letter in "ZYX"}

    def view(letters: str, index: Any, where: list[str]) -> View:
        planes = {name: values[index] for name, values in maps.items()}
        steps = [spacing[letter] for letter in letters]
        rows, columns = planes["restored"].shape[:2]
        extent = [rows * steps[0], columns * steps[1]] if all(steps) else [rows, columns]
        unit = source.spacing_unit if all(steps) else ""
        return _view(planes, ", ".join(place + where), extent, unit)

    if depth == 1:
        views = [view("YX", 0, [])]
    else:
        views = [
            view("YX", z, [f"XY at z = {z}"]),
            view("ZX", np.s_[:, y], [f"XZ at y = {y}"]),
            view("ZY", np.s_[:, :, x], [f"YZ at x = {x}"]),
        ]
    start = min(max(x - MAX_PROFILE_LENGTH // 2, 0), max(width - MAX_PROFILE_LENGTH, 0))
    stop = min(start + MAX_PROFILE_LENGTH, width)
    line = {name: values[z, y, start:stop, samples // 2] for name, values in maps.items()}
    where = [f"y = {y}"] + [f"z = {z}"] * (depth > 1) + ["green"] * (samples == 3)
    profile = Profile(
        label="Profile at " + ", ".join(where + place),
        start=start,
        line=[(y + 0.5) / height, start / width, stop / width],
        observed=_observed(line),
        restored=line["restored"],
    )
    if "lower" in line:
        profile["lower"], profile["upper"] = line["lower"], line["upper"]
    return Channel(views=views, profile=profile)


def _point_of_interest(volume: NDArray[Any]) -> tuple[int, int, int]:
    """The peak of the row with the most structure, in the plane with the most contrast."""
    step = math.ceil(max(volume.shape[1:]) / MAX_SIDE)
    z = _inner_peak(np.array([np.std(plane[::step, ::step], dtype=float) for plane in volume]))
    rows = volume[z, ::step, ::step].astype(float)
    y = step * _inner_peak(rows.std(axis=1) * np.abs(np.diff(rows, axis=1)).sum(axis=1))
    return z, y, _inner_peak(volume[z, y])


def _inner_peak(scores: NDArray[Any]) -> int:
    """Borders are the least certain part of a restoration, and the least typical."""
    margin = len(scores) // 12
    return margin + int(np.argmax(scores[margin : len(scores) - margin]))


def _observed(maps: Maps) -> Array:
    """A pixel that was masked is missing too, whatever the file holds there."""
    return np.where(np.isnan(maps["residual"]), np.nan, maps["observed"]).astype(np.float32)


def _view(planes: Maps, label: str, extent: list[float], length_unit: str) -> View:
    height, width, samples = planes["restored"].shape
    block = (math.ceil(height / MAX_SIDE), math.ceil(width / MAX_SIDE))
    band = block[0] * max(BAND_VALUES // (block[0] * width * samples), 1)
    bands = [
        _reduced({name: values[top : top + band] for name, values in planes.items()}, block)
        for top in range(0, height, band)
    ]
    whole = {name: np.concatenate([part[name] for part in bands]) for name in bands[0]}
    view = View(
        label=label,
        extent=extent,
        length_unit=length_unit,
        observed=whole["observed"],
        restored=whole["restored"],
        residual=whole["residual"],
    )
    if "width" in whole:
        view["width"] = whole["width"]
    return view


def _reduced(planes: Maps, block: tuple[int, int]) -> Maps:
    residual, count = _block_mean(planes["residual"], block)
    # Scaled so that white noise keeps an sd of 1 over a block and over colours.
    residual = (residual * np.sqrt(count)).sum(axis=2, keepdims=True) / math.sqrt(count.shape[2])
    reduced = {
        "observed": _block_mean(_observed(planes), block)[0],
        "restored": _block_mean(planes["restored"], block)[0],
        "residual": residual,
    }
    if "lower" in planes:
        width = _block_mean(planes["upper"] - planes["lower"], block)[0]
        reduced["width"] = width.mean(axis=2, keepdims=True)
    release(*planes.values())
    return reduced


def _block_mean(values: NDArray[Any], block: tuple[int, int]) -> tuple[Array, Array]:
    """The mean and number of each block's known values. A block half missing is missing."""
    if block == (1, 1):
        return values, np.ones((1, 1, values.shape[2]), np.float32)

    def sums(array: NDArray[Any]) -> Array:
        for size in block:
            total = array[::size].astype(np.float32)
            for shift in range(1, size):
                part = array[shift::size]
                total[: len(part)] += part
            array = total.swapaxes(0, 1)
        return array

    missing = np.isnan(values)
    size = sums(np.broadcast_to(np.float32(1), values.shape))
    if not missing.any():
        return sums(values) / size, size
    count = size - sums(missing)
    return sums(np.where(missing, 0, values)) / np.where(2 * count > size, count, np.nan), count
