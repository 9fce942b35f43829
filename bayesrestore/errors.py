"""Failures that a user can act on. Each message names the file, the cause and the remedy."""


class BayesrestoreError(Exception):
    """Shown as one message, without a traceback."""


class RecipeError(BayesrestoreError):
    """The command or recipe is wrong, whatever the input."""


class InputError(BayesrestoreError):
    """One input cannot be restored. Others in the batch still can."""


class DivergenceError(InputError):
    """A solver left the finite numbers."""
