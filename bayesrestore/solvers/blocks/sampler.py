"""The block-coordinate split Gibbs sampler of Thouvenin, Repetti and Chainais (2022)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.kernels.blocks import move, pull_of_counts, pull_of_values, pull_of_variation
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.solvers.base import Sampler
from bayesrestore.solvers.blocks.posterior import BlockPosterior

PRIOR_RHO = 0.3  # times 1 / weight, the scale on which the prior lets differences vary
DATA_RHO = 0.2  # times the noise sd
ALPHA = 0.3  # times ρ


@dataclass
class BlockState:
    fields: Array  # x and its nudge, padded
    offsets: Array  # u, for the differences down and across, and for the blurred image
    forces: Array  # in the same order, padded
    corner: Sequence[int]

    @property
    def x(self) -> Array:
        (top, left), (rows, columns) = self.corner, self.offsets.shape[-2:]
        return self.fields[0, :, top : top + rows, left : left + columns]


class BlockSpa(Sampler[BlockState]):
    """Splits z ≈ Dx + u, and for photon counts z ≈ Hx + u, make every update local.

    Each z takes a proximal Langevin step, each u is drawn exactly, and x takes a Langevin step
    with a bounce at zero. A sweep exchanges halos twice, with the four nearest blocks only.

    A plain Langevin step of size γ overheats a mode of precision q by about γq / 2. Taking the
    force at x plus a quarter of the coming noise, the nudge, cancels that to first order.
    """

    thin: ClassVar[int] = 16

    def __init__(self, posterior: BlockPosterior, rho: float | None, alpha: float | None) -> None:
        """Without `rho`, each split gets one that is narrow beside what it splits."""
        self.posterior, self.halos = posterior, posterior.halos
        self.is_shared = posterior.neighbours.ranks is not None
        spare = min(n - w for n, w in zip(posterior.shape[1:], self.halos.widths, strict=True))
        if self.agree(spare) < 0:
            raise InputError(
                "a block of block-spa is narrower than the PSF's radius. Use fewer ranks, a PSF "
                "cut closer to its core, or another solver."
            )
        noise = posterior.noise
        self.rho = rho or PRIOR_RHO / posterior.prior.weight
        self.data_rho: float | None = None
        if isinstance(noise, PoissonNoise):
            information = noise.information(posterior.blurred(posterior.start))[noise.seen]
            sd = float(np.quantile(information, 0.75)) ** -0.5 if information.size else math.inf
            self.data_rho = rho or self.agree(min(2 * self.rho, DATA_RHO * sd))
            curvature = np.full(posterior.shape, self.data_rho**-2, np.float32)
        else:
            curvature = noise.information(posterior.start).copy()
        self.alpha_ratio = alpha / self.rho if alpha else ALPHA
        if (censoring := posterior.censoring) is not None:
            curvature.reshape(-1)[censoring.index] += censoring.sd**-2
        self._choose_steps(curvature)

    def agree(self, value: float) -> float:
        return self.posterior.neighbours.least(value)

    def init(self) -> BlockState:
        start = self.posterior.start
        fields = self.halos.padded(np.stack([start, np.zeros_like(start)]))
        offsets = np.zeros((3, *start.shape), np.float32)
        forces = np.zeros((3, *self.halos.shape), np.float32)
        return BlockState(fields, offsets, forces, self.halos.widths)

    def step(self, state: BlockState, rng: np.random.Generator) -> BlockState:
        posterior, halos, (top, left) = self.posterior, self.halos, self.halos.widths
        (x, nudge), offsets, forces = state.fields, state.offsets, state.forces
        count = (5 if self.data_rho is None else 7) * offsets[0].size
        draws = rng.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count]
        draws = draws.reshape(-1, *posterior.shape)

        weight, widths = np.float32(posterior.prior.weight), self._widths(self.rho)
        pull_of_variation(x, nudge, offsets[:2], draws[1:5], top, left, weight, *widths, forces)
        noise, blurred = posterior.noise, halos.blur(x)
        if isinstance(noise, GaussianNoise):
            pull_of_values(blurred, noise.observed, noise.precision, top, left, forces[2])
        elif isinstance(noise, PoissonNoise) and self.data_rho:
            data = (noise.counts, noise.exposure, noise.background)
            widths = self._widths(self.data_rho)
            pull_of_counts(blurred, *data, offsets[2], draws[5:], top, left, *widths, forces[2])
        if (censoring := posterior.censoring) is not None:
            pull = censoring.gradient(blurred[halos.inside])
            forces[2][halos.inside][np.unravel_index(censoring.index, posterior.shape)] -= pull
        halos.exchange(forces)

        from_data = halos.adjoint(forces[2])
        move(x, nudge, from_data, forces, *self._steps, draws[0], top, left, posterior.nonnegative)
        halos.exchange(state.fields)
        return state

    def report(self, states: Sequence[BlockState]) -> dict[str, Any]:
        rows, columns = self.posterior.neighbours.table
        return {"ranks": rows * columns, "blocks": [rows, columns], "halo": [*self.halos.widths]}

    def _widths(self, rho: float) -> tuple[Any, Any]:
        return np.float32(rho), np.float32(self.alpha_ratio * rho)

    def _choose_steps(self, curvature: Array) -> None:
        """One over a bound on each pixel's curvature, of which the differences give 8 / ρ²."""
        kernel, direct = self.halos.kernel, curvature
        if kernel is not None:
            # No nudge cools the blurred image, so its stiffness gets a wider berth.
            gain = float(np.abs(kernel).sum(axis=(1, 2)).max()) ** 2
            curvature = np.full_like(curvature, -3 * gain * self.agree(-float(curvature.max())))
            direct = np.zeros_like(curvature)
        steps = 1 / (curvature + np.float32(8 / self.rho**2))
        cooled = 2 - steps * direct  # the exact noise variance on a diagonal curvature, over γ
        self._steps = (steps, 2 * cooled, np.sqrt(steps / cooled) / 2)
