"""From the chains' draws of the sources to a probability map, bounds and a catalogue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Table
from bayesrestore.kernels.elsa_light import FLUX, Stamps
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.base import Findings
from bayesrestore.solvers.elsa.state import SpikeState, light_of, pixels_of

# Draws of a source within this many sd of the PSF are one object. It is about half the FWHM, and
# three times the scatter of the faintest source that can be found.
OBJECT_RADIUS = 1.25
FLUX_COLUMNS = ("flux", "flux_std", "flux_lower", "flux_upper")


def summarise(
    states: Sequence[SpikeState],
    posterior: Posterior,
    stamps: Stamps,
    widths: Array,
    relief: Array,
    level: float,
    scale: float,
    listed: float,
) -> Findings:
    catalogues = [each for state in states for each in state.catalogues]
    skies = np.array([each[0] for state in states for each in state.levels])
    sources = np.concatenate(catalogues)
    draws = np.repeat(np.arange(len(catalogues)), [len(each) for each in catalogues])
    tails = np.array([1 - level, 1 + level]) / 2

    def image(flat: Array) -> Array:
        return flat.astype(np.float32).reshape(posterior.shape)

    probability = np.mean([state.visits / state.steps for state in states], axis=0)
    lower, upper = relief + _bounds(sources, draws, skies, stamps, tails)
    if posterior.nonnegative:
        lower, upper = np.maximum(lower, 0), np.maximum(upper, 0)
    table = _catalogue(sources, draws, len(skies), stamps, widths, tails, listed)
    table |= {name: scale * table[name] for name in FLUX_COLUMNS}
    for absent in "zyx"[: 4 - len(posterior.shape)]:
        del table[absent], table[f"{absent}_std"]
    return Findings(
        {"probability": image(probability)},
        {"sources": table},
        (image(lower), image(upper)),
        (
            image(relief + states[0].sky + light_of(states[0].sources, stamps)),
            image(relief + skies.mean() + light_of(sources, stamps) / len(skies)),
        ),
    )


def _bounds(
    sources: Array, draws: NDArray[np.intp], skies: Array, stamps: Stamps, tails: Array
) -> Array:
    """Each pixel's quantiles. Those of a pixel that rarely holds a source are the sky's."""
    pixels, size = pixels_of(sources, stamps), int(np.prod(stamps.grid))
    bounds = np.repeat(np.quantile(skies, tails)[:, None], size, axis=1)
    busy = np.bincount(pixels, minlength=size) > tails[0] * len(skies) / 2
    values = np.repeat(skies[None].astype(np.float32), busy.sum(), axis=0)
    rows, kept = np.cumsum(busy) - 1, busy[pixels]
    values[rows[pixels[kept]], draws[kept]] += sources[kept, FLUX]
    bounds[:, busy] = np.quantile(values, tails, axis=1)
    return bounds


def _catalogue(
    sources: Array,
    draws: NDArray[np.intp],
    count: int,
    stamps: Stamps,
    widths: Array,
    tails: Array,
    listed: float,
) -> Table:
    """One row for each object, brightest first. Its place and flux are given that it exists."""
    phases, grid = np.array(stamps.phases), np.array(stamps.grid)
    places = (sources[:, :3].astype(float) - phases // 2) / phases
    radii = np.maximum(OBJECT_RADIUS * widths, np.where(widths > 0, 1.01, 0.5))
    rows = []
    for members in _objects(
        places / radii, grid / radii, pixels_of(sources, stamps), listed * count
    ):
        present, draw = np.unique(draws[members], return_inverse=True)
        if len(present) < listed * count:
            continue
        fluxes = sources[members, FLUX].astype(float)
        flux, light = np.bincount(draw, fluxes), np.abs(fluxes) + 1e-30
        offsets = (places[members] - places[members[0]] + grid / 2) % grid - grid / 2
        centroids = np.array([np.bincount(draw, light * each) for each in offsets.T])
        centroids = centroids / np.bincount(draw, light)
        place = (places[members[0]] + centroids.mean(axis=1) + 0.5) % grid - 0.5
        # The phases round the place, which a bright source's draws do not show.
        place_sd = np.sqrt(centroids.var(axis=1) + (phases > 1) / (12 * phases**2))
        spread = flux.mean(), flux.std(), *np.quantile(flux, tails)
        shares = len(present) / count, len(members) / len(present)
        rows.append([*place[::-1], *spread, shares[0], *place_sd[::-1], shares[1]])
    names = [*"xyz", *FLUX_COLUMNS, "probability", "x_std", "y_std", "z_std", "components"]
    table = np.reshape(rows, (-1, len(names)))
    table = table[np.argsort(-np.abs(table[:, names.index("flux")]), kind="stable")]
    return dict(zip(names, table.T, strict=True))


def _objects(
    points: Array, period: Array, pixels: NDArray[np.intp], least: float
) -> list[NDArray[np.intp]]:
    """Group points into balls of radius 1, starting from the pixels that hold the most."""
    from scipy.spatial import KDTree

    points = (points % period) % period  # a tiny negative number first rounds to the period
    tree, free = KDTree(points, boxsize=period, balanced_tree=False), np.ones(len(points), bool)

    def ball(centre: Array) -> NDArray[np.intp]:
        near = np.array(tree.query_ball_point(centre, 1.0, return_sorted=True), np.intp)
        return near[free[near]]

    _, firsts, counts = np.unique(pixels, return_index=True, return_counts=True)
    objects = []
    for pick in np.argsort(-counts, kind="stable"):
        if counts[pick] < least / 50:
            break
        centre = points[firsts[pick]]
        if not free[firsts[pick]]:
            continue
        members = ball(centre)
        for _ in range(2):  # to the middle of the cloud
            offsets = (points[members] - centre + period / 2) % period - period / 2
            centre = centre + np.median(offsets, axis=0)
            members = moved if len(moved := ball(centre)) else members
        free[members] = False
        objects.append(members)
    return objects
