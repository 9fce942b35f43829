"""One rank's share of a posterior."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.blocks.halos import Halos, Neighbours


@dataclass(frozen=True)
class BlockPosterior(Posterior):
    """Its arrays cover one block. All ranks must call `blurred` and `value` together."""

    neighbours: Neighbours = field(default_factory=Neighbours)

    @cached_property
    def halos(self) -> Halos:
        return Halos(self.shape, self.blur.kernel if self.blur else None, self.neighbours)

    def blurred(self, image: Array) -> Array:
        return np.ascontiguousarray(self.halos.blur(self.halos.padded(image))[self.halos.inside])

    def value(self, x: Array) -> float:
        """This block's terms. The prior is total variation."""
        padded = self.halos.padded(x)
        slopes = (np.roll(padded, -1, axis)[self.halos.inside] - x for axis in (1, 2))
        variation = np.sqrt(sum(np.sum(slope**2, axis=0) for slope in slopes)).sum(dtype=float)
        return self.misfit(self.blurred(x)) + self.prior.weight * float(variation)
