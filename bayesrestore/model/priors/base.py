"""What a prior offers to the solvers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from bayesrestore.arrays import Array, Shape


@dataclass(frozen=True)
class Prior(ABC):
    """The density exp(-value(x)) on a periodic grid.

    x is C-contiguous float32 with axes (colour, *space), and has one colour or three. Priors
    hold no state, so chains on several threads share one.
    """

    weight: float

    # value(c * x) at `weight` equals value(x) at `weight * c**degree`.
    degree: ClassVar[int] = 1
    # Pixels of unobserved margin, on each side, that keep opposite edges of a frame apart.
    reach: ClassVar[int] = 4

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
