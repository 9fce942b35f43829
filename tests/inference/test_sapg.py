import numpy as np
import pytest

from bayesrestore import restore

RNG = np.random.default_rng(0)
SETTINGS = {"estimator": "sapg", "boundary": "periodic", "jobs": 1}


def test_finds_the_maximum_of_a_gaussian_evidence():
    y = RNG.normal(0, np.hypot(5, 3), (64, 64))
    found = restore(y, prior="tikhonov", sigma=3, solver="wiener", **SETTINGS).report["weight"]
    # The chain's smoothing and step widen its variance by up to 4%.
    assert found == pytest.approx(1 / (np.mean(y**2) - 9), rel=0.06)


def test_recovers_the_weight_of_laplace_steps():
    steps = RNG.laplace(0, 1 / 0.4, 5000)
    y = RNG.normal(np.cumsum(steps - steps.mean()), 1)[None]
    found = restore(y, prior="tv", sigma=1, solver="admm", tile=0, **SETTINGS).report["weight"]
    assert found == pytest.approx(0.4, rel=4.5 / np.sqrt(5000) + 0.02)
