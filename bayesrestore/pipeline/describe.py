"""How a file was read, what its noise looks like, and the command that suits it."""

import shlex

import numpy as np

from bayesrestore.calibration.camera import estimate_camera
from bayesrestore.calibration.correlation import estimate_correlation
from bayesrestore.calibration.saturation import find_saturation
from bayesrestore.calibration.sigma import estimate_sigma
from bayesrestore.files.image import Image
from bayesrestore.pipeline.layout import Layout
from bayesrestore.recipe.schema import Recipe


def describe(image: Image, recipe: Recipe) -> dict[str, object]:
    values, layout = image.values, Layout.of(image)
    present = np.isfinite(values)
    missing = values.size - np.count_nonzero(present)
    facts: dict[str, object] = {
        "format": image.format + ("" if image.hdu is None else f", HDU {image.hdu}"),
        "axes": image.axes,
        "shape": "×".join(map(str, values.shape)),
        "type": str(image.stored_type or values.dtype),
        "unit": image.unit or "not stated",
        "pixel size": ", ".join(
            f"{axis} {size:.4g} {image.spacing_unit}".strip()
            for axis, size in image.spacing.items()
        )
        or "not stated",
        "missing pixels": f"{missing} ({missing / values.size:.2%})",
    }
    if missing == values.size:
        return facts
    plane = layout.plane(values, layout.planes[len(layout.planes) // 2])[0].astype(float)
    facts["range"] = f"{np.nanmin(values):g} to {np.nanmax(values):g}"
    facts["noise sd"] = f"{estimate_sigma(plane, None):.4g}"
    if correlation := estimate_correlation(plane, 1.0):
        facts["noise sd"] = f"{correlation.sd_ratio:.4g}, correlated between pixels"
    if (level := find_saturation(values, image.stored_type, image.saturation)) is not None:
        facts["saturation"] = f"{np.count_nonzero(values >= level)} pixels at {level:g}"
    camera = estimate_camera(plane, None)
    counts = not camera.warnings and np.nanmin(values) >= 0 and "S" not in image.axes
    if counts:
        facts["camera"] = (
            f"gain {camera.gain:.4g} units for each photon, offset {camera.offset:.5g}, "
            f"read noise {camera.read_noise:.3g}"
        )
    task = "poisson" if counts else "inpaint" if missing else "denoise"
    facts["suggested command"] = shlex.join(["bayesrestore", task, image.name])
    return facts
