"""The sources of one cell, with their fluxes integrated out.

Given the mixing variables, the fluxes have a Gaussian prior N(m, V). With the Gram matrix G of the
sources' stamps and their scores c against the residual, the posterior has precision A = G + V⁻¹
and mean A⁻¹b, where b = c + V⁻¹m. The evidence is (bᵀA⁻¹b − mᵀV⁻¹m − log det AV) / 2.
"""

import math
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.elsa_light import COLUMNS, FLUX, MIXING, RUNG, Pixels, Stamps, cover
from bayesrestore.kernels.jit import kernel

NOBODY = cast(int, np.int64(-1))  # no slot. A literal would compile each callee a second time.


class Population(NamedTuple):
    """The prior. A source on rung r has the flux N(location·s·w, spread·s²·w), s = scales[r]."""

    odds: float  # that a pixel holds a source
    shares: Array  # of the rungs, cumulative
    scales: Array
    location: float
    spread: float


class Cell(NamedTuple):
    """Working space. The sources fill the first slots, and a proposed one takes the next."""

    sources: Array
    pixels: Pixels  # (slot, pixel of the stamp)
    numbers: NDArray[np.int64]  # of the stamps
    gram: Array
    scores: Array
    factor: Array  # the Cholesky factor L of A, then a last column L⁻¹b


@kernel
def empty_cell(slots: int, stamp_size: int) -> Cell:
    return Cell(
        np.empty((slots, COLUMNS)),
        np.empty((slots, stamp_size), np.uint32),
        np.empty(slots, np.int64),
        np.empty((slots, slots)),
        np.empty(slots),
        np.empty((slots, slots + 1)),
    )


@kernel
def measure(
    cell: Cell, slot: int, stamps: Stamps, weight: Array, residual: Array, canvas: Array
) -> None:
    """Find a slot's score, and its overlaps with the earlier ones. `canvas` is and stays zero."""
    table, pixels, gram = stamps.table, cell.pixels, cell.gram
    number = cell.numbers[slot] = cover(stamps, cell.sources, slot, pixels[slot])
    score = own = 0.0
    for i in range(table.shape[1]):
        weighted = weight[pixels[slot, i]] * table[number, i]
        score += weighted * residual[pixels[slot, i]]
        own += weighted * table[number, i]
    cell.scores[slot], gram[slot, slot] = score, own
    if slot == 0:
        return
    for i in range(table.shape[1]):
        canvas[pixels[slot, i]] = weight[pixels[slot, i]] * table[number, i]
    for other in range(slot):
        overlap, its_number = 0.0, cell.numbers[other]
        for i in range(table.shape[1]):
            overlap += canvas[pixels[other, i]] * table[its_number, i]
        gram[slot, other] = gram[other, slot] = overlap
    for i in range(table.shape[1]):
        canvas[pixels[slot, i]] = 0


@kernel
def log_evidence(cell: Cell, count: int, without: int, population: Population) -> float:
    """Of the first `count` slots, less the slot `without`. Leaves their factor in the cell."""
    sources, gram, factor = cell.sources, cell.gram, cell.factor
    last, total, row = factor.shape[1] - 1, 0.0, 0
    for j in range(count):
        if j == without:
            continue
        scale = population.scales[int(sources[j, RUNG])]
        mean = population.location * scale * sources[j, MIXING]
        variance = population.spread * scale * scale * sources[j, MIXING]
        pivot, pull = gram[j, j], cell.scores[j] - gram[j, j] * mean
        for column in range(row):
            other = column + (0 <= without <= column)
            entry = gram[j, other]
            for k in range(column):
                entry -= factor[row, k] * factor[column, k]
            entry = factor[row, column] = entry / factor[column, column]
            pivot -= entry * entry
            pull -= entry * (factor[column, last] - entry * mean)
        # `pull` is taken at the prior mean, so that a tight prior cancels before it is squared.
        pivot = max(pivot, 0.0)
        precision = pivot + 1 / variance
        factor[row, row] = math.sqrt(precision)
        factor[row, last] = (pull + precision * mean) / factor[row, row]
        total += pull * pull / precision + mean * (2 * pull + pivot * mean)
        total -= math.log1p(pivot * variance)
        row += 1
    return total / 2


@kernel
def draw_fluxes(cell: Cell, count: int, population: Population, rng: np.random.Generator) -> None:
    log_evidence(cell, count, NOBODY, population)
    sources, factor = cell.sources, cell.factor
    for j in range(count - 1, -1, -1):
        flux = factor[j, factor.shape[1] - 1] + rng.standard_normal()
        for later in range(j + 1, count):
            flux -= factor[later, j] * sources[later, FLUX]
        sources[j, FLUX] = flux / factor[j, j]


@kernel
def overwrite(cell: Cell, slot: int, last: int) -> None:
    """Remove a source by moving the last one into its slot."""
    gram, pixels = cell.gram, cell.pixels
    copy_row(cell.sources, last, cell.sources, slot)
    for i in range(pixels.shape[1]):
        pixels[slot, i] = pixels[last, i]
    cell.numbers[slot], cell.scores[slot] = cell.numbers[last], cell.scores[last]
    for other in range(last):
        gram[slot, other] = gram[other, slot] = gram[last, other]
    gram[slot, slot] = gram[last, last]


@kernel
def copy_row(origin: Array, row: int, target: Array, its_row: int) -> None:
    for column in range(COLUMNS):
        target[its_row, column] = origin[row, column]
