"""Write a recipe so that loading it gives the same recipe."""

from pathlib import Path

import msgspec
import yaml

from bayesrestore.recipe.build import check_settings
from bayesrestore.recipe.keys import nest, settings_of
from bayesrestore.recipe.paths import map_paths, relative_to
from bayesrestore.recipe.schema import Recipe


def dump_recipe(recipe: Recipe, folder: Path) -> str:
    """YAML for a file that will lie in `folder`. Floats keep every digit."""
    settings = check_settings(settings_of(recipe))  # also turns NumPy numbers into Python's
    settings = map_paths(settings, lambda _, path: relative_to(path, folder))
    return yaml.safe_dump(
        msgspec.to_builtins(nest(settings)), sort_keys=False, allow_unicode=True, width=2**16
    )
