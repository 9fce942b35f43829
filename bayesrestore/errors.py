"""Failures that a user can act on. Each message names the file, the cause and the remedy."""

from collections.abc import Iterable


class BayesrestoreError(Exception):
    """Shown as one message, without a traceback."""


class RecipeError(BayesrestoreError):
    """The command or recipe is wrong, whatever the input."""


class InputError(BayesrestoreError):
    """One input cannot be restored. Others in the batch still can."""


class DivergenceError(InputError):
    """A solver left the finite numbers."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> RecipeError:
    from difflib import get_close_matches

    choices = sorted(known)
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, choices, n=1))
    return RecipeError(f"There is no {kind} {name!r}.{guess} The choices: {', '.join(choices)}.")
