"""Read one value as the type that its key declares.

The key decides, not the spelling: `1e5` is a whole number for `iterations`, and `001` stays text
for `mask`.
"""

import math
import os
import re
import reprlib
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import inspect as types

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.keys import Key, alternatives
from bayesrestore.recipe.paths import WORD_KEYS

_NOTHING = {"", "~", "null", "none"}
_TRUTH_VALUES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER_WITH_COMMA = re.compile(r"[+-]?[\d.]*\d,[\d,.]+(e[+-]?\d+)?")
_SEQUENCES = (types.CollectionType, types.TupleType)


def read_value(key: Key, value: Any) -> Any:
    """`value` is text as typed, a Python or NumPy value, or a list of these."""
    try:
        return msgspec.convert(_coerce(value, key.type), key.annotation)
    except (msgspec.ValidationError, OverflowError):
        hint = ""
    except ValueError as cause:
        hint = f" {cause}"
    shown = reprlib.Repr()
    shown.maxstring = 80
    raise RecipeError(f"{key.name} must be {describe(key)}, not {shown.repr(value)}.{hint}")


def _coerce(value: Any, kind: types.Type) -> Any:
    kinds = alternatives(kind)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return _coerce_list(list(value), kinds)
    if isinstance(value, Mapping):
        return _coerce_mapping(value, kinds)
    if isinstance(value, str):
        value = _parse_text(value, kinds)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("Give a finite number.")
        if value.is_integer() and _accepts(kinds, types.IntType):
            value = int(value)
    takes_lists_only = all(isinstance(kind, (*_SEQUENCES, types.NoneType)) for kind in kinds)
    return _coerce_list([value], kinds) if takes_lists_only and value is not None else value


def _coerce_list(items: list[Any], kinds: list[types.Type]) -> list[Any]:
    for kind in kinds:
        if isinstance(kind, types.CollectionType):
            if not items:
                raise ValueError("The list is empty.")
            return [_coerce(item, kind.item_type) for item in items]
        if isinstance(kind, types.TupleType) and len(items) == len(kind.item_types):
            return list(map(_coerce, items, kind.item_types))
    return items


def _coerce_mapping(entries: Mapping[str, Any], kinds: list[types.Type]) -> Any:
    for kind in kinds:
        if isinstance(kind, types.DictType):
            return {name: _coerce(value, kind.value_type) for name, value in entries.items()}
    return entries


def _parse_text(text: str, kinds: list[types.Type]) -> Any:
    word = text.strip().lower()
    for kind in kinds:
        if isinstance(kind, types.LiteralType):
            for choice in kind.values:
                if str(choice).lower() == word:
                    return choice
    if word in _NOTHING and _accepts(kinds, types.NoneType):
        return None
    if word in _TRUTH_VALUES and _accepts(kinds, types.BoolType):
        return _TRUTH_VALUES[word]
    if _accepts(kinds, types.IntType, types.FloatType):
        number = word.replace("−", "-").replace(".inf", "inf").replace(".nan", "nan")
        for parse in (int, float):  # int first, because a float would round a long seed
            try:
                return parse(number)
            except ValueError:
                continue
        if _NUMBER_WITH_COMMA.fullmatch(number):
            raise ValueError(
                "Write decimals with a point and thousands without a mark. For one value a "
                "channel, repeat the option or write a list such as [1.5, 2]."
            )
    if not word:
        raise ValueError("The value is empty.")
    return "auto" if word == "auto" else text


def _accepts(kinds: list[types.Type], *wanted: type) -> bool:
    return any(isinstance(kind, wanted) for kind in kinds)


def describe(key: Key) -> str:
    """What a key accepts, such as "a number above 0 or auto"."""
    if key.name in WORD_KEYS:
        text = ["text"]
    elif key.name.endswith((".name", "psf")):
        text = ["a name", "a file"]
    else:
        text = ["auto", "a file"] if key.default == "auto" else ["a file"]
    phrases = [phrase for member in alternatives(key.type) for phrase in _phrases(member, text)]
    return " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def _phrases(kind: types.Type, text: list[str]) -> list[str]:
    match kind:
        case types.IntType() | types.FloatType():
            bounds = {"above": kind.gt, "from": kind.ge, "below": kind.lt, "up to": kind.le}
            limits = " and ".join(f"{word} {at:g}" for word, at in bounds.items() if at is not None)
            noun = "a whole number" if isinstance(kind, types.IntType) else "a number"
            return [f"{noun} {limits}".strip()]
        case types.LiteralType():
            return [str(choice) for choice in kind.values]
        case types.BoolType():
            return ["true", "false"]
        case types.StrType():
            return text
        case types.TupleType():
            return [f"a list of {len(kind.item_types)} values"]
        case types.CollectionType():
            return ["a list"]
        case types.NoneType():
            return []
    return ["a mapping"]
