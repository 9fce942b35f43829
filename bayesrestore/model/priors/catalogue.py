"""The priors by name. A new prior is its own file and one entry here."""

from collections.abc import Callable

from bayesrestore.errors import unknown_name
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.tikhonov import Tikhonov
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.recipe.method import PriorSettings

# Each makes the prior at weight 1, in the input's units.
PRIORS: dict[str, Callable[[PriorSettings], Prior]] = {
    "tv": lambda settings: TotalVariation(1.0),
    "tikhonov": lambda settings: Tikhonov(1.0),
}


def build_prior(settings: PriorSettings) -> Prior:
    if settings.name not in PRIORS:
        raise unknown_name("prior", settings.name, PRIORS)
    return PRIORS[settings.name](settings)
