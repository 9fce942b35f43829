"""The recipes and sample images that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package, a source checkout beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

RECIPES = _ROOT / "recipes"
SAMPLE_IMAGES = _ROOT / "sample_images"


def bundled_recipes() -> dict[str, Path]:
    """Each recipe under its bare name."""
    return {path.stem: path for path in sorted(RECIPES.rglob("*.yaml"))}
