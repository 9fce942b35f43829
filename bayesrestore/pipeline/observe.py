"""From an image and a recipe to an `Observation` of each plane, with every `auto` resolved."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from bayesrestore.calibration.saturation import find_saturation
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.pipeline.blind import estimate_psfs
from bayesrestore.pipeline.cameras import with_cameras
from bayesrestore.pipeline.crop import cropped
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.masks import missing_pixels
from bayesrestore.pipeline.observation import Loader, Observation, Remarks
from bayesrestore.pipeline.psfs import load_psfs
from bayesrestore.pipeline.settings import Settings
from bayesrestore.pipeline.sigmas import with_sigmas
from bayesrestore.pipeline.sky import find_sky
from bayesrestore.pipeline.transfer import Curve, choose_transfer, curve_of, in_light, is_jpeg
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.schema import Recipe

# Beyond this share, pixels at full scale are white paper or sky, not overexposed sources.
MOST_SATURATED = 0.05
# Resampling and compression leave artefacts that outweigh what a blur passes more weakly than this.
ARTEFACT_TRANSFER = 0.06
EXACT_TRANSFER = 0.005


@dataclass(frozen=True)
class Observed:
    layout: Layout  # its image is the crop, if there is one
    planes: list[Observation]  # in linear light
    psf: Image | None
    resolved: dict[str, Any]  # recipe keys that were `auto`, with their values
    curve: Curve | None  # from stored values to light


def observe(image: Image, recipe: Recipe, load: Loader, remarks: Remarks) -> Observed:
    image, load = cropped(image, recipe), cache(load)
    transfer = choose_transfer(image, recipe)
    curve = curve_of(image, transfer)
    if curve and recipe.transfer == "auto":
        remarks.note(
            "The JPEG was deblurred in linear light. --transfer linear takes it as stored."
        )
    flat = Layout.of(image)
    masked = missing_pixels(flat, recipe, load, remarks)
    blind = estimate_psfs(flat, recipe, masked, curve, remarks)
    layout, kernels, psf, psf_noises = load_psfs(image, revise(recipe, blind), load, remarks)
    settings, planes = Settings(layout, load), []
    for number, (index, kernel) in enumerate(zip(layout.planes, kernels, strict=True)):
        background = settings.map(recipe.background, number, "--background")
        values, gaps = layout.plane(image.values, index), layout.plane(masked, index)
        plane = Observation(values, gaps, background, kernel, spacing=layout.spacing)
        planes.append(plane.keeping(np.isfinite(background)))
    with_noise = with_cameras if recipe.task == "poisson" else with_sigmas
    planes = with_noise(planes, settings, recipe, remarks)
    if not any(plane.seen_count for plane in planes):
        raise InputError(
            f"{image.name}: every pixel is NaN, transparent, masked or of zero weight, so there is "
            "nothing to restore from. Check the file, and whether --mask should be --keep."
        )
    level = _saturation(image, planes, recipe, remarks)
    planes = [replace(plane, saturation=level) for plane in planes]
    if curve:
        planes = [in_light(plane, curve) for plane in planes]
    if recipe.psf and recipe.task != "poisson":
        for number, (plane, noise) in enumerate(zip(planes, psf_noises, strict=True)):
            least = _least_transfer(image, plane, noise, remarks)
            planes[number] = replace(plane, sky=find_sky(plane), least_transfer=least)
    resolved = {"transfer": transfer}
    if level is not None or not recipe.crop:  # the rest of the image may yet be saturated
        resolved["noise.saturation"] = "none" if level is None else level
    return Observed(layout, planes, psf, settings.resolved | blind | resolved, curve)


def _least_transfer(
    image: Image, plane: Observation, psf_noise: float | None, remarks: Remarks
) -> float:
    if is_jpeg(image):
        least, cause = ARTEFACT_TRANSFER, "Compression leaves artefacts"
    elif psf_noise is not None and plane.correlation is not None:
        least, cause = ARTEFACT_TRANSFER, "Resampling leaves artefacts"
    elif psf_noise is not None and 2 * psf_noise > EXACT_TRANSFER:
        least, cause = float(f"{min(2 * psf_noise, ARTEFACT_TRANSFER):.1g}"), "The PSF is noisy"
    else:
        return 0.0
    remarks.note(f"{cause}, so detail that the blur passes at under {least:.1%} was not trusted.")
    return least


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
