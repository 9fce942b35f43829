"""Draw the stack and the sky of docs/microscopy.md and docs/astronomy.md.

python sample_images/make_instruments.py
"""

from pathlib import Path

import numpy as np
import tifffile
from astropy.io import fits
from scipy import ndimage, signal

from bayesrestore.optics.families import named_psf
from bayesrestore.optics.microscope import Microscope, microscope_psf

HERE = Path(__file__).parent


def vesicles(rng):
    """Three shells, through a confocal microscope and a camera."""
    shape, voxel = (16, 48, 48), np.array([160, 60, 60])
    places = np.moveaxis(np.indices(shape), 0, -1) * voxel
    scene = np.full(shape, 5.0)
    for centre, radius in (((8, 17, 15), 600), ((7, 20, 35), 380), ((9, 36, 27), 300)):
        distance = np.linalg.norm(places - np.array(centre) * voxel, axis=-1)
        scene += 300 * np.exp(-0.5 * ((distance - radius) / 70) ** 2)
    scope = Microscope(1.4, 520, 1.515, excitation=488)
    psf = microscope_psf(scope, voxel[1], voxel[0])
    padded = np.pad(scene, [(n // 2, n // 2) for n in psf.shape], "edge")
    photons = rng.poisson(signal.fftconvolve(padded, psf, "valid"))
    return np.rint(rng.normal(100 + 2.2 * photons, 3)).astype(np.uint16)


def sky(rng, side=112):
    """Stars, a close pair and a galaxy, with noise that is smoothed as drizzling smooths it."""
    rows, columns = np.indices((side, side))
    scene = 12 * np.exp(-np.hypot((columns - 72) / 4.5, (rows - 62 - (columns - 72) / 2) / 2))
    for x, y, flux in (
        *((18, 20, 1500), (58, 16, 900), (95, 24, 1200), (20, 93, 1100), (92, 95, 1400)),
        *((36, 58, 300), (39, 58, 200)),
    ):
        scene[y, x] += flux
    noise = ndimage.gaussian_filter(rng.normal(size=scene.shape), 0.7)
    return signal.fftconvolve(scene, named_psf("gaussian:1.4"), "same") + 0.1 * noise / noise.std()


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    scale = {"axes": "ZYX", "spacing": 0.16, "unit": "um"}
    tifffile.imwrite(
        HERE / "vesicles.tif", vesicles(rng), imagej=True, resolution=[1 / 0.06] * 2, metadata=scale
    )
    header = fits.Header({"BUNIT": "electron/s", "CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"})
    header.update(CRPIX1=56, CRPIX2=56, CRVAL1=150, CRVAL2=2, CDELT1=-1 / 6e4, CDELT2=1 / 6e4)
    fits.writeto(HERE / "drizzled.fits", sky(rng).astype(np.float32), header, overwrite=True)
