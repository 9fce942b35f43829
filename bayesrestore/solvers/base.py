"""What the chain driver asks of a solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Mover, Table, is_tensor
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.schema import Recipe

# A dataclass of arrays and numbers, so that it can be copied and saved. Its field `x` is the draw.
State = TypeVar("State")


@dataclass(frozen=True)
class Findings:
    """What a sampler knows that the moments of x do not tell. Arrays have the grid's shape."""

    maps: dict[str, Array]  # without units; each is written under its name
    # In the input's units, except that the columns z, y and x are places on the grid.
    tables: dict[str, Table]
    bounds: tuple[Array, Array]  # in place of the histograms'
    # The blurred image, where it is not simply the blur of x: one draw, and the mean.
    blurred: tuple[Array, Array]


class Sampler(ABC, Generic[State]):
    """One Markov kernel. Chains share it across threads, so `step` changes only the state."""

    # Steps from one recorded draw to the next.
    thin: ClassVar[int] = 1
    # Steps allowed for each effective draw before a run gives up.
    patience: ClassVar[int] = 5000
    # Whether each step is a fresh draw, so that there is no start to forget.
    is_independent: ClassVar[bool] = False

    # Flat indices of pixels that must converge too, where random ones would miss the action.
    landmarks: NDArray[np.intp] | None = None

    # Whether other processes hold other parts of the same state, and step together with this one.
    is_shared: bool = False

    # If the state is on a device: what puts an array there.
    to_device: Mover | None = None

    def agree(self, value: float) -> float:
        """The least of the values that those processes give, so that all decide alike."""
        return value

    @abstractmethod
    def init(self) -> State: ...

    @abstractmethod
    def step(self, state: State, rng: np.random.Generator) -> State:
        """Advance one iteration. The old state's arrays may be reused."""

    def adapt(self, states: Sequence[State], correlation_time: float) -> bool:
        """Learn from a window of burn-in, in which draws took that many steps to decorrelate.

        Returns whether the sampler has settled.
        """
        return True

    @property
    def tuning(self) -> dict[str, Any]:
        """The numbers and arrays that `adapt` has chosen."""
        return {}

    def freeze(self, tuning: dict[str, Any]) -> None:
        """End burn-in with this `tuning`: the sampler's own, or one from a checkpoint."""

    def report(self, states: Sequence[State]) -> dict[str, Any]:
        """Settings and statistics for report.json."""
        return {}

    def findings(self, states: Sequence[State], level: float) -> Findings | None:
        return None


class Optimiser(ABC, Generic[State]):
    """An iteration whose `x` tends to a point estimate."""

    # The steps after which it is done, if it follows a schedule rather than seeking a fixed point.
    length: int | None = None

    @abstractmethod
    def init(self) -> State: ...

    @abstractmethod
    def step(self, state: State) -> State: ...

    def report(self, state: State) -> dict[str, Any]:
        """Settings and statistics for report.json."""
        return {}


Solver = Sampler[Any] | Optimiser[Any]


@dataclass(frozen=True)
class Entry:
    """A solver as the catalogue knows it."""

    # From the posterior, the recipe, and the input units in one unit of x.
    build: Callable[[Posterior, Recipe, float], Solver]
    # The prior that `auto` means for this solver, where it is not the best there is.
    default_prior: str | None = None
    # Raises RecipeError for a model that the solver cannot take.
    check: Callable[[Recipe], None] = lambda recipe: None
    # Notes for the report, such as that its draws are only approximate.
    caveats: tuple[str, ...] = ()


def white_noise(rng: np.random.Generator, shape: tuple[int, ...], beside: Any = None) -> Array:
    """Standard normal float32 draws. Box-Muller on NumPy's SIMD loops is 3 times its ziggurat.

    If `beside` is a tensor, they are drawn on its device.
    """
    if is_tensor(beside):
        from bayesrestore.neural import device

        return cast(Array, device.white_noise(rng, shape, beside.device))
    size = int(np.prod(shape))
    words = rng.integers(2**64, size=(size + 1) // 2, dtype=np.uint64)
    draws = words.view(np.int32).astype(np.float32).reshape(2, -1)
    radius, angle = np.abs(draws[0]), draws[1] * np.float32(np.pi / 2**31)
    radius += 0.5
    radius *= 2**-31  # uniform on (0, 1]
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    np.cos(angle, out=draws[0])
    np.sin(angle, out=draws[1])
    draws *= radius
    return draws.reshape(-1)[:size].reshape(shape)
