"""The camera model, stored = gain × photons + offset + read noise, from one image.

The variance is gain × (level − offset) + read_noise²: a line whose slope is the gain and whose
zero lies at offset − read_noise² / gain. One image therefore fixes two of the three numbers.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.calibration.patches import squeezed, subsample, value_step
from bayesrestore.calibration.variance_curve import Line, VarianceCurve, measure_curve

_STRAY = 0.002  # the share of pixels that may lie under the offset without read noise


class Camera(NamedTuple):
    """`gain` is in stored units for each photon; `offset` and `read_noise` in stored units."""

    gain: float
    offset: float
    read_noise: float
    notes: list[str]
    warnings: list[str]


def estimate_camera(
    values: Array,
    psf: Array | None,
    *,
    gain: float | None = None,
    offset: float | None = None,
    read_noise: float | None = None,
) -> Camera:
    """Keep the given numbers and estimate those that are None, for one channel.

    What is not given is as for photon counts (1, 0, 0), unless the data clearly reject that.
    """
    given = {"gain": gain, "offset": offset, "read noise": read_noise}
    values, psf = squeezed(values, psf)
    sample = subsample(values)
    curve = measure_curve(values, psf)
    lowest = float(np.min(values, where=np.isfinite(values), initial=values.dtype.type(0)))
    plain = (gain or 1.0, offset or 0.0, read_noise or 0.0)
    step = value_step(sample)
    is_whole = bool((sample == np.rint(sample)).all()) and step < 1.5
    is_possible = (gain is not None or is_whole) and (offset is not None or lowest >= 0)
    if sample.size and read_noise is None and np.quantile(sample, _STRAY) < plain[1]:
        is_possible = False
    notes: list[str] = []
    warnings: list[str] = []
    if None not in given.values() or (
        is_possible and not (curve and curve.contradicts(_line(*plain)))
    ):
        numbers = plain
    elif curve is None:
        numbers = (gain or step or 1.0, lowest if offset is None else offset, plain[2])
        warnings.append(
            f"The image has too few noisy pixels to calibrate, so {_described(*numbers)} are a "
            "guess and the intervals may be wrong. Give --gain and --offset."
        )
    else:
        numbers = _fitted(curve, sample, step, gain, offset, read_noise)
        notes = [_note(numbers, given)] if numbers != plain else []
        if gain is None and (fit := curve.fit()).slope < 3 * fit.slope_error and offset is None:
            warnings.append(
                "The noise does not clearly grow with brightness, so the gain is uncertain. Give "
                "--gain and --offset, or use `deblur` or `denoise`, which assume constant noise."
            )
    if curve and (gain, offset, read_noise) != (None,) * 3:
        warnings += _contradiction(curve, numbers, gain)
    return Camera(float(numbers[0]), float(numbers[1]), float(numbers[2]), notes, warnings)


def _line(gain: float, offset: float, read_noise: float) -> Line:
    return Line(gain, offset - read_noise**2 / gain)


def _fitted(
    curve: VarianceCurve,
    sample: Array,
    step: float,
    gain: float | None,
    offset: float | None,
    read_noise: float | None,
) -> tuple[float, float, float]:
    line = curve.fit(slope=gain)
    if gain is None and step not in (0, 1) and abs(line.slope / step - 1) < 0.2:
        # Scaled counts: each step between stored values is one photon.
        zero = curve.fit(slope=step).zero
        zero = sample.min() - step * max(0, round((sample.min() - zero) / step))
        if offset is None and not read_noise:
            return step, zero, 0.0
    if offset is None:
        zero = min(line.zero, curve.level[0] - curve.variance[0] / line.slope / 2)
        if read_noise is None:
            read_noise = _least_read_noise(curve, sample, line._replace(zero=zero))
            if sample.min() >= 0 and zero + read_noise**2 / line.slope < 0:
                # An offset under zero would let the light be negative.
                return line.slope, 0.0, math.sqrt(-zero * line.slope)
        return line.slope, zero + read_noise**2 / line.slope, read_noise
    if read_noise is None:
        read_noise = _read_noise(curve, sample, line, offset)
    if gain is None:
        rest = np.maximum(curve.variance - read_noise**2, 0.05 * curve.variance)
        photon_noise = replace(curve, variance=rest, error=curve.error * curve.variance / rest)
        line = photon_noise.fit(zero=offset) if curve.level[-1] > offset else line
    return line.slope, offset, read_noise


def _least_read_noise(curve: VarianceCurve, sample: Array, line: Line) -> float:
    """The least read noise that explains the darkest pixels, with the offset on the line."""
    darkest = float(np.quantile(sample, _STRAY))
    if line.slope < 3 * line.slope_error:
        return math.sqrt(line.slope * max(darkest - line.zero, 0))
    # Solve zero + r² / gain − 2 r = darkest. No light lies under the darkest patches.
    depth = min(max(line.zero - darkest, 0) / line.slope, 1)
    read_noise = line.slope * (1 - math.sqrt(1 - depth))
    return min(read_noise, math.sqrt(line.slope * (curve.level[0] - line.zero)))


def _read_noise(curve: VarianceCurve, sample: Array, line: Line, offset: float) -> float:
    """None, unless the darkest parts are noisier than photons or pixels fall under the offset."""
    variance = line.slope * (offset - line.zero)
    darkest = curve.variance[0] - line.slope * max(curve.level[0] - offset, 0)
    under = offset - sample[sample < offset]
    if under.size > _STRAY * sample.size:
        return math.sqrt(max(min(variance, darkest), np.mean(under**2) / 2))
    is_clear = darkest > curve.variance[0] * (0.15 + 3 * curve.error[0]) + curve.grain(line)
    return math.sqrt(min(variance, darkest)) if is_clear and variance > 0 else 0.0


def _described(gain: float, offset: float, read_noise: float) -> str:
    return (
        f"gain {gain:.4g} (stored units for each photon), offset {offset:.5g} and read noise "
        f"{read_noise:.3g} (stored units)"
    )


def _note(numbers: tuple[float, float, float], given: dict[str, float | None]) -> str:
    unknown = " and ".join(name for name, value in given.items() if value is None)
    opening = (
        "The values are not photon counts. Their noise gives"
        if all(value is None for value in given.values())
        else f"With the {unknown} taken from the noise, the camera has"
    )
    note = f"{opening} {_described(*numbers)}."
    if given["offset"] is None and given["read noise"] is None:
        note += (
            " One image fixes only offset − read noise² / gain; give --offset to tell them apart."
        )
    return note


def _contradiction(
    curve: VarianceCurve, numbers: tuple[float, float, float], given_gain: float | None
) -> list[str]:
    line = _line(*numbers)
    fit = curve.fit()
    is_measured = fit.slope > 3 * fit.slope_error
    is_inverted = (
        given_gain is not None
        and is_measured
        and abs(math.log(fit.slope * given_gain)) < min(0.25, abs(math.log(given_gain)) / 2)
    )
    # A stated calibration deserves a wider berth than a default does.
    lines = (line._replace(slope=line.slope * factor) for factor in (0.85, 1, 1.15))
    if not is_inverted and not all(map(curve.contradicts, lines)):
        return []
    ratio = np.median(curve.variance / np.maximum(curve.predicted(line), 1e-3 * curve.variance))
    finding = f"The noise variance is {ratio:.2g} times what {_described(*numbers)} predict"
    if is_inverted:
        return [
            f"{finding}. The gain looks inverted: {line.slope:.4g} fits as photons (electrons) "
            f"for each stored unit. Use --gain {1 / line.slope:.4g}."
        ]
    better = f" The data suggest --gain {fit.slope:.3g} --offset {fit.zero:.4g}." * is_measured
    return [f"{finding}, so the intervals may be wrong.{better}"]
