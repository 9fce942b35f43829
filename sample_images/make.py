"""Rebuilds the sample images beside this script, from pictures that ship with scikit-image."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from astropy.io import fits
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage, signal
from skimage import color, data, transform

Array = NDArray[Any]
FOLDER = Path(__file__).parent


def save_png(name: str, values: Array) -> None:
    Image.fromarray(as_bytes(values)).save(FOLDER / name, optimize=True)


def save_tiff(name: str, values: Array, microns: float | None = None) -> None:
    scale: dict[str, Any] = {"metadata": None}
    if microns:
        scale = {"imagej": True, "resolution": (1 / microns,) * 2, "metadata": {"unit": "um"}}
    tifffile.imwrite(FOLDER / name, values, compression="zlib", **scale)


def as_bytes(values: Array) -> Array:
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def shrunk(values: Array, shape: tuple[int, int]) -> Array:
    return transform.resize(values.astype(float), shape, order=3, anti_aliasing=True)


def shake_psf(size: int) -> Array:
    """A curved stroke of a hand-held camera, with its centroid on the central pixel."""
    time = np.linspace(0, 1, 4000)
    path = np.array([3.0 * np.sin(4.2 * time), 9 * time + 1.2 * np.sin(7 * time)])
    path -= path.mean(axis=1, keepdims=True)
    dwell = np.histogram2d(*path, bins=size * 9, range=[(-size / 2, size / 2)] * 2)[0]
    psf = ndimage.gaussian_filter(dwell, 4).reshape(size, 9, size, 9).sum(axis=(1, 3))
    return (psf / psf.sum()).astype(np.float32)


def portrait(rng: np.random.Generator) -> None:
    """The scene is larger than the frame, so light enters the frame from beyond it."""
    psf = shake_psf(15)
    scene = as_bytes(shrunk(255 * color.rgb2gray(data.astronaut()[:400, 30:430]), (270, 270)))
    blurred = signal.convolve2d(scene, psf, "valid")
    save_png("portrait.png", scene[7:-7, 7:-7])
    save_tiff("psf.tif", psf)
    save_tiff("blurred.tif", (blurred + rng.normal(0, 2, blurred.shape)).astype(np.float32))


def cat(rng: np.random.Generator) -> None:
    truth = as_bytes(shrunk(data.chelsea()[:, 20:420], (192, 256)))
    canvas = Image.new("L", (256, 192))
    for _ in range(12):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.12, 16))
        steps = 8 * np.column_stack([np.cos(heading), np.sin(heading)])
        points = np.cumsum(steps, axis=0)
        points += rng.uniform((30, 25), (226, 167)) - points.mean(axis=0)
        ImageDraw.Draw(canvas).line(points.ravel().tolist(), 255, int(rng.integers(1, 4)))
    mask = np.array(canvas)
    save_png("cat.png", truth)
    save_png("mask.png", mask)
    save_png("scratched.png", np.where(mask[..., None], 255, truth + rng.normal(0, 2, truth.shape)))


def cell(rng: np.random.Generator) -> None:
    truth = as_bytes(shrunk(data.cell()[226:532, 244:550], (192, 192)))
    rate = (truth * (30 / truth.max())).astype(np.float32)
    microns = 0.107 * 306 / 192
    save_png("cell.png", truth)
    save_tiff("photons_truth.tif", rate, microns)
    save_tiff("photons.tif", rng.poisson(rate).astype(np.uint16), microns)


def galaxies(rng: np.random.Generator) -> None:
    """The published picture is stretched for display; squaring it gives back some of its range."""
    scene = (1000 * color.rgb2gray(data.hubble_deep_field()[400:576, 600:776]) ** 2).astype("f4")
    blurred = ndimage.gaussian_filter(scene, 1.5)
    inner = (slice(8, -8),) * 2
    observed = (blurred + rng.normal(0, 3, blurred.shape)).astype(np.float32)
    fits.writeto(FOLDER / "galaxies_truth.fits", scene[inner], overwrite=True)
    fits.writeto(FOLDER / "galaxies.fits", observed[inner], overwrite=True)


if __name__ == "__main__":
    for seed, make in enumerate((portrait, cat, cell, galaxies)):
        make(np.random.default_rng(seed))
