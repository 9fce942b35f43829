"""Result folders that appear whole or not at all.

Each result has a workspace, OUTPUT/.bayesrestore/ID/, which one process at a time may use:

    staging/       the result while it is written; one rename publishes it
    previous/      the result that it replaces, until the user's own files have moved over
    name           which result `previous` belongs to
    checkpoint-*/  chain state, finished tiles and scratch files, kept when a run is interrupted

The chains that could extend a finished result move into it, as hidden files.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bayesrestore.batch.locks import locked
from bayesrestore.batch.manifest import MANIFEST_NAME, Manifest, read_manifest, write_manifest
from bayesrestore.errors import InputError, RecipeError

WORK_FOLDER = ".bayesrestore"
KEPT_PREFIX = "kept-"  # as inference.checkpoint names them


@dataclass(frozen=True)
class Slot:
    """The sole right to write one result folder."""

    output: Path
    name: str
    workspace: Path
    _checkpoints: list[Path] = field(default_factory=list)  # those of this run

    @property
    def folder(self) -> Path:
        return self.output / self.name

    def existing(self) -> Manifest | None:
        """What is there already. Raises InputError if that is not a result."""
        folder = self.folder
        manifest = read_manifest(folder)
        is_free = not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))
        if folder.is_symlink() or not (manifest or is_free):
            raise InputError(
                f"{folder} exists and is not a result of bayesrestore, so it is never replaced. "
                "Move it, or choose another output folder with -o."
            )
        return manifest

    def checkpoint(self, key: str) -> Path:
        folder = self.workspace / f"checkpoint-{key}"
        folder.mkdir(exist_ok=True)
        for kept in self.folder.glob(f".{folder.name}+{KEPT_PREFIX}*.npz"):
            if not (copy := folder / kept.name.partition("+")[2]).exists():
                shutil.copyfile(kept, copy)
        self._checkpoints.append(folder)
        return folder

    def drop_checkpoints(self) -> None:
        for folder in self.workspace.glob("checkpoint-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def stage(self) -> Path:
        """An empty folder to write the result into."""
        staging = self.workspace / "staging"
        staging.mkdir()
        return staging

    def publish(self, manifest: Manifest) -> None:
        staging = self.workspace / "staging"
        for folder in self._checkpoints:
            for kept in folder.glob(f"{KEPT_PREFIX}*.npz"):
                kept.rename(staging / f".{folder.name}+{kept.name}")
        write_manifest(staging, manifest)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        if self.existing():
            (self.workspace / "name").write_bytes(os.fsencode(self.name))
            self.folder.rename(self.workspace / "previous")
        elif self.folder.exists():
            self.folder.rmdir()
        staging.rename(self.folder)
        self.drop_checkpoints()


@contextmanager
def open_output(output: Path) -> Iterator[None]:
    """Make the output folder and clear what killed runs left. It stays only if it gets content."""
    is_new = not os.path.lexists(output)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise RecipeError(f"{output} is a file, but -o takes a folder.") from None
    except OSError as error:
        raise RecipeError(
            f"{output}: cannot make the output folder: {error.strerror}. Choose another with -o."
        ) from None
    if not os.access(output, os.W_OK | os.X_OK):
        raise RecipeError(f"{output}: cannot write to this folder. Choose another with -o.")
    _sweep(output)
    try:
        yield
    finally:
        _sweep(output)
        if is_new:
            with suppress(OSError):
                output.rmdir()


@contextmanager
def claim(output: Path, name: str) -> Iterator[Slot]:
    """Waits while another run works on the same result."""
    identifier = hashlib.sha256(os.fsencode(name.casefold())).hexdigest()[:16]
    workspace = output / WORK_FOLDER / identifier
    with locked(workspace.with_suffix(".lock"), wait=True):
        _tidy(output, workspace)
        workspace.mkdir(exist_ok=True)
        try:
            yield Slot(output, name, workspace)
        finally:
            _tidy(output, workspace)


def _sweep(output: Path) -> None:
    work = output / WORK_FOLDER
    with suppress(OSError):
        for workspace in {path.with_suffix("") for path in work.iterdir()}:
            with locked(workspace.with_suffix(".lock"), wait=False) as is_abandoned:
                if is_abandoned:
                    _tidy(output, workspace)
        work.rmdir()


def _tidy(output: Path, workspace: Path) -> None:
    """Finish or undo a replacement, and remove all but checkpoints. Safe to repeat after a kill."""
    shutil.rmtree(workspace / "staging", ignore_errors=True)
    previous = workspace / "previous"
    if previous.exists():
        folder = output / os.fsdecode((workspace / "name").read_bytes())
        if folder.exists():
            _retire(previous, folder)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            previous.rename(folder)
    (workspace / "name").unlink(missing_ok=True)
    for empty in (*workspace.glob("checkpoint-*"), workspace):
        with suppress(OSError):
            empty.rmdir()


def _retire(previous: Path, folder: Path) -> None:
    """Delete the files of a replaced result, and move any others to its successor."""
    manifest = read_manifest(previous)
    for path in list(previous.iterdir()):
        if path.name == MANIFEST_NAME:
            continue
        if manifest and path.name in manifest.files and not path.is_dir():
            path.unlink()
            continue
        target = folder / path.name
        while os.path.lexists(target):
            target = target.with_name(f"kept_{target.name}")
        path.rename(target)
    (previous / MANIFEST_NAME).unlink(missing_ok=True)
    previous.rmdir()
