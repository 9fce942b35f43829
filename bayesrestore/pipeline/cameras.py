"""Photon noise: each plane's gain, offset and read noise, stated or estimated."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.calibration.camera import estimate_camera
from bayesrestore.calibration.patches import subsample
from bayesrestore.errors import InputError
from bayesrestore.pipeline.grid import fill_gaps, smoothed
from bayesrestore.pipeline.observation import EXCERPT_VALUES, Camera, Observation, Remarks
from bayesrestore.pipeline.settings import Settings
from bayesrestore.recipe.schema import Recipe

OPTIONS = {"gain": "--gain", "offset": "--offset", "read_noise": "--read-noise"}
MOST_POOLED = 16  # planes
MOST_TOLD = 6


def with_cameras(
    planes: list[Observation], settings: Settings, recipe: Recipe, remarks: Remarks
) -> list[Observation]:
    """One camera took all the frames and slices of a channel, so they share one calibration."""
    layout = settings.layout
    chosen: list[dict[str, list[Any]]] = [
        {key: layout.pick(getattr(recipe.noise, key), n, option) for key, option in OPTIONS.items()}
        for n in range(len(planes))
    ]
    planes = [
        _with_camera(plane, number, chosen[number], settings, recipe)
        for number, plane in enumerate(planes)
    ]
    groups = defaultdict(list)
    for number, asked in enumerate(chosen):
        groups[layout.band_of(number), repr(asked)].append(number)
    notes: list[str] = []
    warnings: list[str] = []
    for numbers in groups.values():
        room = min(max(EXCERPT_VALUES // planes[0].values.size, 1), MOST_POOLED)
        parts = [planes[n].excerpt for n in numbers[:: -(-len(numbers) // room)]]
        asked = chosen[numbers[0]]
        for colour in range(layout.colours):
            unknown = [key for key in OPTIONS if asked[key][colour] == "auto"]
            values, given = _levelled(parts, colour, unknown)
            _require_counts(layout.image.name, values, given)
            found = estimate_camera(values, parts[0].kernel_of(colour), **given)
            place = layout.place_of(numbers[0], colour)
            notes += [place + each for each in found.notes]
            warnings += [place + each for each in found.warnings]
            for number in numbers:
                for key in unknown:
                    chosen[number][key][colour] = getattr(found, key)
    remarks.note(*_first_few(notes))
    remarks.warn(*_first_few(warnings))
    for used in chosen:
        for key, values_used in used.items():
            settings.used[f"noise.{key}"] += values_used
    return [_with_camera(p, n, chosen[n], settings, recipe) for n, p in enumerate(planes)]


def _first_few(sentences: list[str]) -> list[str]:
    rest = len(sentences) - MOST_TOLD
    return sentences[:MOST_TOLD] + [f"Likewise for {rest} more: see recipe.yaml."] * (rest > 0)


def _with_camera(
    plane: Observation, number: int, asked: dict[str, list[Any]], settings: Settings, recipe: Recipe
) -> Observation:
    """What is still `auto` is as for counts."""
    gain, offset, read_noise = (
        settings.joined([float(key == "gain") if s == "auto" else s for s in each], number, option)
        for (key, each), option in zip(asked.items(), OPTIONS.values(), strict=True)
    )
    exposure = settings.map(recipe.exposure, number, "--exposure")
    usable = (gain > 0) & (exposure > 0) & np.isfinite(gain + offset + read_noise + exposure)
    space = tuple(range(1, gain.ndim))
    means = (
        np.mean(np.broadcast_to(each, usable.shape), space, where=usable, keepdims=True)
        if usable.any(space).all()
        else np.ones((1,) * gain.ndim)
        for each in (gain, offset)
    )
    return replace(plane.keeping(usable), camera=Camera(gain, offset, read_noise, exposure, *means))


def _levelled(
    parts: list[Observation], colour: int, unknown: list[str]
) -> tuple[Array, dict[str, float | None]]:
    """The planes side by side, and the typical stated numbers.

    The fixed pattern of any map would pass for noise, so it is taken out.
    """
    layers = []
    typical: dict[str, float] = {}
    for part in parts:
        maps = {key: getattr(part.camera, key)[colour] for key in OPTIONS}
        typical = typical or {key: _median(each) for key, each in maps.items()}
        values = part.with_gaps()[colour]
        if maps["gain"].size > 1 or maps["offset"].size > 1:
            scale = typical["gain"] / np.where(maps["gain"] > 0, maps["gain"], np.nan)
            values = (values - maps["offset"]) * scale + typical["offset"]
        dark = _darkest(values) if "offset" in unknown else typical["offset"]
        layers.append(_without_grain(values, dark, part, colour))
    given = {key: None if key in unknown else typical[key] for key in OPTIONS}
    return np.concatenate(layers), given


def _without_grain(values: Array, dark: float, part: Observation, colour: int) -> Array:
    """As if the exposure and the background were smooth, which leaves the noise much as it is."""
    assert part.camera is not None
    exposure, background = part.camera.exposure[colour, None], part.background[colour, None]
    if exposure.size == background.size == 1:
        return values
    smooth_exposure, smooth_background = (
        smoothed(fill_gaps(each, np.isfinite(each)), 4) for each in (exposure, background)
    )
    scale = smooth_exposure / np.where(exposure > 0, exposure, np.nan)
    even = ((values - dark - background) * scale + smooth_background + dark)[0]
    sample = subsample(values)
    if sample.size and (sample == np.rint(sample)).all():  # they may be counts, and must stay so
        return np.maximum(np.rint(even), sample.min())
    return even


def _darkest(values: Array) -> float:
    sample = subsample(values)
    return float(np.quantile(sample, 0.01)) if sample.size else 0.0


def _median(values: Array) -> float:
    sample = subsample(values)
    return float(np.median(sample)) if sample.size else 1.0


def _require_counts(name: str, values: Array, given: dict[str, float | None]) -> None:
    offset = given["offset"]
    if offset is None or given["read_noise"] != 0:
        return
    negative = np.count_nonzero(values < offset)
    if negative > 0.01 * values.size:
        raise InputError(
            f"{name}: {negative} of {values.size} pixels are under the offset {offset:g} (lowest "
            f"{np.nanmin(values):g}), which would be negative photon counts. Use the frame from "
            "before background subtraction, or give --read-noise."
        )
