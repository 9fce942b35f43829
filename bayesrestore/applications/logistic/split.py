"""SGS and SPA for all the rows in one place (Vono, Dobigeon and Chainais, 2018).

One variable is split from the log-odds and one from the weighted coefficients, so ρ has no unit.
"""

import numpy as np

from bayesrestore.applications.logistic.hamiltonian import inverse_root, near_mode
from bayesrestore.applications.logistic.kernels import logistic_prox
from bayesrestore.arrays import Array
from bayesrestore.model.terms.base import Operator, Potential
from bayesrestore.model.terms.penalties import GroupNorm
from bayesrestore.solvers.gaussian.steps import GaussianStep
from bayesrestore.solvers.splitting.gibbs import Split, SplitGibbs, Splitting

# √(ρ² + α²). Noise of this sd on the log-odds makes the coefficients about 3% larger.
USUAL_COUPLING = 0.4


class Rows(Operator):
    """A matrix, whose results have the shape (1, rows)."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix.astype(np.float32)

    def apply(self, x: Array) -> Array:
        return (self.matrix @ x)[None]

    def adjoint(self, z: Array) -> Array:
        return z[0] @ self.matrix


class LogisticLoss(Potential):
    def prox(self, v: Array, t: float) -> Array:
        out = np.empty(v.shape, np.float32)
        logistic_prox(v.ravel(), float(t), out.reshape(-1))
        return out


class Dense(GaussianStep):
    name = "Cholesky"

    def __init__(self, precision: Array) -> None:
        self.factor = inverse_root(precision)

    def mode(self, pull: Array, x: Array) -> Array:
        return (self.factor @ (pull @ self.factor)).astype(np.float32)

    def draw(self, pull: Array, x: Array, rng: np.random.Generator) -> Array:
        return (self.factor @ (pull @ self.factor + rng.standard_normal(len(x)))).astype(np.float32)


def split_sampler(rows: Array, penalty: Array, rho: float, alpha: float) -> SplitGibbs:
    splits = [
        Split(Rows(rows), LogisticLoss(), rho, alpha),
        Split(Rows(penalty), GroupNorm(1.0), rho, alpha),
    ]
    gaussian = Dense((rows.T @ rows + penalty.T @ penalty) / rho**2)
    start = near_mode(rows, penalty).astype(np.float32)
    return SplitGibbs(Splitting(splits, gaussian), start, {"rho": rho, "alpha": alpha})
