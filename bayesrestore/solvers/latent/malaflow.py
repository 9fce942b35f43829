"""MALA in the Gaussian latent space of a normalising flow (Coeurdoux et al., 2023)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.latent.langevin import Point, choose
from bayesrestore.solvers.latent.potential import Decoder, FlowPotential
from bayesrestore.solvers.latent.sampler import CodeSampler

MOST_STARTS, DESCENT_STEPS = 3, 12
CHEAP_CODE = 1024  # each step of a descent costs the cube of the code's size
SETTLED = 0.5  # fall in the potential


@dataclass
class FlowState:
    x: Array
    code: Array
    value: Array
    gradient: Array
    moves: int = 0
    acceptance: float = 0.0

    @property
    def point(self) -> Point:
        return Point(self.code, self.value, self.gradient)


class MalaFlow(CodeSampler[FlowState]):
    """The posterior under a flow prior. The potential f(flow(z)) + |z|² / 2 has no Jacobian."""

    thin: ClassVar[int] = 4
    patience: ClassVar[int] = 1000

    def __init__(self, posterior: Posterior) -> None:
        self.decoder = Decoder(posterior)
        self.potential = FlowPotential(self.decoder)
        guesses = self.decoder.guesses(MOST_STARTS if self.decoder.size <= CHEAP_CODE else 2)
        points = [self.potential(code) for code in guesses]
        self.start = min(map(self._descend, points), key=lambda point: float(point.value))
        super().__init__(self.potential.curvature(self.start.code))

    def init(self) -> FlowState:
        return FlowState(self.potential.x(self.decoder.image(self.start.code)), *self.start)

    def step(self, state: FlowState, rng: np.random.Generator) -> FlowState:
        decoded = state.x

        def evaluate(code: Array) -> Point:
            nonlocal decoded
            proposed, decoded = self.potential.with_image(code)
            return proposed

        point, chance = self.langevin.move(state.point, evaluate, rng)
        x = state.x if np.array_equal(point.code, state.code) else self.potential.x(decoded)
        return FlowState(x, *point, state.moves + 1, state.acceptance + chance)

    def curvature(self, state: FlowState) -> Array:
        return self.potential.curvature(state.code)

    def _descend(self, point: Point) -> Point:
        for _ in range(DESCENT_STEPS):
            before, point = point.value, self.potential.descend(point)
            if not before - point.value > SETTLED:
                break
        return point


class Walkers(CodeSampler[FlowState]):
    """Independent codes with the density N(z; 0, I) / |det J(z)|, and no data.

    A flow must stretch a thin sheet of its codes across each gap between modes. This density
    shuns the stretched places, and with them the stray draws. Fresh Gaussian codes are proposed
    too, to jump between modes. `x` is the codes.
    """

    def __init__(self, log_stretch: Callable[[Array], tuple[Array, Array]], start: Array) -> None:
        """`log_stretch` gives log |det J| and its gradient for (walker, code)."""
        self.log_stretch, self.start = log_stretch, start
        super().__init__(np.eye(start.shape[1]))

    def init(self) -> FlowState:
        return FlowState(self.start, *self._evaluate(self.start))

    def step(self, state: FlowState, rng: np.random.Generator) -> FlowState:
        point, chance = self.langevin.move(state.point, self._evaluate, rng)
        fresh = self._evaluate(rng.standard_normal(point.code.shape))
        old, new = (each.value - np.sum(each.code**2, axis=1) / 2 for each in (point, fresh))
        point = choose(point, fresh, old - new, rng)[0]
        return FlowState(point.code, *point, state.moves + 1, state.acceptance + chance)

    def curvature(self, state: FlowState) -> Array:
        return self.precision

    def _evaluate(self, codes: Array) -> Point:
        stretch, gradient = self.log_stretch(codes)
        return Point(codes, np.sum(codes**2, axis=1) / 2 + stretch, codes + gradient)
