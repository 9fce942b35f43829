"""The syntax of named PSFs, such as `gaussian:1.6`. Cheap to import: no NumPy."""

import difflib
import math
import re
from typing import NamedTuple

from bayesrestore.errors import RecipeError

SYNTAX = {
    "gaussian": "gaussian:SD, gaussian:SY,SX or gaussian:SZ,SY,SX",
    "box": "box:N",
    "disk": "disk:RADIUS",
    "motion": "motion:LENGTH,DEGREES",
    "airy": "airy:FWHM",
    "moffat": "moffat:FWHM,BETA",
}
_PARAMETER_COUNTS = {"gaussian": (1, 2, 3), "motion": (2,), "moffat": (2,)}
MAX_WIDTH = 256.0
MAX_VOLUME = 25_000.0  # of the three sds' product: about 13 million voxels

# A drive letter is too short to be a family; a folder or a suffix marks a path.
_NAMED = re.compile(rf"[a-z]{{2,20}} *:|({'|'.join(SYNTAX)})($|[ =(])", re.IGNORECASE)
_PATH = re.compile(r"[/\\]|\.[a-z]{2,}\d?$", re.IGNORECASE)


class PsfName(NamedTuple):
    """A family and its parameters, in pixels. There are none for `FAMILY:auto`."""

    family: str
    parameters: tuple[float, ...]

    @property
    def is_auto(self) -> bool:
        return not self.parameters

    def widened(self, change: float) -> "PsfName":
        """With `change` added to its size. It shrinks to a quarter at most."""
        width, *others = self.parameters
        factor = min(max(1 + change / width, 0.25), MAX_WIDTH / width)
        if self.family == "gaussian":
            others = [each * factor for each in others]
        return PsfName(self.family, (width * factor, *others))

    def __str__(self) -> str:
        return f"{self.family}:{','.join(f'{p:.6g}' for p in self.parameters) or 'auto'}"


def is_named_psf(text: str) -> bool:
    """Whether `text` is meant as a name, even a mistyped one, and not as a path."""
    text = text.strip()
    return bool(_NAMED.match(text)) and not _PATH.search(text)


def parse_psf(text: str) -> PsfName:
    family, _, arguments = (part.strip() for part in text.lower().partition(":"))
    if family not in SYNTAX:
        raise RecipeError(f"PSF {text!r}: {_suggestion(family)}")
    if arguments == "auto":
        return PsfName(family, ())
    try:
        parameters = tuple(float(word) for word in arguments.split(","))
    except ValueError:
        parameters = ()
    counts = _PARAMETER_COUNTS.get(family, (1,))
    if len(parameters) not in counts or not all(map(math.isfinite, parameters)):
        raise RecipeError(
            f"PSF {text!r}: write {SYNTAX[family]} with sizes in pixels, or {family}:auto."
        )
    widths = parameters if family == "gaussian" else parameters[:1]
    if min(widths) <= 0:
        raise RecipeError(f"PSF {text!r}: the size must be above 0 pixels.")
    if max(widths) > MAX_WIDTH or (len(widths) == 3 and _volume(widths) > MAX_VOLUME):
        raise RecipeError(
            f"PSF {text!r} is too large. Sizes are in pixels, at most {MAX_WIDTH:g}, and three "
            f"sds may multiply to {MAX_VOLUME:g}. Bin the image if the blur is that wide."
        )
    if family == "moffat" and not 1 < parameters[1] <= 100:
        raise RecipeError(f"PSF {text!r}: BETA must be above 1 and at most 100; 2.5 suits seeing.")
    return PsfName(family, parameters)


def _volume(widths: tuple[float, ...]) -> float:
    return math.prod(max(width, 0.25) for width in widths)


def _suggestion(word: str) -> str:
    letters = re.split(r"[^a-z]", word, maxsplit=1)[0]
    for nearest in difflib.get_close_matches(letters, SYNTAX, n=1):
        return f"not understood. Did you mean {SYNTAX[nearest]}?"
    return f"no such family. Give a file, or one of {', '.join(SYNTAX)}, as in gaussian:1.5."
