"""The recipe reference and the JSON Schema, both derived from the schema.

`python -m bayesrestore.recipe.reference docs` brings the copies in docs/ up to date.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from bayesrestore.recipe.keys import KEYS, SECTIONS, Key
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.values import describe

_MARKER = "<!-- Generated from the schema by `python -m bayesrestore.recipe.reference docs`. -->\n"


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Recipe)
    properties = schema["$defs"][Recipe.__name__]["properties"]
    for section in SECTIONS & properties.keys():
        if f"{section}.name" in KEYS:  # `prior: tv` is short for `prior: {name: tv}`
            properties[section] = {"anyOf": [properties[section], {"type": "string"}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def key_table() -> str:
    rows = ["| Key | Meaning | Values | Default |", "|---|---|---|---|", *map(_row, KEYS.values())]
    return "\n".join(rows) + "\n"


def generated_docs(folder: Path) -> dict[Path, str]:
    """What each generated file should hold."""
    page = folder / "recipes.md"
    prose = page.read_text("utf-8").partition(_MARKER)[0]
    return {
        page: f"{prose}{_MARKER}\n{key_table()}",
        folder / "recipe.schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }


def _row(key: Key) -> str:
    if key.default is msgspec.NODEFAULT:
        default = "required"
    else:
        default = "" if key.default is None else f"`{str(key.default).lower()}`"
    meaning = key.description.replace("|", "\\|")
    return f"| `{key.name}` | {meaning} | {describe(key)} | {default} |"


if __name__ == "__main__":
    for path, content in generated_docs(Path(sys.argv[1])).items():
        path.write_text(content, "utf-8")
