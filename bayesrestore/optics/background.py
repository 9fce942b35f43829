"""What a measured PSF holds besides the PSF: a pedestal, noise below zero, other sources."""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.calibration.patches import MAD_TO_SD
from bayesrestore.optics.geometry import bounding_box, peak_index, squared_distances


def find_pedestal(kernel: Array, *, assume_present: bool = False) -> float:
    """The flat level under a star or bead, or 0 if the rim of the frame is the PSF's own wing.

    Wings keep falling between the middle and the rim of the frame, and a pedestal does not. A
    stack is judged on its focal plane, since defocused light is flat too.
    """
    frame = kernel[bounding_box(kernel != 0)]
    plane = frame[peak_index(frame)[:-2]]
    distance = np.sqrt(squared_distances(plane.shape, peak_index(plane)))[plane != 0]
    values = plane[plane != 0]
    near, far = np.quantile(distance, [0.3, 0.6])
    middle, rim = (distance >= near) & (distance < far), distance >= far
    if np.count_nonzero(middle) < 8:
        return float(values.min()) if assume_present else 0.0
    ground = without_outliers(values[rim])
    level, scatter = ground.mean(), ground.std()
    fall = without_outliers(values[middle]).mean() - level
    error = scatter / np.sqrt(np.count_nonzero(middle))
    is_flat = fall < 0.2 * abs(level) + 2 * error and fall < 0.02 * (plane.max() - level)
    stands_out = plane.max() - level > max(5 * scatter, 0.01 * abs(level))
    matters = abs(level) > 3 * error and abs(level) * frame.size > 0.01 * abs(frame.sum())
    # The path of a shake is level too, but it is smooth and leaves most of its frame dark.
    steps = np.concatenate([np.diff(plane, axis=a).ravel() for a in range(plane.ndim)])
    grain = MAD_TO_SD * np.median(abs(steps)) / np.sqrt(2)
    is_ground = values.size > 0.7 * plane.size and scatter < 2 * grain + abs(level) / 3
    if not (assume_present or (is_flat and is_ground and stands_out and matters)):
        return 0.0
    # What still falls is a wing, which diffraction makes decay as the cube of the distance.
    decay = (distance[rim].mean() / distance[middle].mean()) ** 3
    wing = fall / (decay - 1) if is_flat and fall > 2 * error else 0.0
    return float(level - wing)


def transfer_noise(kernel: Array) -> float:
    """The error that a measured PSF's own noise puts on each frequency that it passes.

    It is taken from the roughness of the fainter half, and is next to 0 for a computed PSF.
    """
    if kernel.shape[-1] < 9:
        return 0.0
    rough = np.diff(kernel, 4, axis=-1) / np.sqrt(70)
    distance = squared_distances(kernel.shape, peak_index(kernel))[..., 2:-2]
    sd = MAD_TO_SD * np.median(abs(rough[distance >= np.median(distance)]))
    return float(sd * np.sqrt(kernel.size) / kernel.sum())


def without_outliers(values: Array) -> Array:
    """Their mean is as robust as a median, but resolves levels between whole counts."""
    deviation = abs(values - np.median(values))
    return values[deviation <= 3 * np.quantile(deviation, 0.9)]


def absorb_negatives(kernel: Array) -> Array:
    """The nearest non-negative kernel with the same light in each ring around the peak.

    Plain clipping would turn the noise of the wings into a pedestal.
    """
    rings = np.sqrt(squared_distances(kernel.shape, peak_index(kernel))).ravel().astype(int) // 2
    values = kernel.ravel()
    # A ring that sums below zero borrows from the rings outside it.
    enclosed = np.cumsum(np.bincount(rings, values))
    light = np.diff(np.maximum.accumulate(np.maximum(enclosed, 0)), prepend=0)
    kept = values > 0
    while True:  # Michelot's (1986) projection onto a simplex, for all rings at once
        excess = np.bincount(rings, values * kept) - light
        lowered = values - (excess / np.maximum(np.bincount(rings, kept), 1))[rings]
        if not (kept & (lowered <= 0)).any():
            return np.where(kept & (light[rings] > 0), lowered, 0).reshape(kernel.shape)
        kept &= lowered > 0


def is_source_field(kernel: Array) -> bool:
    """Whether the frame shows several bright sources with dark ground between them."""
    view = kernel.max(0) if kernel.ndim == 3 else kernel
    if view.ndim < 2 or min(view.shape) < 32:
        return False
    lit = view[bounding_box(view != 0)]
    view = lit - np.median(lit)
    if view.max() <= 0:
        return False
    extent = max(box.stop - box.start for box in bounding_box(view > 0.15 * view.max()))
    if extent < 16:
        return False
    from scipy import ndimage

    view = ndimage.uniform_filter(view, 3)  # a hot pixel is no source
    noise = MAD_TO_SD * np.median(abs(view - np.median(view)))
    labels, count = ndimage.label(view > max(0.02 * view.max(), 3 * noise), np.ones((3, 3)))
    if count < 2:
        return False
    heights = ndimage.maximum(view, labels, np.arange(1, count + 1))
    sources = np.count_nonzero(heights > max(0.15 * view.max(), 8 * noise))
    is_double_exposure = sources == 2 and np.median(lit) == 0
    return bool(sources > 1 and not is_double_exposure)
