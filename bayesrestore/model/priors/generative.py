"""Priors that make an image from a standard normal code: a VAE's decoder, or a normalising flow."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.model.priors.hidden import HiddenVariablePrior
from bayesrestore.neural import require_extra
from bayesrestore.recipe.schema import Recipe

LEAST_EXAMPLES = 20
# The solvers hold a matrix of code size by image size, and a flow's code is as large as its image.
MOST_VALUES = {"vae": 3 * 256**2, "flow": 64**2}


class Generator(Protocol):
    """Images are (colour, *space), in the units of the training set."""

    shape: Shape

    @property
    def code_size(self) -> int: ...

    @property
    def spread(self) -> float:
        """The sd of an image about the one that its code makes. Zero for a flow."""

    @property
    def peak_range(self) -> tuple[float, float]:
        """The least and the greatest of the training images' largest magnitudes."""

    def generate(self, codes: Array) -> Array: ...

    def encode(self, image: Array) -> Array: ...

    def linearise(self, code: Array) -> tuple[Array, Callable[[Array], Array]]:
        """One code's image, and the transposed Jacobian there."""


@dataclass(frozen=True)
class Generative(HiddenVariablePrior):
    generator: Generator | None  # None until it is trained on `prior.examples`
    scale: float = 1.0  # the generator's units in one unit of x

    kind: ClassVar[str]

    def for_planes(self, shape: Shape, examples: Array | None) -> "Generative":
        wanted = self.generator.shape if self.generator else np.asarray(examples).shape[1:]
        if shape != wanted:
            raise InputError(
                f"the image is {describe(shape)}, but the {self.kind} is for images of "
                f"{describe(wanted)}. Crop or resize it, or train on images like it."
            )
        return self if examples is None else replace(self, generator=_trained(self.kind, examples))

    def rescaled(self, scale: float) -> "Generative":
        return replace(self, scale=self.scale * scale)


class VaePrior(Generative):
    """z ~ N(0, I) and x ~ N(decoder(z), spread² I) (González et al., 2022)."""

    kind: ClassVar[str] = "vae"
    default_solver: ClassVar[str] = "vae-sgs"
    only_solvers: ClassVar[tuple[str, ...]] = ("vae-sgs", "jpmap")


class FlowPrior(Generative):
    """x = flow(z), with z ~ N(0, I)."""

    kind: ClassVar[str] = "flow"
    default_solver: ClassVar[str] = "malaflow"
    only_solvers: ClassVar[tuple[str, ...]] = ("malaflow",)


def describe(shape: Shape) -> str:
    return "×".join(map(str, shape[1:])) + (" in colour" if shape[0] > 1 else "")


def require_libraries(kind: str) -> None:
    require_extra(f"The {kind} prior", *["zuko"] * (kind == "flow"))


def check_examples(kind: str, examples: Array) -> None:
    """`examples` is (image, colour, *space)."""
    values = math.prod(examples.shape[1:])
    if len(examples) < LEAST_EXAMPLES:
        raise InputError(
            f"a {kind} needs at least {LEAST_EXAMPLES} images to learn from, and there are "
            f"{len(examples)}. A thousand or more is better."
        )
    if not 2 <= values <= MOST_VALUES[kind]:
        raise InputError(
            f"a {kind} takes images of 2 to {MOST_VALUES[kind]} values, and these are "
            f"{describe(examples.shape[1:])}. Crop or resize them, or train --kind experts."
        )
    if gaps := np.count_nonzero(~np.isfinite(examples).reshape(len(examples), -1).all(axis=1)):
        raise InputError(f"{gaps} of the images to learn from have missing pixels. Leave them out.")
    if (examples == examples[0]).all():
        raise InputError("the images to learn from are all the same. Give a varied set.")


_LAST_TRAINED: dict[tuple[str, Shape, bytes], Generator] = {}  # so that a batch trains once


def _trained(kind: str, examples: Array) -> Generator:
    from bayesrestore.neural.generative_file import network_type
    from bayesrestore.neural.generative_fit import fit

    key = kind, examples.shape, hashlib.sha256(examples.tobytes()).digest()
    if key not in _LAST_TRAINED:
        check_examples(kind, examples)
        _LAST_TRAINED.clear()
        _LAST_TRAINED[key] = fit(network_type(kind), examples)
    return _LAST_TRAINED[key]


@lru_cache(maxsize=2)
def _loaded(path: Path, kind: str, modified: int | None) -> Generator:
    from bayesrestore.neural.generative_file import load, network_type

    return load(path, network_type(kind))


def _build(prior: type[Generative], recipe: Recipe) -> Generative:
    kind, file = prior.kind, recipe.prior.name.partition(":")[2]
    if bool(file) == bool(recipe.prior.examples):
        raise RecipeError(
            f"Give either --prior {kind}:FILE, from `bayesrestore train FOLDER --kind {kind}`, or "
            f"--prior {kind} with a stack of images to train on in prior.examples."
        )
    if recipe.tile:
        raise RecipeError(f"A {kind} makes whole images, so it takes no tiles. Drop `tile`.")
    require_libraries(kind)
    if not file:
        return prior(1.0, None)
    path = Path(file).expanduser()
    return prior(
        1.0, _loaded(path.absolute(), kind, path.stat().st_mtime_ns if path.exists() else None)
    )


ENTRIES = {prior.kind: partial(_build, prior) for prior in (VaePrior, FlowPrior)}
