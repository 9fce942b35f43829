"""Where one chain is, and what it has seen since it was last tuned."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.elsa_light import Stamps, add_light

KEPT_DRAWS = 256


@dataclass
class SpikeState:
    x: Array
    sources: Array  # rows as in `kernels.elsa_light`
    residual: Array
    sky: float
    density: float
    shares: Array  # of the sources, on each rung of the ladder of flux scales
    visits: NDArray[np.uint32]  # steps at which each pixel held a source
    steps: int = 0
    # Evenly spaced draws: the sources, and (sky, density, mean flux).
    spacing: int = 1
    catalogues: list[Array] = field(default_factory=list)
    levels: list[Array] = field(default_factory=list)

    def record(self, pixels: NDArray[np.intp], mean_flux: float) -> None:
        self.visits[pixels] += 1
        self.steps += 1
        if self.steps % self.spacing:
            return
        self.catalogues.append(self.sources.astype(np.float32))
        self.levels.append(np.array([self.sky, self.density, mean_flux]))
        if len(self.levels) == KEPT_DRAWS:
            self.catalogues, self.levels = self.catalogues[1::2], self.levels[1::2]
            self.spacing *= 2

    def forget(self) -> None:
        self.visits[:] = 0
        self.steps, self.spacing, self.catalogues, self.levels = 0, 1, [], []


def pixels_of(sources: Array, stamps: Stamps) -> NDArray[np.intp]:
    """Flat indices."""
    return np.ravel_multi_index(tuple((sources[:, :3].astype(int) // stamps.phases).T), stamps.grid)


def light_of(sources: Array, stamps: Stamps) -> Array:
    """The sources' blurred image, flat."""
    image, scratch = np.zeros(math.prod(stamps.grid)), np.empty(stamps.table.shape[1], np.uint32)
    add_light(stamps, np.ascontiguousarray(sources, float), 1.0, image, scratch)
    return image
