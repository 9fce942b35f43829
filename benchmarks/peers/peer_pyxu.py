"""Pyxu: MYULA on the TV posterior.

Pyxu has no TV prox, so the Moreau envelope is taken of the L21 norm of the gradient.
Settings: `moreau` is its parameter in units of sigma^2; `step` is the share of the
stability limit 2 / L.
"""

from collections.abc import Iterator

import numpy as np
import pyxu.operator as pxo
from common import Case, Image, Method, Settings, main, sample
from pyxu.abc import LinOp
from pyxu.experimental.sampler import MYULA


class Degradation(LinOp):
    """The case's forward model as a Pyxu operator."""

    def __init__(self, case: Case) -> None:
        super().__init__(case.observed.shape, case.observed.shape)
        self.case = case
        self.lipschitz = 1.0

    def estimate_lipschitz(self, **_options: object) -> float:
        return self.lipschitz

    def apply(self, arr: Image) -> Image:
        return self.case.forward(arr)

    def adjoint(self, arr: Image) -> Image:
        return self.case.forward(arr, adjoint=True)


def myula(case: Case, settings: Settings, seed: int) -> Iterator[Image]:
    shape, variance = case.observed.shape, case.sigma**2
    smoothing = settings["moreau"] * variance
    misfit = pxo.SquaredL2Norm(shape).argshift(-case.observed) * Degradation(case)
    gradient = pxo.Gradient(shape, mode="wrap", dtype=np.float32)
    tv = (case.beta * pxo.L21Norm((2, *shape))).moreau_envelope(smoothing) * gradient
    step = 2 * settings["step"] / (1 / variance + 8 / smoothing)
    sampler = MYULA(f=misfit / (2 * variance) + tv, gamma=step)
    yield from sampler.samples(x0=case.start, rng=np.random.default_rng(seed))


if __name__ == "__main__":
    main({"myula": Method(myula, {"step": 0.98, "moreau": 200}, sample)})
