"""The files that go with an input: PSFs, masks, noise maps and truths."""

import os
from functools import cache
from pathlib import Path, PurePosixPath

from bayesrestore.batch.sources import Source, images_in
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.read import result_name
from bayesrestore.recipe.build import build_recipe
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.paths import map_paths, paths_in
from bayesrestore.recipe.schema import Recipe


def companions_of(recipe: Recipe) -> list[str]:
    """Their paths. Raises RecipeError if one is missing, since every input would then fail."""
    named = [(key, path) for key, path in paths_in(settings_of(recipe)) if key != "input"]
    for key, path in named:
        if not os.path.exists(path):  # noqa: PTH110 (unlike Path.exists, it never raises)
            remedy = f"Check the value of {key}."
            if key == "psf" and path.replace(".", "", 1).isdecimal():
                remedy = f"For a Gaussian blur whose sd is {path} pixels, write gaussian:{path}."
            raise RecipeError(f"{path}: no such file or folder. {remedy}")
    among_the_images = [
        str(file)
        for key, path in named
        for name, files in _index(Path(path)).items()
        if name.endswith(_role_endings(key))
        for file in files
    ]
    return [path for _, path in named] + among_the_images


def _role_endings(key: str) -> tuple[str, ...]:
    return tuple(mark + key.rpartition(".")[2] for mark in "_-.")


class Matcher:
    """Where a recipe names a folder, finds the file in it that is named like an input."""

    def __init__(self, recipe: Recipe) -> None:
        self._settings = settings_of(recipe)
        self._index = cache(_index)

    def recipe_for(self, source: Source) -> Recipe:
        def match(key: str, path: str) -> str:
            is_folder = key != "input" and not key.endswith(".name") and Path(path).is_dir()
            return str(self._match(key, Path(path), source)) if is_folder else path

        return build_recipe(map_paths(self._settings | {"input": str(source.path)}, match))

    def _match(self, key: str, folder: Path, source: Source) -> Path:
        stem, role = result_name(source.path), key.rpartition(".")[2]
        # A name with the role comes first, so that masks may lie among their images.
        names = [stem + ending for ending in (*_role_endings(key), "")]
        for place in (folder / PurePosixPath(source.name).parent, folder):
            for name in names:
                found = self._index(place).get(name.casefold(), [])
                found = [path for path in found if path.resolve() != source.path.resolve()]
                exact = [path for path in found if path.name == source.path.name] or found
                if len(exact) == 1:
                    return exact[0]
                if exact:
                    raise InputError(
                        f"{source.label}: both {exact[0]} and {exact[1]} could be its {role}. "
                        "Remove one."
                    )
        raise InputError(
            f"{source.label}: {folder} has no {role} for it. Add an image named {stem} or "
            f"{stem}_{role} there."
        )


def _index(folder: Path) -> dict[str, list[Path]]:
    index: dict[str, list[Path]] = {}
    for path in images_in(folder) if folder.is_dir() else []:
        index.setdefault(result_name(path).casefold(), []).append(path)
    return index
