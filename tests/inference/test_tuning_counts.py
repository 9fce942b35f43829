import numpy as np

import bayesrestore


def test_the_weight_of_tv_stays_finite_on_counts_that_never_near_zero():
    counts = np.random.default_rng(0).poisson(50, (48, 48))
    result = bayesrestore.restore(counts, "poisson", prior="tv", ess=5, jobs=1)
    # A weight of 100 would hold neighbours within a thousandth of the noise's sd of each other.
    assert 0.1 < result.recipe.prior.weight < 100
