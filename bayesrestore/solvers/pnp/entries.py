"""The solvers whose prior is a denoiser, from a recipe."""

import math
from dataclasses import replace

import numpy as np

from bayesrestore.denoisers.base import Denoiser
from bayesrestore.errors import RecipeError
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.denoiser import DenoiserPrior, data_range
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.abilities import require_stable
from bayesrestore.solvers.base import Entry, Solver
from bayesrestore.solvers.gaussian.conditional import DataConditional
from bayesrestore.solvers.pnp.diffusion import Ddrm, Mcg, ScoreSde
from bayesrestore.solvers.pnp.gibbs import CALLS, REFLECTION, PnpSgs
from bayesrestore.solvers.pnp.langevin import PnpUla
from bayesrestore.solvers.pnp.optimisers import HalfQuadratic, PnpAdmm
from bayesrestore.solvers.pnp.reverse import spaced_levels
from bayesrestore.solvers.scales import Scales
from bayesrestore.solvers.splitting.image import noise_sd

# Noise levels are shares of the image's range, as their authors state them for 8-bit images.
FIRST_LEVEL = 49 / 255
ADMM_LEVEL, ADMM_ROUNDS, NOISY_WEIGHT = 8 / 255, 30, 2.0
DPIR_LEVEL, DPIR_ROUNDS, DPIR_WEIGHT = 2.55 / 255, 8, 0.23
ULA_LEVEL, ULA_STEP = 5 / 255, 0.33
DIFFUSION_LEAST_LEVEL, DIFFUSION_STEPS = 0.005, 100


def _prior(posterior: Posterior) -> DenoiserPrior:
    assert isinstance(posterior.prior, DenoiserPrior)
    return posterior.prior


def _denoiser(posterior: Posterior, share: float = 1.0) -> Denoiser:
    """For the prior at that share of its weight."""
    prior = _prior(posterior)
    return replace(prior, weight=share * prior.weight).denoiser_for(posterior.start)


def _for_chains(posterior: Posterior) -> Denoiser:
    return _denoiser(posterior, _prior(posterior).denoiser.chain_weight)


def _span(posterior: Posterior) -> float:
    return data_range(posterior.start)[1]


def _given_rho(recipe: Recipe, scale: float) -> float | None:
    return recipe.solver.rho and recipe.solver.rho / scale


def _falling(
    posterior: Posterior, share: float, least: float, last: float | None, count: int
) -> list[float]:
    """The ρ at which the denoiser's level falls to the noise's, or to `least` of the range."""
    span, root = _span(posterior), math.sqrt(share)
    last = last or max(least * span, noise_sd(posterior, 0.5)) / root
    return np.geomspace(last, max(FIRST_LEVEL * span / root, last), count)[::-1].tolist()


def _pnp_admm(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    # A weakened denoiser must still remove the noise that the blur's adjoint lets through.
    passed = 1.0 if posterior.blur is None else math.sqrt(posterior.blur.power.mean())
    # Where the noise rivals the image's range, a weak prior leaves blotches.
    least = min(NOISY_WEIGHT * noise_sd(posterior, 0.5) / _span(posterior), 1.0)
    share = passed + (1 - passed) * max(_prior(posterior).denoiser.mode_weight, least)
    rounds = recipe.solver.iterations or ADMM_ROUNDS
    count = min(rounds, ADMM_ROUNDS) * 2 // 3 + 1
    rhos = _falling(posterior, share, ADMM_LEVEL, _given_rho(recipe, scale), count)
    rhos += rhos[-1:] * (rounds - count)
    return PnpAdmm(DataConditional(posterior), _denoiser(posterior, share), rhos, scale)


def _dpir(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    rounds, last = recipe.solver.iterations or DPIR_ROUNDS, _given_rho(recipe, scale)
    rhos = _falling(posterior, DPIR_WEIGHT, DPIR_LEVEL, last, rounds)
    return HalfQuadratic(DataConditional(posterior), _denoiser(posterior, DPIR_WEIGHT), rhos, scale)


def _pnp_ula(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    level = _given_rho(recipe, scale) or ULA_LEVEL * _span(posterior)
    curvature = float(Scales(posterior).data.max()) + level**-2
    require_stable(recipe, 2 / curvature * scale**2)
    step = recipe.solver.step / scale**2 if recipe.solver.step else ULA_STEP / curvature
    return PnpUla(posterior, _for_chains(posterior), level, step, scale)


def _pnp_sgs(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    rho, calls = _given_rho(recipe, scale), recipe.denoiser.steps or CALLS
    reflection = REFLECTION if recipe.denoiser.reflection is None else recipe.denoiser.reflection
    return PnpSgs(DataConditional(posterior), _for_chains(posterior), rho, calls, reflection, scale)


def _steered(posterior: Posterior, recipe: Recipe, scale: float) -> Solver:
    denoiser, span = _denoiser(posterior), _span(posterior)
    steps = recipe.denoiser.steps or DIFFUSION_STEPS
    levels = spaced_levels(denoiser.top_level, DIFFUSION_LEAST_LEVEL * span, steps)
    if recipe.solver.name == "mcg":
        return Mcg(posterior, denoiser, levels, span / 2, recipe.solver.step or 1.0)
    return (Ddrm if recipe.solver.name == "ddrm" else ScoreSde)(posterior, denoiser, levels)


def require_prior(recipe: Recipe, name: str, described: str) -> None:
    if recipe.prior.name != name or recipe.prior.plus:
        raise RecipeError(
            f"The prior of {recipe.solver.name} is {described}, not {recipe.prior.name}"
            f"{' plus others' if recipe.prior.plus else ''}. Give --prior auto."
        )


def _check(recipe: Recipe) -> None:
    require_prior(recipe, "denoiser", "the denoiser that --denoiser names")
    if recipe.denoiser.steps == 1:
        raise RecipeError("A reverse diffusion of one level draws nothing. Raise denoiser.steps.")


def _check_steered(recipe: Recipe) -> None:
    _check(recipe)
    name = recipe.solver.name
    if recipe.task == "poisson" or recipe.prior.nonnegative:
        raise RecipeError(f"{name} takes neither photon counts nor x >= 0. Use --solver pnp-sgs.")
    if name == "score-sde" and recipe.psf:
        raise RecipeError("score-sde only fills in missing pixels. Use --solver pnp-sgs.")
    if name != "ddrm" and not recipe.psf and recipe.task != "inpaint":
        raise RecipeError(
            f"{name} keeps observed pixels as they are. Use --solver pnp-sgs or ddrm."
        )
    if name == "ddrm" and recipe.psf and recipe.boundary != "periodic":
        raise RecipeError(
            "ddrm needs the singular vectors of the blur. Give --boundary periodic if the image "
            "wraps around, or use --solver pnp-sgs."
        )


def _approximate(name: str, reason: str) -> tuple[str]:
    return (f"{name} is an approximate sampler, and so are its intervals: {reason}.",)


_SMOOTHED = "its prior is smoothed by rho, and is only as good as the denoiser"
_STEERED = "the data steer its draws, which do not follow a posterior"

ENTRIES = {
    "pnp-admm": Entry(_pnp_admm, "denoiser", _check),
    "dpir": Entry(_dpir, "denoiser", _check),
    "pnp-ula": Entry(_pnp_ula, "denoiser", _check, _approximate("pnp-ula", _SMOOTHED)),
    "pnp-sgs": Entry(_pnp_sgs, "denoiser", _check, _approximate("pnp-sgs", _SMOOTHED)),
} | {
    name: Entry(_steered, "denoiser", _check_steered, _approximate(name, _STEERED))
    for name in ("ddrm", "mcg", "score-sde")
}
