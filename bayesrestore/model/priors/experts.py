"""The learned prior: a multi-scale field of experts. docs/prior.md describes it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape, is_tensor, mixed, namespace
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.experts_file import Weights, read_weights
from bayesrestore.model.priors.experts_grain import Grain
from bayesrestore.model.priors.experts_network import OPPONENT, Network, energy, floor_precision
from bayesrestore.recipe.schema import Recipe

# The curvature on the noise floor, in units of the floor's precision, over a safe step squared.
STIFFNESS = 1.2


@dataclass(frozen=True)
class Experts(Prior):
    """E(weight · x). Detail finer than 1 / weight counts as a floor of Gaussian noise."""

    weights: Weights = field(default_factory=read_weights, repr=False, compare=False)

    unit_weight: ClassVar[float] = 1.2
    has_floor: ClassVar[bool] = True
    reach: ClassVar[int] = 8
    cost: ClassVar[float] = 12.0
    grid_multiple: ClassVar[int] = 8
    link_power: ClassVar[int | None] = 2
    takes_tensors: ClassVar[bool] = True

    def value(self, x: Array) -> float:
        return float(self._evaluate(x, namespace(x).empty_like(x)))

    def gradient(self, x: Array, out: Array) -> None:
        self._evaluate(x, out)

    def stiffness(self, shape: Shape) -> Array:
        if len(shape) == 4 or self.core:
            curvature = self._grain.precision(shape) * self._grain.floor**2
        else:
            curvature = floor_precision(fourier.laplacian_spectrum(shape))
        gains = np.sum(OPPONENT[:2] ** 2, axis=1) if shape[0] == 3 else np.ones(1, np.float32)
        return STIFFNESS * self.weight**2 * curvature * gains.reshape(-1, *[1] * (len(shape) - 1))

    @cached_property
    def _grain(self) -> Grain:
        return Grain.under(self.core)

    def _evaluate(self, x: Array, out: Array) -> float:
        coloured, is_grained = len(x) == 3, x.ndim == 4 or self.core
        network = self.weights.colour if coloured else self.weights.grey
        weight = np.float32(self.weight * (self._grain.floor if is_grained else 1))
        channels = mixed(weight * OPPONENT, x) if coloured else weight * x
        if is_grained:
            total, slopes = _energy_of_planes(network, self._grain.sharpened(channels))
            slopes = self._grain.sharpened(slopes)
            total += self._grain.axial_energy(channels, slopes) if x.ndim == 4 else 0
        else:
            total, slopes = _energy_of_planes(network, channels)
        out[...] = mixed(weight * OPPONENT.T, slopes) if coloured else weight * slopes
        return total


def _energy_of_planes(network: Network, channels: Array) -> tuple[float, Array]:
    """Also its gradient."""
    if is_tensor(channels):
        from bayesrestore.neural import experts as twin

        return twin.energy(network, channels)
    shape = (len(channels), *(1, 1, *channels.shape[1:])[-3:])
    planes = np.ascontiguousarray(channels.reshape(shape).swapaxes(0, 1))
    slopes = np.zeros_like(planes)
    total = sum(energy(network, plane, out) for plane, out in zip(planes, slopes, strict=True))
    return total, np.ascontiguousarray(slopes.swapaxes(0, 1)).reshape(channels.shape)


def _build(recipe: Recipe) -> Experts:
    family, _, file = recipe.prior.name.partition(":")
    name = file if family.lower() == "experts" else recipe.prior.name
    return Experts(1.0, read_weights(Path(name))) if name else Experts(1.0)


ENTRIES = {"experts": _build}
