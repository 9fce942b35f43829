"""The Markov kernel: the sources cell by cell, then their sizes, their density and the sky."""

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.kernels.elsa import Moves, sweep
from bayesrestore.kernels.elsa_cell import Population
from bayesrestore.kernels.elsa_light import COLUMNS, FLUX, MIXING, RUNG
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.spikes import Spikes
from bayesrestore.solvers.base import Findings, Sampler
from bayesrestore.solvers.elsa.findings import summarise
from bayesrestore.solvers.elsa.likelihood import Likelihood
from bayesrestore.solvers.elsa.peaks import new_sources
from bayesrestore.solvers.elsa.relief import Relief
from bayesrestore.solvers.elsa.sky import draw_sky, rescale_sky, settle_sky
from bayesrestore.solvers.elsa.stamps import as_triple, make_stamps, psf_widths
from bayesrestore.solvers.elsa.state import SpikeState, light_of, pixels_of

# Fluxes span decades, so their law is a mixture over a ladder of scales, with estimated shares.
# Sources far under the lowest rung could not be told from the sky.
LOWEST_RUNG = 3.0  # in sd of a faint source's flux
RUNG_RATIO = 4.0
MOST_ROUNDS, SETTLING_SWEEPS = 24, 5
MOST_CROWDING = 0.7  # sources for each area of the PSF
LANDMARKS = 256


class Elsa(Sampler[SpikeState]):
    """Exact, for the PSF as cut by `make_stamps`. The sky and the density have flat priors."""

    patience: ClassVar[int] = 150

    def __init__(self, posterior: Posterior, scale: float = 1.0, listed: float = 0.5) -> None:
        """`scale` is the input units in one of x; `listed` the catalogue's least probability."""
        assert isinstance(posterior.prior, Spikes)
        self.posterior, self.prior = posterior, posterior.prior
        self.scale, self.listed = scale, listed
        self.likelihood = likelihood = Likelihood(posterior)
        self.grid, seen = as_triple(posterior.shape[1:]), likelihood.seen
        self.widths = psf_widths(likelihood.psf) * (np.array(self.grid) > 1)
        self.cell = as_triple(tuple(np.minimum(np.maximum(8 * self.widths, 4).round(), self.grid)))
        self.most_sources = 64 + MOST_CROWDING * seen.size * np.sum(likelihood.psf**2)

        sky = float(np.median(likelihood.target[seen]))
        self.weight = likelihood.weight(likelihood.target - sky)
        ratio, sd = likelihood.matched(self.weight, likelihood.target - sky)
        photon = 1 / likelihood.exposure.max() if likelihood.exposure.any() else 0.0
        self.flux_sd = max(float(np.median(sd[seen])), photon)
        brightest = float(np.max(np.abs(ratio) * sd, where=seen & (np.abs(ratio) > 4), initial=0))
        self.scales = self._ladder(brightest)
        self.stamps = make_stamps(
            likelihood.psf, self.grid, float(np.abs(ratio).max()), self.prior.subpixel
        )
        self.attention: Array = np.zeros(seen.size)
        self.relief: Array = np.zeros(seen.size)
        self.start = self._find_start(sky)
        dim = max(10 * float(self.weight.sum()) ** -0.5, photon)
        self.dark = posterior.nonnegative and self.start.sky < dim
        found = pixels_of(self.start.sources, self.stamps)
        found = np.sort(found[seen[found]])
        self.landmarks = found[:: math.ceil(len(found) / LANDMARKS)] if len(found) else None

    def init(self) -> SpikeState:
        return copy.deepcopy(self.start)

    def step(self, state: SpikeState, rng: np.random.Generator) -> SpikeState:
        self._advance(state, rng, settling=False)
        pixels = pixels_of(state.sources, self.stamps)
        state.record(pixels, float(state.shares @ self.scales))
        x = (self.relief + state.sky).astype(np.float32)
        x[pixels] += state.sources[:, FLUX]
        state.x = (np.maximum(x, 0) if self.posterior.nonnegative else x).reshape(state.x.shape)
        return state

    def adapt(self, states: Sequence[SpikeState], correlation_time: float) -> bool:
        residual = np.mean([state.residual for state in states], axis=0)
        self.weight = self.likelihood.weight(residual)
        held = np.mean([state.visits / max(state.steps, 1) for state in states], axis=0)
        self._attend(held, states[0], self.likelihood.matched(self.weight, residual))
        for state in states:
            state.forget()
            # Many births at once can leave the sky too far out for its Metropolis step.
            settle_sky(state, self.likelihood.data(self.weight), self.posterior.nonnegative)
        return True

    @property
    def tuning(self) -> dict[str, Any]:
        return {"weight": self.weight, "attention": self.attention}

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.weight, self.attention = tuning["weight"], tuning["attention"]

    def report(self, states: Sequence[SpikeState]) -> dict[str, Any]:
        sky, density, flux = np.transpose([level for state in states for level in state.levels])
        return {
            "sky": self.scale * (sky.mean() + self.relief[self.likelihood.seen].mean()),
            "sky_range": self.scale * self.relief.max(),
            "sky_std": self.scale * sky.std(),
            "density": density.mean(),
            "density_std": density.std(),
            "mean_flux": self.scale * flux.mean(),
            "faint_flux_std": self.scale * self.flux_sd,
        }

    def findings(self, states: Sequence[SpikeState], level: float) -> Findings:
        return summarise(
            states,
            self.posterior,
            self.stamps,
            self.widths,
            self.relief,
            level,
            self.scale,
            self.listed,
        )

    def _advance(self, state: SpikeState, rng: np.random.Generator, settling: bool) -> None:
        law, tested = self.prior.law, not (settling or self.likelihood.is_gaussian)
        odds, data = state.density / (1 - state.density), self.likelihood.data(self.weight)
        state.sources = sweep(
            state.sources,
            state.residual,
            self.stamps,
            data,
            Population(odds, np.cumsum(state.shares), self.scales, law.location, law.spread),
            Moves(self.cell, self.attention, self.widths, self.flux_sd, not settling, tested),
            rng,
        )
        self._draw_population(state, rng)
        if settling:
            settle_sky(state, data, self.posterior.nonnegative)
            return
        draw_sky(state, data, self.posterior.nonnegative, rng)
        if self.dark:
            rescale_sky(state, data, rng)

    def _draw_population(self, state: SpikeState, rng: np.random.Generator) -> None:
        """Each source's rung and mixing variable given its flux; then the shares and density."""
        sources, law = state.sources, self.prior.law
        if len(sources) > self.most_sources:
            raise InputError(
                f"it takes over {self.most_sources:.0f} overlapping sources to explain this image, "
                "so it is not points on a flat sky. Take out extended light with --background "
                "or --mask, or drop --prior spikes."
            )
        chances = law.log_density(sources[:, FLUX, None] / self.scales)
        chances += np.log(state.shares / self.scales + 1e-300)
        rungs = np.argmax(chances + rng.gumbel(size=chances.shape), axis=1)
        sources[:, RUNG] = rungs
        sources[:, MIXING] = law.draw_mixing(sources[:, FLUX] / self.scales[rungs], rng)
        state.shares = rng.dirichlet(np.bincount(rungs, minlength=len(self.scales)) + 0.5)
        empty = state.residual.size - len(sources)
        state.density = self.prior.density or rng.beta(len(sources) + 1, empty + 1)

    def _ladder(self, brightest: float) -> Array:
        if self.prior.flux:
            return np.array([self.prior.flux])
        lowest = LOWEST_RUNG * self.flux_sd
        steps = math.ceil(math.log(max(brightest / 2 / lowest, 1), RUNG_RATIO))
        return lowest * RUNG_RATIO ** np.arange(steps + 1.0)

    def _attend(self, held: Array, state: SpikeState, matched: tuple[Array, Array]) -> None:
        """Aim the proposals where sources have been, and where the residual has room for one."""
        held = held.reshape(self.grid)
        for axis in np.flatnonzero(self.widths):
            held = 0.7 * held + 0.15 * (np.roll(held, 1, axis) + np.roll(held, -1, axis))
        ratio, sd = self._significance(matched[0]), matched[1]
        faint = state.density * np.minimum(2.5 * sd * np.sum(state.shares / self.scales), 1)
        odds = np.minimum(faint * np.exp(np.minimum(ratio, 8) ** 2 / 2), 0.1)
        self.attention = held.ravel() + odds + state.density / 4

    def _find_start(self, sky: float) -> SpikeState:
        """Add the plain peaks, brightest first, and let each batch settle before the next.

        Births alone would crowd the flanks of a bright star with sources that are slow to merge.
        """
        likelihood, size = self.likelihood, self.posterior.start.size
        if self.posterior.nonnegative:
            sky = max(sky, float(self.weight.sum()) ** -0.5)
        state = SpikeState(
            self.posterior.start,
            np.empty((0, COLUMNS)),
            likelihood.target - sky,
            sky,
            self.prior.density or 1 / (size + 1),
            np.full(len(self.scales), 1 / len(self.scales)),
            np.zeros(size, np.uint32),
        )
        relief = Relief(self.grid, self.posterior.frame[1:], self.widths)
        rng = np.random.default_rng(0)
        for _ in range(MOST_ROUNDS):
            self._refit_relief(state, relief)
            self.weight = likelihood.weight(state.residual)
            ratio, sd = likelihood.matched(self.weight, state.residual)
            before = len(state.sources)
            new = new_sources(
                self._significance(ratio), ratio * sd, state, self.stamps, self.widths
            )
            state.sources = np.concatenate([state.sources, new])
            state.residual -= light_of(new, self.stamps)
            held = np.bincount(pixels_of(state.sources, self.stamps), minlength=size)
            self._attend(held.astype(float), state, (np.zeros(size), sd))
            self._draw_population(state, rng)
            for _ in range(SETTLING_SWEEPS):
                self._advance(state, rng, settling=True)
            if len(new) == 0 or len(state.sources) == before:
                break
        return state

    def _refit_relief(self, state: SpikeState, relief: Relief) -> None:
        state.residual += self.relief
        weight = self.likelihood.weight(self.likelihood.target - state.sky - self.relief)
        fitted = relief.fit(state.residual, weight)
        change = -float(np.average(fitted - self.relief, weights=weight))
        change = max(change, -0.9 * state.sky) if self.posterior.nonnegative else change
        self.relief, state.sky = fitted, state.sky + change
        state.residual -= fitted + change

    def _significance(self, ratio: Array) -> Array:
        return np.maximum(ratio, -ratio if self.prior.law.location == 0 else 0)
