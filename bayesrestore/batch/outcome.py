"""What became of one input."""

import errno
import os
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bayesrestore.errors import BayesrestoreError, RecipeError

DEBUG_VARIABLE = "BAYESRESTORE_DEBUG"


@dataclass(frozen=True)
class Outcome:
    input: str
    status: Literal["restored", "skipped", "failed"]
    folder: Path | None = None
    report: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    refused: bool = False  # the recipe cannot work on this input

    @classmethod
    def failure(cls, label: str, error: Exception) -> "Outcome":
        message = explain(error)
        message = message if label in message else f"{label}: {message}"
        return cls(label, "failed", error=message, refused=isinstance(error, RecipeError))


def explain(error: Exception) -> str:
    """One message for any failure, with no traceback unless the user asks for it."""
    if os.environ.get(DEBUG_VARIABLE):
        traceback.print_exception(error)
    if isinstance(error, BayesrestoreError):
        return str(error)
    if isinstance(error, ImportError | OSError) and (limit := _address_limit_behind(error)):
        return f"its libraries do not fit under ulimit -v {limit // 1024}. Allow at least 600000."
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer --jobs, or a smaller part of the image."
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object[:80]!a} is not {error.encoding} text. Set PYTHONUTF8=1."
    if isinstance(error, OSError):
        is_short_write = error.errno is None and "written" in str(error)  # as NumPy reports it
        if is_short_write or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return "the disk is full, or a quota is reached. Free some space and run it again."
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}."
    return (
        f"internal error ({type(error).__name__}: {error}). "
        f"Please report it, with the output of a run under {DEBUG_VARIABLE}=1."
    )


def _address_limit_behind(error: BaseException | None) -> int | None:
    """The limit on addresses, if that is why a library could not be loaded."""
    while error and "failed to map segment" not in str(error):
        error = error.__context__
    if error is None:
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def exit_status(outcomes: Iterable[Outcome]) -> int:
    """2 if all were refused, else 1 if one failed, else 3 if a chain stopped at its cap, else 0."""
    outcomes = list(outcomes)
    if outcomes and all(outcome.refused for outcome in outcomes):
        return 2
    if any(outcome.status == "failed" for outcome in outcomes):
        return 1
    return 3 if any(outcome.report.get("capped") for outcome in outcomes) else 0
