"""From an observation in the input's units to a posterior in units of order 1."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Mask, Shape
from bayesrestore.model.blur import Blur
from bayesrestore.model.link import Link
from bayesrestore.model.noise import Censoring, GaussianNoise, Noise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.base import Prior
from bayesrestore.pipeline.grid import Grid, fill_gaps, smoothed
from bayesrestore.pipeline.observation import Camera, Observation
from bayesrestore.pipeline.start import first_guess

FINEST_NOISE = 1e-6  # of the largest value: float32 resolves no better
LEAST_POWER = 1.0  # of correlated noise, relative to its mean: quiet frequencies hold artefacts
LINK_KNEE = 0.2
# How far under a blank sky the light may fall, in noise sd. Less cuts into an uneven sky.
SKY_DEPTH = 2.0


@dataclass(frozen=True)
class Units:
    """stored value = offset + scale × x. All tiles of a plane share them."""

    offset: Array  # one value for each colour
    scale: float
    level: float  # the data's mean and sd, as x
    spread: float

    @classmethod
    def of(cls, plane: Observation, centred: bool) -> "Units":
        stride = max(math.floor((plane.values.size / 2**18) ** (1 / (plane.values.ndim - 1))), 1)
        thinned = (slice(None), *[slice(None, None, stride)] * (plane.values.ndim - 1))

        def sampled(array: Array | Mask) -> Array:
            return np.broadcast_to(array, plane.values.shape)[thinned][seen].astype(float)

        seen = np.isfinite(plane.values[thinned]) & ~plane.masked[thinned]
        offset: Array = np.zeros((1,) * plane.values.ndim)
        if not seen.any():
            return cls(offset if plane.camera is None else plane.camera.mean_offset, 1.0, 0.0, 1.0)
        light = sampled(plane.values) - sampled(plane.background)
        if plane.camera is not None:
            camera, offset = plane.camera, plane.camera.mean_offset
            light = (light - sampled(camera.offset)) / sampled(camera.exposure).mean()
            photon = float(camera.mean_gain.mean() / sampled(camera.exposure).mean())
            scale = max(light.mean(), light.std() / 30, photon / light.size)
        else:
            assert plane.sigma is not None
            offset = offset + (light.mean() if centred else 0)
            light = light - offset.item()
            scale = max(light.std(), float(sampled(plane.sigma).min()))
        return cls(offset, float(scale), light.mean() / scale, max(light.std() / scale, 1e-3))

    def from_floor(self, floor: float) -> "Units":
        level = self.level + (self.offset.item() - floor) / self.scale
        return replace(self, offset=np.full_like(self.offset, floor), level=level)

    def stored(self, x: Array) -> Array:
        return self.offset + self.scale * x.astype(float)


@dataclass(frozen=True)
class Model:
    """Builds the posterior of any window of one plane."""

    units: Units
    prior: Prior  # in the input's units
    nonnegative: bool
    link: Link | None
    mismatch: float = field(default=0.0, kw_only=True)  # further noise, as a share of the light
    # Whether its windows are blocks of one posterior, which must be sampled even without data.
    is_shared: ClassVar[bool] = False

    @classmethod
    def of(cls, plane: Observation, prior: Prior, nonnegative: bool) -> "Model":
        counts = plane.camera is not None
        link = Link(LINK_KNEE, prior.link_power) if counts and prior.link_power else None
        units = Units.of(plane, centred=prior.ignores_offset and not nonnegative)
        if plane.sigma is not None and prior.link_power and (nonnegative or plane.sky is not None):
            # Without a floor, a bright point is deblurred into rings of negative light.
            sds = plane.excerpt.sigma
            assert sds is not None
            sigma = float(np.quantile(sds, 0.05, method="lower"))  # the floor is the quietest part
            floor = (plane.sky or 0) - SKY_DEPTH * sigma
            link = Link(SKY_DEPTH / 2 * sigma / units.scale, 1)
            if plane.values.ndim > 3:
                # Deblurred objects outshine the dark by far more than a plane's do.
                link = Link(LINK_KNEE, prior.link_power)
                floor = max(floor, 0) if (plane.sky or 0) >= 0 else floor
            units = units.from_floor(0.0 if nonnegative else floor)
        if plane.spacing and len(plane.spacing) > 2:
            prior = replace(prior, spacing=tuple(s / plane.spacing[-1] for s in plane.spacing))
        return cls(units, prior, (nonnegative or counts) and link is None, link)

    @property
    def field_scale(self) -> float:
        """One unit of what the prior acts on, in the units that its weight is stated in."""
        return self.units.scale ** (1 / (self.link.power if self.link else 1))

    def with_weight(self, weight: float) -> "Model":
        return replace(self, prior=replace(self.prior, weight=weight))

    def grid(self, part: Observation, periodic: bool) -> Grid:
        return Grid.around(part.values.shape, part.kernel, self.prior, periodic)

    def posterior(self, part: Observation, periodic: bool) -> Posterior:
        grid = self.grid(part, periodic)
        present = part.seen
        clipped = present & (part.values >= (part.saturation or math.inf))
        values = np.where(present, part.values, 0).astype(float)
        noise: Noise
        with np.errstate(invalid="ignore", divide="ignore"):  # only at unseen pixels
            if part.camera is None:
                noise, light, sd = self._gaussian(part, values, present & ~clipped, grid)
            else:
                noise, light, sd = self._photons(
                    part, part.camera, values, present & ~clipped, grid
                )
        censoring = None
        if clipped.any():
            index = np.flatnonzero(grid.embed(1.0, clipped))
            censoring = Censoring(index, *(grid.embed(a, clipped).flat[index] for a in (light, sd)))
        start = grid.extend(self._feasible(first_guess(light, sd, present, self.prior), part, sd))
        return Posterior(
            noise,
            None if part.kernel is None else Blur(part.kernel, start.shape),
            self.prior.rescaled(self.field_scale),
            start if self.link is None else self.link.invert(start),
            grid.frame,
            self.nonnegative,
            self.link,
            censoring,
        )

    def _mismatch_sd(self, light: Array, part: Observation) -> Array:
        return self.mismatch * np.maximum(smoothed(fill_gaps(light, part.seen)), 0)

    def _feasible(self, guess: Array, part: Observation, sd: Array) -> Array:
        if part.camera is not None:
            return np.maximum(guess, 0.2 * max(min(float(np.median(guess)), 1), 0.1))
        if self.link is not None:
            return np.maximum(guess, self.link.knee**self.link.power)
        return np.maximum(guess, 0.1 * float(np.min(sd))) if self.nonnegative else guess

    def _gaussian(
        self, part: Observation, values: Array, seen: Mask, grid: Grid
    ) -> tuple[Noise, Array, Array]:
        """Also each pixel's own estimate of the blurred x, and the sd of that."""
        assert part.sigma is not None
        light = (values - part.background - self.units.offset) / self.units.scale
        finest = FINEST_NOISE * np.max(np.abs(light), where=seen, initial=0)
        sd = np.maximum(part.sigma / self.units.scale, finest)
        if self.mismatch:
            sd = np.hypot(sd, self._mismatch_sd(light, part))
        observed = grid.embed(light, seen)
        whitening = _whitening(part, observed.shape)
        return GaussianNoise(observed, grid.embed(sd**-2.0, seen), whitening), light, sd

    def _photons(
        self, part: Observation, camera: Camera, values: Array, seen: Mask, grid: Grid
    ) -> tuple[Noise, Array, Array]:
        read_variance = (camera.read_noise / camera.gain) ** 2
        if self.mismatch:
            photons = (values - camera.offset - part.background) / camera.gain
            read_variance = read_variance + self._mismatch_sd(photons, part) ** 2
        counts = np.maximum((values - camera.offset) / camera.gain + read_variance, 0)
        exposure = camera.exposure * self.units.scale / camera.mean_gain
        background = np.maximum(part.background / camera.mean_gain, 0) + read_variance
        noise = PoissonNoise(*(grid.embed(each, seen) for each in (counts, exposure, background)))
        return noise, (counts - background) / exposure, np.sqrt(counts + 0.25) / exposure


def _whitening(part: Observation, shape: Shape) -> Array | None:
    """How far each frequency is trusted, relative to white noise."""
    trust: Array | None = None
    if part.correlation is not None:
        trust = 1 / np.maximum(part.correlation.spectrum(shape[1:]), LEAST_POWER)[None]
    if part.least_transfer and part.kernel is not None:
        passed = Blur(part.kernel, shape).power ** 2
        trust = (1 if trust is None else trust) * passed / (passed + part.least_transfer**4)
    return None if trust is None else trust.astype(np.float32)
