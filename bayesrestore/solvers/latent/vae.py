"""The joint posterior of an image and its VAE code: JPMAP for the mode, split Gibbs for draws."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import Optimiser
from bayesrestore.solvers.gaussian.conditional import DataConditional
from bayesrestore.solvers.latent.langevin import Point
from bayesrestore.solvers.latent.potential import Decoder, Grip, JointPotential
from bayesrestore.solvers.latent.sampler import CodeSampler
from bayesrestore.solvers.splitting.gibbs import SplitState

STARTS, TRIAL_STEPS = 4, 10
CODE_MOVES = 2  # for each draw of x


@dataclass
class JointState(SplitState):
    code: Array
    decoded: Array
    moves: int = 0
    acceptance: float = 0.0


class Joint:
    """f(x) + |x − decoder(code)|² / 2ρ² + |code|² / 2, where ρ is the decoder's sd."""

    def __init__(self, posterior: Posterior) -> None:
        self.decoder, self.conditional = Decoder(posterior), DataConditional(posterior)
        self.grip = Grip(self.decoder)

    def at(self, code: Array) -> JointState:
        return JointState(
            **vars(self.conditional.init()), code=code, decoded=self.decoder.image(code)
        )

    def potential(self, state: JointState) -> JointPotential:
        return JointPotential(self.decoder, self.grip, state.x, state.decoded)

    def move(self, state: JointState, potential: JointPotential, code: Array) -> None:
        state.code, state.decoded = code, self.decoder.image(code)
        if not self.grip.is_total:
            state.x = state.core = potential.x(state.decoded)


class Jpmap(Optimiser[JointState]):
    """Alternates the best x with a better code (González et al., 2022)."""

    def __init__(self, posterior: Posterior) -> None:
        self.joint = Joint(posterior)

    def init(self) -> JointState:
        """The problem is not convex, so take the best of a few short descents."""
        states = [self.joint.at(code) for code in self.joint.decoder.guesses(STARTS)]
        for state in states * TRIAL_STEPS:
            self.step(state)
        return min(states, key=lambda state: float(self._point(state).value))

    def step(self, state: JointState) -> JointState:
        decoder = self.joint.decoder
        self.joint.conditional.mode(state, state.decoded, decoder.rho)
        potential = self.joint.potential(state)
        point, encoded = potential(state.code), potential(decoder.encode(state.x))
        better = encoded if encoded.value < point.value else potential.descend(point)
        self.joint.move(state, potential, better.code)
        return state

    def report(self, state: JointState) -> dict[str, Any]:
        return {"rho": self.joint.decoder.generator.spread, "code": state.code}

    def _point(self, state: JointState) -> Point:
        return self.joint.potential(state)(state.code)


class VaeGibbs(CodeSampler[JointState]):
    """Alternates a draw of x given the code with Langevin moves of the code."""

    patience: ClassVar[int] = 500

    def __init__(self, posterior: Posterior) -> None:
        optimiser = Jpmap(posterior)
        self.joint, mode = optimiser.joint, optimiser.init()
        self.start = self.joint.at(mode.code)  # a mode's split variables do not suit a draw
        super().__init__(self.curvature(mode))

    def init(self) -> JointState:
        return copy.deepcopy(self.start)

    def step(self, state: JointState, rng: np.random.Generator) -> JointState:
        self.joint.conditional.draw(state, state.decoded, self.joint.decoder.rho, rng)
        potential = self.joint.potential(state)
        point = potential(state.code)
        for _ in range(CODE_MOVES):
            point, chance = self.langevin.move(point, potential, rng)
            state.moves, state.acceptance = state.moves + 1, state.acceptance + chance
        self.joint.move(state, potential, point.code)
        return state

    def curvature(self, state: JointState) -> Array:
        return self.joint.potential(state).curvature(state.code)

    def report(self, states: Sequence[JointState]) -> dict[str, Any]:
        rho, split = self.joint.decoder.generator.spread, self.joint.grip.is_total
        return super().report(states) | {"rho": rho, "approximate": split}
