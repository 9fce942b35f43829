"""Synthetic scenes: dead leaves, fluorescence and star fields. Each is (colour, row, column)."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft, ndimage

from bayesrestore.arrays import Array

Generator = np.random.Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _cloud(rng: Generator, side: int, slope: float, stretch: float = 1.0) -> Array:
    """Gaussian noise of unit variance whose amplitude spectrum falls as frequency**-slope."""
    rows, columns, angle = fft.fftfreq(side)[:, None], fft.rfftfreq(side), rng.uniform(0, np.pi)
    along = rows * np.cos(angle) + columns * np.sin(angle)
    frequency = np.sqrt(rows**2 + columns**2 + (stretch**2 - 1) * along**2 + (4 / side) ** 2)
    field = fft.irfft2(fft.rfft2(rng.normal(size=(side, side))) * frequency**-slope)
    return (field - field.mean()) / field.std()


def dead_leaves(rng: Generator, side: int = 256) -> Array:
    """Shaded, textured shapes of every size that hide one another (Lee, Mumford and Huang 2001)."""
    zoom, smallest = 3, log_uniform(rng, 2, 16)
    fine, count = side * zoom, int(0.25 * side**2 / smallest**2) + 60
    canvas = Image.new("I", (fine, fine))
    pen, upright = ImageDraw.Draw(canvas), rng.random()
    for label in range(1, count):
        radius = zoom * min(smallest * rng.random() ** -0.6, side / 3)
        corners = rng.choice([3, 4, 4, 48, 48, 48])
        turn = np.linspace(0, 2 * np.pi, corners, endpoint=False) + np.pi / 4
        outline = np.exp(1j * turn)
        if corners > 4:
            for lobes in (2, 3, 5):
                outline *= 1 + rng.normal(0, 0.3 / lobes) * np.cos(lobes * turn + rng.uniform(0, 7))
        length = log_uniform(rng, 1, 5) if rng.random() < 0.5 else 1
        angle = rng.uniform(0, 2 * np.pi)
        if corners == 4 and rng.random() < upright:
            angle = rng.integers(2) * np.pi / 2 + rng.normal(0, 0.04)
        outline = (outline.real * length + 1j * outline.imag / length) * np.exp(1j * angle)
        outline = radius * outline + complex(*rng.uniform(0, fine, 2))
        pen.polygon(list(zip(outline.real, outline.imag, strict=True)), fill=label)
    labels = np.asarray(canvas)
    tints = rng.normal(0, rng.uniform(0.05, 0.3), (3, count))
    shading = _cloud(rng, fine, 2.6), _cloud(rng, fine, 2.6)
    grains = [_cloud(rng, fine, rng.uniform(0.8, 1.8), stretch) for stretch in (1, 1, 4, 8)]
    grey = rng.uniform(15, 230, count)[labels]
    for field in shading:
        grey = grey + rng.normal(0, 14, count)[labels] * field
    grain = np.choose(rng.integers(len(grains), size=count)[labels], grains)
    grey += (rng.lognormal(rng.uniform(0, 2), 1.1, count).clip(0, 40))[labels] * grain
    image = np.float32(grey.clip(0, 280)) * np.exp(np.float32(tints - tints.mean(0)))[:, labels]
    blur = zoom * log_uniform(rng, 0.15, 0.9)
    image = ndimage.gaussian_filter(image, (0, blur, blur))
    return image.reshape(3, side, zoom, side, zoom).mean((2, 4))


def _points(rng: Generator, side: int, places: Array, fluxes: Array, width: float) -> Array:
    """Gaussian spots of sd `width` pixels, placed to a third of a pixel."""
    fine = np.zeros((3 * side, 3 * side), np.float32)
    np.add.at(fine, tuple((3 * places).astype(int) % len(fine)), fluxes)
    fine = ndimage.gaussian_filter(fine, 3 * width, mode="wrap")
    return fine.reshape(side, 3, side, 3).sum((1, 3))


def fluorescence(rng: Generator, side: int = 256) -> Array:
    """Filaments, vesicles and mottled nuclei on a dark, hazy background; the peak is 255."""
    width, area = log_uniform(rng, 0.6, 1.8), side**2 / 256**2
    image = np.zeros((side, side))
    present = rng.permutation([True, rng.random() < 0.6, rng.random() < 0.4])
    if present[0]:
        count, length = int(area * log_uniform(rng, 8, 80)) + 1, 600
        bends = np.cumsum(rng.normal(0, log_uniform(rng, 0.008, 0.05), (count, length)), axis=1)
        headings = rng.uniform(0, 2 * np.pi, (count, 1)) + bends
        places = np.cumsum([np.cos(headings), np.sin(headings)], axis=2) / 3
        places += rng.uniform(0, side, (2, count, 1))
        glow = rng.lognormal(0, 0.5, (count, 1))
        glow = glow * (np.arange(length) < rng.uniform(40, length, (count, 1)))
        image += width * _points(rng, side, places.reshape(2, -1), glow.ravel(), width)
    if present[1]:
        for size in (1.0, log_uniform(rng, 1.3, 3)):
            count = int(area * log_uniform(rng, 20, 300)) + 1
            places, glow = rng.uniform(0, side, (2, count)), rng.lognormal(0, 0.6, count)
            image += 7 * (size * width) ** 2 * _points(rng, side, places, glow, size * width)
    if present[2]:
        radius, cells = log_uniform(rng, 5, 28), np.zeros((side, side))
        rows, columns = np.indices((side, side)) + radius / 8 * _cloud(rng, side, 3)
        for _ in range(int(rng.uniform(0.03, 0.15) * (side / radius) ** 2) + 1):
            offset = rows + 1j * columns - complex(*rng.uniform(0, side, 2))
            offset *= np.exp(1j * rng.uniform(0, np.pi)) / radius / rng.uniform(0.7, 1.2)
            distance = np.hypot(offset.real, offset.imag * rng.uniform(1, 2))
            rim = rng.choice([0, 0, 1.5]) * np.exp(radius * np.minimum(distance - 1, 0) / 1.5)
            cells = np.where(distance < 1, rng.lognormal(0, 0.4) * (1 + rim), cells)
        mottle = np.exp(rng.uniform(0.1, 0.5) * _cloud(rng, side, rng.uniform(0.7, 1.5)))
        image += ndimage.gaussian_filter(cells * mottle, width)
    image += rng.uniform(0, 0.8) * ndimage.gaussian_filter(image, log_uniform(rng, 4, 15))
    haze = np.exp(0.3 * _cloud(rng, side, rng.uniform(1.2, 2)))
    image += image.max() * log_uniform(rng, 0.01, 0.1) * haze
    return np.float32(image * 255 / image.max())[None]


def star_field(rng: Generator, side: int = 256) -> Array:
    """Stars and galaxies, up to 10⁴ times the roughness of a sky of unresolved ones, which is 1."""
    width = log_uniform(rng, 0.4, 1.3)
    count = int(side**2 / log_uniform(rng, 3, 30))
    fluxes = rng.random(count) ** -rng.uniform(0.7, 1.1)
    image = _points(rng, side, rng.uniform(0, side, (2, count)), fluxes.clip(0, 2e4), width)
    rough = np.subtract(*np.quantile(image, [0.75, 0.25])) / 1.35
    image = image / max(rough, image.max() / 1e4) + rng.uniform(0, 2) * _cloud(rng, side, 1.8)
    rows, columns = np.indices((side, side))
    for _ in range(rng.integers(side**2 // 2500)):
        offset = rows + 1j * columns - complex(*rng.uniform(0, side, 2))
        offset *= np.exp(1j * rng.uniform(0, np.pi))
        distance = np.sqrt(offset.real**2 + (offset.imag * rng.uniform(1, 3)) ** 2 + width**2)
        profile = (distance / log_uniform(rng, 0.7, 6)) ** rng.uniform(0.5, 1.3)
        image += log_uniform(rng, 10, 600) * np.exp(-profile)
    return np.float32(image - image.min() + 5)[None]


def plain_emitters(rng: Generator, side: int = 256) -> Array:
    """Round blobs, perhaps with straight filaments, on a level ground; the peak is 255."""
    image, area = np.zeros((side, side)), side**2 / 256**2
    for _ in range(rng.integers(1, 4)):
        count, width = int(area * log_uniform(rng, 15, 200)) + 1, log_uniform(rng, 1, 7)
        places, glow = rng.uniform(0, side, (2, count)), rng.uniform(0.2, 1, count)
        image += 6 * width**2 * _points(rng, side, places, glow, width)
    if rng.random() < 0.6:
        ends = rng.uniform(0, side, (2, 2, rng.integers(4, 20), 1))
        places = (ends[0] + np.linspace(0, 1, 600) * (ends[1] - ends[0])).reshape(2, -1)
        image += _points(rng, side, places, np.full(places.shape[1], 0.4), rng.uniform(0.5, 1.5))
    image += image.max() * log_uniform(rng, 0.005, 0.1)
    return np.float32(image * 255 / image.max())[None]


def smooth_bodies(rng: Generator, side: int = 256) -> Array:
    """Soft cells on a bright, uneven ground with no grain, as in a well-sampled micrograph."""

    def field(width: float) -> Array:
        values = ndimage.gaussian_filter(rng.normal(size=(side, side)), width)
        return (values - values.mean()) / values.std()

    blur = log_uniform(rng, 1, 3)
    inside = ndimage.gaussian_filter(
        1.0 * (field(rng.uniform(6, 16)) > rng.uniform(0.3, 1.5)), blur
    )
    texture = 1 + rng.uniform(0, 0.2) * field(blur * rng.uniform(1, 3))
    waves = sum(log_uniform(rng, 0.003, 0.06) * field(blur * 3**octave) for octave in (0.3, 1, 2))
    image = np.maximum(log_uniform(rng, 0.1, 2) * np.exp(waves) + inside * texture, 0)
    return np.float32(image * 255 / image.max())[None]


def plain_stars(rng: Generator, side: int = 256) -> Array:
    """Stars of up to 10⁴ times a level sky, which is 5."""
    count = int(side**2 / log_uniform(rng, 80, 1500)) + 2
    fluxes = 5 * np.geomspace(log_uniform(rng, 1, 20), log_uniform(rng, 200, 1e4), count)
    fluxes = fluxes[(count * rng.random(count) ** rng.uniform(1, 3)).astype(int)]
    width = rng.choice([0.01, rng.uniform(0.4, 1.3)])
    return np.float32(5 + _points(rng, side, rng.uniform(0, side, (2, count)), fluxes, width))[None]
