"""The learned prior: a multi-scale field of experts. docs/prior.md describes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape, is_tensor, mixed, namespace
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.experts_file import Weights, read_weights
from bayesrestore.model.priors.experts_network import OPPONENT, Network, energy, floor_precision
from bayesrestore.recipe.schema import Recipe

# The curvature on the noise floor, in units of the floor's precision, over a safe step squared.
STIFFNESS = 1.2
# A volume adds log(1 + (d / AXIAL_SCALE)²) for each difference d along z, in floors.
AXIAL_SCALE = 10.0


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
        axial = len(shape) - 3
        plane = fourier.laplacian_spectrum(shape, ((0.0,) * axial + (1.0, 1.0))[1 - len(shape) :])
        curvature = floor_precision(plane)
        if axial > 0:
            depth = fourier.laplacian_spectrum(shape, (1.0, 0.0, 0.0))
            curvature = curvature + 2 * depth / self._axial_scale**2
        gains = np.sum(OPPONENT[:2] ** 2, axis=1) if shape[0] == 3 else np.ones(1, np.float32)
        return STIFFNESS * self.weight**2 * curvature * gains.reshape(-1, *[1] * (len(shape) - 1))

    @property
    def _axial_scale(self) -> float:
        return AXIAL_SCALE * (self.spacing[0] ** 0.5 if self.spacing else 1.0)

    def _evaluate(self, x: Array, out: Array) -> float:
        coloured = len(x) == 3
        network = self.weights.colour if coloured else self.weights.grey
        transform = np.float32(self.weight) * OPPONENT
        channels = mixed(transform, x) if coloured else np.float32(self.weight) * x
        slopes = namespace(x).zeros_like(channels)
        if is_tensor(x):
            from bayesrestore.neural import experts as twin

            total, slopes = twin.energy(network, channels, self._axial_scale)
        elif x.ndim == 4:
            total = self._volume_energy(network, channels, slopes)
        else:
            plane = (len(x), -1, x.shape[-1])
            total = energy(network, channels.reshape(plane), slopes.reshape(plane))
        out[...] = mixed(transform.T, slopes) if coloured else np.float32(self.weight) * slopes
        return total

    def _volume_energy(self, network: Network, channels: Array, slopes: Array) -> float:
        total, scale = 0.0, np.float32(self._axial_scale)
        for z in range(channels.shape[1]):
            plane = np.ascontiguousarray(channels[:, z])
            pull = np.zeros_like(plane)
            total += energy(network, plane, pull)
            rise = (plane - channels[:, z - 1]) / scale
            spread = 1 + rise * rise
            total += float(np.log(spread).sum(dtype=np.float64))
            rise *= 2 / scale / spread
            slopes[:, z] += pull + rise
            slopes[:, z - 1] -= rise
        return total


def _build(recipe: Recipe) -> Experts:
    family, _, file = recipe.prior.name.partition(":")
    name = file if family.lower() == "experts" else recipe.prior.name
    return Experts(1.0, read_weights(Path(name))) if name else Experts(1.0)


ENTRIES = {"experts": _build}
