"""The figures of docs/spikes-and-generative-priors.md. Times are CPU time on one thread.

python benchmarks/generative.py [field] [cost] [gibbs] [cells] [mixture]
"""

import math
import runpy
import sys
import time
from dataclasses import dataclass

import numba
import numpy as np
from scipy.ndimage import maximum_filter
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve
from scipy.stats import chi2

from bayesrestore import restore
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, sample
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.spikes import NEARLY_NONNEGATIVE, AmplitudeLaw, Spikes
from bayesrestore.optics.families import named_psf
from bayesrestore.resources import SAMPLE_IMAGES
from bayesrestore.solvers.base import Sampler
from bayesrestore.solvers.elsa.sampler import Elsa

SYNTHETIC = runpy.run_path(str(SAMPLE_IMAGES / "make_synthetic.py"))
PSF, SKY, MEAN_FLUX = "gaussian:1.5", 100.0, 600.0  # photons: the mean source is 11 sd of its flux
CAMERA = {"gain": 1, "offset": 0, "read_noise": 0}
MATCH = 2.0  # pixels
FIELDS = 5


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def star_field(seed, count=200, side=256):
    rng = np.random.default_rng(seed)
    places, fluxes = rng.uniform(-0.5, side - 0.5, (count, 2)), rng.exponential(MEAN_FLUX, count)
    return rng.poisson(SYNTHETIC["stars"](places, fluxes, side) + SKY), places, fluxes


def matched(found, places):
    """Whether each detection has a true source of its own."""
    distances = np.linalg.norm(found[:, None] - places, axis=2)
    rows, columns = linear_sum_assignment(np.minimum(distances, MATCH + 1))
    real = np.zeros(len(found), bool)
    real[rows] = distances[rows, columns] < MATCH
    return real


def richardson_lucy_peaks(counts, lengths):
    """Peaks and their 3 × 3 fluxes after each number of iterations. It is told the true sky."""
    kernel, x = named_psf(PSF), np.full(counts.shape, 1.0)
    kernel = kernel / kernel.sum()
    reach = fftconvolve(np.ones(counts.shape), kernel, "same")
    for done in range(1, max(lengths) + 1):
        x *= fftconvolve(counts / (fftconvolve(x, kernel, "same") + SKY), kernel, "same") / reach
        if done in lengths:
            flux, peaks = fftconvolve(x, np.ones((3, 3)), "same"), x == maximum_filter(x, 5)
            highest = np.argsort(-flux[peaks])[:260]
            yield done, np.argwhere(peaks)[highest], flux[peaks][highest]


def found_before(scores, real, alarms):
    """The real detections that rank above all but `alarms` false ones."""
    real = np.concatenate(real)[np.argsort(-np.concatenate(scores), kind="stable")]
    return int(real[np.cumsum(~real) <= alarms].sum())


def field():
    """Calibration, coverage and completeness on 256² fields of 200 sources."""
    pixels, holds, chances, real, covered, rivals = [], [], [], [], [], {}
    for seed in range(FIELDS):
        counts, places, fluxes = star_field(seed)
        result = restore(counts, psf=PSF, prior="spikes", min_probability=0.1, jobs=1, **CAMERA)
        table, truth = result.tables["sources"], np.zeros(counts.shape, bool)
        truth[tuple(places.round().astype(int).T)] = True
        pixels.append(result.maps["probability"].ravel())
        holds.append(truth.ravel())
        found = np.c_[table["y"], table["x"]]
        likely = table["probability"] >= 0.5
        chances.append(table["probability"])
        real.append(np.zeros(len(found), bool))
        real[-1][likely] = matched(found[likely], places)
        real[-1][~likely] = matched(found, places)[~likely]
        light = (np.linalg.norm(found[:, None] - places, axis=2) < 1.25 * 1.5) @ fluxes
        covered += list(((table["flux_lower"] <= light) & (light <= table["flux_upper"]))[likely])
        for length, peaks, heights in richardson_lucy_peaks(counts, (10, 30, 100, 300)):
            rivals.setdefault(length, []).append((heights, matched(peaks, places)))
    pixels, holds = np.concatenate(pixels), np.concatenate(holds)
    for low, high in [(0, 0.01), (0.01, 0.1), (0.1, 0.3), (0.3, 0.6), (0.6, 0.9), (0.9, 1.01)]:
        inside = (pixels >= low) & (pixels < high)
        print(
            f"probability {low} to {high}: {inside.sum()} pixels, {pixels[inside].sum():.0f} "
            f"sources predicted, {holds[inside].sum()} there"
        )
    covered = np.array(covered)
    exists = np.concatenate(real)[np.concatenate(chances) >= 0.5]
    print(
        f"90% flux intervals cover {covered[exists].mean():.1%} of the {exists.sum()} real sources "
        f"listed, and {covered.mean():.1%} of all {len(covered)} rows"
    )
    for alarms in (1, 4):
        theirs = {
            length: found_before(*zip(*runs, strict=True), alarms * FIELDS) / FIELDS
            for length, runs in rivals.items()
        }
        ours = found_before(chances, real, alarms * FIELDS) / FIELDS
        print(f"at {alarms} false alarms a field: ELSA {ours}, Richardson-Lucy {theirs}")


def cost():
    """Against a default run, and as the field grows at one density. Compilation is left out."""
    for prior in ("spikes", "auto"):
        restore(star_field(0, 3, 32)[0], psf=PSF, prior=prior, iterations=32, **CAMERA)
        result, seconds = timed(restore, star_field(0)[0], psf=PSF, prior=prior, jobs=1, **CAMERA)
        print(f"{result.report['prior']}: {seconds:.1f} s, {result.report['iterations']} steps")
    for side in (128, 256, 512):
        counts, places, _ = star_field(0, 200 * side**2 // 256**2, side)
        options = {"psf": PSF, "prior": "spikes", "iterations": 64, "jobs": 1} | CAMERA
        print(f"{len(places)} sources, 64 steps: {timed(restore, counts, **options)[1]:.2f} s")


@numba.njit
def single_site_sweep(x, scores, gram, log_odds, up, down, rng):
    """Each pixel's (presence, flux) from its exact conditional. `scores` is Hᵀ(y − Hx)."""
    side, radius = len(x), len(gram) // 2
    sd = gram[radius, radius] ** -0.5
    base = math.exp(log_odds) * sd * math.sqrt(math.pi / 2) / (up + down)
    for i in range(side):
        for j in range(side):
            t = scores[i, j] * sd + x[i, j] / sd
            above, below = t - sd / up, -t - sd / down
            plus, minus = base * half_mass(above), base * half_mass(below)
            pick, new = rng.random() * (1 + plus + minus), 0.0
            if pick > 1:
                new = sd * (positive(above, rng) if pick < 1 + plus else -positive(below, rng))
            if new != x[i, j]:
                for a in range(len(gram)):
                    for b in range(len(gram)):
                        row, column = (i + a - radius) % side, (j + b - radius) % side
                        scores[row, column] -= (new - x[i, j]) * gram[a, b]
                x[i, j] = new


@numba.njit
def half_mass(t):
    if t < -20:
        return math.sqrt(2 / math.pi) / -t
    return math.exp(min(t * t / 2, 600)) * math.erfc(-t / math.sqrt(2))


@numba.njit
def positive(mean, rng):
    """N(mean, 1) above zero (Robert, 1995)."""
    rate = (math.sqrt(mean * mean + 4) - mean) / 2
    while True:
        draw = mean + rng.standard_normal() if mean > 0 else rng.exponential() / rate
        if draw > 0 and (mean > 0 or rng.random() < math.exp(-((draw - mean - rate) ** 2) / 2)):
            return draw


@dataclass
class GibbsState:
    x: np.ndarray
    fluxes: np.ndarray
    scores: np.ndarray
    sky: float


class Uncollapsed(Sampler):
    """Single-site Gibbs on the same posterior, for unit noise, from ELSA's start."""

    def __init__(self, elsa):
        self.elsa, self.prior, self.blur = elsa, elsa.prior, elsa.posterior.blur
        self.gram = fftconvolve(self.blur.kernel[0], self.blur.kernel[0]).astype(float)

    def init(self):
        start = self.elsa.step(self.elsa.init(), np.random.default_rng(0))
        scores = self.blur.adjoint(start.residual.reshape(start.x.shape))[0]
        fluxes = start.x[0] - np.float32(start.sky)
        return GibbsState(start.x, fluxes.astype(float), scores, start.sky)

    def step(self, state, rng):
        prior = self.prior
        scales = prior.flux, prior.flux * prior.law.negative
        log_odds = math.log(prior.density / (1 - prior.density))
        single_site_sweep(state.fluxes, state.scores, self.gram, log_odds, *scales, rng)
        lift = state.scores.mean() + rng.standard_normal() / len(state.scores)
        state.scores -= lift
        state.sky += lift
        state.x = (state.fluxes + state.sky)[None]
        return state


def gibbs():
    """ESS a second, at the pixels that ELSA finds in doubt. Sources lie at pixel centres."""
    rng, side, count, flux = np.random.default_rng(0), 128, 50, 60.0
    kernel, truth = named_psf(PSF).astype(np.float32), np.zeros((1, side, side), np.float32)
    truth.flat[rng.choice(truth.size, count, replace=False)] = rng.exponential(flux, count)
    blur = Blur(kernel[None] / kernel.sum(), truth.shape)
    observed = blur.apply(truth) + rng.standard_normal(truth.shape, np.float32)
    prior = Spikes(1.0, AmplitudeLaw(NEARLY_NONNEGATIVE), count / truth.size, flux, subpixel=False)
    elsa = Elsa(Posterior(GaussianNoise(observed, np.ones_like(observed)), blur, prior, observed))
    pilot = sample(elsa, Subject(probes=[elsa.landmarks]), Plan((1,), iterations=1000))
    doubtful = np.flatnonzero(np.abs(pilot.findings.maps["probability"] - 0.5) < 0.4)
    rival = Uncollapsed(elsa)
    rival.step(rival.init(), rng)
    for name, sampler, steps in [("ELSA", elsa, 2000), ("uncollapsed", rival, 12_000)]:
        plan = Plan(iterations=steps, burn_in=steps // 16)
        found, seconds = timed(sample, sampler, Subject(probes=[doubtful]), plan)
        ess = found.diagnostics.ess_mean
        print(f"{name}: ESS {ess:.0f} at {len(doubtful)} pixels, {ess / seconds:.1f} a second")


def cells(count=5):
    """Inpainting of cells that the models have not seen."""
    rng = np.random.default_rng(1)
    truths = SYNTHETIC["cells"](count, rng)
    images = [SYNTHETIC["damaged"](truth, rng) for truth in truths]
    trained = {"examples": SAMPLE_IMAGES / "small_cells.fits.gz"}
    for prior, solver in [("tv", "auto"), ("vae", "jpmap"), ("vae", "auto"), ("flow", "auto")]:
        options = {"prior": prior, "solver": solver, "sigma": 5, "jobs": 1}
        options |= trained if prior != "tv" else {}
        first = timed(restore, images[0], "inpaint", iterations=8, **options)[1]
        options |= {"iterations": 1000} if prior == "flow" else {}
        rows = []
        for image, truth in zip(images, truths, strict=True):
            result, seconds = timed(restore, image, "inpaint", **options)
            psnr = 10 * np.log10(255**2 / np.mean((result.restored - truth) ** 2))
            inside = (
                np.nan if result.std is None else (result.lower <= truth) & (truth <= result.upper)
            )
            rows.append([psnr, np.mean(inside), seconds, result.report["converged"]])
        psnr, coverage, seconds, converged = np.mean(rows, axis=0)
        print(
            f"{prior}, {result.report['solver']}: {psnr:.1f} dB, coverage {coverage:.0%}, "
            f"{seconds:.1f} s an image, {converged:.0%} converged, {first:.0f} s to train and start"
        )


def mixture(count=4000):
    """Draws outside the 99.9% circles of five Gaussians of sd 0.5, on a ring of radius 4."""
    from bayesrestore.neural.flow import Flow
    from bayesrestore.neural.generative_fit import fit
    from bayesrestore.training.generative import draw_from_flow

    rng, angles = np.random.default_rng(0), 2 * np.pi * np.arange(5) / 5
    centres = 4 * np.c_[np.cos(angles), np.sin(angles)]
    points = centres[rng.integers(5, size=4000)] + 0.5 * rng.standard_normal((4000, 2))
    flow = fit(Flow, points.reshape(-1, 1, 1, 2))
    for direct in (True, False):
        draws = draw_from_flow(flow, count, direct=direct).reshape(-1, 1, 2)
        squares = np.sum((draws - centres) ** 2, axis=2) / 0.5**2
        stray = squares.min(axis=1) > chi2.ppf(0.999, 2)
        shares = np.bincount(squares.argmin(axis=1)) / count
        sd = 0.5 * np.sqrt(squares.min(axis=1)[~stray].mean() / 2)
        print(
            f"{'direct' if direct else 'MALAFlow'}: {stray.mean():.2%} stray, "
            f"shares of the modes {shares.round(2)}, sd of a mode {sd:.2f}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (field, cost, gibbs, cells, mixture)}
    for name in sys.argv[1:] or parts:
        print(f"== {name}: {parts[name].__doc__}", flush=True)
        parts[name]()
