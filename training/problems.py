"""Random scenes under random degradations, to learn the correction of the bounds from."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scenes import (
    dead_leaves,
    fluorescence,
    log_uniform,
    plain_emitters,
    plain_stars,
    smooth_bodies,
    star_field,
)
from scipy import ndimage, signal
from skimage import draw

from bayesrestore.arrays import Array

Generator = np.random.Generator

BORDER = 8  # of a scene: it lights the frame but is not observed
SORTS = {"photograph": 0.62, "leaves": 0.03, "fluorescence": 0.2, "stars": 0.15}
COLOUR_SHARE = 0.08
KINDS = ("defocus", "sharp blur", "noise", "holes", "photons")
# Their shares where the PSF covers many pixels, and where the data hold the finest detail.
FOCUSES = {"wide": (0.6, 0, 0, 0, 0.4), "fine": (0, 0.3, 0, 0.7, 0)}


class Problem(NamedTuple):
    source: str  # the photograph's number, or the sort of scene
    truth: Array  # (row, column) or (row, column, colour)
    observed: Array  # NaN where it is missing
    options: dict[str, Any]
    kind: str  # of degradation


def random_problem(
    photographs: list[Array], side: int, rng: Generator, focus: str = "any"
) -> Problem:
    """`focus` is "any", "smooth", "published" (a photograph as it is) or a key of FOCUSES."""
    source = sort = str(rng.choice(list(SORTS), p=list(SORTS.values())))
    side += 2 * BORDER
    if focus == "published":
        number, sort = rng.integers(len(photographs)), "photograph"
        source, scene = str(number), _published(photographs[number], side, rng)
    elif focus == "smooth":
        source, sort, scene = focus, "fluorescence", smooth_bodies(rng, side)
    elif sort == "photograph":
        number = rng.integers(len(photographs))
        source, scene = str(number), _photographed(photographs[number], side, rng)
    elif sort == "leaves":
        scene = dead_leaves(rng, side)[:1]
    elif sort == "fluorescence":
        scene = (fluorescence if rng.random() < 0.65 else plain_emitters)(rng, side)
    else:
        scene = (star_field if rng.random() < 0.6 else plain_stars)(rng, side)
    truth, observed, options, kind = _degraded(scene.astype(float), sort, focus, rng)
    truth, observed = (np.moveaxis(each, 0, -1).squeeze() for each in (truth, observed))
    return Problem(source, truth, observed, options, "wide" if focus == "wide" else kind)


def _published(image: Array, side: int, rng: Generator) -> Array:
    """A part of a photograph that was only made smaller and grey."""
    picture = Image.fromarray(np.uint8(image)).convert("L")
    zoom = min(log_uniform(rng, 256, 640) / min(picture.size), 1)
    size = [max(round(n * zoom), side) for n in picture.size]
    plane = np.asarray(picture.resize((size[0], size[1]), Image.Resampling.LANCZOS))
    top, left = (round((n - side) * rng.beta(2, 2)) for n in plane.shape)
    return plane[None, top : top + side, left : left + side]


def _photographed(image: Array, side: int, rng: Generator) -> Array:
    """A part of a photograph as another camera would take it: sharper, softer or grainier."""
    planes = np.atleast_3d(image)[..., :3].astype(np.float32).transpose(2, 0, 1)
    if len(planes) < 3 or rng.random() > COLOUR_SHARE:
        planes = np.tensordot(rng.dirichlet([3] * len(planes)).astype(np.float32), planes, 1)[None]
    shortest = min(planes.shape[1:])
    span = min(max(shortest * log_uniform(rng, 0.15, 0.6), side), shortest)
    corners = rng.uniform(0, np.subtract(planes.shape[1:], span), (3, 2)).astype(int)
    parts = [planes[:, i : i + int(span), j : j + int(span)] for i, j in corners]
    part = max(parts[: rng.integers(1, 4)], key=np.std)  # photographers prefer a subject to a wall
    method = Image.Resampling(rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BOX]))
    part = np.array([Image.fromarray(p.copy()).resize((side, side), method) for p in part])
    softness = rng.uniform(-1, 1)
    detail = part - ndimage.gaussian_filter(part, (0, 0.7, 0.7))
    part = (part - softness * (0.6 if softness < 0 else 1) * detail).clip(0)
    part = 255 * (part / part.max()) ** np.exp(rng.uniform(-0.4, 0.4))
    grain = ndimage.gaussian_filter(rng.normal(size=(side, side)), rng.uniform(0.2, 0.7))
    return np.round(part + rng.exponential(1.2) * grain / grain.std()).clip(0)


def _degraded(
    scene: Array, sort: str, focus: str, rng: Generator
) -> tuple[Array, Array, dict[str, Any], str]:
    emitting = sort in ("fluorescence", "stars")
    shares = (0.33, 0.0, 0.1, 0.02, 0.55) if emitting else (0.22, 0.15, 0.12, 0.16, 0.35)
    shares, wide = FOCUSES.get(focus, shares), focus == "wide"
    kind = rng.choice(KINDS, p=shares)
    psf = None
    if kind == "sharp blur":
        psf = _sharp_psf(rng)
    elif wide or kind == "defocus" or rng.random() < {"photons": 0.85, "holes": 0.1}.get(kind, 0):
        width = log_uniform(rng, 0.7, 2.6 if kind == "defocus" else 2.0)
        width = rng.uniform(2.8, 4.5) if wide else width
        line = signal.windows.gaussian(2 * int(np.ceil(3 * width)) + 1, width)
        psf = np.outer(line, line) / line.sum() ** 2
    if kind == "photons":
        peak = log_uniform(rng, 4, 1000) if emitting else log_uniform(rng, 1.5, 300)
        scene *= log_uniform(rng, 0.05, 10) if sort == "stars" else peak / scene.max()
    frame = (slice(None), *[slice(BORDER, -BORDER)] * 2)
    clean = (scene if psf is None else signal.fftconvolve(scene, psf[None], "same"))[frame]
    options: dict[str, Any] = {} if psf is None else {"psf": psf}
    if kind == "photons":
        options |= {"task": "poisson", "gain": 1, "offset": 0, "read_noise": 0}
        return scene[frame], rng.poisson(clean.clip(0)).astype(float), options, kind
    low, high = {"noise": (4, 60), "defocus": (0.7, 12)}.get(kind, (0.3, 6))
    sigma = log_uniform(rng, low, high)
    observed = clean + sigma * rng.normal(size=clean.shape)
    if kind == "holes":
        kind = "holes" if rng.random() < 0.5 else "scratches"
        observed[:, _missing(kind, clean.shape[1:], rng)] = np.nan
    task = "deblur" if options else "denoise" if kind == "noise" else "inpaint"
    return scene[frame], observed, options | {"task": task}, kind


def _sharp_psf(rng: Generator) -> Array:
    """A box, a disc or a camera's path: each passes some of every octave."""
    shape = rng.integers(4)
    if shape == 0:
        psf = np.ones((2 * rng.integers(1, 6) + 1,) * 2)
    elif shape == 1:
        psf = (rng.uniform(1.5, 5) + 0.5 - np.hypot(*np.mgrid[-6:7, -6:7])).clip(0, 1)
    else:
        path = rng.normal(size=(300, 2)).cumsum(0).cumsum(0)
        path -= path.mean(0)
        path *= rng.uniform(2, 7) / np.abs(path).max()
        psf = ndimage.gaussian_filter(np.histogram2d(*path.T, 17, [[-8.5, 8.5]] * 2)[0], 0.5)
    return psf / psf.sum()


def _missing(kind: str, shape: tuple[int, ...], rng: Generator) -> Array:
    if kind == "holes":
        return rng.random(shape) < rng.uniform(0.15, 0.85)
    marks, width = np.zeros(shape, bool), int(rng.choice([1, 2, 2, 3, 5]))
    for _ in range(16 // width):
        marks[draw.line(*rng.integers(shape), *rng.integers(shape))] = True
    return ndimage.binary_dilation(marks, iterations=width)
