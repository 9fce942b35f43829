import numpy as np
import pytest

from bayesrestore.denoisers.base import Function
from bayesrestore.solvers.pnp.reverse import draw_clean, spaced_levels

Z = 4.5  # standard errors


def white_prior(variance, seen=None):
    def denoise(x, level):
        if seen is not None:
            seen.append(level)
        return x * variance / (variance + level**2)

    return Function(denoise, "white")


@pytest.mark.parametrize("variance", [0.1, 0.3, 1, 3, 100])
@pytest.mark.parametrize(("calls", "quadrature_error"), [(2, 0.06), (3, 0.03), (12, 0.004)])
def test_z_step_has_the_gaussian_conditional(variance, calls, quadrature_error):
    """The error is stated as a share of ρ², which is 1 here."""
    n = 100_000
    x = np.full((1, n), 2, np.float32)
    _, z = draw_clean(white_prior(variance), x, 1.0, calls, np.random.default_rng(0))
    exact = variance / (variance + 1)
    assert abs(z.mean() - 2 * exact) < Z * np.sqrt(exact / n)
    assert abs(z.var() - exact) < quadrature_error + Z * exact * np.sqrt(2 / n)


def test_z_step_starts_at_exactly_rho():
    seen = []
    x = np.zeros((1, 4), np.float32)
    draw_clean(white_prior(1, seen), x, 0.123, 5, np.random.default_rng(0))
    assert seen[0] == 0.123
    assert len(seen) == 5
    assert seen == sorted(seen, reverse=True)


def test_levels_run_from_the_top_to_zero():
    levels = spaced_levels(40, 0.01, 7)
    assert levels[0] == pytest.approx(40)
    assert levels[-2:] == pytest.approx([0.01, 0])
