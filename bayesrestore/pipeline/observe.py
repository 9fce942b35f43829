"""From an image and a recipe to an `Observation` of each plane, with the noise resolved."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.calibration.camera import estimate_camera
from bayesrestore.calibration.correlation import NoiseCorrelation, estimate_correlation
from bayesrestore.calibration.saturation import find_saturation
from bayesrestore.calibration.sigma import estimate_sigma
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.masks import missing_pixels
from bayesrestore.pipeline.observation import Camera, Loader, Observation, Remarks
from bayesrestore.pipeline.psfs import load_psfs
from bayesrestore.recipe.schema import Recipe

# Beyond this share, pixels at full scale are white paper or sky, not overexposed sources.
MOST_SATURATED = 0.05


@dataclass(frozen=True)
class Observed:
    layout: Layout
    planes: list[Observation]
    psf: Image | None
    resolved: dict[str, Any]  # recipe keys that were `auto`, with their values


def observe(image: Image, recipe: Recipe, load: Loader, remarks: Remarks) -> Observed:
    layout, kernels, psf = load_psfs(image, recipe, load, remarks)
    reader = _Reader(layout, recipe, cache(load), remarks)
    masked = missing_pixels(layout, recipe, load, remarks)
    planes = []
    for number, (index, kernel) in enumerate(zip(layout.planes, kernels, strict=True)):
        background = reader.maps(recipe.background, number, "--background")
        plane = Observation(
            layout.plane(image.values, index),
            _or_not(layout.plane(masked, index), np.isfinite(background)),
            background,
            kernel,
            spacing=layout.spacing,
        )
        with_noise = reader.with_camera if recipe.task == "poisson" else reader.with_sigma
        planes.append(with_noise(plane, number))
    if not any(plane.seen_count for plane in planes):
        raise InputError(
            f"{image.name}: every pixel is NaN, transparent, masked or of zero weight, so there is "
            "nothing to restore from. Check the file, and whether --mask should be --keep."
        )
    planes = reader.lend_sigma(planes)
    level = _saturation(image, planes, recipe, remarks)
    resolved: dict[str, Any] = {
        key: values[0] if len(set(values)) == 1 else values for key, values in reader.used.items()
    }
    resolved["noise.saturation"] = "none" if level is None else level
    return Observed(layout, [replace(plane, saturation=level) for plane in planes], psf, resolved)


class _Reader:
    def __init__(self, layout: Layout, recipe: Recipe, load: Loader, remarks: Remarks) -> None:
        self.layout, self.recipe, self.load, self.remarks = layout, recipe, load, remarks
        self.used: dict[str, list[float | str]] = defaultdict(list)

    def maps(self, setting: Any, number: int, option: str) -> Array:
        return self._joined(self.layout.pick(setting, number, option), number, option)

    def with_sigma(self, plane: Observation, number: int) -> Observation:
        noise = self.recipe.noise
        if noise.variance or noise.inverse_variance:
            variance = self.maps(noise.variance or noise.inverse_variance, number, "noise")
            with np.errstate(divide="ignore", invalid="ignore"):
                sigma = variance ** (0.5 if noise.variance else -0.5)
            return self._with_sigma_map(plane, sigma)
        settings = self.layout.pick(noise.sigma, number, "--sigma")
        if any(isinstance(each, str) and each != "auto" for each in settings):
            settings = self._estimated_sigmas(plane, settings)
            self.used["noise.sigma"] += settings
            return self._with_sigma_map(plane, self._joined(settings, number, "--sigma"))
        correlation = self._correlation(plane)
        if correlation is not None and settings == ["auto"]:
            settings = [correlation.sd_ratio]
        settings = self._estimated_sigmas(plane, settings)
        self.used["noise.sigma"] += settings
        return replace(plane, sigma=self._joined(settings, number, ""), correlation=correlation)

    def with_camera(self, plane: Observation, number: int) -> Observation:
        keys = ("gain", "offset", "read_noise")
        asked = [self.layout.pick(getattr(self.recipe.noise, key), number, key) for key in keys]
        values = plane.excerpt.with_gaps()
        for colour in range(len(values)):
            given = {
                key: None if each[colour] == "auto" else self._typical(each[colour], number, key)
                for key, each in zip(keys, asked, strict=True)
            }
            self._require_counts(values[colour], given)
            found = estimate_camera(values[colour], _kernel_of(plane, colour), **given)
            self.remarks.note(*found.notes)
            self.remarks.warn(*found.warnings)
            for key, each in zip(keys, asked, strict=True):
                each[colour] = getattr(found, key) if given[key] is None else each[colour]
        for key, each in zip(keys, asked, strict=True):
            self.used[f"noise.{key}"] += each
        gain, offset, read_noise = (
            self._joined(each, number, key) for key, each in zip(keys, asked, strict=True)
        )
        exposure = self.maps(self.recipe.exposure, number, "--exposure")
        usable = (gain > 0) & (exposure > 0) & np.isfinite(gain + offset + read_noise + exposure)
        space = tuple(range(1, gain.ndim))
        means = (
            np.mean(np.broadcast_to(each, usable.shape), space, where=usable, keepdims=True)
            if usable.any(space).all()
            else np.ones((1,) * gain.ndim)
            for each in (gain, offset)
        )
        camera = Camera(gain, offset, read_noise, exposure, *means)
        return replace(plane, camera=camera, masked=_or_not(plane.masked, usable))

    def lend_sigma(self, planes: list[Observation]) -> list[Observation]:
        """Give constant planes and colours, which show no noise, the least of the others."""
        sigmas = self.used.get("noise.sigma", [])
        if 0.0 not in sigmas:
            return planes
        least = min((each for each in sigmas if isinstance(each, float) and each), default=None)
        if least is None:
            raise InputError(
                f"{self.layout.image.name}: the image is constant or too small for its noise to "
                "be measured. Give the noise sd with --sigma."
            )
        self.used["noise.sigma"] = [each or least for each in sigmas]
        return [replace(p, sigma=np.where(p.sigma == 0, least, p.sigma)) for p in planes]

    def _with_sigma_map(self, plane: Observation, sigma: Array) -> Observation:
        usable = np.isfinite(sigma) & (sigma > 0)
        plane = replace(plane, masked=_or_not(plane.masked, usable))
        sigma = sigma if usable.all() else np.where(usable, sigma, np.inf)
        correlation = self._correlation(replace(plane, sigma=sigma))
        if correlation is not None:
            if abs(np.log(correlation.sd_ratio)) > 0.1:
                self.remarks.note(
                    f"On blank sky the noise sd is {correlation.sd_ratio:.2f} times what the noise "
                    "map says, so the map was rescaled."
                )
            sigma = sigma * correlation.sd_ratio
        return replace(plane, sigma=sigma, correlation=correlation)

    def _correlation(self, plane: Observation) -> NoiseCorrelation | None:
        if self.recipe.noise.correlated is False or len(plane.values) > 1:
            return None
        part = plane.excerpt
        found = estimate_correlation(
            part.with_gaps()[0], 1.0 if part.sigma is None else part.sigma[0]
        )
        if found is not None:
            self.remarks.note(
                "The noise of neighbouring pixels is correlated, which makes large apertures "
                f"{found.aperture_factor:.1f} times as uncertain. The intervals include that."
            )
        return found

    def _estimated_sigmas(self, plane: Observation, settings: list[Any]) -> list[Any]:
        if "auto" not in settings:
            return settings
        values = plane.excerpt.with_gaps()
        return [
            float(estimate_sigma(values[c], _kernel_of(plane, c))) if each == "auto" else each
            for c, each in enumerate(settings)
        ]

    def _require_counts(self, values: Array, given: dict[str, float | None]) -> None:
        offset = given["offset"]
        if offset is None or given["read_noise"] != 0:
            return
        negative = np.count_nonzero(values < offset)
        if negative > 0.01 * values.size:
            raise InputError(
                f"{self.layout.image.name}: {negative} of {values.size} pixels are under the "
                f"offset {offset:g} (lowest {np.nanmin(values):g}), which would be negative photon "
                "counts. Use the frame from before background subtraction, or give --read-noise."
            )

    def _typical(self, setting: float | str, number: int, key: str) -> float:
        return float(np.nanmedian(self._joined([setting] * self.layout.colours, number, key)))

    def _joined(self, settings: list[Any], number: int, option: str) -> Array:
        return setting_map(settings, self.layout, number, option, self.load)


def setting_map(
    settings: list[Any], layout: Layout, number: int, option: str, load: Loader
) -> Array:
    """Numbers and files, one for each colour of plane `number`, as one array."""
    layers = []
    for colour, each in enumerate(settings):
        if isinstance(each, str):
            whole = layout.align(load(each), f"{option.lstrip('-')} map")
            layer = layout.plane(whole, layout.planes[number])[colour]
            layers.append(layer.astype(np.result_type(layer, np.float32), copy=False))
        else:
            layers.append(np.full((1,) * len(layout.space), float(each)))
    return layers[0][None] if len(layers) == 1 else np.stack(np.broadcast_arrays(*layers))


def _or_not(masked: Mask, usable: Mask) -> Mask:
    """Where all is usable, a mask that is only broadcast stays so."""
    return masked if usable.all() else masked | ~usable


def _kernel_of(plane: Observation, colour: int) -> Array | None:
    return None if plane.kernel is None else plane.kernel[colour % len(plane.kernel)]


def _saturation(
    image: Image, planes: list[Observation], recipe: Recipe, remarks: Remarks
) -> float | None:
    level = recipe.noise.saturation
    if level == "none":
        return None
    if level == "auto":
        found = (find_saturation(p.values, image.stored_type, image.saturation) for p in planes)
        highest = max((each for each in found if each is not None), default=None)
        if highest is None:
            return None
        level = highest
    clipped = [plane.count_seen(lambda values: values >= level) for plane in planes]
    count = sum(clipped)
    if recipe.noise.saturation == "auto" and count > MOST_SATURATED * image.values.size:
        remarks.note(
            f"{count / image.values.size:.0%} of the pixels are at {level:g}. So many were taken "
            f"as plain white; give --saturation {level:g} if they are overexposed."
        )
        return None
    if any(each and each == plane.seen_count for each, plane in zip(clipped, planes, strict=True)):
        raise InputError(
            f"{image.name}: a whole plane is at or above the saturation level {level:g}. Give a "
            "higher --saturation, or none."
        )
    if count:
        remarks.note(f"{count} pixels are saturated, and count as at least {level:g}.")
    return float(level)
