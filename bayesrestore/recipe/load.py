"""Read YAML recipes and KEY=VALUE assignments.

YAML gives the structure only. Every scalar stays text until its key's type reads it, so no tag
is ever constructed and YAML's guesses (`1e5` as text, `no` as false) play no part.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from bayesrestore.errors import RecipeError
from bayesrestore.recipe.build import build_recipe, check_settings
from bayesrestore.recipe.keys import OPTION_KEYS, SECTIONS, find_key, normalise
from bayesrestore.recipe.paths import locate, map_paths
from bayesrestore.recipe.schema import Recipe

MAX_BYTES = 2**20
MAX_DEPTH = 8
MAX_VALUES = 100_000  # this and the bytes are also counted after aliases are expanded

_BACKSLASH_HINT = "Put a Windows path in 'single quotes': double quotes treat \\ as an escape."
_TOO_LARGE = f"the recipe expands to over {MAX_VALUES} values, 1 MB or {MAX_DEPTH} levels."
# Pasted from a web page, unless it stands between two words, as it may in a file's name.
_PASTED_SPACE = re.compile(r"(?<![^\s:,\-\[{])\xa0|\xa0(?![^\s#\]}])")


def load_recipe(path: Path) -> Recipe:
    return build_recipe(load_settings(path))


def load_settings(path: Path) -> dict[str, Any]:
    """The checked settings of a recipe file, with paths that hold from the working folder."""
    text = _read_text(path)
    try:
        settings = _parse_recipe(text)
    except _Mistake as mistake:
        raise RecipeError(f"{path}, line {mistake.line}: {mistake}") from None
    return map_paths(settings, lambda _, value: locate(value, path.parent))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """The settings of `--set KEY=VALUE` options. A value may be a YAML list or mapping."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise RecipeError(f"--set {assignment}: write KEY=VALUE, such as solver.chains=4.")
        try:
            node = _compose(text) if text.lstrip().startswith(("[", "{")) else None
            value = _Expander().expand(node) if node else text
            key = name if isinstance(value, dict) else OPTION_KEYS.get(normalise(name), name)
            settings |= check_settings({key: value})
        except (_Mistake, RecipeError) as error:
            raise RecipeError(f"--set {name}: {error}") from None
    return settings


class _Mistake(Exception):
    def __init__(self, message: str, line_index: int) -> None:
        super().__init__(message)
        self.line = line_index + 1


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise RecipeError(f"{path}: a recipe is a YAML file of at most 1 MB. This is larger.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise RecipeError(f"{path}: cannot read the recipe: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RecipeError(
            f"{path}: this is not UTF-8 text. A recipe is a YAML file saved as UTF-8."
        ) from None


def _parse_recipe(text: str) -> dict[str, Any]:
    root = _compose(text)
    if not isinstance(root, yaml.MappingNode):
        raise _Mistake("a recipe is a list of `key: value` lines, such as `task: deblur`.", 0)
    # A newer format is the reason for any unknown keys, so its version is looked at first.
    root.value.sort(key=lambda entry: entry[0].value != "version")
    settings: dict[str, Any] = {}
    lines: dict[str, int] = {}
    expander = _Expander()
    for name, node, line in _entries(root):
        try:
            is_section = _is_section(name, node)
            key = normalise(name) if is_section else find_key(name).name
            if key in lines:
                first = lines[key] + 1
                raise RecipeError(f"the key {key!r} repeats line {first}. Keep one of the two.")
            lines[key] = line
            if not is_section and not _is_blank(node):
                settings |= check_settings({key: expander.expand(node)})
        except RecipeError as error:
            raise _Mistake(str(error), line) from None
    return settings


def _entries(mapping: yaml.Node, prefix: str = "") -> Iterator[tuple[str, yaml.Node, int]]:
    """Each key with its value and line, a section before its own keys."""
    names = [prefix + _key_text(key) for key, _ in mapping.value]
    for name, (key, node) in zip(names, mapping.value, strict=True):
        yield name, node, key.start_mark.line
        if _is_section(name, node) and not _is_blank(node):
            yield from _entries(node, f"{name}.")


def _is_section(name: str, node: yaml.Node) -> bool:
    return normalise(name) in SECTIONS and (isinstance(node, yaml.MappingNode) or _is_blank(node))


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def _key_text(key: yaml.Node) -> str:
    line = key.start_mark.line
    if not isinstance(key, yaml.ScalarNode):
        raise _Mistake("a key must be one word.", line)
    if key.value == "<<":
        raise _Mistake("YAML's merge key << is not read. Write the keys out.", line)
    if key.value.isdigit():
        raise _Mistake(f"a comma cuts {key.value} from its number. Write 0.5, not 0,5.", line)
    if ":" in key.value:
        raise _Mistake(f"put a space after the colon in {key.value[:60]!r}.", line)
    return str(key.value)


def _compose(text: str) -> yaml.Node | None:
    spaced = _PASTED_SPACE.sub(" ", text.expandtabs(4))
    try:
        return _ShallowLoader(spaced).get_single_node()
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(error, text) from None
    except yaml.reader.ReaderError as error:
        line = spaced.count("\n", 0, error.position)
        raise _Mistake("this is not plain text. Save the recipe as UTF-8.", line) from None
    except (ValueError, OverflowError):  # an escape such as \U99999999
        raise _Mistake(f"an escape is out of range. {_BACKSLASH_HINT}", 0) from None


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str) -> _Mistake:
    problem = error.problem or ""
    hint = "Check the indentation, brackets and quotes, and that a space follows each key's colon."
    if "escape" in problem:
        hint = _BACKSLASH_HINT
    elif re.search(r"^ *\t", text, re.MULTILINE) and re.search(r"^ +\S", text, re.MULTILINE):
        hint = "Some lines are indented with tabs and some with spaces. Use spaces for all."
    elif "mapping values" in problem:
        hint = "Check the indentation, and put a value that contains ': ' in quotes."
    unfinished = "end" in problem or "expected ':'" in problem
    mark = (error.context_mark if unfinished else None) or error.problem_mark
    return _Mistake(f"not valid YAML ({problem}). {hint}", mark.line if mark else 0)


class _ShallowLoader(yaml.BaseLoader):
    """Stops early at the limits. Nesting costs the scanner quadratic time, and then the stack."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > MAX_DEPTH:
            raise _Mistake(f"values are nested more than {MAX_DEPTH} deep.", self.line)
        if self.tokens_taken > 3 * MAX_VALUES:  # a value takes up to three
            raise _Mistake(_TOO_LARGE, self.line)
        super().fetch_more_tokens()


class _Expander:
    """Turns nodes into lists, dictionaries and text, within a budget that aliases cannot evade."""

    def __init__(self) -> None:
        self._count = self._letters = 0

    def expand(self, node: yaml.Node, depth: int = 0) -> Any:
        line = node.start_mark.line
        self._count += 1
        self._letters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._count > MAX_VALUES or self._letters > MAX_BYTES or depth > MAX_DEPTH:
            raise _Mistake(_TOO_LARGE, line)
        if isinstance(node, yaml.SequenceNode):
            return [self.expand(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            self._letters += sum(len(key.value) for key, _ in node.value)
            entries = {_key_text(key): self.expand(item, depth + 1) for key, item in node.value}
            if len(entries) < len(node.value):
                raise _Mistake("a key is repeated. Keep one of the two.", line)
            return entries
        assert isinstance(node, yaml.ScalarNode)
        # A Windows path in double quotes turns into control characters. A real name may hold some.
        is_posix_path = node.style in ("'", '"') and "/" in node.value and "\0" not in node.value
        if not is_posix_path and re.search(r"[\0\a\b\t\v\f\r\x1b]|\n.", node.value):
            raise _Mistake(f"{node.value[:60]!r} is not one line of text. {_BACKSLASH_HINT}", line)
        return node.value.rstrip("\n")
