"""The PSF of a wide-field or confocal microscope, from the scalar diffraction integral.

The amplitude at distance r from the axis, with the focus at z, is

    ∫₀¹ J₀(k NA r ρ) exp(i k [d √(s² − NA²ρ²) − z √(n² − NA²ρ²)]) ρ dρ

for a point at depth d in a sample of index s, under immersion of index n (Gibson and Lanni, 1992,
with the cover glass as designed). All lengths are in nanometres.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import signal, special

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.optics.families import family_kernel
from bayesrestore.optics.geometry import squared_distances

_MAX_FINE_SAMPLES = 2**27
_MAX_FINE_SIDE = 2048


@dataclass(frozen=True)
class Microscope:
    numerical_aperture: float
    emission: float
    immersion_index: float
    sample_index: float | None = None  # None: as the immersion
    depth: float = 0.0  # of the point, below the cover glass
    excitation: float | None = None  # None: wide-field
    pinhole: float = 1.0  # its diameter, in Airy units of the emission

    def __post_init__(self) -> None:
        if self.numerical_aperture >= self.immersion_index:
            raise RecipeError(
                f"A numerical aperture of {self.numerical_aperture:g} needs an immersion index "
                f"above it, not {self.immersion_index:g}. Air is 1, water 1.33 and oil 1.515."
            )

    @property
    def aperture(self) -> float:
        """Rays beyond the critical angle never leave the sample."""
        return min(self.numerical_aperture, self.sample_index or math.inf)

    @property
    def airy_radius(self) -> float:
        return 0.61 * self.emission / self.aperture

    @property
    def focal_depth(self) -> float:
        """From the focus to the first dark point on the axis."""
        index = self.immersion_index
        return self.emission / (index - math.sqrt(index**2 - self.aperture**2))


def microscope_psf(
    scope: Microscope,
    pixel: float,
    z_step: float | None = None,
    *,
    size: int | None = None,
    planes: int | None = None,
) -> Array:
    """The light on each pixel: sum 1, brightest at size // 2, a stack if `z_step` is given.

    Later planes are focused deeper in the sample.
    """
    is_confocal = scope.excitation is not None
    reach = (4 if is_confocal else 5) * scope.airy_radius
    defocus: Array = np.zeros(1)
    if z_step is not None:
        planes = planes or 2 * math.ceil((2 if is_confocal else 4) * scope.focal_depth / z_step) + 1
        defocus = (np.arange(planes) - planes // 2) * z_step
        if not is_confocal:
            slope = math.tan(math.asin(scope.aperture / scope.immersion_index))
            reach = max(reach, abs(defocus).max() * min(slope, 1.5))
    size = size or 2 * math.ceil(reach / pixel) + 1
    subpixels = 2 * math.ceil(4 * pixel / scope.airy_radius) + 1
    fine = pixel / subpixels
    pinhole_radius = scope.pinhole * scope.airy_radius / fine if is_confocal else 0
    margin = math.ceil(pinhole_radius)
    side = size * subpixels + 2 * margin
    if side > _MAX_FINE_SIDE or side**2 * defocus.size > _MAX_FINE_SAMPLES:
        raise RecipeError(
            f"A PSF of {defocus.size} × {size} × {size} pixels of {pixel:g} nm is too large to "
            "compute. Check that lengths are in nanometres, or lower --size or --planes."
        )
    centre = margin + size // 2 * subpixels + subpixels // 2
    distance = np.sqrt(squared_distances((side, side), (centre, centre))) * fine
    radii = np.arange(0, distance.max() + fine, scope.airy_radius / 60)
    focus = _best_focus(scope) + defocus
    emitted = _intensity(scope, scope.emission, radii, focus)
    lit = _intensity(scope, scope.excitation, radii, focus) if scope.excitation else None
    pinhole = family_kernel("disk", pinhole_radius)
    inner = (slice(margin, side - margin),) * 2
    stack = np.empty((focus.size, size, size))
    for z in range(focus.size):
        plane = np.interp(distance, radii, emitted[z])
        if lit is not None:
            passed = np.maximum(signal.fftconvolve(plane, pinhole, "same"), 0)
            plane = passed * np.interp(distance, radii, lit[z])
        stack[z] = plane[inner].reshape(size, subpixels, size, subpixels).sum((1, 3))
    return (stack[0] if z_step is None else stack) / stack.sum()


def _intensity(scope: Microscope, wavelength: float, radii: Array, focus: Array) -> Array:
    """One row for each focus, one column for each radius."""
    k = 2 * math.pi / wavelength
    sample = scope.sample_index or scope.immersion_index

    def path(rho: Array) -> Array:
        sine = scope.aperture * rho
        inside, outside = (np.sqrt(n**2 - sine**2) for n in (sample, scope.immersion_index))
        return scope.depth * inside - focus[:, None] * outside

    turns = k * (np.ptp(path(np.linspace(0, 1, 32)), axis=1).max() + scope.aperture * radii.max())
    nodes, weights = special.roots_legendre(min(64 + int(turns), 4000))
    rho = (nodes + 1) / 2
    pupil = np.exp(1j * k * path(rho)) * rho * weights
    return abs(pupil @ special.j0(k * scope.aperture * np.outer(rho, radii))) ** 2


def _best_focus(scope: Microscope) -> float:
    """Where the axis is brightest. An index mismatch moves that away from the point's depth."""
    if not scope.depth or not scope.sample_index:
        return scope.depth
    paraxial = scope.depth * scope.immersion_index / scope.sample_index
    span = 2 * abs(paraxial - scope.depth) + scope.focal_depth
    focus = paraxial + np.linspace(-span, span, 1001)
    return float(focus[_intensity(scope, scope.emission, np.zeros(1), focus).argmax()])
