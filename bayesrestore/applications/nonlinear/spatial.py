"""Spatial priors, each a sum over pairs of pixels: Σ_d Σ_{n,j} c_nj ψ(κ_d (θ_nd − θ_jd))."""

from typing import NamedTuple

import numpy as np

from bayesrestore.applications.nonlinear.noise import Pixels
from bayesrestore.arrays import Array, Shape

PRIORS = ("gradient", "laplacian", "tv", "none")
_AT_ONCE = 4096  # pixels, so that their candidates stay small in memory


class Pairs(NamedTuple):
    """Each pixel's partners, in rows of one length. A weight of 0 pads a row."""

    partners: Pixels
    weights: Array  # c
    is_tv: bool  # ψ(s) = √(s² + ¼) in place of s² / 2


def spatial_prior(name: str, shape: Shape) -> tuple[Pairs, list[Pixels]]:
    """Also the colours: groups of pixels of which no two are partners."""
    rows, columns = np.indices(shape).reshape(2, -1)
    reach = {"none": 0, "laplacian": 2}.get(name, 1)
    span = range(-reach, reach + 1)
    offsets = [(i, j) for i in span for j in span if 0 < abs(i) + abs(j) <= reach]

    def inside(i: int, j: int) -> Array:
        return 1.0 * (
            (rows + i >= 0) & (rows + i < shape[0]) & (columns + j >= 0) & (columns + j < shape[1])
        )

    def degree(i: int, j: int) -> Array:
        return inside(i - 1, j) + inside(i + 1, j) + inside(i, j - 1) + inside(i, j + 1)

    partners = np.zeros((len(rows), len(offsets)), np.intp)
    weights = np.zeros(partners.shape)
    for k, (i, j) in enumerate(offsets):
        partners[:, k] = np.where(inside(i, j), (rows + i) * shape[1] + columns + j, 0)
        weights[:, k] = inside(i, j)
        if name == "laplacian":  # minus the entries of L², L being the lattice's Laplacian
            adjacent = abs(i) + abs(j) == 1
            weights[:, k] *= degree(0, 0) + degree(i, j) if adjacent else -2 if i and j else -1
    # The Laplacian ties pixels two apart, so a checkerboard would not do for it.
    colour = (rows + 2 * columns) % 5 if reach == 2 else (rows + columns) % (reach + 1)
    groups = [np.flatnonzero(colour == each) for each in np.unique(colour)]
    parts = [part for g in groups for part in np.array_split(g, -(-len(g) // _AT_ONCE))]
    return Pairs(partners, weights, name == "tv"), parts
