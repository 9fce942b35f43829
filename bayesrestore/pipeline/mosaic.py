"""Where solved pieces go: into the whole image's maps, and onto a shelf in case of interruption."""

import threading
from pathlib import Path

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.inference.checkpoint import load_tree, save_tree
from bayesrestore.inference.diagnostics import Diagnostics
from bayesrestore.paging import ScratchArray
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.misfit import Misfit
from bayesrestore.pipeline.regions import Fluxes
from bayesrestore.pipeline.resources import Solved
from bayesrestore.pipeline.solve import Piece, Record
from bayesrestore.recipe.schema import Recipe

LARGEST_RESIDUAL = 6e4  # in float16


class Mosaic:
    """The maps lie in memory or, given a `scratch` folder, in files."""

    def __init__(self, layout: Layout, scratch: Path | None) -> None:
        self._layout, self._scratch, self._planes = layout, scratch, layout.planes
        self._stores: dict[str, Array | ScratchArray] = {}
        self._lock = threading.Lock()

    def paste(self, piece: Piece, found: dict[str, Array]) -> None:
        index = self._planes[piece.key[0]]
        with self._lock:  # one file is mapped at a time
            for name, values in found.items():
                draws = values.shape[:1] if name == "samples" else ()
                if name not in self._stores:
                    self._stores[name] = self._new(name, draws + self._layout.image.values.shape)
                whole = _opened(self._stores[name])
                if whole.dtype == np.float16:
                    values = np.clip(values, -LARGEST_RESIDUAL, LARGEST_RESIDUAL)
                for into, part in zip(whole, values, strict=False) if draws else [(whole, values)]:
                    self._layout.plane(into, index)[:, *piece.tile.core] = part

    def maps(self) -> dict[str, Array]:
        return {name: _opened(store) for name, store in self._stores.items()}

    def _new(self, name: str, shape: Shape) -> Array | ScratchArray:
        if self._scratch is None:
            return np.zeros(shape, np.float32)
        # The residual is only drawn.
        return ScratchArray(shape, np.float16 if name == "residual" else np.float32, self._scratch)


def _opened(store: Array | ScratchArray) -> Array:
    return store.mapped() if isinstance(store, ScratchArray) else store


class Shelf:
    """Finished pieces, kept so that an interrupted run need not repeat them."""

    def __init__(self, folder: Path | None, recipe: Recipe) -> None:
        self._folder, self._recipe = folder, recipe
        self._present: set[tuple[int, int]] = set()

    def get(self, piece: Piece) -> Solved | None:
        path = self._path("piece", piece)
        saved = path and load_tree(path, [Record, Diagnostics, Misfit, Fluxes])
        if not saved or saved["made_by"] != self._made_by(piece):
            return None
        self._present.add(piece.key)
        return saved["maps"], saved["record"]

    def put(self, piece: Piece, solved: Solved) -> None:
        path, chains = self._path("piece", piece), self._path("chains", piece)
        if path and chains and piece.key not in self._present:
            maps, record = solved
            save_tree(path, {"made_by": self._made_by(piece), "maps": maps, "record": record})
            chains.unlink(missing_ok=True)

    def _made_by(self, piece: Piece) -> str:
        return f"{label_of(piece, self._recipe)} {self._recipe.solver.ess}"

    def _path(self, kind: str, piece: Piece) -> Path | None:
        return self._folder and file_of(piece, kind, self._folder)


def file_of(piece: Piece, kind: str, folder: Path) -> Path:
    return folder / "{}-{}-{}.npz".format(kind, *piece.key)


def label_of(piece: Piece, recipe: Recipe) -> str:
    """What may differ between two runs of one recipe, given other memory, ranks or processors."""
    prior = piece.model.prior
    grain = f" {prior.core}" if prior.has_floor and prior.core else ""
    link = piece.model.link
    sky = f" {link.knee:.3g}" if link and link.power == 1 else ""
    return f"{piece.tile} {recipe.prior.weight}{grain}{sky}"
