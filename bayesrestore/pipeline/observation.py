"""One plane's data and what is known about how it was measured, in the input's units."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Mask
from bayesrestore.calibration.correlation import NoiseCorrelation
from bayesrestore.files.image import Image
from bayesrestore.paging import bands, release

Loader = Callable[[str], Image]
Window = tuple[slice, ...]  # along the spatial axes; it wraps where it passes an edge
EXCERPT_VALUES = 2**23


@dataclass
class Remarks:
    """Sentences for the report, each said once."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, *sentences: str) -> None:
        self.notes += [each for each in sentences if each not in self.notes]

    def warn(self, *sentences: str) -> None:
        self.warnings += [each for each in sentences if each not in self.warnings]


@dataclass(frozen=True)
class Camera:
    """stored = gain × photons + offset + read noise. Light is stated at the mean calibration."""

    gain: Array
    offset: Array
    read_noise: Array
    exposure: Array
    mean_gain: Array  # these two have one value for each colour
    mean_offset: Array


@dataclass(frozen=True)
class Observation:
    """Each map has axes (colour, *space), of length 1 wherever it is constant."""

    values: NDArray[Any]  # as stored, and possibly mapped from the file
    masked: Mask
    background: Array
    kernel: Array | None = None
    sigma: Array | None = None  # exactly one of these two is set
    camera: Camera | None = None
    correlation: NoiseCorrelation | None = None
    saturation: float | None = None
    spacing: tuple[float, ...] | None = None
    sky: float | None = None  # a level floor under the whole scene, less the background
    least_transfer: float = 0.0  # frequencies that the blur passes more weakly are not trusted

    @property
    def seen(self) -> Mask:
        return np.isfinite(self.values) & ~self.masked

    @cached_property
    def seen_count(self) -> int:
        return self.count_seen(np.isfinite)

    def count_seen(self, test: Callable[[NDArray[Any]], Mask]) -> int:
        """The unmasked pixels whose values pass."""
        passed = (test(self.values[band]) & ~self.masked[band] for band in bands(self.values))
        return sum(map(np.count_nonzero, passed))

    @cached_property
    def excerpt(self) -> "Observation":
        """To measure the noise on: of a large plane, five runs along each axis, side by side."""
        if self.values.size <= EXCERPT_VALUES:
            return self
        shape = self.values.shape[1:]
        run = int((EXCERPT_VALUES / len(self.values)) ** (1 / len(shape))) // 40 * 8
        places = [
            np.arange(n)
            if n <= 5 * run
            else np.add.outer(np.arange(1, 10, 2) * n // 10 - run // 2, range(run)).ravel()
            for n in shape
        ]

        def part(array: Any) -> Any:
            own = (
                at if n > 1 else at[:1] * 0 for at, n in zip(places, array.shape[1:], strict=True)
            )
            return array[np.ix_(np.arange(len(array)), *own)]

        excerpt = self._with_maps(part)
        release(self.values)
        return excerpt if excerpt.seen_count > 1000 else self

    def keeping(self, usable: Mask) -> "Observation":
        """With the other pixels missing. A mask that is only broadcast stays so if it can."""
        return self if usable.all() else replace(self, masked=self.masked | ~usable)

    def kernel_of(self, colour: int) -> Array | None:
        return None if self.kernel is None else self.kernel[colour % len(self.kernel)]

    def with_gaps(self) -> Array:
        """Floats, with NaN at missing pixels."""
        precision = np.result_type(self.values.dtype, np.float32)
        return np.where(self.seen, self.values, precision.type(np.nan))

    def cut(self, window: Window) -> "Observation":
        def part(array: Any) -> Any:
            for axis, span in enumerate(window, 1):
                size = array.shape[axis]
                if size > 1 and span.start >= 0 and span.stop <= size:
                    array = array[(slice(None),) * axis + (span,)]
            for axis, span in enumerate(window, 1):
                size = self.values.shape[axis]
                if array.shape[axis] > 1 and (span.start < 0 or span.stop > size):
                    array = array.take(range(span.start, span.stop), axis, mode="wrap")
            return array

        return self._with_maps(part)

    def _with_maps(self, part: Callable[[Any], Any]) -> "Observation":
        def parts(owner: Any, *names: str) -> Any:
            present = (name for name in names if getattr(owner, name) is not None)
            return replace(owner, **{name: part(getattr(owner, name)) for name in present})

        camera = self.camera and parts(self.camera, "gain", "offset", "read_noise", "exposure")
        return replace(parts(self, "values", "masked", "background", "sigma"), camera=camera)
