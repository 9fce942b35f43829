"""The illustration: a mixture of 2-D Gaussians, between whose modes only the jumps can cross."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bayesrestore.applications.common import Run, each_alone, write_columns, write_verdict
from bayesrestore.applications.nonlinear.figure import draw_mixture
from bayesrestore.applications.nonlinear.forward import Box
from bayesrestore.applications.nonlinear.noise import Pixels
from bayesrestore.applications.nonlinear.sampler import MalaWithJumps
from bayesrestore.applications.nonlinear.spatial import spatial_prior
from bayesrestore.arrays import Array
from bayesrestore.inference.chains import Subject
from bayesrestore.recipe.schema import Recipe

COLUMNS = ("weight", "x", "y", "sd_x", "sd_y", "correlation")
MOST_COMPONENTS = 100
_JUMP_SHARE, _TRIES, _KEPT_DRAWS = 0.5, 50, 2000


class Mixture:
    """From rows of COLUMNS. Its box reaches 5 sd beyond every component."""

    def __init__(self, rows: Array) -> None:
        self.weights, self.means, sds = rows[:, 0] / rows[:, 0].sum(), rows[:, 1:3], rows[:, 3:5]
        lower, upper = (self.means - 5 * sds).min(axis=0), (self.means + 5 * sds).max(axis=0)
        self.box = Box(["x", "y"], lower, upper)
        correlations = np.eye(2) + rows[:, 5, None, None] * (1 - np.eye(2))
        self.covariances = correlations * sds[:, :, None] * sds[:, None, :]
        self.precisions = np.linalg.inv(self.covariances)
        self.log_heights = np.log(self.weights) + np.log(np.linalg.det(self.precisions)) / 2

    def components(self, points: Array) -> tuple[Array, Array, Array]:
        """The potential, each component's share of the density, and each one's own gradient."""
        offsets = self.box.values(points)[:, None] - self.means
        slopes = offsets[..., :1] * self.precisions[:, 0] + offsets[..., 1:] * self.precisions[:, 1]
        logs = self.log_heights - np.einsum("nkd,nkd->nk", offsets, slopes) / 2
        top = logs.max(axis=1, keepdims=True)
        heights = np.exp(logs - top)
        total = heights.sum(axis=1, keepdims=True)
        return -(top + np.log(total))[:, 0], heights / total, slopes

    def energy(self, points: Array, pixels: Pixels) -> Array:
        return self.components(points)[0]

    def energy_and_gradient(self, points: Array, pixels: Pixels) -> tuple[Array, Array]:
        energy, shares, slopes = self.components(points)
        return energy, np.einsum("nk,nkd->nd", shares, slopes) * (self.box.upper - self.box.lower)


@dataclass(frozen=True)
class MixtureDraws:
    mixture: Mixture
    weights: Array  # as the chains found them
    errors: Array  # their Monte Carlo standard errors
    draws: Array
    report: dict[str, Any]
    recipe: Recipe

    def write(self, folder: Path, *, figure: bool = True) -> None:
        columns = {"component": range(1, len(self.weights) + 1), "weight": self.mixture.weights}
        write_columns(
            folder / "weights.csv", columns | {"found": self.weights, "error": self.errors}
        )
        write_verdict(folder, self.report, partial(draw_mixture, self) if figure else None)


def sample_mixture(mixture: Mixture, run: Run) -> MixtureDraws:
    settings, box, count = run.recipe.nonlinear, mixture.box, len(mixture.weights)
    sampler = MalaWithJumps(
        mixture,
        *spatial_prior("none", (1, 1)),
        np.ones(2),
        (mixture.means[:1] - box.lower) / (box.upper - box.lower),
        _JUMP_SHARE if settings.jump_share is None else settings.jump_share,
        settings.tries or _TRIES,
    )

    def view(points: Array) -> Array:
        return np.concatenate([box.values(points)[0], mixture.components(points)[1][0]])

    run.resolve({"solver.name": "mala-mtm"})
    # The shares are mostly 0, so one alone says little of its own autocorrelation.
    probes = [*each_alone([0, 1]), *([2 + np.arange(count)] if sampler.jump_share else [])]
    found = run.sample(sampler, Subject(view, probes, samples=_KEPT_DRAWS), threads=False)
    assert found.samples is not None
    weights = found.mean[2:]
    errors = np.sqrt(mixture.weights * (1 - mixture.weights) / found.diagnostics.ess_mean)
    visited = int(np.count_nonzero(weights > 0.01 * mixture.weights))
    tell = run.remarks.note if visited == count else run.remarks.warn
    tell(f"The chains visited {visited} of the {count} modes.")
    report = run.report(found, modes_visited=visited)
    report["metrics"] = {"largest_weight_error": float(np.abs(weights - mixture.weights).max())}
    return MixtureDraws(mixture, weights, errors, found.samples[:, :2], report, run.recipe)
