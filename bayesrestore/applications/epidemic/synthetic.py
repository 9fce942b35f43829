"""Epidemics with a known R, for the bundled recipe, the tests and the benchmarks."""

import numpy as np

from bayesrestore.applications.epidemic.model import serial_interval
from bayesrestore.arrays import Array


def simulate_epidemic(
    rng: np.random.Generator,
    days: int = 200,
    first: float = 2000.0,
    error_share: float = 0.1,
    weekly: bool = False,
) -> tuple[Array, Array]:
    """The reported counts and R.

    R is not a draw from the prior: it swings about 1 in waves of random period, with a rough
    part on top. The reporting errors are normal, and now and then a day's cases come a day late.
    """
    time = np.arange(days)
    periods, phases = rng.uniform([70, 30], [120, 50]), rng.uniform(0, 2 * np.pi, 2)
    waves = np.sin(2 * np.pi * time[:, None] / periods + phases) @ [0.28, 0.08]
    rough = np.convolve(rng.standard_normal(days + 13), np.bartlett(14) / 6.5, "valid")
    r = np.exp(waves + 0.08 * rough)
    serial = serial_interval()
    counts, late = np.full(days, first), 0.0
    for t in range(1, days):
        weights = serial[:t] / serial[:t].sum()
        expected = r[t] * (weights @ counts[t - 1 :: -1][: len(weights)])
        due = expected * max(1 + error_share * rng.standard_normal(), 0) + late
        late = due if error_share and t > 10 and not late and rng.random() < 0.02 else 0.0
        counts[t] = rng.poisson(due - late)
    if weekly:  # each Monday holds most of Sunday's cases and some of Saturday's
        for monday in range(7, days, 7):
            held = rng.binomial(counts[monday - 2 : monday].astype(int), [0.3, 0.8])
            counts[monday - 2 : monday + 1] += [*-held, held.sum()]
    return counts, r
