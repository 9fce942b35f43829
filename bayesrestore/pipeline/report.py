"""The content of report.json, and the one-line verdict."""

import math
import platform
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numba
import numpy as np

from bayesrestore import __version__
from bayesrestore.inference.diagnostics import Diagnostics, worst
from bayesrestore.pipeline.bounds import STATEMENT
from bayesrestore.pipeline.misfit import judge_misfit
from bayesrestore.pipeline.observation import Remarks
from bayesrestore.pipeline.solve import Record
from bayesrestore.recipe.schema import Recipe

REPORT_VERSION = 1
NOTABLY_STUCK = 0.02  # share of the pixels
OTHER_SOLVERS_KEYS = ("rho", "alpha", "split", "stages", "prox_iterations")


def run_report(records: Sequence[Record], recipe: Recipe, remarks: Remarks) -> dict[str, Any]:
    """The part that any task shares. The slowest of the records speaks for all."""
    sampled = [record.diagnostics for record in records if record.diagnostics is not None]
    found = worst(sampled) if sampled else None
    converged = all(record.converged for record in records)
    longest = max(records, key=lambda record: record.iterations)
    if longest.details.get("approximate") and "rho" in longest.details:
        remarks.note(
            f"The posterior is approximate: {recipe.solver.name} splits it at rho = "
            f"{longest.details['rho']:.3g}. A smaller solver.rho is more exact, and slower."
        )
    verdict = _verdict(found, converged, longest.iterations, recipe)
    if not converged:
        remarks.warn(verdict)
    elif found and found.stuck > NOTABLY_STUCK:
        remarks.warn(
            f"The chains still disagree on {found.stuck:.0%} of the pixels, whose intervals are "
            "too narrow. A higher --ess helps."
        )
    return {
        "version": REPORT_VERSION,
        "task": recipe.task,
        "solver": recipe.solver.name,
        "estimate": "mmse" if found else "map",
        "level": recipe.level if found else None,
        "iterations": longest.iterations,
        "burn_in": longest.burn_in,
        "converged": converged,
        "capped": not converged and recipe.solver.iterations is None,
        "ess": found and found.ess,
        "ess_mean": found and found.ess_mean,
        "ess_variance": found and found.ess_variance,
        "rhat": found.rhat if found and math.isfinite(found.rhat) else None,
        "solver_details": longest.details,
        "seed": recipe.seed,
        "verdict": verdict,
        "notes": remarks.notes,
        "warnings": remarks.warnings,
        "versions": {
            "bayesrestore": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "numba": numba.__version__,
        },
    }


def image_report(records: Sequence[Record], recipe: Recipe, remarks: Remarks) -> dict[str, Any]:
    weight = None if recipe.prior.weight == "auto" else recipe.prior.weight
    report: dict[str, Any] = {"prior": recipe.prior.name, "weight": weight}
    if recipe.prior.calibrated:
        report["bounds_correction"] = STATEMENT
    if recipe.prior.name == "denoiser":
        report |= {"denoiser": recipe.denoiser.name, "device": recipe.device}
    elif recipe.device != "cpu":
        report["device"] = recipe.device
    report |= {"psf": recipe.psf, "psf_error": recipe.psf_error, "transfer": recipe.transfer}
    noise = recipe.noise
    if recipe.task == "poisson":
        camera = {"gain": noise.gain, "offset": noise.offset, "read_noise": noise.read_noise}
        report |= {"sigma": None} | camera
    else:
        report["sigma"] = None if noise.variance or noise.inverse_variance else noise.sigma
    if recipe.solver.name == "kinetic":
        for key in OTHER_SOLVERS_KEYS:
            if getattr(recipe.solver, key) is not None:
                remarks.note(f"The solver kinetic ignores solver.{key}. See --solver.")
    if misfits := [record.misfit for record in records if record.misfit is not None]:
        report["misfit"], warnings = judge_misfit(misfits, blurred=bool(recipe.psf))
        remarks.warn(*warnings)
    energies = [r.energies for r in records if r.energies is not None and r.energies.size]
    if energies:
        report["energy_threshold"] = _energy_threshold(energies, recipe.level)
    return run_report(records, recipe, remarks) | report


def _energy_threshold(energies: list[Any], level: float) -> float:
    """The joint credibility region holds the images whose potential is at most this.

    The potential sums over many pixels, so it is Gaussian, and independent pieces add.
    """
    spread = math.sqrt(sum(each.var() for each in energies))
    return float(sum(each.mean() for each in energies) + NormalDist().inv_cdf(level) * spread)


def _verdict(found: Diagnostics | None, converged: bool, iterations: int, recipe: Recipe) -> str:
    fixed = recipe.solver.iterations is not None
    if found is None:
        if converged:
            return f"Converged after {iterations} iterations. This solver gives no intervals."
        setting = "--iterations" if fixed else "solver.max_iterations"
        return f"Still changing after {iterations} iterations. Raise {setting}."
    draws = "draw" if round(found.ess) == 1 else "draws"
    worth = f"{iterations} steps are worth {found.ess:.0f} independent {draws}"
    if math.isfinite(found.rhat):
        worth += f" (R-hat {found.rhat:.2f})"
    if converged:
        return f"Converged: {worth}."
    remedy = (
        "Raise --iterations, or drop it to let the run decide"
        if fixed
        else f"Allow more with --set solver.max_iterations={4 * iterations}, or lower --ess"
    )
    return f"Not converged, so the intervals are not reliable: {worth}. {remedy}."
