"""Write the synthetic data of the bundled recipes: `python recipes/data/make.py`."""

from pathlib import Path

import numpy as np
from astropy.io import fits

from bayesrestore.applications.common import write_columns
from bayesrestore.applications.epidemic.synthetic import simulate_epidemic
from bayesrestore.applications.nonlinear import synthetic
from bayesrestore.applications.nonlinear.mixture import COLUMNS

HERE = Path(__file__).parent
LINES = ("co_1", "co_4", "co_7", "co_10", "c_ii", "o_i", "c18o", "n2h", "hco", "h3o")
EFFECTS = {"age": 0.9, "pressure": 0.6, "exercise": -0.7, "marker_1": 1.1, "marker_2": -0.4}


def epidemic() -> None:
    cases, r = simulate_epidemic(np.random.default_rng(0))
    dates = np.datetime64("2024-01-01") + np.arange(len(cases))
    columns = {"date": dates.astype(str), "cases": cases.astype(int), "true_r": r.round(3)}
    write_columns(HERE / "outbreak.csv", columns)


def logistic() -> None:
    """Standard scores, of which five of the twelve matter."""
    rng = np.random.default_rng(0)
    names = [*EFFECTS, *(f"marker_{number}" for number in range(3, 10))]
    features = (0.9 * rng.standard_normal((800, 12)) + 0.4 * rng.standard_normal((800, 1))).round(2)
    odds = np.exp(features[:, :5] @ list(EFFECTS.values()) - 0.5)
    sick = (rng.random(800) < odds / (1 + odds)).astype(int)
    parts = {"patients": slice(600), "new_patients": slice(600, 800)}
    parts |= {f"site_{i + 1}": slice(150 * i, 150 * i + 150) for i in range(4)}
    for name, rows in parts.items():
        columns = dict(zip(names, features[rows].T, strict=True))
        write_columns(HERE / f"{name}.csv", columns | {"sick": sick[rows]})


def cloud() -> None:
    parameters, lines = synthetic.simulations()
    columns = dict(zip((*synthetic.NAMES, *LINES), (*parameters.T, *lines.T), strict=True))
    write_columns(HERE / "cloud_grid.csv", columns)
    cube, truth = synthetic.simulate_cloud(np.random.default_rng(0), 40)
    for name, values in (("cloud", cube), ("cloud_truth", truth)):
        fits.writeto(HERE / f"{name}.fits", values.astype(np.float32), overwrite=True)


def mixture() -> None:
    """15 equal components, well apart, each with a covariance of determinant 1/16."""
    rng, means = np.random.default_rng(0), np.empty((0, 2))
    while len(means) < 15:
        mean = rng.uniform(-10, 10, 2)
        if (np.linalg.norm(means - mean, axis=1) > 4.5).all():
            means = np.vstack([means, mean])
    correlation, aspect = rng.uniform(-0.7, 0.7, 15), np.exp(rng.uniform(-0.3, 0.3, 15))
    size = 0.5 * (1 - correlation**2) ** -0.25
    rows = np.array([np.ones(15), *means.T, size * aspect, size / aspect, correlation]).round(3)
    write_columns(HERE / "mixture.csv", dict(zip(COLUMNS, rows, strict=True)))


if __name__ == "__main__":
    for make in (epidemic, logistic, cloud, mixture):
        make()
