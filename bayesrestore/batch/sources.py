"""From the INPUT arguments to a list of images, each with a result name of its own."""

import glob
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from bayesrestore.batch.manifest import is_result_folder
from bayesrestore.batch.summary import SUMMARY_NAME
from bayesrestore.errors import RecipeError
from bayesrestore.files.read import IMAGE_SUFFIXES, TABLE_SUFFIXES, result_name
from bayesrestore.recipe.paths import STANDARD_STREAM, real_location


@dataclass(frozen=True)
class Source:
    path: Path  # as the user gave it
    name: str  # of its result, under the output folder; has slashes where a tree is mirrored
    content: bytes | None = None  # of a stream, which can be read only once
    problem: str | None = None  # why this argument gives no image

    @property
    def readable(self) -> Path | bytes:
        return self.path if self.content is None else self.content

    @property
    def label(self) -> str:
        """How messages refer to it."""
        return "standard input" if self.path == Path(STANDARD_STREAM) else str(self.path)


def find_sources(
    arguments: Sequence[str],
    *,
    recursive: bool = False,
    output: Path | None = None,
    companions: Iterable[str] = (),
    tables: bool = False,
) -> list[Source]:
    """Expand folders and patterns. Searches pass over results and `companions` (PSFs, masks)."""
    excluded = {real_location(Path(path)) for path in companions}
    found: dict[Path, Source] = {}
    for argument in dict.fromkeys(arguments):
        for source in _expand(argument, recursive, excluded, tables):
            found.setdefault(real_location(source.path), source)
    if output is not None:
        # A shell pattern such as **/*.tif also matches what the last run wrote.
        root = real_location(output)
        fresh = {
            path: source
            for path, source in found.items()
            if not (path.is_relative_to(root) and is_result_folder(path.parent))
        }
        found = fresh or found
    return _with_distinct_names(list(found.values()))


def images_in(folder: Path, tables: bool = False) -> list[Path]:
    """The visible files that have an image's suffix, or else a table's, sorted."""
    suffixes = TABLE_SUFFIXES if tables else IMAGE_SUFFIXES
    return sorted(
        path
        for path in folder.iterdir()
        if path.name.lower().endswith(suffixes) and path.name[0] != "." and not path.is_dir()
    )


def _expand(argument: str, recursive: bool, excluded: set[Path], tables: bool) -> Iterator[Source]:
    path = Path(argument)
    if argument == STANDARD_STREAM:
        if sys.stdin is None or sys.stdin.isatty():
            raise RecipeError("`-` reads an image from a pipe, but nothing is piped in.")
        yield Source(path, "stdin", sys.stdin.buffer.read())
    elif not argument:
        raise RecipeError("an INPUT is empty. Give a file, a folder or `-`.")
    elif os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
        sources = list(_search(path, PurePosixPath(), recursive, excluded, tables))
        problem = None if sources else _why_empty(path, recursive, tables)
        yield from sources or [Source(path, path.name, problem=problem)]
    elif os.path.lexists(path) or not (matches := sorted(glob.glob(argument))):  # noqa: PTH207
        yield _file_source(path)
    else:  # a pattern in a recipe, or from a shell that leaves them alone
        for match in matches:
            if real_location(Path(match)) not in excluded:
                yield from _expand(match, recursive, excluded, tables)


def _file_source(path: Path) -> Source:
    name = result_name(path)
    try:
        if path.is_fifo():
            return Source(path, name, path.read_bytes())
        if path.is_file():
            return Source(path, name)
        cause = "not a regular file" if path.exists() else "no such file or folder"
    except OSError as error:
        cause = str(error.strerror)
    return Source(path, name, problem=f"{path}: {cause}. Check the path.")


def _search(
    folder: Path,
    mirror: PurePosixPath,
    recursive: bool,
    excluded: set[Path],
    tables: bool,
    above: frozenset[Path] = frozenset(),
) -> Iterator[Source]:
    real = folder.resolve()
    if real in above or is_result_folder(folder):  # `above` ends loops of links
        return
    try:
        images = images_in(folder, tables)
        inner = sorted(p for p in folder.iterdir() if p.is_dir()) if recursive else []
    except OSError as error:
        yield Source(folder, folder.name, problem=f"{folder}: {error.strerror}.")
        return
    for path in images:
        if real / path.name not in excluded:
            source = _file_source(path)
            yield replace(source, name=str(mirror / source.name))
    for path in inner:
        if path.name[0] != "." and real / path.name not in excluded:
            yield from _search(
                path, mirror / path.name, recursive, excluded, tables, above | {real}
            )


def _why_empty(folder: Path, recursive: bool, tables: bool) -> str:
    if is_result_folder(folder):
        return f"{folder}: this folder holds a result. Name a file in it to use that as input."
    remedy = "" if recursive else " Add --recursive to search the folders inside it."
    kinds = ".csv, .tsv or .txt tables" if tables else "PNG, TIFF, FITS, JPEG or .npy images"
    return f"{folder}: no {kinds} here.{remedy}"


def _with_distinct_names(sources: list[Source]) -> list[Source]:
    """Rename every party to a clash, so that names do not depend on the order of the inputs."""
    for rename in (_with_folder_if_it_differs, _with_suffix, _with_digest):
        clashing = _clashing(sources)
        if not clashing:
            break
        groups: dict[str, list[Source]] = {}
        for source in sources:
            groups.setdefault(source.name.casefold(), []).append(source)
        sources = [
            replace(source, name=rename(source, groups[source.name.casefold()]))
            if source.name.casefold() in clashing
            else source
            for source in sources
        ]
    return sources


def _clashing(sources: list[Source]) -> set[str]:
    """Names that repeat or are taken. Letter case is ignored, as on many file systems."""
    names = Counter(source.name.casefold() for source in sources)
    taken = {str(parent) for name in names for parent in PurePosixPath(name).parents}
    taken |= {SUMMARY_NAME, "", "..", ".bayesrestore"}
    return {name for name, count in names.items() if count > 1 or name in taken}


def _with_folder_if_it_differs(source: Source, rivals: list[Source]) -> str:
    folders = [real_location(rival.path).parent.parts for rival in rivals]
    own = real_location(source.path).parent.parts
    shared_start = _shared_length(folders)
    shared_end = _shared_length([parts[shared_start:][::-1] for parts in folders])
    mirror, slash, name = source.name.rpartition("/")
    return mirror + slash + "_".join([*own[shared_start : len(own) - shared_end], name])


def _shared_length(paths: list[tuple[str, ...]]) -> int:
    levels = zip(*paths, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _with_suffix(source: Source, rivals: list[Source]) -> str:
    ending = source.path.name.removeprefix(result_name(source.path))
    return source.name + ending.replace(".", "_")


def _with_digest(source: Source, rivals: list[Source]) -> str:
    return f"{source.name}_{zlib.crc32(os.fsencode(real_location(source.path))):08x}"
