"""What a prior offers to the solvers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

from bayesrestore.arrays import Array, Shape
from bayesrestore.model.terms.base import Term


@dataclass(frozen=True)
class Prior(ABC):
    """The density exp(-value(x)) on a periodic grid.

    x is C-contiguous float32 with axes (colour, *space), and has one colour or three. Priors
    hold no state, so chains on several threads share one.
    """

    weight: float
    # Each spatial axis's pixel size, relative to the last one's. None means square pixels.
    spacing: tuple[float, ...] | None = field(default=None, kw_only=True)
    # The sd of the PSF's core along each spatial axis, in pixels, where the prior is to follow it.
    core: tuple[float, ...] | None = field(default=None, kw_only=True)

    # value(c * x) at `weight` equals value(x) at `weight * c**degree`.
    degree: ClassVar[int] = 1
    # About the right weight for an image whose neighbouring pixels differ by 1 on average.
    unit_weight: ClassVar[float] = 0.6
    # Pixels of unobserved margin, on each side, that keep opposite edges of a frame apart.
    reach: ClassVar[int] = 4
    # Roughly the time of one gradient, in units of a Fourier transform and its inverse.
    cost: ClassVar[float] = 0.25
    # Open frames are padded to a multiple of this.
    grid_multiple: ClassVar[int] = 1
    # Whether there is a weight for `--weight auto` to estimate.
    has_weight: ClassVar[bool] = True
    # If not, `--weight auto` keeps the weight that the prior is built with.
    tunes_weight: ClassVar[bool] = True
    # Whether 1 / weight is the sd of a noise floor, which `--weight auto` reads from the data.
    has_floor: ClassVar[bool] = False
    # Whether adding a constant to x leaves the value as it is.
    ignores_offset: ClassVar[bool] = True
    # What `--solver auto` means with this prior.
    default_solver: ClassVar[str] = "kinetic"
    # Where the density is known only jointly with hidden variables: the solvers that have them.
    only_solvers: ClassVar[tuple[str, ...]] = ()
    # For photon counts: the power of the link to put the prior behind, or None for a wall at zero.
    link_power: ClassVar[int | None] = None
    # Whether `value` and `gradient` also take tensors, once the prior's arrays are on their device.
    takes_tensors: ClassVar[bool] = False

    @abstractmethod
    def value(self, x: Array) -> float: ...

    @abstractmethod
    def gradient(self, x: Array, out: Array) -> None:
        """Write the gradient, or a subgradient, to `out`."""

    @abstractmethod
    def stiffness(self, shape: Shape) -> Array:
        """The mass under which dynamics on this prior alone are accurate at step 1.

        It is a half spectrum for x of this shape. The first axis has one entry, or two where the
        colours are coupled: for their mean, and for the differences between them.
        """

    def precision(self, shape: Shape) -> Array:
        """The half spectrum of a Gaussian prior of about the same strength."""
        return self.stiffness(shape)[-1:] / 2

    def terms(self, shape: Shape) -> list[Term] | None:
        """The value as a convex sum Σ g(Ax), for the solvers that need a prox. None if it isn't."""
        return None

    @property
    def leading(self) -> "Prior":
        """The part that `weight` belongs to, and that `--weight auto` looks at."""
        return self

    def for_planes(self, shape: Shape, examples: Array | None) -> "Prior":
        """This prior made ready for planes of this shape, or InputError if it cannot take them.

        `examples` are the clean images of `prior.examples`, (image, colour, *space).
        """
        return self

    def rescaled(self, scale: float) -> "Prior":
        """The same density for x / scale."""
        return replace(self, weight=self.weight * scale**self.degree)
