"""The schema as a flat table of dotted keys, such as `solver.ess`."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import inspect as types

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.schema import Recipe


@dataclass(frozen=True)
class Key:
    name: str
    annotation: Any
    type: types.Type
    default: Any  # msgspec.NODEFAULT where the key is required
    description: str


def alternatives(kind: types.Type) -> list[types.Type]:
    """The members of a union, without their annotations."""
    if isinstance(kind, types.Metadata):
        return alternatives(kind.type)
    if isinstance(kind, types.UnionType):
        return [member for part in kind.types for member in alternatives(part)]
    return [kind]


def _keys_of(section: types.StructType, prefix: str = "") -> Iterator[Key]:
    for field, declared in zip(section.fields, msgspec.structs.fields(section.cls), strict=True):
        name = prefix + field.name
        inner = [kind for kind in alternatives(field.type) if isinstance(kind, types.StructType)]
        if inner:
            yield from _keys_of(inner[0], f"{name}.")
            continue
        notes = getattr(field.type, "extra_json_schema", None) or {}
        has_factory = field.default_factory is not msgspec.NODEFAULT
        default = field.default_factory() if has_factory else field.default
        yield Key(name, declared.type, field.type, default, notes.get("description", ""))


def _option_keys() -> dict[str, str]:
    endings = Counter(name.rpartition(".")[2] for name in KEYS)
    options = {}
    for name in KEYS:
        section, _, ending = name.rpartition(".")
        if ending == "name":
            options[section] = name
        elif not section or endings[ending] == 1:
            options[ending] = name
    return options


_ROOT = types.type_info(Recipe)
assert isinstance(_ROOT, types.StructType)

KEYS = {key.name: key for key in _keys_of(_ROOT)}
SECTIONS = {name.rpartition(".")[0] for name in KEYS} - {""}

# The short names of options and keyword arguments: sigma is noise.sigma, prior is prior.name.
OPTION_KEYS = _option_keys()


def normalise(name: str) -> str:
    """`Read-Noise` is `read_noise`."""
    return re.sub(r"[-\s]", "_", name.strip().lower())


def find_key(name: str) -> Key:
    """The key of this dotted name. A section stands for its `name`, as in `prior: tv`."""
    spelled = normalise(name)
    for candidate in (spelled, f"{spelled}.name"):
        if candidate in KEYS:
            return KEYS[candidate]
    if spelled in SECTIONS:
        first = next(key for key in KEYS if key.startswith(f"{spelled}.")).rpartition(".")[2]
        raise RecipeError(f"{name} holds keys, not one value. Write {name}: {{{first}: ...}}.")
    raise RecipeError(f"unknown key {name[:60]!r}. The nearest valid key is {_nearest(spelled)!r}.")


def _nearest(name: str) -> str:
    section, _, ending = name[:60].rpartition(".")

    def likeness(candidate: str) -> float:
        its_section, _, its_ending = candidate.rpartition(".")
        ratio = difflib.SequenceMatcher(None, ending, its_ending).ratio()
        return ratio + 0.15 * (its_section == section)

    return max([*KEYS, *sorted(SECTIONS)], key=likeness)


def settings_from_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Turn short names (sigma, weight, ess) into keys, and drop the options left at None."""
    return {
        OPTION_KEYS.get(normalise(name), name): value
        for name, value in options.items()
        if value is not None
    }


def settings_of(recipe: Recipe) -> dict[str, Any]:
    """Every key that is set, by its dotted name."""
    settings = {}
    for name in KEYS:
        value: Any = recipe
        for part in name.split("."):
            value = getattr(value, part, None)
        if value is not None:
            settings[name] = value
    return settings


def nest(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as nested sections."""
    tree: dict[str, Any] = {}
    for name, value in settings.items():
        *sections, ending = name.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[ending] = value
    return tree
