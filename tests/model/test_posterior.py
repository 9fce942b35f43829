from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.link import Link
from bayesrestore.model.noise import Censoring, GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.tikhonov import Tikhonov
from bayesrestore.model.priors.tv import TotalVariation

SHAPES = [(1, 13), (1, 1, 1), (1, 2, 2), (1, 7, 10), (3, 6, 5), (1, 4, 5, 6), (1, 3, 4, 3, 2)]


def noise_like(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("size", [(3, 3), (4, 2), (5, 6)])
def test_blur_is_a_true_convolution_about_the_middle(size):
    kernel, x = np.abs(noise_like((1, *size))), np.zeros((1, 12, 11), np.float32)
    x[0, size[0] // 2, size[1] // 2] = 1
    assert np.allclose(
        Blur(kernel, x.shape).apply(x)[0, : size[0], : size[1]], kernel[0], atol=1e-6
    )


def test_blur_matches_scipy():
    kernel, x = noise_like((1, 3, 5), 1), noise_like((1, 9, 14))
    expected = ndimage.convolve(x, kernel, mode="wrap")
    assert np.allclose(Blur(kernel, x.shape).apply(x), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_blur_adjoint(shape):
    blur = Blur(noise_like((shape[0], *[4] * (len(shape) - 1)), 1), shape)
    x, y = noise_like(shape, 2), noise_like(shape, 3)
    assert np.vdot(blur.apply(x), y) == pytest.approx(np.vdot(x, blur.adjoint(y)), rel=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_transforms_keep_energy(shape):
    x = noise_like(shape)
    spectrum = fourier.forward(x)
    assert fourier.spectral_sum(np.abs(spectrum) ** 2, shape) == pytest.approx((x**2).sum(), 1e-5)
    assert np.allclose(fourier.inverse(spectrum, shape), x, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_total_variation_follows_its_formula(shape):
    x, spacing = noise_like(shape), (3.0, 0.5, 2.0, 1.0)[1 - len(shape) :]
    steps = [(np.roll(x, -1, a) - x) / size for a, size in enumerate(spacing, 1)]
    expected = 0.7 * np.sqrt(np.sum(np.square(steps), axis=(0, 1))).sum()
    assert TotalVariation(0.7, spacing=spacing).value(x) == pytest.approx(expected, 1e-5, 1e-5)


@pytest.mark.parametrize("prior", [TotalVariation(0.7, 0.2), Tikhonov(0.3)])
def test_rescaling_keeps_the_density(prior):
    x = noise_like((1, 8, 9))
    assert prior.rescaled(40).value(x / 40) == pytest.approx(prior.value(x), 1e-5)


def posteriors(shape):
    rng = np.random.default_rng(5)
    start = rng.uniform(1, 2, shape).astype(np.float32)
    seen = (rng.random(shape) < 0.8).astype(np.float32)
    blur = Blur(rng.random((1, *[3] * (len(shape) - 1))) / 3 ** (len(shape) - 1), shape)
    gaussian = GaussianNoise(noise_like(shape, 1) * seen, 3 * seen)
    counts = PoissonNoise(rng.poisson(3, shape).astype(np.float32) * seen, 2 * seen, 0.5 * seen)
    plain = Posterior(gaussian, blur, TotalVariation(0.7, 0.3), start)
    unseen = np.flatnonzero(seen == 0)
    yield plain
    yield replace(plain, blur=None, prior=Tikhonov(0.4))
    yield replace(plain, noise=replace(gaussian, whitening=1 + fourier.laplacian_spectrum(shape)))
    yield replace(plain, censoring=Censoring(unseen, np.float32(1.2), np.float32(0.3)))
    yield replace(plain, noise=counts)
    yield replace(plain, noise=counts, link=Link(0.4, 2))


@pytest.mark.parametrize("shape", SHAPES[3:])
def test_gradients_match_finite_differences(shape):
    direction, h = noise_like(shape, 9), 3e-3
    for posterior in posteriors(shape):
        x = posterior.start
        slope = (posterior.value(x + h * direction) - posterior.value(x - h * direction)) / (2 * h)
        assert np.vdot(posterior.gradient(x), direction) == pytest.approx(slope, 3e-3, 2e-2)


@pytest.mark.parametrize("power", [1, 2])
def test_link_round_trip_keeps_tiny_and_huge_values(power):
    light, link = np.geomspace(1e-9, 1e6, 50, dtype=np.float32), Link(0.2, power)
    assert np.allclose(link.apply(link.invert(light)), light, rtol=1e-4, atol=0)
