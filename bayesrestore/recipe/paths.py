"""Which values of a recipe name files, and how they are written from another folder."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import inspect as types

from bayesrestore.optics.names import is_named_psf
from bayesrestore.plugins import split_member
from bayesrestore.recipe.applications import APPLICATION_WORDS
from bayesrestore.recipe.keys import KEYS, alternatives

STANDARD_STREAM = "-"

# Free text names a file, except under these keys.
WORD_KEYS = APPLICATION_WORDS | {
    "label",
    "prior.wavelet",
    "aperture",
    "axes",
    "crop",
    "device",
    "hdu",
    "solver.name",
}
# Lists whose items hold further recipe keys.
VARIANT_KEYS = ("cases", "solvers")
# `vae:faces.safetensors` names a kind of prior, then its file. One letter would be a drive.
KIND_OF_FILE = re.compile(r"[A-Za-z]{2,}:(?=.)")
# A denoiser such as `google/ddpm-cifar10-32`, unless a folder has that name.
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.py)(?<!\.pt2)")


def is_path(key: str, value: Any) -> bool:
    if not isinstance(value, str) or key in WORD_KEYS:
        return False
    if key == "input":
        return value != STANDARD_STREAM
    if key == "denoiser.name" and HUB_NAME.fullmatch(value):
        return os.path.isdir(value)  # noqa: PTH112 (never raises)
    if key.endswith(".name"):  # a word, or the file of something trained
        return bool(KIND_OF_FILE.match(value)) or any(mark in value for mark in "./\\")
    if key.endswith("psf") and is_named_psf(value):
        return False
    kinds = alternatives(KEYS[key].type)
    choices = {
        word for kind in kinds if isinstance(kind, types.LiteralType) for word in kind.values
    }
    return value not in {"auto", *choices}


def map_paths(settings: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """The settings with each path replaced by `change(key, path)`."""

    def visit(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [visit(key, item) for item in value]
        if isinstance(value, dict) and key in VARIANT_KEYS:
            return map_paths(value, change)
        if not is_path(key, value):
            return value
        kind, path, member = _split_name(key, value)
        return kind + change(key, path) + member

    return {key: visit(key, value) for key, value in settings.items()}


def paths_in(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each path with its key."""
    return [
        (key, _split_name(key, item)[1])
        for key, value in settings.items()
        for item in (value if isinstance(value, list) else [value])
        if is_path(key, item)
    ]


def _split_name(key: str, value: str) -> tuple[str, str, str]:
    """The path, between what may come before it (`vae:`) and after it (`:MyPrior`)."""
    if not key.endswith(".name"):
        return "", value, ""
    found = KIND_OF_FILE.match(value)
    return (found[0], value[found.end() :], "") if found else ("", *split_member(value))


def locate(text: str, folder: Path) -> str:
    """A path written in a recipe that lies in `folder`, as seen from the working folder."""
    if not os.path.lexists(folder / text):
        text = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (never raises)
    path = real_location(folder / text)
    here = Path.cwd()
    short = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return short if Path(short).suffix else str(path)  # a bare word could pass for a keyword


def relative_to(text: str, folder: Path) -> str:
    """The inverse of `locate`. Relative where the two can move together, else absolute."""
    path, folder = real_location(Path(text)), folder.resolve()
    if path.parts[:2] != folder.parts[:2]:
        return path.as_posix()
    relative = Path(os.path.relpath(path, folder)).as_posix()
    return relative if "/" in relative else f"./{relative}"


def real_location(path: Path) -> Path:
    """Absolute and free of `..`. A linked file keeps its own name, which names its result."""
    if path.name in ("", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)
