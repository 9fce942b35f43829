"""Chooses the cheapest mobility under which no part of the image is far slower than it need be."""

from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.kinetic.mobility import Layer, Mobility
from bayesrestore.solvers.kinetic.scatter import Scatter
from bayesrestore.solvers.kinetic.softness import Octaves, gaussian_transfer

OVERLAP_SHARE = 0.5  # overlapping parts add up, so each gets less than it could stand alone
USEFUL_GAIN = 4.0  # a part must double some pixels' speed to pay for its transforms
HOLE_WIDTHS = (2.0, 8.0, 32.0)  # sd of the filters that move the inside of a hole, in pixels
TIGHTEST = 1.5  # the squared frequency that the data may give to any mode; 4 is unstable
LOOSEST = 1000.0  # a mode's mobility over the mean of all
LOCAL_OCTAVES = 3  # coarser ones are about equally soft everywhere


class Design:
    """What is known of a posterior's curvature before any draw is made."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.shape = posterior, posterior.shape
        stiffness = posterior.prior.stiffness(self.shape).astype(np.float32)
        self.strength, self.power = _data_curvature(posterior)
        self._blur_power = self.power
        seen = posterior.noise.seen
        coupled = len(stiffness) == 2
        self.opponent = coupled and not posterior.nonnegative and bool((seen == seen[0]).all())
        if self.opponent:
            self.strength = self.strength.max(axis=0, keepdims=True)
        self.stiffness = stiffness[[0, 1, 1]] if self.opponent else stiffness.max(0, keepdims=True)
        self.strongest = float(self.strength.max())
        self.space = tuple(range(1, len(self.shape)))
        # Beside a costly prior, transforms are nearly free.
        self.is_lavish = posterior.prior.cost > 4
        self._mode: Array | None = None  # the one that the data hold most tightly
        self._excess = 1.0  # of the data's mass over the bound that the start suggested
        self.follows = posterior.link is not None and posterior.blur is not None
        if self.follows:
            self.follow(posterior.start, None)

    def follow(self, x: Array, softness: Array | None) -> float:
        """Fit the data's part of the mass to a draw. Returns how many times too light it was."""
        scatter = Scatter(self.posterior, x)
        widened = scatter.widened(self._blur_power)
        self.power = self._excess * widened
        mobility = self.mobility(softness)
        start = mobility.draw(np.random.default_rng(0))
        if self._mode is not None:
            start = start / start.std() + self._mode / (self._mode.std() + np.float32(1e-30))
        squared_frequency, self._mode = scatter.stiffest(mobility, start)
        shortfall = squared_frequency / TIGHTEST
        self._excess = max(self._excess * max(shortfall, 0.7), 1.0)
        self.power = np.float32(self._excess) * widened
        return max(shortfall, 1.0)

    @cached_property
    def octaves(self) -> Octaves:
        return Octaves(self.shape, self.stiffness)

    def mobility(self, softness: Array | None = None) -> Mobility:
        """`softness` is what burn-in has measured, as (octave, colour, *space)."""
        local = self._pixel_stiffness(softness) + 1e-9 * self.strongest
        diagonal = 1 / (self.strength * float(self.power.max()) + local)
        if self.posterior.nonnegative:  # a bounce is exact only under a pixel-diagonal mass
            return Mobility(self.shape, None, diagonal)

        slowest = 1 / (self.strongest * float(self.power.max()) + local)
        stiffest = self._stiffest(softness)
        spectrum = self._spectrum(stiffest)
        # Without C, the modes that hold the variance take this many times longer to cross.
        delay = np.sqrt(np.mean(spectrum**2) / np.mean(spectrum) / slowest.min())
        if self.posterior.blur is None and delay < 1 + 1 / (self.posterior.prior.cost + 0.3):
            layers = self._hole_layers(diagonal, softness)
            return Mobility(self.shape, None, diagonal, layers, self.opponent)

        layers = () if softness is None else self._soft_layers(softness, stiffest, spectrum)
        extra = (1.0 if self.posterior.blur is None else OVERLAP_SHARE) * (diagonal - slowest)
        speed = np.float32(spectrum.reshape(len(spectrum), -1)[:, 0].min())
        if not _is_useful(extra, speed, () if self.is_lavish else self.posterior.frame):
            return Mobility(self.shape, spectrum, None, layers, self.opponent)
        layers += self._hole_layers(speed + extra, softness)
        return Mobility(self.shape, spectrum, extra, layers, self.opponent)

    def loose_share(self) -> float:
        """The share of the degrees of freedom whose energy is not Gaussian, and so can heat up."""
        if not isinstance(self.posterior.noise, GaussianNoise) or self.posterior.nonnegative:
            return 1.0
        held = np.mean(self._spectrum(self.stiffness) * self.stiffness)
        mean = self.stiffness.mean()
        unseen = np.mean(mean / (mean + self.strength) - mean / (mean + self.strongest))
        return float(np.clip(held + unseen * (1 - held), 0.02, 1))

    def _spectrum(self, stiffness: Array) -> Array:
        spectrum = 1 / (self.strongest * (self.power + 1e-9) + stiffness)
        # The link's bend couples all modes, and would fling the few that nothing else holds.
        return np.minimum(spectrum, LOOSEST * spectrum.mean()) if self.follows else spectrum

    def _stiffest(self, softness: Array | None) -> Array:
        """The prior's spectrum where the image is at its flattest."""
        if softness is None:
            return self.stiffness
        tops = softness.max(axis=tuple(axis + 1 for axis in self.space), keepdims=True)
        return self.stiffness * np.sum(self.octaves.shares * tops, axis=0)

    def _pixel_stiffness(self, softness: Array | None) -> Array:
        # The mean suits a prior whose force is bounded; a quadratic one is unstable past its peak.
        mean, peak = (f(self.stiffness, self.space, keepdims=True) for f in (np.mean, np.max))
        worst = np.maximum(mean, peak / 2)
        return worst if softness is None else worst * softness[:2].max(axis=0)

    def _soft_layers(self, softness: Array, stiffest: Array, spectrum: Array) -> tuple[Layer, ...]:
        """Each moves one octave part of the way from C to the C of the softest place.

        They stay below that softest C, so the modes that the data hold can never turn unstable.
        """
        layers = []
        for share, local in zip(self.octaves.shares[:LOCAL_OCTAVES], softness, strict=False):
            gain = local.max(axis=self.space, keepdims=True) / local
            most = gain.max(axis=self.space, keepdims=True)
            room = share * (self._spectrum(stiffest / most) - spectrum)
            if room.sum() > USEFUL_GAIN / 2 * np.sum(share * spectrum):
                layers.append(Layer(np.sqrt(np.maximum(room, 0)), (gain - 1) / (most - 1 + 1e-6)))
        return tuple(layers)

    def _hole_layers(self, speed: Array | np.float32, softness: Array | None) -> tuple[Layer, ...]:
        """`speed` is the mobility that smooth modes already have."""
        layers = []
        for width in (width for width in HOLE_WIDTHS if 8 * width <= max(self.shape[1:])):
            transfer = gaussian_transfer(self.shape, width)
            passed = transfer**2 * self.stiffness
            held = passed.max(axis=self.space, keepdims=True)
            if softness is not None:
                bands = zip(self.octaves.shares, softness, strict=True)
                held = sum((s * passed).max(self.space, keepdims=True) * c for s, c in bands)
            seen = float((transfer**2 * self.power).max())
            # Rounding in the transform must not pass for an absence of data.
            near = np.maximum(fourier.filtered(self.strength, transfer), 0) + 1e-7 * self.strongest
            room = 1 / (near * seen + held) - 1 / (self.strongest * seen + held)
            gain = OVERLAP_SHARE * np.maximum(room, 0)
            if _is_useful(gain, speed, self.posterior.frame):
                layers.append(Layer(transfer, gain))
                speed = speed + gain
        return tuple(layers)


def _data_curvature(posterior: Posterior) -> tuple[Array, Array]:
    """A bound on the likelihood's mass near each pixel, and its shape in frequency."""
    noise, blur, link = posterior.noise, posterior.blur, posterior.link
    expected = posterior.blurred(posterior.image(posterior.start))
    if link is None:
        strength = noise.information(expected / 2)
    else:
        levels = [np.maximum(expected * factor, 1e-12) for factor in (0.25, 1, 4)]
        slopes = [link.apply_with_slope(link.invert(level))[1] for level in levels]
        pairs = zip(levels, slopes, strict=True)
        strength = np.max([noise.information(level) * slope**2 for level, slope in pairs], axis=0)
    if posterior.censoring is not None:
        strength = strength.copy()
        strength.reshape(-1)[posterior.censoring.index] = posterior.censoring.sd**-2

    power: Array = np.ones((1,) * len(posterior.shape), np.float32)
    if isinstance(noise, GaussianNoise) and noise.whitening is not None:
        power = power * noise.whitening
    if blur is None:
        # Modes held by the data turn half a radian a step: they are quick enough, and quiet.
        return 4 * strength, power
    # Under a blur a whole radian pays, since it also speeds the modes that the bound overrates.
    spread = np.maximum(blur.adjoint(strength), 0) + 1e-7 * strength.max()
    return spread, power * blur.power.max(axis=0, keepdims=True)


def _is_useful(gain: Array, speed: Array | np.float32, judged: tuple[slice, ...]) -> bool:
    helped = (gain > USEFUL_GAIN * speed)[judged]
    return bool(helped.mean() > 2e-4)
