"""How an image's axes fall into independent planes, colours and space."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Shape
from bayesrestore.errors import InputError
from bayesrestore.files.image import COLOURS, Image
from bayesrestore.recipe.section import Setting

MOST_UNNAMED_BANDS = 6


@dataclass(frozen=True)
class Layout:
    """A plane is what is restored as one: an array with axes (colour, *space)."""

    image: Image
    space: tuple[int, ...]  # the image's axes that the blur and the prior act along

    @classmethod
    def of(cls, image: Image, *, volume: bool = False) -> "Layout":
        space = [image.axes.index(letter) for letter in "YX" if letter in image.axes]
        if volume:
            depth = depth_axis(image.axes)
            if depth < 0:
                raise InputError(
                    f"{image.name}: the PSF has a depth, but the image's axes are {image.axes}, "
                    "with no Z. Give a 2-D PSF, or name the axes with --axes."
                )
            space.insert(0, depth)
        return cls(image, tuple(space))

    @property
    def outer(self) -> list[int]:
        axes = self.image.axes
        return [i for i, letter in enumerate(axes) if i not in self.space and letter != "S"]

    @cached_property
    def planes(self) -> list[tuple[int, ...]]:
        return list(np.ndindex(*(self.image.values.shape[axis] for axis in self.outer)))

    @property
    def colours(self) -> int:
        return self.image.values.shape[-1] if "S" in self.image.axes else 1

    @property
    def space_shape(self) -> Shape:
        return tuple(self.image.values.shape[axis] for axis in self.space)

    @property
    def space_axes(self) -> str:
        return "ZYX"[-len(self.space) :]

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The pixel size along each spatial axis, if the file gives them all."""
        sizes = [self.image.spacing.get(letter, 0.0) for letter in self.space_axes]
        return tuple(sizes) if all(0 < size < math.inf for size in sizes) else None

    @property
    def whole_shape(self) -> Shape:
        """The image's shape before any crop."""
        return self._crop[0]

    @property
    def corner(self) -> tuple[int, ...]:
        """Where a crop begins in the whole image, along each spatial axis."""
        return tuple(self._crop[1][axis].start for axis in self.space)

    @property
    def _crop(self) -> tuple[Shape, tuple[slice, ...]]:
        shape = self.image.values.shape
        return self.image.metadata.get("crop", (shape, tuple(slice(0, n) for n in shape)))

    def band_of(self, number: int) -> tuple[int, ...]:
        """The same for the frames and slices of one channel."""
        index = zip(self.outer, self.planes[number], strict=True)
        return tuple(at for axis, at in index if self._holds_bands(axis))

    def place_of(self, number: int, colour: int = 0) -> str:
        """An opening for a message about one of several channels, such as "Channel 2: "."""
        axes = self.image.axes
        words = [
            f"{'channel' if axes[axis] == 'C' else 'plane'} {at + 1}"
            for axis, at in zip(self.outer, self.planes[number], strict=True)
            if self._holds_bands(axis)
        ]
        words += [COLOURS[colour]] if self.colours == 3 else []
        return ", ".join(words).capitalize() + ": " * bool(words)

    def _holds_bands(self, axis: int) -> bool:
        """A few planes of unknown meaning may be channels. Many are a series."""
        letter, size = self.image.axes[axis], self.image.values.shape[axis]
        return size > 1 and (letter == "C" or (letter == "Q" and size <= MOST_UNNAMED_BANDS))

    def plane(self, array: NDArray[Any], index: tuple[int, ...]) -> NDArray[Any]:
        """A view of one plane of an array that has the image's shape."""
        if "S" not in self.image.axes:
            array = array[..., None]
        return array.transpose(*self.outer, array.ndim - 1, *self.space)[index]

    def stack(self) -> NDArray[np.float32]:
        """All the planes, as (plane, colour, *space)."""
        return np.array([self.plane(self.image.values, index) for index in self.planes], np.float32)

    def align(self, other: Image, role: str) -> NDArray[Any]:
        """A companion's values, cropped like this image and repeated to its shape: a view."""
        shape, window = self._crop
        if (whole := self._spread(other, shape)) is not None:
            return whole[window]
        if (part := self._spread(other, self.image.values.shape)) is not None:
            return part
        turned = other.values.shape[:2] == tuple(shape[axis] for axis in self.space[:-3:-1])
        remedy = "Turn it as a viewer shows the image" if turned else "Give one of the same size"
        raise InputError(
            f"{other.name}: this {role} is {_size(other.values.shape)}, but {self.image.name} is "
            f"{_size(shape)}. {remedy}."
        )

    def _spread(self, other: Image, shape: Shape) -> NDArray[Any] | None:
        values, own = other.values, self.image.axes
        # Files that name their axes are matched by name, whatever the order.
        if set(other.axes) <= set(own) and "Q" not in other.axes:
            named = values.transpose(np.argsort([own.index(letter) for letter in other.axes]))
            named = np.expand_dims(named, [i for i, a in enumerate(own) if a not in other.axes])
            sizes = zip(own, named.shape, shape, strict=True)
            if all(n == size or (n == 1 and letter not in "YX") for letter, n, size in sizes):
                return np.broadcast_to(named, shape)
        if values.shape == shape:
            return values
        flat = tuple(self.space[-2:])
        colour = (len(shape) - 1,) if "S" in self.image.axes else ()
        channel = tuple(i for i, letter in enumerate(self.image.axes) if letter == "C")
        grey = tuple(i for i in range(len(shape)) if i not in colour + channel)
        for axes in (flat, self.space, grey, self.space + colour + channel):
            wanted = [n if i in axes else 1 for i, n in enumerate(shape)]
            if [n for n in wanted if n > 1] == [n for n in values.shape if n > 1]:
                return np.broadcast_to(values.reshape(wanted), shape)
        return None

    def pick(self, setting: object, number: int, key: str, *, by_colour: bool = True) -> list[Any]:
        """One value for each colour of plane `number`, from a value or a list of them."""
        width = self.colours if by_colour else 1
        values: list[Any] = setting if isinstance(setting, list) else [setting]
        if len(values) == 1:
            return values * width
        if len(values) == len(self.planes) * width:
            return values[number * width : (number + 1) * width]
        channels = width
        if len(values) == width:
            return values
        if "C" in self.image.axes:
            axis = self.image.axes.index("C")
            channels = self.image.values.shape[axis]
            if len(values) == channels:
                return [values[self.planes[number][self.outer.index(axis)]]] * width
        raise InputError(
            f"{self.image.name}: {key} has {len(values)} values, but the image (axes "
            f"{self.image.axes}) takes {f'1 or {channels}' if channels > 1 else 1}. Give one "
            "value, or name the channel axis with --axes."
        )

    def shortest(self, values: list[Setting]) -> Setting | list[Setting]:
        """The inverse of `pick`: from a value for each colour of each plane, to as few as do."""
        if len(set(values)) == 1:
            return values[0]
        if "C" in self.image.axes and self.colours == 1:
            place = self.outer.index(self.image.axes.index("C"))
            pairs = {(at[place], each) for at, each in zip(self.planes, values, strict=True)}
            if len(pairs) == len(dict(pairs)):
                return [each for _, each in sorted(pairs)]
        return values


def depth_axis(axes: str) -> int:
    """Z, or else the innermost planes of unknown meaning. -1 if there are neither."""
    return axes.rfind("Z" if "Z" in axes else "Q")


def _size(shape: Shape) -> str:
    return "×".join(map(str, shape))
