"""Draw the synthetic images of the `spikes`, `vae` and `flow` recipes.

python sample_images/make_synthetic.py
"""

from pathlib import Path

import numpy as np
import tifffile
from astropy.io import fits

SIDE = 24
HERE = Path(__file__).parent


def cells(count, rng):
    """Ellipses with a bright membrane and a nucleus, as 8-bit values on a background of 20."""

    def between(low, high):
        return rng.uniform(low, high, (count, 1, 1))

    def soft(inside):
        return (1 + np.tanh(inside)) / 2

    y, x = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    y, x, angle = y - between(-1.5, 1.5), x - between(-1.5, 1.5), between(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    long, short = between(7.5, 9.5), between(5.5, 7.5)
    depth = (1 - np.hypot(along / long, across / short)) * np.sqrt(long * short)
    nucleus = between(2, 3) - np.hypot(along - between(-2.5, 2.5), across)
    image = 20 + between(30, 60) * soft(depth) + between(80, 140) * np.exp(-(depth**2) / 2.5)
    return np.round(image + between(70, 130) * soft(nucleus)).clip(0, 255).astype(np.uint8)


def damaged(cell, rng):
    """With noise of sd 5, and NaN in a 10 × 10 hole and at three in ten of the other pixels."""
    image = (cell + 5 * rng.standard_normal(cell.shape)).astype(np.float32)
    top, left = rng.integers(2, SIDE - 11, 2)
    image[top : top + 10, left : left + 10] = np.nan
    image[rng.random(cell.shape) < 0.3] = np.nan
    return image


def stars(places, fluxes, side, sd=1.5):
    """Point sources at (y, x), under a Gaussian PSF."""
    down, across = np.exp(-((np.arange(side) - places.T[..., None]) ** 2) / (2 * sd**2))
    return (down.T * fluxes) @ across / (2 * np.pi * sd**2)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    examples, (unseen,) = cells(1500, rng), cells(1, rng)
    fits.writeto(HERE / "small_cells.fits.gz", examples, overwrite=True)
    tifffile.imwrite(HERE / "small_cell.tif", damaged(unseen, rng))
    tifffile.imwrite(HERE / "small_cell_truth.tif", unseen)
    light = stars(rng.uniform(0, 127, (60, 2)), 120 / rng.random(60), 128)
    fits.writeto(HERE / "stars.fits", rng.poisson(light + 20).astype(np.int16), overwrite=True)
