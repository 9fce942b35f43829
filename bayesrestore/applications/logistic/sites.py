"""SGS and SPA over sites that keep their rows (Vono, Dobigeon and Chainais, 2021).

Site j has its own copy z_j of the coefficients, tied to x by ‖z_j − x − u_j‖² / 2ρ². It is sent
x + u_j and its last z_j, and answers with a new z_j. The centre draws x and each u_j, and needs
no data. This is not differential privacy: the z_j depend on the rows, and tell of them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bayesrestore.applications.logistic.hamiltonian import Hamiltonian, Lessons
from bayesrestore.arrays import Array
from bayesrestore.inference.driver import stream
from bayesrestore.solvers.base import Sampler

# The variance that the default coupling adds, as a share of the posterior's: 3% on an sd.
ADDED_VARIANCE = 0.06
_RELEARN_EVERY = 50  # steps, during burn-in


class Order(NamedTuple):
    """All that the centre ever sends."""

    centres: Array  # x + u_j for each site
    copies: Array  # each site's last z_j
    tightness: Array | None  # G in ‖G(z − x − u)‖² / 2, when it has changed
    learning: bool


class Conditional:
    """Exact draws under a Gaussian coupling, which tune themselves during burn-in."""

    def __init__(self, **rows: Array) -> None:
        self.rows = rows
        self.moves: Hamiltonian
        self.lessons: Lessons

    def couple(self, tightness: Array, start: Array) -> None:
        self.moves = Hamiltonian(start, gaussian=tightness, **self.rows)
        self.lessons = self.moves.new_lessons()

    def draw(self, last: Array, centre: Array, learning: bool, rng: np.random.Generator) -> Array:
        if self.lessons.visits >= _RELEARN_EVERY:
            self.moves.learn([self.lessons])
            self.lessons = self.moves.new_lessons()
        return self.moves.move(last, rng, self.lessons if learning else None, centre)[0]


class Sites:
    """The sites of one process. Each has its own stream, so results do not depend on the ranks."""

    def __init__(self, rows: Mapping[int, Array], seed: int) -> None:
        self.members = {
            number: (Conditional(logistic=own), stream(seed, 2, number))
            for number, own in rows.items()
        }

    def __call__(self, order: Order) -> dict[int, Array]:
        answers = {}
        for number, (conditional, rng) in self.members.items():
            last = order.copies[number]
            if order.tightness is not None:
                conditional.couple(order.tightness, last)
            answers[number] = conditional.draw(last, order.centres[number], order.learning, rng)
        return answers


class Ask(Protocol):
    def __call__(self, order: Order) -> Mapping[int, Array]:
        """Every site's new z, by its number."""


@dataclass
class SiteState:
    x: Array
    z: Array  # (site, coefficient)
    u: Array


class SiteGibbs(Sampler[SiteState]):
    """The centre. It talks to the sites, so its chains take turns on one thread.

    With `shaped`, ρ and α count in units of the posterior's own spread, which burn-in learns from
    the draws of x. One ρ in the input's units cannot suit coefficients of different sizes.
    """

    thin: ClassVar[int] = 4
    patience: ClassVar[int] = 4000

    def __init__(
        self, ask: Ask, sites: int, penalty: Array, rho: float, alpha: float, shaped: bool
    ) -> None:
        self.ask, self.sites, self.rho, self.alpha = ask, sites, rho, alpha
        self.size = penalty.shape[1]
        self.prior = Conditional(laplace=penalty)
        self.spread = Spread(self.size) if shaped else None
        self.root, self.is_sent, self.learning = np.eye(self.size), False, True

    def init(self) -> SiteState:
        return SiteState(np.zeros(self.size), *np.zeros((2, self.sites, self.size)))

    def step(self, state: SiteState, rng: np.random.Generator) -> SiteState:
        tightness = None
        if not self.is_sent:
            tightness, self.is_sent = np.linalg.inv(self.root) / self.rho, True
            self.prior.couple(tightness * math.sqrt(self.sites), state.x)
        answers = self.ask(Order(state.x + state.u, state.z, tightness, self.learning))
        state.z = np.array([answers[number] for number in range(self.sites)])
        if self.alpha:
            share = self.alpha**2 / (self.alpha**2 + self.rho**2)
            noise = rng.standard_normal(state.z.shape) @ self.root.T
            state.u = share * (state.z - state.x) + math.sqrt(share) * self.rho * noise
        centre = (state.z - state.u).sum(axis=0) / self.sites
        state.x = self.prior.draw(state.x, centre, self.learning, rng)
        if self.learning and self.spread and self.spread.learn(state.x):
            self.root, self.is_sent = self.spread.root, False
        return state

    @property
    def is_settled(self) -> bool:
        return self.spread is None or self.spread.is_settled

    def adapt(self, states: Sequence[SiteState], correlation_time: float) -> bool:
        return self.is_settled

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.learning = False

    def report(self, states: Sequence[SiteState]) -> dict[str, Any]:
        unit = "posterior sd" if self.spread else "input"
        return {"approximate": True, "rho": self.rho, "alpha": self.alpha, "rho_unit": unit}


class Spread:
    """A square root of the posterior's covariance, from the very chain whose steps it sets.

    Where it is too wide the chain's spread is ADDED_VARIANCE of it, and where too narrow the chain
    diffuses far beyond it, so each round gains a large factor. Short rounds find each
    coefficient's scale first. Correlations need rounds that grow with their number.
    """

    SHORT = 200

    def __init__(self, size: int) -> None:
        self.root, self.draws = np.eye(size), list[Array]()
        self.has_scales = self.is_settled = False

    def learn(self, x: Array) -> bool:
        """Take one draw, and say whether `root` has changed."""
        if self.is_settled:
            return False
        self.draws.append(x)
        if len(self.draws) < (max(80 * len(x), 1200) if self.has_scales else self.SHORT):
            return False
        white = np.linalg.solve(self.root, np.transpose(self.draws))
        self.draws = []
        if self.has_scales:
            ratios, axes = np.linalg.eigh(np.cov(white))
        else:
            ratios, axes = white.var(axis=1), np.eye(len(x))
        ratios = np.maximum(ratios, ADDED_VARIANCE / 2)
        if not self.has_scales:
            self.has_scales = ratios.min() > 3 * ADDED_VARIANCE
        elif ratios.min() > 2 * ADDED_VARIANCE and ratios.max() < 6:
            self.is_settled = True
            ratios = np.sqrt(ratios)  # what is left is partly chance
        self.root = self.root @ (axes * np.sqrt(ratios))
        return True
