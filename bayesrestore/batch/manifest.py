"""The hidden file that marks a folder as a result, and says what made it."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from bayesrestore.recipe.keys import KEYS, settings_of
from bayesrestore.recipe.paths import map_paths
from bayesrestore.recipe.schema import Recipe

MANIFEST_NAME = ".bayesrestore.json"
MANIFEST_VERSION = 1


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    version: int = MANIFEST_VERSION
    fingerprints: list[str]  # of the recipes that give this result: as asked for, and as resolved
    ess: float | None = None
    figure: bool = False
    files: list[str] = []  # the only ones that a later run may delete


def is_result_folder(folder: Path) -> bool:
    return os.path.lexists(folder / MANIFEST_NAME)


def read_manifest(folder: Path) -> Manifest | None:
    """None unless this version of the program can vouch for the folder."""
    try:
        manifest = msgspec.convert(json.loads((folder / MANIFEST_NAME).read_bytes()), Manifest)
    except (OSError, ValueError):
        return None
    return manifest if manifest.version <= MANIFEST_VERSION else None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Record the folder's present files as the result's own."""
    manifest = msgspec.structs.replace(manifest, files=sorted(p.name for p in folder.iterdir()))
    (folder / MANIFEST_NAME).write_text(json.dumps(msgspec.to_builtins(manifest)), "utf-8")


def fingerprint(recipe: Recipe, digest: Callable[[str], str], *extra: object) -> str:
    """Identifies a recipe but for its ESS, by the content of its files and not by their names.

    Keys at their default are left out, so that a key added to the schema changes no fingerprint.
    """
    settings = {
        name: value
        for name, value in settings_of(recipe).items()
        if name != "solver.ess" and value != KEYS[name].default
    }
    settings = map_paths(settings, lambda _, path: digest(path))
    text = json.dumps([msgspec.to_builtins(settings), *extra], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def content_digest(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    if content.is_dir():  # a trained model
        files = sorted(path for path in content.rglob("*") if path.is_file())
        return content_digest("".join(map(content_digest, files)).encode())
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
