"""`--transfer`: a lens blurs light, but a photograph stores a curve of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.files.image import Image
from bayesrestore.paging import bands
from bayesrestore.pipeline.grid import fill_gaps, smoothed
from bayesrestore.pipeline.observation import Observation
from bayesrestore.recipe.schema import Recipe

# Of the full scale. Below it, read noise and flare keep the noise in light from falling further.
DARKEST_SLOPE_AT = 0.1


@dataclass(frozen=True)
class Curve:
    """A power law with a straight foot, as sRGB's. Values below zero stay as they are.

    Light is scaled so that it equals the stored value at black and at `white`.
    """

    power: float
    lift: float
    foot: float  # where the straight part ends, as a share of `white`
    white: float

    def light(self, stored: Array) -> Array:
        share = stored / self.white
        straight = np.minimum(share, share * self._foot_slope)
        return self.white * np.where(share > self.foot, self._bent(share), straight)

    def stored(self, light: Array) -> Array:
        share, knee = light / self.white, self.foot * self._foot_slope
        bent = np.maximum(share, knee) ** (1 / self.power) * (1 + self.lift) - self.lift
        return self.white * np.where(
            share > knee, bent, np.maximum(share, share / self._foot_slope)
        )

    def slope(self, stored: Array) -> Array:
        """Of light against the stored value."""
        share = np.maximum(stored / self.white, DARKEST_SLOPE_AT)
        return self.power * self._bent(share) / (share + self.lift)

    @property
    def _foot_slope(self) -> float:
        return ((self.foot + self.lift) / (1 + self.lift)) ** self.power / self.foot

    def _bent(self, share: Array) -> Array:
        return ((np.maximum(share, self.foot) + self.lift) / (1 + self.lift)) ** self.power


def is_jpeg(image: Image) -> bool:
    """Whether these very values came out of a JPEG; a simulation only keeps the format."""
    return "jpeg_quantisation" in image.metadata and image.stored_type is not None


def choose_transfer(image: Image, recipe: Recipe) -> str | float:
    if recipe.transfer != "auto":
        return recipe.transfer
    return "srgb" if is_jpeg(image) and recipe.psf and recipe.task != "poisson" else "linear"


def curve_of(image: Image, transfer: str | float) -> Curve | None:
    if transfer in ("linear", 1):
        return None
    kind = image.stored_type or image.values.dtype
    if kind.kind in "iu":
        white = image.saturation or float(np.iinfo(kind).max)
    else:
        top = float(np.max(image.values, where=np.isfinite(image.values), initial=0))
        white = next((full for full in (1.0, 255.0, 65535.0) if top < 1.5 * full), top)
    if isinstance(transfer, str):
        return Curve(2.4, 0.055, 0.04045, white)
    return Curve(transfer, 0.0, 0.02, white)


def in_light(plane: Observation, curve: Curve) -> Observation:
    """The noise, which was even in stored values, follows the curve's slope."""
    assert plane.sigma is not None
    values, sigma = (np.empty(plane.values.shape, np.float32) for _ in range(2))
    stated = np.broadcast_to(plane.sigma, sigma.shape)
    for colour, stored in enumerate(plane.values):
        stored = stored.astype(np.float32)
        seen = np.isfinite(stored) & ~plane.masked[colour]
        values[colour] = curve.light(stored)
        # A pixel's own value would give those that the noise darkened more weight.
        level = smoothed(fill_gaps(stored[None], seen[None]))[0]
        sigma[colour] = stated[colour] * curve.slope(level)
    saturation = plane.saturation and float(curve.light(np.array([plane.saturation], "f4"))[0])
    background = curve.light(plane.background)
    return replace(plane, values=values, sigma=sigma, background=background, saturation=saturation)


def store_maps(maps: Mapping[str, Array], curve: Curve) -> None:
    """Turn maps of light into stored values, in place. Bounds and draws are exact under that."""
    mean = maps["restored"]
    if (std := maps.get("std")) is not None:
        for band in bands(mean, std):
            ends = (curve.stored(mean[band] + sign * std[band]) for sign in (1, -1))
            std[band] = np.subtract(*ends) / 2
    for name, values in maps.items():
        if name.partition(" ")[0] in ("restored", "lower", "upper", "samples"):
            for band in bands(values):
                values[band] = curve.stored(values[band])
