"""Preconditioned MALA mixed with multiple-try Metropolis, by colours (Palud et al., 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesrestore.applications.nonlinear import kernels
from bayesrestore.applications.nonlinear.noise import Likelihood, Pixels
from bayesrestore.applications.nonlinear.spatial import Pairs
from bayesrestore.arrays import Array
from bayesrestore.solvers.base import Sampler

LEARNING_STEPS = 150  # MALA steps before the preconditioner can be trusted
_SEARCHING_STEPS = 50
_MOST_CANDIDATES = 2**17  # evaluated at once


@dataclass
class MapState:
    x: Array  # (pixel, parameter), in the unit box
    energy: Array  # the likelihood's at x, for each pixel
    gradient: Array
    squares: Array  # RMSProp's running mean
    steps: Array
    factors: Array
    lessons: int = 0


@dataclass
class MalaWithJumps(Sampler[MapState]):
    """The preconditioner adapts during burn-in alone, so the kept draws are exact."""

    likelihood: Likelihood
    pairs: Pairs
    colours: list[Pixels]
    scales: Array  # the prior's κ
    start: Array
    jump_share: float
    tries: int
    learning: bool = True

    patience: ClassVar[int] = 2000

    def init(self) -> MapState:
        pixels, size = self.start.shape
        energy, gradient = self.likelihood.energy_and_gradient(self.start, np.arange(pixels))
        identity = np.tile(np.eye(size), (pixels, 1, 1))
        return MapState(
            self.start.copy(), energy, gradient, 1e4 * identity, np.ones(pixels), identity / 100
        )

    def step(self, state: MapState, rng: np.random.Generator) -> MapState:
        share = self.jump_share
        if share and self.learning and state.lessons < _SEARCHING_STEPS:
            share = max(share, 0.25)  # a pixel that starts in a side mode cannot walk out of it
        if rng.random() < share:
            for colour in self.colours:
                parts = min(-(-len(colour) * self.tries // _MOST_CANDIDATES), len(colour))
                for pixels in np.array_split(colour, parts) if parts > 1 else [colour]:
                    self._jump(state, pixels, rng)
        else:
            state.lessons += self.learning
            for colour in self.colours:
                self._langevin(state, colour, rng)
        return state

    def _langevin(self, state: MapState, pixels: Pixels, rng: np.random.Generator) -> None:
        prior, here = (pixels, state.x, self.pairs, self.scales), state.x.take(pixels, 0)
        before, slope = kernels.prior_energy(here, *prior)
        slope += state.gradient.take(pixels, 0)
        there, momenta, kinetic = kernels.propose_langevin(here, slope, state.factors, pixels, rng)
        energy, gradient = self.likelihood.energy_and_gradient(there, pixels)
        after, new_slope = kernels.prior_energy(there, *prior)
        new_slope += gradient
        after += energy + kernels.return_energy(momenta, new_slope, state.factors, pixels)
        gain = before + state.energy[pixels] + kinetic - after
        taken = np.flatnonzero(gain > -rng.standard_exponential(len(pixels)))
        moved = pixels[taken]
        state.x[moved], state.gradient[moved] = there.take(taken, 0), gradient.take(taken, 0)
        state.energy[moved] = energy[taken]
        if self.learning:
            slope[taken] = new_slope[taken]
            chances = np.exp(np.minimum(np.fmax(gain, -50), 0))
            rate = 4 / (state.lessons + 16)  # the wild gradients of the start must be forgotten
            kernels.learn_factors(
                slope, chances, pixels, rate, state.squares, state.steps, state.factors
            )

    def _jump(self, state: MapState, pixels: Pixels, rng: np.random.Generator) -> None:
        prior = state.x, self.pairs, self.scales
        candidates, densities = kernels.propose_tries(pixels, *prior, self.tries, rng)
        points, owners = candidates.reshape(-1, len(self.scales)), pixels.repeat(self.tries + 1)
        energy = kernels.prior_energy(points, owners, *prior)[0] + self.likelihood.energy(
            points, owners
        )
        chosen = kernels.choose_try(-energy.reshape(densities.shape) - densities, rng)
        if len(taken := np.flatnonzero(chosen < self.tries)):
            moved, there = pixels[taken], candidates[taken, chosen[taken]]
            state.x[moved] = there
            state.energy[moved], state.gradient[moved] = self.likelihood.energy_and_gradient(
                there, moved
            )

    def adapt(self, states: Sequence[MapState], correlation_time: float) -> bool:
        return states[0].lessons >= LEARNING_STEPS * (1 - self.jump_share)

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.learning = False

    def report(self, states: Sequence[MapState]) -> dict[str, Any]:
        return {"jump_share": self.jump_share, "tries": self.tries}


@dataclass
class ScaleState:
    x: Array  # log κ
    maps: MapState


@dataclass(frozen=True)
class ScaleLearner(Sampler[ScaleState]):
    """Stochastic EM for the κ of greatest marginal likelihood. It runs as one chain.

    Under the prior alone Σ θ · ∇U is, on average, the number of pixels less 1. The best κ gives
    the posterior's draws the same.
    """

    inner: MalaWithJumps

    LIMITS: ClassVar[tuple[float, float]] = (0.0, 7.0)

    def init(self) -> ScaleState:
        return ScaleState(np.log(self.inner.scales), self.inner.init())

    def step(self, state: ScaleState, rng: np.random.Generator) -> ScaleState:
        inner = self.inner
        maps = inner.step(state.maps, rng).x
        inside = np.clip(maps, 0, 1)  # where the walls add nothing
        gradient = kernels.prior_energy(
            inside, np.arange(len(maps)), inside, inner.pairs, inner.scales
        )[1]
        virial = np.maximum((inside * gradient).sum(axis=0), 1e-9)
        change = np.clip(np.log((len(maps) - 1) / virial) / 2, -0.05, 0.05)
        state.x = np.clip(state.x + change, *self.LIMITS)
        inner.scales = np.exp(state.x)
        return state


def first_guess(likelihood: Likelihood, pixels: int, size: int, rng: np.random.Generator) -> Array:
    """Each pixel's own posterior mean over a few points, tempered because they are far apart."""
    points = rng.random((64, size))
    energies = np.array(
        [likelihood.energy(np.tile(at, (pixels, 1)), np.arange(pixels)) for at in points]
    )
    excess = np.minimum(energies, 1e30) - np.minimum(energies.min(axis=0), 1e30)
    weights = np.exp(-excess / (1 + np.partition(excess, 2, axis=0)[2] / 2))
    return (weights / weights.sum(axis=0)).T @ points
