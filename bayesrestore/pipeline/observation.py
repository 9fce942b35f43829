"""One plane's data and what is known about how it was measured, in the input's units."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Mask
from bayesrestore.calibration.correlation import NoiseCorrelation
from bayesrestore.files.image import Image

Loader = Callable[[str], Image]
Window = tuple[slice, ...]  # along the spatial axes; it wraps where it passes an edge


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

    @property
    def seen(self) -> Mask:
        return np.isfinite(self.values) & ~self.masked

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

        def parts(owner: Any, *names: str) -> Any:
            present = (name for name in names if getattr(owner, name) is not None)
            return replace(owner, **{name: part(getattr(owner, name)) for name in present})

        camera = self.camera and parts(self.camera, "gain", "offset", "read_noise", "exposure")
        return replace(parts(self, "values", "masked", "background", "sigma"), camera=camera)
