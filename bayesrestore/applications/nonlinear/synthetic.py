"""A made-up cloud with known parameters, for the bundled recipe, the tests and the benchmarks."""

import numpy as np

from bayesrestore.applications.nonlinear.forward import Grid
from bayesrestore.applications.nonlinear.invert import USUAL_CALIBRATION, USUAL_LIMIT
from bayesrestore.arrays import Array

NAMES = ("pressure", "radiation", "depth", "cosmic_rays")
SIGMA = 0.1
_NODES = (
    np.logspace(5, 8, 7),
    np.logspace(0, 4, 5),
    np.linspace(1, 21, 5),
    np.logspace(-17, -15, 3),
)


def simulations() -> tuple[Array, Array]:
    """The parameters and the ten lines of each node. The lines span eight decades.

    They imitate a photodissociation region: a ladder whose upper rungs need pressure, lines from
    the irradiated surface, and lines from the depths. The numbers have no physical meaning.
    """
    parameters = np.stack(np.meshgrid(*_NODES, indexing="ij"), -1).reshape(-1, 4)
    p, g, _, z = (np.log10(parameters) - [6.5, 2, 0, -16]).T
    a = np.log10(parameters[:, 2] / 8)
    ladder = [
        0.9 - 0.5 * j + (0.7 + 0.45 * j) * p - 0.12 * p**2 + 0.1 * j * g + 0.4 * a for j in range(4)
    ]
    surface = [0.6 + 0.9 * g - 0.08 * g**2 + 0.3 * p, -0.4 + 1.1 * g + 0.7 * p + 0.15 * p * g]
    deep = [0.3 + 1.8 * a + 0.5 * p - 0.3 * g, -0.2 + 2.4 * a + 0.8 * p - 0.5 * z]
    ions = [0.2 + 1.1 * z + 0.6 * p + 0.5 * a, -0.3 + 1.4 * z + 0.4 * p + 0.3 * g - 0.2 * z * p]
    return parameters, 10 ** np.transpose([*ladder, *surface, *deep, *ions])


def synthetic_grid() -> Grid:
    return Grid(*simulations(), NAMES, [True, True, False, True])


def simulate_cloud(rng: np.random.Generator, side: int, slope: float = 2.5) -> tuple[Array, Array]:
    """The cube (line, y, x) under the exact noise model, and the truth (parameter, y, x).

    The maps are not draws from a prior: they are turbulent, with a power spectrum of this slope,
    and pressure and depth fall away from the centre until most lines are censored.
    """
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(2 * side)] * 2))
    spectrum = np.fft.fft2(rng.standard_normal((4, *frequency.shape)))
    fields = np.fft.ifft2(spectrum * np.hypot(frequency, 1 / side) ** (-slope / 2)).real
    fields = fields[:, :side, :side]
    fields = (fields - fields.mean((1, 2), keepdims=True)) / fields.std((1, 2), keepdims=True)
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, side)] * 2))
    points = 0.1 * fields + np.array([0.45, 0.4, 0.45, 0.45])[:, None, None]
    points[[0, 2]] += np.multiply.outer([0.5, 0.25], np.exp(-1.5 * radius**2) - 0.45)
    points = np.ascontiguousarray(np.clip(points, 0, 1).reshape(4, -1).T)
    grid = synthetic_grid()
    lines = np.exp(grid.log_lines(points))
    noisy = lines * rng.lognormal(0, USUAL_CALIBRATION, lines.shape) + rng.normal(
        0, SIGMA, lines.shape
    )
    cube = np.maximum(noisy, USUAL_LIMIT * SIGMA)
    return cube.T.reshape(-1, side, side), grid.box.values(points).T.reshape(-1, side, side)
