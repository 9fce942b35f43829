"""Write a recipe so that loading it gives the same recipe."""

from pathlib import Path

import msgspec
import yaml

from bayesrestore.recipe.applications import APPLICATIONS
from bayesrestore.recipe.build import check_settings
from bayesrestore.recipe.keys import KEYS, nest, settings_of
from bayesrestore.recipe.paths import map_paths, relative_to
from bayesrestore.recipe.schema import Recipe


def dump_recipe(recipe: Recipe, folder: Path) -> str:
    """YAML for a file that will lie in `folder`. Floats keep every digit."""
    settings = check_settings(settings_of(recipe))  # also turns NumPy numbers into Python's
    if recipe.task in APPLICATIONS:  # most defaults are about images, and would only confuse
        settings = {
            name: value
            for name, value in settings.items()
            if value != KEYS[name].default or name in ("version", "level", "seed")
        }
    settings = map_paths(settings, lambda _, path: relative_to(path, folder))
    return yaml.safe_dump(
        msgspec.to_builtins(nest(settings)), sort_keys=False, allow_unicode=True, width=2**16
    )
