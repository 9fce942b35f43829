"""The learned prior's gradient against a float32 matrix product, on one core.

Only the multiply-adds of the filters, the mixing and the coupling count as work, and only on the
image's own cells. The time is that of the whole gradient, pyramid and logarithms included.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from bayesrestore.model.priors.experts import Experts
from bayesrestore.model.priors.experts_network import TAPS, Network


def seconds(call: Callable[[], object]) -> float:
    call()
    times = []
    for _ in range(20):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times)


def operations(network: Network, side: int) -> float:
    """Each product is applied once forward and once transposed."""
    total = 0.0
    for depth, (stage, banks) in enumerate(network, 1):
        filtering = len(TAPS[2]) * sum(
            n * uses for n, uses in zip(banks, (4, 1, 8, 2), strict=False)
        )
        total += 4 * (filtering + stage.mixing.size + stage.coupling.size) * side**2 / 4**depth
    return total


def main() -> None:
    rng, prior = np.random.default_rng(0), Experts(1.0)
    matrix = rng.standard_normal((1024, 1024), np.float32)
    peak = 2 * 1024**3 / seconds(lambda: matrix @ matrix) / 1e9
    print(f"matrix product: {peak:.0f} GFLOP/s")
    for colours, side in ((1, 64), (1, 288), (1, 1024), (3, 288)):
        x = rng.standard_normal((colours, side, side), np.float32)
        taken = seconds(partial(prior.gradient, x, np.empty_like(x)))
        rate = operations(prior.weights[colours > 1], side) / taken / 1e9
        print(f"{colours}×{side}²: {1e3 * taken:.2f} ms, {rate:.0f} GFLOP/s, {rate / peak:.0%}")


if __name__ == "__main__":
    main()
