"""A researcher's own code. It runs only if the command line or a caller of `restore` names it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from bayesrestore.errors import RecipeError

_MEMBER = re.compile(r"(.+\.py)(:\w+)")
# An exported torch model is a program too: torch evaluates text from the file as it loads it.
EXPORTED_SUFFIX = ".pt2"
# In the environment, so that worker processes inherit it however they are started.
_ALLOWED = "BAYESRESTORE_NAMED_CODE"
_OBJECT = "python-object-"
_objects: dict[str, Any] = {}
_numbers = count(1)


def split_member(name: str) -> tuple[str, str]:
    """`mine.py:Name` as `mine.py` and `:Name`. Any other text comes back whole."""
    found = _MEMBER.fullmatch(name)
    return (found[1], found[2]) if found else (name, "")


def is_code(name: str) -> bool:
    return name.startswith(_OBJECT) or split_member(name)[0].endswith((".py", EXPORTED_SUFFIX))


def allow(name: str) -> None:
    """Call this only with what the user typed or passed, never with the text of a recipe."""
    if is_code(name):
        os.environ[_ALLOWED] = json.dumps(sorted({*_allowed(), _file_of(name)}))


@contextmanager
def lent(value: Any) -> Iterator[str]:
    """A name that stands for an object, for the length of one restoration."""
    name = f"{_OBJECT}{next(_numbers)}"
    _objects[name] = value
    try:
        yield name
    finally:
        del _objects[name]


def allowed_file(name: str, option: str) -> Path:
    file = _file_of(name)
    if file not in _allowed():
        raise RecipeError(
            f"{name} is code, and a recipe alone never loads any. If you trust it, add "
            f"{option} {name} to the command."
        )
    if not os.path.isfile(file):  # noqa: PTH113 (never raises)
        raise RecipeError(f"{split_member(name)[0]}: no such file. Check the value of {option}.")
    return Path(file)


def load_member(name: str, option: str) -> Any:
    """The object that `name` stands for. `option` is the one that names it."""
    if name in _objects:
        return _objects[name]
    if name.startswith(_OBJECT):
        raise RecipeError(f"{name} was an object in a call of restore. Name code with {option}.")
    text, member = split_member(name)
    if not member:
        raise RecipeError(f"{name}: say what to take from it, as in {option} {name}:NAME.")
    file = allowed_file(name, option)
    try:
        module = _run(file, file.stat().st_mtime_ns)
    except Exception as error:
        raise RecipeError(
            f"{text} failed to load ({type(error).__name__}: {error}). "
            "Run it with python to see where."
        ) from error
    if not hasattr(module, member[1:]):
        raise RecipeError(f"{text} defines no {member[1:]}. Check the name after the colon.")
    return getattr(module, member[1:])


def _allowed() -> list[str]:
    return json.loads(os.environ.get(_ALLOWED, "[]"))


def _file_of(name: str) -> str:
    return os.path.realpath(split_member(name)[0])


@cache
def _run(file: Path, modified: int) -> ModuleType:
    """`modified` makes an edited file run again."""
    spec = spec_from_file_location(f"bayesrestore_plugin_{next(_numbers)}", file)
    assert spec is not None and spec.loader is not None
    # Dataclasses look their module up by name.
    module = sys.modules[spec.name] = module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # for the files beside it
    spec.loader.exec_module(module)
    return module
