"""PyProximal: the TV MAP by the Chambolle-Pock primal-dual solver.

Setting: `tau` is the primal step in units of sigma^2; the dual step is the largest
that converges.
"""

from collections.abc import Iterator

import numpy as np
import pylops
import pyproximal
from common import Case, Image, Method, Settings, main, optimise
from pyproximal.optimization.cls_primaldual import PrimalDual
from scipy import fft


class Misfit(pyproximal.ProxOperator):
    """The data term with its closed-form prox, in place of `L2`'s inner iterations."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case
        self.back = case.forward(case.observed, adjoint=True)
        self.gain = np.float32(~case.missing) if case.psf is None else np.abs(case.transfer) ** 2

    def __call__(self, x: Image) -> float:
        residual = self.case.forward(x) - self.case.observed.ravel()
        return float(residual @ residual) / (2 * self.case.sigma**2)

    def prox(self, x: Image, tau: float) -> Image:
        weight = tau / self.case.sigma**2
        rhs = x.reshape(self.back.shape) + weight * self.back
        if self.case.psf is None:
            return (rhs / (1 + weight * self.gain)).ravel()
        return fft.irfft2(fft.rfft2(rhs) / (1 + weight * self.gain), rhs.shape).ravel()


def primal_dual(case: Case, settings: Settings, _seed: int) -> Iterator[Image]:
    shape = case.observed.shape
    identity = pylops.Identity(shape, dtype="float32")
    shifts = [pylops.Roll(shape, axis, shift=-1, dtype="float32") for axis in (0, 1)]
    gradient = pylops.VStack([shift - identity for shift in shifts])
    tv = pyproximal.L21(ndim=2, sigma=case.beta)
    tau = settings["tau"] * case.sigma**2
    solver = PrimalDual()
    state = solver.setup(Misfit(case), tv, gradient, case.start.ravel(), tau, 1 / (8 * tau))
    while True:
        state = solver.step(*state)
        yield state[0].reshape(shape)


if __name__ == "__main__":
    main({"primal-dual": Method(primal_dual, {"tau": 300}, optimise)})
