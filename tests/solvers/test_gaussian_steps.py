import numpy as np
import pytest

from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.solvers.gaussian.steps import gaussian_step

COPIES = 3000  # along the colour axis, where they are independent
KERNEL = np.array([[[0.1, 0.2, 0.0], [0.05, 0.4, 0.15], [0.0, 0.1, 0.0]]], np.float32)


def problem(space, blurred, levels, correlated, copies):
    rng = np.random.default_rng(0)
    shape = (copies, *space)

    def tiled(plane):
        return np.ascontiguousarray(np.broadcast_to(plane, shape), np.float32)

    precision = rng.choice(levels, space)
    whitening = 0.5 + fourier.laplacian_spectrum(shape) / 4 if correlated else None
    noise = GaussianNoise(tiled(rng.normal(size=space)), tiled(precision), whitening)
    return shape, noise, Blur(KERNEL, shape) if blurred else None, tiled(rng.normal(size=space))


@pytest.mark.parametrize(
    ("name", "space", "blurred", "levels", "correlated", "spectral"),
    [
        ("E-PO (diagonal)", (3, 4), False, [0, 2, 5], False, False),
        ("Fourier", (4, 4), True, [3], False, False),
        ("Fourier", (3, 5), True, [3], True, True),
        ("Aux-V1", (4, 4), True, [0, 2, 5], False, False),
        ("Aux-V1", (4, 3), False, [0, 5], False, True),
        ("E-PO (conjugate gradients)", (4, 4), True, [0, 900], False, False),
        ("E-PO (conjugate gradients)", (3, 5), True, [0, 2, 5], True, True),
    ],
)
@pytest.mark.parametrize("reflection", [0, 0.8])
def test_step_matches_dense_gaussian(
    name, space, blurred, levels, correlated, spectral, reflection
):
    size = int(np.prod(space))
    shape, noise, blur, pull = problem(space, blurred, levels, correlated, size)
    coupling = 1 + fourier.laplacian_spectrum(shape) / 2 if spectral else 1.5
    basis = np.eye(size, dtype=np.float32).reshape(shape)
    matrix = (blur.apply(basis) if blur else basis).reshape(size, size).T.astype(float)
    at_zero = noise.gradient(0 * basis).reshape(size, size)
    weights = noise.gradient(basis).reshape(size, size) - at_zero
    tie = fourier.filtered(basis, coupling).reshape(size, size)
    precision = matrix.T @ weights @ matrix + tie
    mean = np.linalg.solve(precision, pull[0].ravel() - matrix.T @ at_zero[0])

    shape, noise, blur, pull = problem(space, blurred, levels, correlated, COPIES)
    step, rng = gaussian_step(shape, noise, blur, coupling), np.random.default_rng(1)
    assert step.name == name
    x = np.zeros(shape, np.float32)
    root = np.linalg.cholesky(precision)
    assert np.abs((step.mode(pull, x)[0].ravel() - mean) @ root).max() < 0.05
    for _ in range(40 if name == "Aux-V1" else 1):
        x = step.draw(pull, x, rng)
    white = (x.reshape(COPIES, size) - mean) @ root
    if reflection:
        x = step.reflect(pull, x, reflection, rng)
        before, white = white, (x.reshape(COPIES, size) - mean) @ root
        assert abs(np.mean(before * white) + reflection) < 4.5 * np.sqrt(2 / white.size)
    assert x.dtype == np.float32
    assert np.abs(white.mean(0)).max() < 4.5 / np.sqrt(COPIES)
    assert np.abs(np.cov(white.T) - np.eye(size)).max() < 4.5 * np.sqrt(2 / COPIES)
