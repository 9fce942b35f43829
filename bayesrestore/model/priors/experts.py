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
from bayesrestore.model.priors.experts_network import OPPONENT, energy, floor_precision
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
        if self._grain:
            curvature = self._grain.precision(shape) * self._grain.floor**2
        else:
            curvature = floor_precision(fourier.laplacian_spectrum(shape))
        gains = np.sum(OPPONENT[:2] ** 2, axis=1) if shape[0] == 3 else np.ones(1, np.float32)
        return STIFFNESS * self.weight**2 * curvature * gains.reshape(-1, *[1] * (len(shape) - 1))

    @cached_property
    def _grain(self) -> Grain | None:
        return Grain.under(self.core) if self.core else None

    def _evaluate(self, x: Array, out: Array) -> float:
        coloured, grain = len(x) == 3, self._grain
        weight = np.float32(self.weight * (grain.floor if grain else 1))
        channels = mixed(weight * OPPONENT, x) if coloured else weight * x
        if grain:
            total, slopes = self._energy(grain.sharpened(channels))
            slopes = grain.sharpened(slopes)
        else:
            total, slopes = self._energy(channels)
        out[...] = mixed(weight * OPPONENT.T, slopes) if coloured else weight * slopes
        return total

    def _energy(self, channels: Array) -> tuple[float, Array]:
        """Also its gradient. A signal is a plane of one row, and a volume's channels are apart."""
        if channels.ndim == 4:
            network, images = self.weights.volume, channels[:, None]
        else:
            network = self.weights.colour if len(channels) == 3 else self.weights.grey
            images = channels.reshape(1, len(channels), -1, channels.shape[-1])
        if is_tensor(channels):
            from bayesrestore.neural import experts as twin

            total, slopes = twin.energy(network, images)
        else:
            images = np.ascontiguousarray(images)
            slopes = np.zeros_like(images)
            total = sum(energy(network, *pair) for pair in zip(images, slopes, strict=True))
        return total, slopes.reshape(channels.shape)


def _build(recipe: Recipe) -> Experts:
    family, _, file = recipe.prior.name.partition(":")
    name = file if family.lower() == "experts" else recipe.prior.name
    return Experts(1.0, read_weights(Path(name))) if name else Experts(1.0)


ENTRIES = {"experts": _build}
