"""Gaussian noise: each plane's σ, estimated, or stated and checked against the data."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.calibration.correlation import NoiseCorrelation, estimate_correlation, white_level
from bayesrestore.calibration.jpeg import quantisation_noise
from bayesrestore.calibration.patches import subsample
from bayesrestore.calibration.sigma import estimate_sigma, noise_ratio
from bayesrestore.errors import InputError
from bayesrestore.pipeline.observation import Observation, Remarks
from bayesrestore.pipeline.settings import Settings
from bayesrestore.pipeline.transfer import is_jpeg
from bayesrestore.recipe.schema import Recipe

MOST_CHECKED = 5  # planes; one wrong setting is wrong for all
WHITE_AGREEMENT = 0.25
_MAP_POWERS = {"--sigma": 1.0, "--variance": 0.5, "--inverse-variance": -0.5}


def with_sigmas(
    planes: list[Observation], settings: Settings, recipe: Recipe, remarks: Remarks
) -> list[Observation]:
    reader = _SigmaReader(settings, recipe, remarks)
    planes = [reader.read(plane, number) for number, plane in enumerate(planes)]
    reader.report()
    return reader.lend(planes) if any(plane.seen_count for plane in planes) else planes


def _colour_noise_ceiling(plane: Observation) -> float:
    """Fine texture passes for noise in each colour, but cancels between them.

    Inpainting should not smooth it out of the pixels that were observed.
    """
    red, _, blue = plane.excerpt.with_gaps()
    return 1.2 * float(estimate_sigma(red - blue, None)) / math.sqrt(2) or math.inf


class _SigmaReader:
    def __init__(self, settings: Settings, recipe: Recipe, remarks: Remarks) -> None:
        self.settings, self.recipe, self.remarks = settings, recipe, remarks
        self.layout, noise = settings.layout, recipe.noise
        self.option = "--variance" if noise.variance else "--sigma"
        self.option = "--inverse-variance" if noise.inverse_variance else self.option
        self.factors: list[float] = []  # of apertures, for each plane with correlated noise
        # Each with how far it is from agreement; only the worst is told.
        self.notes: list[tuple[float, str]] = []
        self.warnings: list[tuple[float, str]] = []

    def read(self, plane: Observation, number: int) -> Observation:
        noise = self.recipe.noise
        if path := noise.variance or noise.inverse_variance:
            with np.errstate(divide="ignore", invalid="ignore"):
                sigma = self.settings.map(path, number, "noise") ** _MAP_POWERS[self.option]
            return self._with_map(plane, sigma, number)
        asked = self.layout.pick(noise.sigma, number, "--sigma")
        has_map = any(isinstance(each, str) and each != "auto" for each in asked)
        correlation = None if has_map else self._correlation(plane, asked[0])
        if correlation is not None and asked == ["auto"]:
            used: list[Any] = [correlation.sd_ratio]
        else:
            used = [self._estimate(plane, c) if s == "auto" else s for c, s in enumerate(asked)]
            if self.recipe.task == "inpaint" and asked == ["auto"] * 3 and plane.kernel is None:
                ceiling = _colour_noise_ceiling(plane)
                used = [min(each, ceiling) for each in used]
        self.settings.used["noise.sigma"] += used
        sigma = self.settings.joined(used, number, "--sigma")
        if has_map:
            return self._with_map(plane, sigma, number)
        plane = replace(plane, sigma=sigma, correlation=correlation)
        if correlation is not None:
            self._compare(correlation.sd_ratio / used[0], used[0], is_map=False, margin=1.15)
        elif "auto" not in asked:
            self._check(plane, number, is_map=False)
        return plane

    def report(self) -> None:
        if self.factors:
            self.remarks.note(
                "The noise of neighbouring pixels is correlated, which makes large apertures "
                f"{np.median(self.factors):.1f} times as uncertain. The intervals include that."
            )
        self.remarks.note(*(text for _, text in sorted(self.notes)[-1:]))
        self.remarks.warn(*(text for _, text in sorted(self.warnings)[-1:]))

    def lend(self, planes: list[Observation]) -> list[Observation]:
        """Give constant planes and colours, which show no noise, the least of the others."""
        sigmas = self.settings.used.get("noise.sigma", [])
        if 0.0 not in sigmas:
            return planes
        least = min((each for each in sigmas if isinstance(each, float) and each), default=None)
        if least is None:
            raise InputError(
                f"{self.layout.image.name}: the image is constant or too small for its noise to "
                "be measured. Give the noise sd with --sigma."
            )
        self.settings.used["noise.sigma"] = [each or least for each in sigmas]
        sds = (np.asarray(plane.sigma) for plane in planes)
        pairs = zip(planes, sds, strict=True)
        return [replace(plane, sigma=np.where(sd == 0, least, sd)) for plane, sd in pairs]

    def _estimate(self, plane: Observation, colour: int) -> float:
        sigma = estimate_sigma(plane.excerpt.with_gaps()[colour], plane.kernel_of(colour))
        image = self.layout.image
        if plane.kernel is not None and is_jpeg(image):
            # Compression removes the fine patterns that σ is measured in, and errs in the rest.
            sigma = max(sigma, quantisation_noise(image.metadata["jpeg_quantisation"]))
        return float(sigma)

    def _with_map(self, plane: Observation, sigma: Array, number: int) -> Observation:
        usable = np.isfinite(sigma) & (sigma > 0)
        sigma = sigma if usable.all() else np.where(usable, sigma, np.inf)
        plane = replace(plane.keeping(usable), sigma=sigma)
        correlation = self._correlation(plane)
        if correlation is None:
            self._check(plane, number, is_map=True)
            return plane
        ratio = correlation.sd_ratio
        # A drizzled image's map often states the noise that its pixels had before they were mixed.
        is_explained = 0.8 / correlation.aperture_factor < ratio < 1.25
        if abs(math.log(ratio)) > 0.1:
            text = (
                f"On blank sky the noise sd is {ratio:.2f} times what the noise map says, so the "
                f"map was rescaled.{self._other_kind(ratio, _typical(sigma))}"
            )
            (self.notes if is_explained else self.warnings).append((abs(math.log(ratio)), text))
        return replace(plane, sigma=sigma * ratio, correlation=correlation)

    def _correlation(self, plane: Observation, stated: Any = "auto") -> NoiseCorrelation | None:
        if self.recipe.noise.correlated is False or len(plane.values) > 1:
            return None
        if is_jpeg(self.layout.image):
            return None
        part = plane.excerpt
        sigma = 1.0 if part.sigma is None else part.sigma[0]
        if (found := estimate_correlation(part.with_gaps()[0], sigma)) is None:
            return None
        if stated != "auto" and self.recipe.noise.correlated is None:
            # A blurred random texture looks like correlated noise, but it comes on top of the
            # stated sigma, which is then the level of the white noise and not that of the whole.
            white = white_level(part.with_gaps()[0])
            if abs(white - stated) < min(found.sd_ratio - stated, WHITE_AGREEMENT * stated):
                return None
        self.factors.append(found.aperture_factor)
        return found

    def _check(self, plane: Observation, number: int, is_map: bool) -> None:
        if number % -(-len(self.layout.planes) // MOST_CHECKED) or is_jpeg(self.layout.image):
            return
        part, colour = plane.excerpt, len(plane.values) // 2
        assert part.sigma is not None
        sigma = part.sigma[colour % len(part.sigma)]
        if ratio := noise_ratio(part.with_gaps()[colour], sigma, part.kernel_of(colour)):
            self._compare(ratio, _typical(sigma), is_map, margin=1.0)

    def _compare(self, ratio: float, stated: float, is_map: bool, margin: float) -> None:
        """Warn if the data's noise is `ratio` times the stated one, beyond `margin` either way."""
        if 1 / margin <= ratio <= margin:
            return
        effect = "the intervals are too narrow" if ratio > 1 else "the result is too smooth"
        what = "what the noise map says" if is_map else f"the stated sigma {stated:.3g}"
        remedy = self._other_kind(ratio, stated) if is_map else ""
        remedy = remedy or f" Check {self.option}, or leave it out to have it measured."
        text = f"The data show a noise sd of {ratio * stated:.3g}, {ratio:.2g} times {what}"
        self.warnings.append((abs(math.log(ratio)), f"{text}, so {effect}.{remedy}"))

    def _other_kind(self, ratio: float, stated: float) -> str:
        """A hint if the map would fit the data as another kind of map."""
        value = math.log(stated) / _MAP_POWERS[self.option]
        for option, power in _MAP_POWERS.items():
            miss = abs(power * value - math.log(ratio * stated))
            if miss < min(2.0, abs(math.log(ratio)) / 4):
                return f" The map fits the data as {option}."
        return ""


def _typical(sigma: Array) -> float:
    sample = subsample(sigma)
    return float(np.median(sample)) if sample.size else 1.0
