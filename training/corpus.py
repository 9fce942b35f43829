"""The training images. README.md beside this file credits each."""

from pathlib import Path

import numpy as np
import pywt.data
from PIL import Image
from scenes import dead_leaves, fluorescence, star_field
from skimage import data

from bayesrestore.arrays import Array

# Those named twice are drawn twice as often: they hold the most edges of made objects.
FROM_SCIKIT_IMAGE = (
    *("astronaut", "astronaut", "brick", "chelsea", "coffee", "coffee", "coins", "grass"),
    *("gravel", "immunohistochemistry", "rocket", "text"),
)
_WESATURATE = "usr/share/libjxl-testdata/external/wesaturate/500px/"
_BUDGIE = (
    *("abstract-spiral", "beacon-street-sunset", "blue-periwinkle", "canyon-wren", "casa-mila"),
    *("high-trestle-trail", "lake-sherburne", "oakland-zoo-otters", "ocean-waves"),
    *("perched-osprey", "roman-colosseum", "singaporean-cityscape", "tea-gardens"),
)
# The prior never sees these, so the correction of its bounds learns how it does on new scenes.
FURTHER = tuple(f"usr/share/backgrounds/budgie/{name}.jpg" for name in _BUDGIE)
FROM_DEBIAN = (
    _WESATURATE + "cvo9xd_keong_macan_srgb8.png",
    _WESATURATE + "tmshre_riaphotographs_srgb8.png",
    _WESATURATE + "u76c0g_bliznaca_srgb8.png",
    "usr/share/backgrounds/seeding_by_Clements_Engelhardt.jpg",
)
PACKAGES = "budgie-backgrounds libjxl-testdata lomiri-wallpapers-16.04"
LONGEST_SIDE = 700
ZOOMS = (1.0, 0.75, 0.55, 0.4)


def originals(root: Path, further: bool = True) -> list[Array]:
    """The photographs as published. Debian's packages are installed or unpacked in `root`."""
    names = FURTHER * further + FROM_DEBIAN
    if not all((root / name).is_file() for name in names):
        raise SystemExit(f"Photographs are missing. On Debian 13: apt install {PACKAGES}")
    images = [getattr(data, name)() for name in FROM_SCIKIT_IMAGE] + [pywt.data.ascent()] * 2
    return images + [np.asarray(Image.open(root / name).convert("RGB")) for name in names]


def photographs(root: Path, further: bool = True) -> list[Array]:
    """Each photograph at several sizes."""
    return [_resized(image, zoom) for image in originals(root, further) for zoom in ZOOMS]


def clean_images(rng: np.random.Generator, root: Path) -> list[Array]:
    """Float32 (colour, row, column) images, grey or RGB, to be drawn with equal probability.

    They span about 0..255, except that stars go far beyond.
    """
    images = photographs(root, further=False) * 2 + [dead_leaves(rng) for _ in range(90)]
    images += [fluorescence(rng) for _ in range(42)]
    return images + [4 * star_field(rng) for _ in range(24)]


def _resized(image: Array, zoom: float) -> Array:
    zoom *= min(1, LONGEST_SIDE / min(image.shape[:2]))
    size = round(image.shape[1] * zoom), round(image.shape[0] * zoom)
    planes = np.atleast_3d(image).astype(np.float32).transpose(2, 0, 1)
    return np.array([Image.fromarray(p).resize(size, Image.Resampling.LANCZOS) for p in planes])
