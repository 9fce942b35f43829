"""An image's posterior as a Gaussian part and splits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.terms.base import Identity, Potential, Stationary
from bayesrestore.model.terms.likelihood import (
    Blurring,
    Censored,
    CensoredPixels,
    Photons,
    SoftWall,
    Squares,
    Wall,
)
from bayesrestore.solvers.gaussian.steps import gaussian_step
from bayesrestore.solvers.splitting.gibbs import Split, Splitting


def split_posterior(
    posterior: Posterior,
    prior_splits: Sequence[Split],
    *,
    sampling: bool,
    data_rho: float,
    wall_rho: float,
    alpha_share: float = 0.0,
    coupling: Array | float = 0.0,
) -> Splitting:
    """Add to the prior's splits whatever the likelihood and the support need.

    `alpha_share` is α/ρ for those. `coupling` is a further precision for x.
    """
    if posterior.link is not None:
        raise RecipeError(
            "A split solver cannot take this prior with photon counts. Use --solver kinetic, "
            "ula, mala or skrock, or --prior tv."
        )
    noise, shape, splits = posterior.noise, posterior.shape, list(prior_splits)
    blurring = Identity() if posterior.blur is None else Blurring(posterior.blur)
    gaussian = noise if isinstance(noise, GaussianNoise) else None
    misfit: Potential | None = None
    if isinstance(noise, PoissonNoise):
        misfit = Photons(noise)
    elif gaussian and not sampling and splits and _needs_iterations(posterior, splits, coupling):
        # The mode does not depend on the split, so a cheap sweep beats an exact solve.
        misfit, gaussian = Squares(gaussian), None
    censoring = posterior.censoring
    if misfit and censoring and prior_splits and not sampling:
        misfit, censoring = Censored(misfit, censoring), None
    if misfit:
        splits.append(Split(blurring, misfit, data_rho, alpha_share * data_rho))
    shown = len(splits) if posterior.nonnegative else None
    if posterior.nonnegative:
        splits.append(Split(Identity(), Wall(), wall_rho, alpha_share * wall_rho))
    for split in splits:
        assert isinstance(split.operator, Stationary)
        coupling = coupling + split.operator.gram / split.rho**2

    if censoring is not None:
        # A saturated pixel is a noisy one behind a wall, so at ρ = 1 sd this split is exact.
        level = censoring.level / censoring.sd
        wall = Wall(level) if sampling else SoftWall(level)
        splits.append(Split(CensoredPixels(censoring, blurring, shape), wall, 1.0))
        gaussian = gaussian or GaussianNoise(*np.zeros((2, *shape), np.float32))
        precision = gaussian.precision.copy()
        precision.reshape(-1)[censoring.index] = censoring.sd**-2
        if gaussian.whitening is not None:
            raise RecipeError(
                "A split solver cannot take saturated pixels with correlated noise. Use --solver "
                "kinetic, ula, pmyula, skrock or fista, or give --saturation none."
            )
        gaussian = replace(gaussian, precision=precision)
    step = gaussian_step(shape, gaussian, posterior.blur, coupling, independent=not sampling)
    return Splitting(splits, step, shown)


def noise_sd(posterior: Posterior, quantile: float) -> float:
    """Over the observed pixels, as a change in the blurred image."""
    information = posterior.noise.information(posterior.blurred(posterior.start))
    seen = information[posterior.noise.seen]
    return float(np.quantile(seen**-0.5, quantile)) if seen.size else 1.0


def _needs_iterations(posterior: Posterior, splits: list[Split], coupling: Array | float) -> bool:
    noise = posterior.noise
    assert isinstance(noise, GaussianNoise)
    if noise.whitening is not None or noise.uniform_precision is not None:
        return False
    pixelwise = all(isinstance(split.operator, Identity) for split in splits)
    return posterior.blur is not None or np.ndim(coupling) > 0 or not pixelwise
