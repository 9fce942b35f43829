"""ELSA's partially collapsed sweep, one small cell of the grid at a time.

The fluxes of a cell's sources are integrated out while sources are born, die, move and are
resized, and are then drawn afresh. Sources outside the cell stay as they are, so a move costs the
same however many the image has. The whole visit is reversible under a Gaussian likelihood, so one
Metropolis test makes it exact for photon counts and saturated pixels too.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.elsa_cell import (
    NOBODY,
    Cell,
    Population,
    copy_row,
    draw_fluxes,
    empty_cell,
    log_evidence,
    measure,
    overwrite,
)
from bayesrestore.kernels.elsa_light import (
    COLUMNS,
    MIXING,
    RUNG,
    Data,
    Stamps,
    Triple,
    add_light,
    collect_excess,
)
from bayesrestore.kernels.jit import kernel

Integers = NDArray[np.int64]

LEAST_MOVES, MOVES_FOR_EACH_SOURCE, MOST_MOVES = 3, 16, 64
BIRTH = DEATH = 0.25
RESIZE = 0.1  # the rest are shifts


class Moves(NamedTuple):
    """How proposals are made."""

    cell: Triple  # its sides, in pixels
    attention: Array  # flat: roughly each pixel's chance of a source, and never zero
    widths: Array  # of the PSF along each axis, in pixels
    flux_sd: float  # of a lone faint source
    births: bool  # off only while the start is being found
    tested: bool  # whether the Gaussian likelihood needs correcting


class _Region(NamedTuple):
    """The pixels of one cell."""

    home: int
    homes: Integers  # (axis, pixel): what each coordinate adds to the number of its cell
    pixels: Integers
    attention: Array  # cumulative over `pixels`


@kernel
def sweep(
    sources: Array,
    residual: Array,
    stamps: Stamps,
    data: Data,
    population: Population,
    moves: Moves,
    rng: np.random.Generator,
) -> Array:
    """Visit each cell of a randomly shifted tiling. Updates `residual`; returns the new sources."""
    grid, sides = stamps.grid, moves.cell
    homes, shifts, cells = np.empty((3, max(grid)), np.int64), np.empty(3, np.int64), 1
    for axis in range(2, -1, -1):
        shifts[axis] = int(rng.random() * grid[axis])
        for pixel in range(grid[axis]):
            homes[axis, pixel] = (pixel - shifts[axis]) % grid[axis] // sides[axis] * cells
        cells *= (grid[axis] + sides[axis] - 1) // sides[axis]
    first, following = np.full(cells, -1), np.empty(len(sources), np.int64)  # linked lists
    for j in range(len(sources)):
        home = _home_of(sources, j, stamps, homes)
        following[j], first[home] = first[home], j

    volume = sides[0] * sides[1] * sides[2]
    pixels, attention = np.empty(volume, np.int64), np.empty(volume)
    cell, canvas = empty_cell(2 * MOST_MOVES, stamps.table.shape[1]), np.zeros(len(residual))
    old = np.empty((len(sources), COLUMNS))
    result, total = np.empty((len(sources) + cells * MOST_MOVES, COLUMNS)), 0
    for home in range(cells):
        count, j = 0, first[home]
        while j >= 0:
            copy_row(sources, j, old, count)
            count, j = count + 1, following[j]
        if count + MOST_MOVES >= len(cell.sources):
            cell = empty_cell(2 * count + MOST_MOVES, stamps.table.shape[1])
        size = _list_pixels(home, shifts, grid, moves, pixels, attention)
        region = _Region(home, homes, pixels[:size], attention[:size])
        new = _visit(
            old[:count], region, cell, canvas, residual, stamps, data, population, moves, rng
        )
        for j in range(len(new)):
            copy_row(new, j, result, total + j)
        total += len(new)
    return result[:total].copy()


@kernel
def _home_of(sources: Array, j: int, stamps: Stamps, homes: Integers) -> int:
    home = 0
    for axis in range(3):
        home += homes[axis, int(sources[j, axis]) // stamps.phases[axis]]
    return home


@kernel
def _list_pixels(
    home: int, shifts: Integers, grid: Triple, moves: Moves, pixels: Integers, attention: Array
) -> int:
    (nz, ny, nx), (sz, sy, sx), wanted = grid, moves.cell, moves.attention
    rest, x0 = divmod(home, (nx + sx - 1) // sx)
    z0, y0 = divmod(rest, (ny + sy - 1) // sy)
    count, total = 0, 0.0
    for z in range(z0 * sz + shifts[0], min(z0 * sz + sz, nz) + shifts[0]):
        for y in range(y0 * sy + shifts[1], min(y0 * sy + sy, ny) + shifts[1]):
            row = (z % nz * ny + y % ny) * nx
            for x in range(x0 * sx + shifts[2], min(x0 * sx + sx, nx) + shifts[2]):
                pixel = row + (x - nx if x >= nx else x)
                total += wanted[pixel]
                pixels[count], attention[count] = pixel, total
                count += 1
    return count


@kernel
def _visit(
    old: Array,
    region: _Region,
    cell: Cell,
    canvas: Array,
    residual: Array,
    stamps: Stamps,
    data: Data,
    population: Population,
    moves: Moves,
    rng: np.random.Generator,
) -> Array:
    sources, scratch, count = cell.sources, cell.pixels[-1], len(old)
    add_light(stamps, old, 1.0, residual, scratch)
    for j in range(count):
        copy_row(old, j, sources, j)
        measure(cell, j, stamps, data.weight, residual, canvas)
    evidence, expected = log_evidence(cell, count, NOBODY, population), region.attention[-1]
    for _ in range(int(min(LEAST_MOVES + MOVES_FOR_EACH_SOURCE * expected, MOST_MOVES))):
        kind, gone, added, ratio = rng.random(), NOBODY, 1, 1.0
        if kind < BIRTH:
            if not moves.births:
                continue
            pixel = _place_at_random(sources, count, region, stamps, rng)
            _draw_size(sources, count, population, rng)
            ratio = population.odds * expected / moves.attention[pixel] / (count + 1)
        elif count == 0:
            continue
        else:
            gone = int(rng.random() * count)
            copy_row(sources, gone, sources, count)
            if kind < BIRTH + DEATH:
                attention = moves.attention[_pixel_of(sources, gone, stamps)]
                added, ratio = 0, attention * count / (population.odds * expected)
            elif kind < BIRTH + DEATH + RESIZE:
                _draw_size(sources, count, population, rng)
            else:
                _shift(sources, count, stamps, population, moves, rng)
        if added:
            if not _is_free(sources, count, gone, region, stamps):
                continue
            measure(cell, count, stamps, data.weight, residual, canvas)
        proposed = log_evidence(cell, count + added, gone, population)
        if rng.random() < ratio * math.exp(proposed - evidence):
            evidence, count = proposed, count + added
            if gone >= 0:
                count -= 1
                overwrite(cell, gone, count)
    draw_fluxes(cell, count, population, rng)
    new = sources[:count]
    add_light(stamps, new, -1.0, residual, scratch)
    if moves.tested and count + len(old):
        add_light(stamps, new, 1.0, canvas, scratch)
        add_light(stamps, old, -1.0, canvas, scratch)
        excess = collect_excess(stamps, new, data, residual, canvas, scratch)
        excess += collect_excess(stamps, old, data, residual, canvas, scratch)
        if not rng.random() < math.exp(-excess):
            add_light(stamps, new, 1.0, residual, scratch)
            add_light(stamps, old, -1.0, residual, scratch)
            return old
    return new


@kernel
def _place_at_random(
    sources: Array, j: int, region: _Region, stamps: Stamps, rng: np.random.Generator
) -> int:
    pick, target = 0, rng.random() * region.attention[-1]
    while region.attention[pick] < target:
        pick += 1
    pixel = rest = region.pixels[pick]
    for axis in range(2, -1, -1):
        rest, along = divmod(rest, stamps.grid[axis])
        sources[j, axis] = along * stamps.phases[axis] + int(rng.random() * stamps.phases[axis])
    return pixel


@kernel
def _draw_size(sources: Array, j: int, population: Population, rng: np.random.Generator) -> None:
    rung, target = 0, rng.random() * population.shares[-1]
    while population.shares[rung] < target:
        rung += 1
    sources[j, RUNG], sources[j, MIXING] = rung, 1e-12 - math.log(1 - rng.random())


@kernel
def _shift(
    sources: Array,
    j: int,
    stamps: Stamps,
    population: Population,
    moves: Moves,
    rng: np.random.Generator,
) -> None:
    """A symmetric step, of about the uncertainty in the place of so bright a source."""
    mixing, scale = sources[j, MIXING], population.scales[int(sources[j, RUNG])]
    flux = scale * math.sqrt((population.location * mixing) ** 2 + population.spread * mixing)
    reach = min(1.5 * 5 ** rng.random() * moves.flux_sd / flux, 1.0)
    for axis in range(3):
        phases = stamps.phases[axis]
        step = max(reach * moves.widths[axis] * phases, 0.7) * rng.standard_normal()
        place = int(sources[j, axis]) + math.floor(step + 0.5)
        sources[j, axis] = place % (stamps.grid[axis] * phases)


@kernel
def _is_free(sources: Array, slot: int, gone: int, region: _Region, stamps: Stamps) -> bool:
    """Whether a proposed source lies in the cell, and in a pixel of its own."""
    pixel = _pixel_of(sources, slot, stamps)
    for j in range(slot):
        if j != gone and _pixel_of(sources, j, stamps) == pixel:
            return False
    return _home_of(sources, slot, stamps, region.homes) == region.home


@kernel
def _pixel_of(sources: Array, j: int, stamps: Stamps) -> int:
    pixel = 0
    for axis in range(3):
        pixel = pixel * stamps.grid[axis] + int(sources[j, axis]) // stamps.phases[axis]
    return pixel
