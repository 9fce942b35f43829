"""What the correction of the bounds knows about each pixel. Nothing here depends on the units.

Amplitudes are in floors of the learned prior, and each plane of a volume is read by itself.
"""

from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.pipeline.grid import smoothed
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation

OCTAVES = 4
NEAR, FAR = (1, 2), (4, 8, 16, 16, 16)  # strides of the filters that pool around a pixel
HIGH = 30.0  # in sd: from here on, a pixel's height above darkness does not matter
STRONG = 8.0  # in floors: detail beyond this counts by its logarithm
REACH = 2**OCTAVES + sum(NEAR + FAR)


class Clues(NamedTuple):
    values: Array  # (clue, colour, row, column)
    doubt: Array  # the share of a pixel's interval that its own datum does not settle


def passed_power(kernel: Array | None) -> Array:
    """The share of each octave's power that the blur passes, from the finest."""
    if kernel is None:
        return np.ones(OCTAVES)
    kernel = kernel.mean(axis=0)
    shape = np.maximum(kernel.shape[-2:], 64).tolist()
    power = sum(np.abs(np.fft.fft2(p, shape)) ** 2 for p in kernel.reshape(-1, *kernel.shape[-2:]))
    radius = np.hypot(*np.ix_(*map(np.fft.fftfreq, shape)))
    rings = [np.exp(-8 * (radius * 2.5 * 2**octave - 1) ** 2) for octave in range(OCTAVES)]
    return np.array([np.sum(power * ring) / ring.sum() for ring in rings]) / kernel.sum() ** 2


def read_clues(
    mean: Array, std: Array, residual: Array, part: Observation, model: Model, passed: Array
) -> Clues:
    """The maps and `part` cover one window, which in a volume is one plane deep."""

    def planar(array: Array | Mask) -> Array:
        return np.broadcast_to(array, mean.shape).reshape(-1, *mean.shape[-2:]).astype(np.float32)

    field, sd, noise, height = map(planar, _in_floors(mean, std, part, model))
    seen = planar(part.seen & np.isfinite(residual)) > 0
    share = seen.astype(np.float32)
    near_share = _pooled(share, NEAR)
    noise = np.where(seen, noise, 0)
    typical_noise = (_pooled(noise, NEAR) + 1e-6) / (near_share + 1e-6)

    near_sd = _pooled(_log(sd), NEAR)
    clues = [_log(sd), _pooled(_log(sd), NEAR[:1]), near_sd, _pooled(near_sd, FAR), _log(height)]
    clues += [share, near_share, _pooled(near_share, FAR), _log(typical_noise)]
    clues += [_log(float(power) ** 0.5 / typical_noise) for power in passed]
    clues += _texture(field, sd)
    misfit = np.clip(np.where(seen, planar(residual), 0), -5, 5)
    for band in (misfit, smoothed(misfit) * 8 / 3):
        squares = _pooled(band * band, NEAR)
        clues.append(_log((squares + 0.1) / (near_share + 0.1)))
        clues.append(_log((_pooled(squares, FAR) + 0.01) / (clues[7] + 0.01)))
    clues += _edges(field)
    kinds = (part.camera is not None, len(mean) == 3, mean.ndim == 4, bool(model.prior.core))
    clues += [np.full_like(sd, kind) for kind in kinds]

    # Only a blur that passes every frequency lets a pixel's own datum settle it.
    strength = float(passed.min()) / np.maximum(noise, 1e-9) ** 2
    settled = np.clip(strength * sd**2, strength / (1 + strength), 1)
    return Clues(np.array(clues, np.float32), 1 - share * settled)


def _in_floors(mean: Array, std: Array, part: Observation, model: Model) -> tuple[Array, ...]:
    """The field that the prior acts on, its sd, the noise's sd and the height above no light."""
    light, camera = mean - model.units.offset, part.camera
    power, height = model.link.power if model.link else 1, np.full(1, HIGH)
    if model.link or model.nonnegative:
        light = np.maximum(light, 1e-6 * model.units.scale)
        height = light / np.maximum(std, light / HIGH)
    floor = power * np.abs(light) ** (1 - 1 / power) / model.prior.weight
    noise = part.sigma
    if camera is not None:
        with np.errstate(all="ignore"):  # only at unseen pixels
            variance = (light * camera.exposure + np.maximum(part.background, 0)) * camera.mean_gain
            noise = np.sqrt(variance + camera.read_noise**2) / camera.exposure
    assert noise is not None
    return power * light / floor, std / floor, noise / floor, height


def _texture(field: Array, sd: Array) -> list[Array]:
    """For each octave of the mean: its strength near and far, and how it leans to bright points."""
    clues = []
    for octave in range(OCTAVES):
        coarser = smoothed(field, stride=2**octave)
        band: Array = field - coarser
        field = coarser
        own = np.arcsinh(band / (sd + 1e-9))
        band = _softened(band)
        near = _pooled(np.abs(band), NEAR)
        clues += [own, _log(near), _pooled(_log(near), FAR)]
        clues.append(_log(_pooled(near, FAR)))
        if octave % 2:
            lean, power = (_pooled(band * each, NEAR + FAR) for each in (np.abs(band), band))
            clues.append(lean / (power + 1e-9))
    return clues


def _edges(field: Array) -> list[Array]:
    """How steep the slopes about a pixel are, and how far they share one direction."""
    field = np.pad(field, ((0, 0), (1, 1), (1, 1)), "edge")
    slope = (
        field[:, 1:-1, 2:] - field[:, 1:-1, :-2] + 1j * (field[:, 2:, 1:-1] - field[:, :-2, 1:-1])
    )
    steepness = np.abs(slope)
    weight = _softened(steepness)
    total = _pooled(weight, NEAR)
    aligned = np.abs(_pooled(slope**2 * (weight / (steepness**2 + 1e-9)), NEAR)) / (total + 1e-6)
    near = [_log(total), aligned]
    return [_log(steepness + 0.05), *near, *(_pooled(each, FAR) for each in near)]


def _softened(detail: Array) -> Array:
    """A bright star would otherwise print the square outline of the pooling on all around it."""
    return STRONG * np.arcsinh(detail / STRONG)


def _pooled(values: Array, strides: tuple[int, ...]) -> Array:
    for stride in strides:
        values = smoothed(values, stride=stride)
    return values


def _log(values: Array) -> Array:
    return np.log(np.clip(values, 1e-3, 1e4))
