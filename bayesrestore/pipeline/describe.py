"""How a file was read, what its noise looks like, and the command that suits it."""

import shlex
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.calibration.camera import estimate_camera
from bayesrestore.calibration.correlation import estimate_correlation
from bayesrestore.calibration.jpeg import quantisation_noise
from bayesrestore.calibration.patches import squeezed
from bayesrestore.calibration.saturation import find_saturation
from bayesrestore.calibration.sigma import estimate_sigma
from bayesrestore.calibration.variance_curve import measure_curve
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.optics.geometry import core_centre, is_star_like
from bayesrestore.optics.measured import prepare_psf
from bayesrestore.optics.sources import fwhm
from bayesrestore.paging import bands
from bayesrestore.pipeline.crop import crop_numbers, cropped
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.observation import Observation
from bayesrestore.pipeline.transfer import is_jpeg
from bayesrestore.recipe.schema import Recipe

MOST_CHANNELS = 8
LARGEST_PSF = 2**22  # values
AXIS_WORDS = {"Z": "depth", "T": "time", "C": "channels", "S": "RGB", "Q": "unknown; see --axes"}

Facts = dict[str, object]


class _Channel(NamedTuple):
    facts: Facts
    is_photons: bool


def describe(image: Image, recipe: Recipe) -> Facts:
    image = cropped(image, recipe)
    values = image.values
    missing = sum(np.count_nonzero(~np.isfinite(values[band])) for band in bands(values))
    facts = _as_read(image) | {"missing pixels": f"{missing} ({missing / values.size:.2%})"}
    if missing == values.size:
        return facts
    if (level := find_saturation(values, image.stored_type, image.saturation)) is not None:
        clipped = sum(np.count_nonzero(values[band] >= level) for band in bands(values))
        facts["saturation"] = f"{clipped} pixels at {level:g}"
    elif image.saturation is not None:
        facts["saturation"] = f"stated as {image.saturation:g}, which no pixel reaches"
    if is_jpeg(image):
        noise = quantisation_noise(image.metadata["jpeg_quantisation"])
        facts["compression noise sd"] = f"{noise:.3g}"
    channels = _channels(image)
    for place, channel in channels.items():
        facts |= {(place.lower() + name): fact for name, fact in channel.facts.items()}
    # A leading dash would be read as an option.
    name = f"./{image.name}" if image.name.startswith("-") and image.name != "-" else image.name
    if psf := _as_psf(image):
        facts.pop("camera", None)
        command = ["deblur", "IMAGE", "--psf", name]
        return facts | psf | {"suggested command": shlex.join(["bayesrestore", *command])}
    is_photons = 2 * sum(each.is_photons for each in channels.values()) > len(channels)
    task = "poisson" if is_photons and not is_jpeg(image) else "inpaint" if missing else "denoise"
    depth = "; a 3-D one restores the stack as a volume" * bool({"Z", "Q"} & set(image.axes))
    facts["if it is blurred"] = f"{'add' if task == 'poisson' else 'use deblur with'} --psf{depth}"
    stated = {"--axes": recipe.axes, "--hdu": recipe.hdu}
    stated["--crop"] = ",".join(map(str, crop_numbers(recipe))) or None
    options = [str(word) for pair in stated.items() if pair[1] is not None for word in pair]
    return facts | {"suggested command": shlex.join(["bayesrestore", task, name, *options])}


def _as_read(image: Image) -> Facts:
    meanings = ", ".join(f"{a}: {AXIS_WORDS[a]}" for a in AXIS_WORDS if a in image.axes)
    sizes = (f"{a} {size:.4g} {image.spacing_unit}".strip() for a, size in image.spacing.items())
    header = image.metadata.get("fits_header", {})
    gain = header.get("GAIN")
    optional = {
        "GAIN in the header": isinstance(gain, int | float)
        and gain > 0
        and f"{gain:g}; if that is in electrons per ADU, it means --gain {1 / gain:.4g}",
        "meaning of the axes": meanings,
        "time step": image.time_step and f"{image.time_step:g} s",
        "coordinates": ", ".join(str(header[k]) for k in ("CTYPE1", "CTYPE2") if k in header),
        "colour profile": "icc_profile" in image.metadata and "present, and kept in the results",
    }
    return {
        "format": image.format + ("" if image.hdu is None else f", HDU {image.hdu}"),
        "axes": image.axes,
        "shape": "×".join(map(str, image.values.shape)),
        "type": str(image.stored_type or image.values.dtype),
        "unit": image.unit or "not stated",
        "pixel size": ", ".join(sizes) or "not stated",
    } | {label: fact for label, fact in optional.items() if fact}


def _channels(image: Image) -> dict[str, _Channel]:
    """By the opening of their labels. The noise is measured on each one's middle frame."""
    layout = Layout.of(image, volume="Z" in image.axes)
    groups: dict[tuple[int, ...], list[int]] = {}
    for number in range(len(layout.planes)):
        groups.setdefault(layout.band_of(number), []).append(number)
    is_series = len(groups) > MOST_CHANNELS
    found = {}
    for numbers in [list(range(len(layout.planes)))] if is_series else groups.values():
        planes = [layout.plane(image.values, layout.planes[number]) for number in numbers]
        middle = planes[len(planes) // 2]
        part = Observation(
            middle, np.broadcast_to(False, middle.shape), np.zeros((1,) * middle.ndim)
        )
        for colour, values in enumerate(part.excerpt.with_gaps()):
            ends = np.array([_ends(plane[colour]) for plane in planes])
            span = f"{np.fmin.reduce(ends[:, 0]):g} to {np.fmax.reduce(ends[:, 1]):g}"
            facts, is_photons = _noise(values) if np.isfinite(values).any() else ({}, False)
            place = "" if is_series else layout.place_of(numbers[0], colour)
            found[place] = _Channel({"range": span} | facts, is_photons)
    return found


def _ends(values: Array) -> list[float]:
    parts = (values[band][np.isfinite(values[band])] for band in bands(values))
    ends = [float(end) for part in parts if part.size for end in (part.min(), part.max())]
    return [min(ends, default=np.nan), max(ends, default=np.nan)]


def _noise(values: Array) -> _Channel:
    facts: Facts = {"noise sd": f"{estimate_sigma(values, None):.4g}"}
    if correlation := estimate_correlation(values, 1.0):
        facts["noise sd"] = (
            f"{correlation.sd_ratio:.4g}, correlated: large apertures are "
            f"{correlation.aperture_factor:.1f} times as uncertain"
        )
        return _Channel(facts, False)
    curve, camera = measure_curve(*squeezed(values, None)), estimate_camera(values, None)
    if curve is None or camera.warnings or np.mean(values < 0) > 0.01:
        return _Channel(facts, False)
    line = curve.fit()
    # Texture also grows with brightness, but seldom along a line.
    is_white = np.median(curve.texture / curve.variance) < 1
    is_clear = line.slope > (3 if is_white else 10) * line.slope_error and line.scatter < 0.1
    grows = is_clear and curve.variance[-1] > 1.5 * curve.variance[0]
    if camera[:3] == (1, 0, 0):
        if np.median(curve.variance) < 1.5 * np.median(curve.level):
            facts["camera"] = "the values are photon counts"
    elif grows:
        facts["camera"] = (
            f"gain {camera.gain:.4g} stored units for each photon, offset {camera.offset:.5g}, "
            f"read noise {camera.read_noise:.3g} stored units"
        )
    return _Channel(facts, "camera" in facts)


def _as_psf(image: Image) -> Facts:
    """Empty unless the file shows one source near its middle, or sums to 1."""
    values = image.values.squeeze()
    is_simple = values.ndim in (2, 3) and not {"C", "S", "T"} & set(image.axes)
    if not is_simple or values.size > LARGEST_PSF:
        return {}
    try:
        kernel, notes, _ = prepare_psf(values, "")
    except InputError:
        return {}
    total = float(values.sum(dtype=float))
    middle = np.array(values.shape) // 2
    is_central = (abs(np.unravel_index(values.argmax(), values.shape) - middle) <= middle / 4).all()
    plane = kernel[np.unravel_index(kernel.argmax(), kernel.shape)[:-2]]
    is_compact = np.mean(plane > plane.max() / 2) < 0.1 and max(values.shape[-2:]) < 128
    is_point = np.count_nonzero(plane > plane.max() / 2) <= 5 or is_star_like(kernel)
    if abs(total - 1) > 0.02 and not (is_central and is_compact and is_point):
        return {}
    facts: Facts = {"as a PSF": f"sum {total:.6g}, used at {'×'.join(map(str, kernel.shape))}"}
    if is_star_like(kernel):
        facts["FWHM"] = " × ".join(f"{width:.2f}" for width in fwhm(kernel)) + " pixels"
        shift = core_centre(kernel) - np.array(kernel.shape) // 2
        facts["core, from the origin"] = ", ".join(f"{each:+.2f}" for each in shift) + " pixels"
    return facts | {f"note {i}": " ".join(note.split()) for i, note in enumerate(notes, 1)}
