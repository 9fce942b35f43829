"""Whatever comes in, a run ends in finite, ordered maps or in one clear error."""

import numpy as np
import pytest

from bayesrestore import restore
from bayesrestore.errors import BayesrestoreError

SHAPES = [(1, 1), (1, 9), (2, 3), (17,), (13, 7), (24, 31), (9, 8, 3), (3, 10, 11)]


def random_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape = pick(*SHAPES)
    scene = pick(np.zeros, np.ones, rng.random, lambda s: rng.pareto(1, s))(shape)
    options = {
        "prior": pick("auto", "auto", "tv", "tikhonov"),
        "boundary": pick("open", "periodic"),
    }
    if rng.random() < 0.4:
        values = rng.poisson(np.minimum(scene, 100) * pick(0.2, 30, 600)).astype(pick("u2", "f4"))
        options["task"] = "poisson"
    else:
        scale = pick(1e-12, 1, 1e9)
        values = (scene + rng.normal(0, pick(0, 1e-4, 0.3), shape) + pick(0, -50)) * scale
        options |= {"sigma": pick("auto", 0.01 * scale), "nonnegative": pick(False, False, True)}
    options["psf"] = pick(None, None, "gaussian:1", "box:4", "motion:30,20")
    if rng.random() < 0.4:
        options["mask"] = rng.random(shape) < pick(0.05, 0.9)
    return values, options


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(120))
def test_ends_in_maps_or_in_a_clear_error(seed):
    values, options = random_case(np.random.default_rng(seed))
    try:
        result = restore(values, iterations=160, jobs=1, **options)
    except BayesrestoreError as error:
        assert "array" in str(error) and "finite numbers" not in str(error)
    else:
        assert result.restored.shape == values.shape
        assert np.isfinite([result.restored, result.std, result.lower, result.upper]).all()
        assert (result.lower <= result.upper).all()
