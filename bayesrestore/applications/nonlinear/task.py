"""`task: nonlinear`, from a cube and a table of simulations."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesrestore.applications.catalogue import Application, Findings, Request
from bayesrestore.applications.common import Run
from bayesrestore.applications.nonlinear import mixture
from bayesrestore.applications.nonlinear.forward import Grid, grid_nodes, looks_logarithmic
from bayesrestore.applications.nonlinear.invert import invert
from bayesrestore.applications.nonlinear.spatial import PRIORS
from bayesrestore.arrays import Array
from bayesrestore.errors import InputError, RecipeError, unknown_name
from bayesrestore.files.image import Image
from bayesrestore.files.read import TABLE_SUFFIXES, read_image
from bayesrestore.recipe.schema import Recipe

MOST_TRIES = 10_000
_EMPTIEST = 100  # pixels of the map for each row of a table
# FITS cards about the lines: the third axis and the unit.
_LINE_CARDS = re.compile(
    r"(C(TYPE|UNIT|RVAL|RPIX|DELT|ROTA)3|(CD|PC|PV)(3_\d+|\d+_3))[A-Z]?|WCSAXES"
)


def check(recipe: Recipe) -> None:
    if recipe.solver.name not in ("auto", "mala-mtm"):
        raise unknown_name("nonlinear solver", recipe.solver.name, ["auto", "mala-mtm"])
    if recipe.prior.name not in ("auto", *PRIORS):
        raise unknown_name("spatial prior", recipe.prior.name, PRIORS)
    if (recipe.nonlinear.tries or 0) > MOST_TRIES:
        raise RecipeError(f"nonlinear.tries is at most {MOST_TRIES}.")
    if recipe.noise.sigma == "auto" and not recipe.nonlinear.mixture:
        raise RecipeError("nonlinear needs noise.sigma: one number, one for each line, or a file.")
    if recipe.input and not (recipe.nonlinear.grid or recipe.nonlinear.mixture):
        raise RecipeError("nonlinear needs nonlinear.grid, a table of simulations.")


def run(request: Request) -> Findings:
    recipe, work = request.recipe, Run.of(request)
    if recipe.nonlinear.mixture:
        return mixture.sample_mixture(_read_mixture(request), work)
    if request.name.lower().endswith(TABLE_SUFFIXES):
        image = _read_pixels(work)
    else:
        image = read_image(request.content, name=request.name, axes=recipe.axes, hdu=recipe.hdu)
    cube = _planes(image)
    truth = None if recipe.truth is None else _planes(read_image(Path(recipe.truth)))
    result = invert(cube, _read_grid(len(cube), work), _sigma(recipe, cube), truth, work)
    return replace(result, like=_like(image, result.mean))


def _read_pixels(work: Run) -> Image:
    """A cube from a table of pixels: each one's x and y, and lines named as in the grid."""
    from bayesrestore.files.table_reader import read_table

    request, settings = work.request, work.recipe.nonlinear
    table = read_table(request.content, request.name, work.recipe.table)
    x, y = (table.column(axis, "that each row gives its pixel's x and y") for axis in "xy")
    if settings.lines:
        lines = [table.column(name, "nonlinear.lines") for name in settings.lines]
    else:
        grid = read_table(Path(settings.grid or ""), settings=work.recipe.table)
        shared = [name for name in table.columns if grid.find(name) and not table.is_text(name)]
        lines = [name for name in shared if name not in (x, y, "unnamed 1")]
    if not lines:
        raise table.error(f"no column is named like a line of the grid. {table.listing}")
    rows, columns = (_places(table.numbers(axis)) for axis in (y, x))
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    if shape[0] * shape[1] > _EMPTIEST * len(rows) or len(
        set(zip(rows, columns, strict=True))
    ) < len(rows):
        raise table.error("x and y must lie on a regular lattice, with one row for each pixel.")
    cube = np.full((len(lines), *shape), np.nan)
    cube[:, rows.astype(int), columns.astype(int)] = table.matrix(lines, gaps=True).T
    work.resolve({"nonlinear.lines": lines})
    return Image(cube, "CYX", request.name)


def _places(positions: Array) -> Array:
    """Whole steps from the lowest position, even across a gap."""
    nodes, places = grid_nodes(positions)
    gaps = np.diff(nodes)
    return np.r_[0, np.cumsum(np.rint(gaps / gaps.min(initial=np.inf)))][places]


def _planes(image: Image) -> Array:
    """With axes (plane, y, x)."""
    if image.values.ndim > 3 or not {"Y", "X"} <= set(image.axes):
        raise InputError(
            f"{image.name}: its axes are {image.axes}, but one plane a line is needed."
        )
    values = np.moveaxis(image.values, [image.axes.index(axis) for axis in "YX"], [-2, -1])
    return values.reshape(-1, *values.shape[-2:]).astype(float)


def _sigma(recipe: Recipe, cube: Array) -> Array:
    given = recipe.noise.sigma
    parts = [
        _planes(read_image(Path(each)))
        if isinstance(each, str)
        else np.full((1, *cube.shape[1:]), each)
        for each in (given if isinstance(given, list) else [given])
    ]
    if any(part.shape[1:] != cube.shape[1:] for part in parts):
        raise InputError(f"the map of sigma needs the cube's shape, {cube.shape[1:]}.")
    sigma = np.concatenate(parts)
    return sigma[0] if len(sigma) == 1 else sigma


def _read_grid(count: int, work: Run) -> Grid:
    """Unless they are named, the last `count` columns are the lines and the rest parameters."""
    from bayesrestore.files.table_reader import read_table

    settings = work.recipe.nonlinear
    table = read_table(Path(settings.grid or ""), settings=work.recipe.table)
    names, lines, logs = (
        [table.column(name, f"nonlinear.{key}") for name in getattr(settings, key) or ()]
        for key in ("parameters", "lines", "logarithmic")
    )
    rest = [name for name in table.columns if name not in (*names, *lines, "unnamed 1")]
    rest = [name for name in rest if not table.is_text(name)]
    if not lines:
        lines = rest if names else rest[-count:]
    names = names or [name for name in rest if name not in lines]
    if len(lines) != count or not names:
        raise table.error(
            f"the cube has {count} planes, but the grid has {len(lines)} lines beside "
            f"{len(names)} parameters. {table.listing} List each plane's in nonlinear.lines."
        )
    parameters = table.matrix(names)
    if settings.logarithmic is None:
        logs = [n for n, axis in zip(names, parameters.T, strict=True) if looks_logarithmic(axis)]
    try:
        grid = Grid(parameters, table.matrix(lines), names, [name in logs for name in names])
    except ValueError as cause:
        raise table.error(f"{cause}. Check nonlinear.parameters, and the table.") from None
    if (table.matrix(lines) < 0).mean() > 0.1:
        raise table.error("many lines are negative. Give intensities, not their logarithms.")
    if not settings.lines:
        work.remarks.note(f"The cube's planes are taken to be {', '.join(lines)}.")
    work.resolve({"nonlinear.parameters": names, "nonlinear.lines": lines})
    return grid


def _like(image: Image, maps: Array) -> Image:
    """The cube's format and sky coordinates, for planes that are no longer lines."""
    metadata = dict(image.metadata)
    if "fits_header" in metadata:
        header = metadata["fits_header"] = metadata["fits_header"].copy()
        for key in {key for key in header if _LINE_CARDS.fullmatch(key)}:
            header.remove(key, remove_all=True)
        metadata["fits_degenerate_axes"] = ()
    spacing = {axis: size for axis, size in image.spacing.items() if axis in "YX"}
    return replace(image, values=maps, axes="CYX", unit="", spacing=spacing, metadata=metadata)


def _read_mixture(request: Request) -> mixture.Mixture:
    from bayesrestore.files.table_reader import read_table

    table = read_table(request.content, request.name, request.recipe.table)
    rows = table.matrix([table.column(name, "the mixture's table") for name in mixture.COLUMNS])
    valid = (rows[:, [0, 3, 4]] > 0).all() and (np.abs(rows[:, 5]) < 1).all()
    if not valid or len(rows) > mixture.MOST_COMPONENTS:
        raise table.error(
            f"a mixture has up to {mixture.MOST_COMPONENTS} rows, with positive weights and sds, "
            "and correlations between -1 and 1."
        )
    return mixture.Mixture(rows)


_KEYS = ("nonlinear.", "noise.sigma", "prior.name", "prior.weight", "truth", "axes", "hdu")
APPLICATION = Application(run, _KEYS, check)
