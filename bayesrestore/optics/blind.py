"""The width of a blur, from the blurred image alone.

The image's spectrum is modelled as |blur|² × scene + noise, with a scene whose power follows a
power law that may depend on direction, and the width maximises Whittle's (1953) likelihood.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.optics.families import family_kernel
from bayesrestore.optics.names import PsfName
from bayesrestore.optics.periodogram import Periodogram, periodogram

_MOFFAT_BETA = 2.5
# A family's width for each pixel of Gaussian sd that blurs about as much.
_WIDTH_PER_SD = {"gaussian": 1, "disk": 2, "airy": 2.4, "moffat": 2, "box": 3.5, "motion": 3.5}
# Real scenes follow no power law, so the error is far above the likelihood's own. These are a
# share of the width and a softness in pixels that the scene may have had before the blur.
_MODEL_ERROR = {
    "gaussian": (0.06, 0.4),
    "disk": (0.01, 0.2),
    "airy": (0.04, 0.4),
    "moffat": (0.15, 0.5),
    "box": (0.02, 0.1),
    "motion": (0.015, 0.2),
}
_SAMPLING_INFLATION = 2.5  # noise leaves only the low frequencies, where scenes differ most


class WidthEstimate(NamedTuple):
    width: float  # the family's first parameter, in pixels
    standard_error: float
    text: str  # the resolved name, such as gaussian:1.62


def estimate_width(values: Array, family: str, sigma: float | None) -> WidthEstimate:
    """Fit `family` to one channel. A stack gives the blur within its planes. NaN is missing.

    `sigma` is the noise sd if it is known. Moffat's β is fixed at 2.5.
    """
    spectrum = periodogram(values)
    if spectrum is None:
        raise InputError(
            f"{family}:auto needs an image of at least 32 × 32 pixels that is not constant and "
            f"has few missing pixels. Give the blur's size, as in {family}:2."
        )

    @cache
    def cost(*parameters: float) -> float:
        return _whittle(spectrum, spectrum.transfer(family_kernel(family, *parameters)), sigma)

    widest = min(spectrum.shape) / 14 * _WIDTH_PER_SD[family]
    if family == "motion":
        parameters = _best_motion(spectrum, cost, 1.6 * widest)
    elif family == "box":
        parameters = (min(np.arange(1.0, widest + 1), key=cost),)
    else:
        others = (_MOFFAT_BETA,) if family == "moffat" else ()
        # The dark rings of a disk make narrow minima.
        grid = np.geomspace(0.3 * _WIDTH_PER_SD[family], widest, 60 if family == "disk" else 14)
        start = min(grid, key=lambda width: cost(width, *others))
        step = start * (grid[1] / grid[0] - 1) / 2
        parameters = _descend(cost, (start, *others), (step,))
    width = float(f"{parameters[0]:.3g}")
    share, softness = _MODEL_ERROR[family]
    softness *= _WIDTH_PER_SD[family]
    model_error = math.hypot(share * width, math.hypot(width, softness) - width)
    step = 1.0 if family == "box" else 0.05 * width
    error = math.hypot(model_error, _SAMPLING_INFLATION * _sampling_error(cost, parameters, step))
    name = PsfName(family, (width, *(round(float(p), 1) for p in parameters[1:])))
    return WidthEstimate(width, error, str(name))


def _whittle(spectrum: Periodogram, transfer: Array, sigma: float | None) -> float:
    """The negative log-likelihood of a blur, with scene and noise fitted by Fisher scoring."""
    power, design = spectrum.power, spectrum.design
    known = (sigma / spectrum.unit) ** 2 if sigma else None
    noise = known or spectrum.floor
    # Start from a fit to the logarithm, where the scene stands above the noise.
    weights = (power > 4 * noise) * transfer / (transfer + 0.01) + 1e-9
    target = np.log(power / transfer)
    ridge = 1e-6 * np.eye(design.shape[1] + 1)
    scene = np.linalg.solve(
        design.T * weights @ design + ridge[1:, 1:], design.T @ (weights * target)
    )
    state = np.append(scene, math.log(noise))

    def evaluate(state: Array) -> tuple[float, Array, Array]:
        signal = transfer * np.exp(np.clip(design @ state[:-1], -60, 60))
        model = signal + math.exp(state[-1])
        return float(spectrum.weight @ (np.log(model) + power / model)), signal, model

    cost, signal, model = evaluate(state)
    for _ in range(25):
        share = signal / model
        slopes = np.column_stack([design * share[:, None], (1 - share) * (known is None)])
        weighted = slopes.T * spectrum.weight
        step = np.linalg.solve(weighted @ slopes + ridge, weighted @ (power / model - 1))
        step /= max(1.0, abs(step).max() / 2)
        while (trial := evaluate(state + step))[0] > cost and abs(step).max() > 1e-3:
            step /= 3
        gain, state, (cost, signal, model) = cost - trial[0], state + step, trial
        if gain < 0.05:
            break
    return cost


def _descend(
    cost: Callable[..., float], start: tuple[float, ...], steps: tuple[float, ...]
) -> tuple[float, ...]:
    """A compass search over the first parameters, one for each step."""
    best = start
    for scale in (1, 1, 0.5, 0.5, 0.25, 0.125, 0.06):
        for axis, step in enumerate(steps):
            moves = (best[axis] + sign * scale * step for sign in (0, -1, 1))
            trials = [(*best[:axis], moved, *best[axis + 1 :]) for moved in moves]
            best = min((t for t in trials if t[0] > 0), key=lambda trial: cost(*trial))
    return best


def _best_motion(
    spectrum: Periodogram, cost: Callable[..., float], longest: float
) -> tuple[float, ...]:
    """A stroke's dark fringes show in the cepstrum as a dip at its length and direction."""
    cepstrum = spectrum.cepstrum()
    rows, columns = np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in spectrum.shape), indexing="ij")
    lengths, angles = np.hypot(rows, columns), np.degrees(np.arctan2(-rows, columns))
    allowed = (lengths >= 2) & (lengths <= longest) & (angles >= 0) & (angles < 180)
    dips = np.argsort((cepstrum * np.sqrt(lengths))[allowed], kind="stable")[:10]
    starts = list(zip(lengths[allowed][dips], angles[allowed][dips], strict=True))
    # Noise can bury the fringes, and leave only the fall of power along the stroke.
    starts += [
        (n, angle) for n in (1.5, 3, 6, 12, 24) if n < longest for angle in range(0, 180, 30)
    ]
    starts.sort(key=lambda start: cost(*start))
    ends = (_descend(cost, s, (max(0.6, s[0] / 12), max(4.0, 40 / s[0]))) for s in starts[:2])
    length, angle = min(ends, key=lambda end: cost(*end))
    return max(length, 1.0), angle % 180


def _sampling_error(
    cost: Callable[..., float], parameters: tuple[float, ...], step: float
) -> float:
    """From the likelihood's curvature, and never more than the width itself."""
    width, *others = parameters
    rise = sum(cost(width + sign * step, *others) - cost(*parameters) for sign in (-1, 1))
    return min(step / math.sqrt(max(rise, 1e-9)), width)
