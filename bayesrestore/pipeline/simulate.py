"""Degrade a clean image with the same model that restores it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.image import Image
from bayesrestore.inference.driver import stream
from bayesrestore.model.blur import Blur
from bayesrestore.pipeline.masks import missing_pixels
from bayesrestore.pipeline.observation import Loader, Remarks
from bayesrestore.pipeline.psfs import load_psfs
from bayesrestore.pipeline.restore import load_file
from bayesrestore.pipeline.settings import Settings
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.schema import Recipe

DEFAULT_BSNR = 40.0
SIMULATION_PHASE = 3


@dataclass(frozen=True)
class Simulation:
    observed: Image  # NaN where pixels are missing
    truth: Image
    recipe: Recipe  # states the noise that was added


def simulate(
    truth: Image,
    recipe: Recipe,
    *,
    bsnr: float | None = None,
    peak: float | None = None,
    missing: float | None = None,
    load: Loader = load_file,
) -> Simulation:
    """`bsnr` is the blurred image's variance over the noise's, in dB; `peak` the brightest pixel's
    expected photons; `missing` the share of pixels to drop at random."""
    scene = truth.values.astype(float)
    if not np.isfinite(scene).all():
        raise InputError(f"{truth.name}: a truth cannot have missing pixels. Fill or crop them.")
    counts = recipe.task == "poisson"
    if counts and (scene.min() < 0 or not scene.any()):
        raise InputError(
            f"{truth.name}: photon noise needs light, but the values run from {scene.min():g} to "
            f"{scene.max():g}. Clip them at 0, or add Gaussian noise with --sigma."
        )
    if recipe.noise.variance or recipe.noise.inverse_variance:
        raise RecipeError("A simulation takes its noise map as --sigma, not as a variance.")
    layout, kernels, *_ = load_psfs(truth, recipe, load, Remarks())
    settings = Settings(layout, load)
    rng = stream(recipe.seed, SIMULATION_PHASE)

    def whole(setting: Any, option: str) -> Array:
        values = np.empty(scene.shape)
        for number, index in enumerate(layout.planes):
            layout.plane(values, index)[:] = settings.map(setting, number, option)
        return values

    plain = {"gain": 1.0, "offset": 0.0, "read_noise": 0.0}
    camera = {key: getattr(recipe.noise, key) for key in plain}
    camera = {key: plain[key] if value == "auto" else value for key, value in camera.items()}
    gain, offset, read_noise = (whole(value, key) for key, value in camera.items())
    if counts and peak is not None:
        scene *= peak * gain.mean() / scene.max()
    blurred = np.empty_like(scene)
    for index, kernel in zip(layout.planes, kernels, strict=True):
        plane = layout.plane(scene, index)
        layout.plane(blurred, index)[:] = _blurred(plane, kernel, recipe.boundary == "periodic")

    background = whole(recipe.background, "--background")
    if counts:
        light = np.maximum(blurred, 0) * whole(recipe.exposure, "--exposure") + background
        observed = gain * rng.poisson(light / gain.mean()) + rng.normal(offset, read_noise)
        scene += offset.mean()
        stated = {f"noise.{key}": value for key, value in camera.items()}
    else:
        sigma = recipe.noise.sigma
        if sigma == "auto":
            ratio = 10 ** ((DEFAULT_BSNR if bsnr is None else bsnr) / 20)
            sigma = float(f"{(blurred.std() or 1) / ratio:.6g}")
        observed = rng.normal(blurred + background, whole(sigma, "--sigma"))
        stated = {"noise.sigma": sigma}
    if isinstance(recipe.noise.saturation, float):
        observed = np.minimum(observed, recipe.noise.saturation)
    dropped = missing_pixels(layout, recipe, load, Remarks())
    if missing:
        size = (*scene.shape[:-1], 1) if "S" in truth.axes else scene.shape
        dropped = dropped | (rng.random(size) < missing)
    observed[dropped] = np.nan

    def like_truth(values: Array) -> Image:
        return replace(truth, values=values.astype(np.float32), stored_type=None, saturation=None)

    return Simulation(like_truth(observed), like_truth(scene), revise(recipe, stated))


def _blurred(plane: Array, kernel: Array | None, periodic: bool) -> Array:
    """Beyond an open frame, the scene is taken to mirror itself."""
    if kernel is None:
        return plane
    radii = [0, *(0 if periodic else n // 2 for n in kernel.shape[1:])]
    padded = np.pad(plane, [(radius, radius) for radius in radii], mode="symmetric")
    frame = tuple(slice(r, r + n) for r, n in zip(radii, plane.shape, strict=True))
    return Blur(kernel, padded.shape).apply(padded)[frame]
