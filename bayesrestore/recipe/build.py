"""From loose settings to a checked recipe."""

from collections.abc import Mapping
from typing import Any

import msgspec

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.keys import (
    KEYS,
    OPTION_KEYS,
    SECTIONS,
    find_key,
    nest,
    normalise,
    settings_of,
)
from bayesrestore.recipe.paths import VARIANT_KEYS, is_path
from bayesrestore.recipe.schema import FORMAT_VERSION, Recipe
from bayesrestore.recipe.values import describe, read_value

# Ways to say one thing. An override of one of them drops the others.
_RIVALS = (
    {"solver.ess", "solver.iterations"},
    {"noise.sigma", "noise.variance", "noise.inverse_variance"},
    {"mask", "keep"},
)


def build_recipe(settings: Mapping[str, Any]) -> Recipe:
    """Keys may be nested or dotted, and values typed or text. Raises RecipeError."""
    checked = check_settings(settings)
    for name, key in KEYS.items():
        if key.default is msgspec.NODEFAULT and "." not in name and name not in checked:
            raise RecipeError(f"the key {name!r} is missing. Set it to {describe(key)}.")
    try:
        return msgspec.convert(nest(checked), Recipe)
    except msgspec.ValidationError as error:
        raise RecipeError(str(error)) from None


def revise(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A copy of the recipe with some keys changed."""
    return build_recipe(settings_of(recipe) | check_settings(changes))


def override(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `settings`, so that a new `ess` also displaces an old `iterations`."""
    checked = check_settings(changes)
    given = {name for name, value in checked.items() if value is not None}
    displaced = {name for rivals in _RIVALS if rivals & given for name in rivals}
    kept = check_settings(settings).items()
    return {name: value for name, value in kept if name not in displaced} | checked


def is_comparison(settings: Mapping[str, Any]) -> bool:
    return any(name in VARIANT_KEYS or name.startswith("simulate.") for name in settings)


def _check_variant(key: str, item: str | Mapping[str, Any]) -> dict[str, Any]:
    """One of the `cases` or `solvers`, in which the options' short names also hold."""
    checked: dict[str, Any] = {}
    for name, value in ({"solver": item} if isinstance(item, str) else item).items():
        spelled = normalise(name)
        if spelled in VARIANT_KEYS:
            raise RecipeError(f"an item of {key} cannot hold {spelled}. Move that to the top.")
        if spelled == "label":
            checked[spelled] = str(value)
        else:
            is_section = spelled in SECTIONS
            checked |= check_settings(
                {name if is_section else OPTION_KEYS.get(spelled, name): value}
            )
    return checked


def check_settings(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The settings under their dotted keys, each value in its declared type."""
    checked: dict[str, Any] = {}
    for name, value in settings.items():
        dotted = f"{prefix}{name}"
        if isinstance(value, Mapping) and normalise(dotted) in SECTIONS:
            checked |= check_settings(value, f"{dotted}.")
            continue
        key = find_key(dotted)
        value = read_value(key, value)
        if key.name.endswith(".name") and isinstance(value, str) and not is_path(key.name, value):
            value = value.strip() if "/" in value else value.strip().lower()  # a hub name
        if key.name in VARIANT_KEYS and value is not None:
            value = [_check_variant(key.name, item) for item in value]
        if key.name == "version" and value > FORMAT_VERSION:
            raise RecipeError(
                f"the recipe has format version {value}, but this bayesrestore reads up to "
                f"{FORMAT_VERSION}. Upgrade bayesrestore."
            )
        checked[key.name] = value
    return checked
