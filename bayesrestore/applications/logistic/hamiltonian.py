"""Exact Hamiltonian Monte Carlo with the posterior's mean curvature as its mass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesrestore.applications.logistic.kernels import trajectories
from bayesrestore.arrays import Array
from bayesrestore.solvers.base import Sampler

ACCEPTANCE = 0.8
_CORNER = 0.5  # the width over which the curvature at a Laplace corner is spread


@dataclass
class Lessons:
    """What one chain has learned since the mass was last set."""

    step: float
    curvature: Array  # a sum for each row
    visits: int = 0


class Hamiltonian:
    """Moves on exp(−Σ log(1 + e^−(Kx)) − ‖Bx‖₁ − ‖G(x − centre)‖² / 2), for any of the three."""

    def __init__(
        self,
        start: Array,
        *,
        logistic: Array | None = None,
        laplace: Array | None = None,
        gaussian: Array | None = None,
    ) -> None:
        parts = [
            np.empty((0, len(start))) if p is None else p for p in (logistic, laplace, gaussian)
        ]
        self.rows = np.concatenate(parts)
        self.first_laplace, self.first_gaussian = len(parts[0]), len(parts[0]) + len(parts[1])
        self.step = min(len(start) ** -0.25, 0.5)
        self.set_curvature(self.curvature(self.rows @ start))

    def curvature(self, values: Array) -> Array:
        """Of each row's potential, with Laplace corners rounded."""
        logistic, laplace, gaussian = np.split(values, [self.first_laplace, self.first_gaussian])
        corner = (1 - np.tanh(laplace / _CORNER) ** 2) / _CORNER
        return np.concatenate(
            [(1 - np.tanh(logistic / 2) ** 2) / 4, np.maximum(corner, 0.05), np.ones_like(gaussian)]
        )

    def set_curvature(self, curvature: Array) -> None:
        self.mean_curvature = curvature
        self.factor = inverse_root(self.rows.T @ ((curvature[:, None] + 1e-9) * self.rows))
        whitened = self.rows @ self.factor
        self.columns = np.ascontiguousarray(whitened.T, np.float32)
        self.reach = np.linalg.norm(whitened[self.first_laplace : self.first_gaussian], axis=1)
        # A quarter turn of a Gaussian, and longer where the prior's wide tails rule a direction.
        prior_shares = self.reach**2 * curvature[self.first_laplace : self.first_gaussian]
        self.duration = math.pi / 2 + 0.8 * float(prior_shares.max(initial=0))

    def new_lessons(self) -> Lessons:
        return Lessons(self.step, np.zeros(len(self.rows)))

    def move(
        self,
        x: Array,
        rng: np.random.Generator,
        lessons: Lessons | None,
        centre: Array | None = None,
        count: int = 1,
    ) -> Array:
        """The ends of `count` trajectories. With `lessons` the step adapts: for burn-in only."""
        values = self.rows @ x
        if centre is not None:
            values[self.first_gaussian :] -= self.rows[self.first_gaussian :] @ centre
        step = lessons.step if lessons else self.step
        moved, accepted = trajectories(
            values, self.columns, self.first_laplace, self.reach, step, self.duration, count, rng
        )
        if lessons:
            lessons.visits += 1
            gain = 2 / (lessons.visits + 3) ** 0.75
            lessons.step = min(max(step * math.exp(gain * (accepted - ACCEPTANCE)), 1e-4), 1.5)
            lessons.curvature += self.curvature(values)
        return x + moved @ self.factor.T

    def learn(self, lessons: Sequence[Lessons]) -> None:
        self.step = math.exp(np.mean([math.log(each.step) for each in lessons]))
        visits = sum(each.visits for each in lessons)
        self.set_curvature(np.sum([each.curvature for each in lessons], axis=0) / visits)


def inverse_root(precision: Array) -> Array:
    """A C with C Cᵀ = precision⁻¹, even where the units of the axes differ by many decades."""
    scale = np.diag(precision) ** -0.5
    balanced = precision * scale * scale[:, None] + 1e-13 * np.eye(len(scale))
    return scale[:, None] * np.linalg.inv(np.linalg.cholesky(balanced)).T


def near_mode(rows: Array, penalty: Array) -> Array:
    """The mode with the corners of ‖penalty · x‖₁ rounded, by damped Newton steps."""

    def potential(x: Array) -> float:
        return np.logaddexp(0, -rows @ x).sum() + np.hypot(penalty @ x, _CORNER).sum()

    x = np.zeros(rows.shape[1])
    for _ in range(50):
        miss, size = (1 - np.tanh(rows @ x / 2)) / 2, np.hypot(penalty @ x, _CORNER)
        shrinking = penalty.T @ (penalty / size[:, None])
        slope = shrinking @ x - miss @ rows
        curvature = rows.T @ ((miss * (1 - miss) + 1e-9)[:, None] * rows) + shrinking
        move, before = -np.linalg.solve(curvature, slope), potential(x)
        if -slope @ move < 0.1:
            break
        while potential(x + move) > before:
            move /= 2
        x = x + move
    return x


@dataclass(kw_only=True)
class HamiltonianState(Lessons):
    x: Array
    ahead: Array  # draws that are made but not yet handed out


class PooledHamiltonian(Sampler[HamiltonianState]):
    """For all the rows in one place."""

    patience: ClassVar[int] = 200
    # On a small table a call costs more than a trajectory, so draws are made in blocks.
    SMALL, BLOCK = 100_000, 32

    def __init__(self, rows: Array, penalty: Array) -> None:
        self.start = near_mode(rows, penalty)
        self.moves = Hamiltonian(self.start, logistic=rows, laplace=penalty)
        self.stride, self.block = (2, self.BLOCK) if rows.size < self.SMALL else (1, 1)
        self.learning = True

    def init(self) -> HamiltonianState:
        lessons = vars(self.moves.new_lessons())
        return HamiltonianState(**lessons, x=self.start.copy(), ahead=np.empty(0))

    def step(self, state: HamiltonianState, rng: np.random.Generator) -> HamiltonianState:
        if self.learning:
            state.x = self.moves.move(state.x, rng, state, count=self.stride)[-1]
            return state
        if not len(state.ahead):
            ends = self.moves.move(state.x, rng, None, count=self.stride * self.block)
            state.ahead = ends[self.stride - 1 :: self.stride]
        state.x, state.ahead = state.ahead[0], state.ahead[1:]
        return state

    def adapt(self, states: Sequence[HamiltonianState], correlation_time: float) -> bool:
        before = self.moves.step
        self.moves.learn(states)
        for state in states:
            vars(state).update(vars(self.moves.new_lessons()))
        return 0.7 < self.moves.step / before < 1.4

    @property
    def tuning(self) -> dict[str, Any]:
        return {"step": self.moves.step, "curvature": self.moves.mean_curvature}

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.learning, self.moves.step = False, float(tuning["step"])
        self.moves.set_curvature(tuning["curvature"])

    def report(self, states: Sequence[HamiltonianState]) -> dict[str, Any]:
        return {"step": self.moves.step, "trajectories_a_step": self.stride}
