import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from bayesrestore.applications.logistic import fit_logistic
from bayesrestore.applications.logistic.fit import penalty_rows, signed_rows, subject_of
from bayesrestore.applications.logistic.kernels import _potential
from bayesrestore.applications.logistic.sites import ADDED_VARIANCE, SiteGibbs, Sites
from bayesrestore.applications.logistic.split import Dense, LogisticLoss
from bayesrestore.inference.driver import Plan, sample

WEIGHT = 2.0


def small_problem():
    rng = np.random.default_rng(3)
    features = rng.normal(size=(30, 2)) * [1, 0.5] + [0.5, 0]
    return features, rng.random(30) < expit(features @ [1.5, 0] - 0.5)


@pytest.fixture(scope="module")
def exact():
    """The posterior's means and sds, and the probability at (1, 1), by quadrature."""
    points = np.stack(np.meshgrid(*[np.linspace(-4, 4, 65)] * 3), -1).reshape(-1, 3)
    potential = np.logaddexp(0, -points @ signed_rows(*small_problem()).T).sum(axis=1)
    potential += WEIGHT * np.abs(points[:, 1:]).sum(axis=1)
    mass = np.exp(-potential) / np.exp(-potential).sum()
    mean = mass @ points
    return mean, np.sqrt(mass @ (points - mean) ** 2), mass @ expit(points.sum(axis=1))


def test_default_sampler_is_exact(exact, assert_moments):
    found = fit_logistic(*small_problem(), weight=WEIGHT, ess=5000, jobs=1)
    assert_moments(found.mean, found.std, found.report["ess"], *exact[:2])
    assert found.predict([[1, 1]]).mean[0] == pytest.approx(exact[2], abs=4.5 * 0.17 / 1000**0.5)


@pytest.mark.parametrize("solver", ["sgs", "spa"])
def test_split_samplers_tend_to_the_posterior(solver, exact):
    def error(rho, ess):
        found = fit_logistic(*small_problem(), weight=WEIGHT, solver=solver, rho=rho, ess=ess)
        return np.abs(found.std / exact[1] - 1).mean()

    assert error(2.0, 200) > 0.3
    # At ρ = 0.5 the splitting adds up to 7% to an sd, and 400 draws add 3.5% of noise to each.
    assert error(0.5, 400) < 0.07 + 4 * 0.035 / 3**0.5


@pytest.mark.parametrize("alpha", [0.0, 0.6])
def test_sites_sample_their_own_target_exactly(alpha, assert_moments):
    """Each site's likelihood is blurred by N(0, ρ² + α²), which a grid can do exactly."""
    from scipy.ndimage import gaussian_filter

    features, labels = small_problem()
    blocks, rho = np.split(signed_rows(features[:, :1], labels), 2), 0.8
    axis = np.linspace(-10, 10, 401)
    points = np.stack(np.meshgrid(axis, axis), -1)
    mass = np.exp(-WEIGHT * np.abs(points[..., 1]))
    for block in blocks:
        likelihood = np.exp(-np.logaddexp(0, -points @ block.T).sum(axis=-1))
        mass *= gaussian_filter(likelihood, np.hypot(rho, alpha) / 0.05, mode="nearest", truncate=6)
    mass, points = mass.ravel() / mass.sum(), points.reshape(-1, 2)
    mean = mass @ points

    sites = Sites(dict(enumerate(blocks)), seed=0)
    sampler = SiteGibbs(sites, 2, penalty_rows(np.array([WEIGHT])), rho, alpha, shaped=False)
    found = sample(sampler, subject_of(2), Plan(ess=1600))
    exact_std = np.sqrt(mass @ (points - mean) ** 2)
    assert_moments(found.mean, found.std, found.diagnostics.ess, mean, exact_std)


def test_the_dense_gaussian_step_has_its_mean_and_variance(assert_moments):
    rng, count = np.random.default_rng(0), 4000
    precision, pull = np.array([[4.0, 3], [3, 9]]), np.array([1.0, -2])
    step, covariance = Dense(precision), np.linalg.inv(precision)
    draws = np.array([step.draw(pull, np.zeros(2), rng) for _ in range(count)])
    assert_moments(
        draws.mean(0), draws.std(0), count, covariance @ pull, covariance.diagonal() ** 0.5
    )


def test_the_sites_offsets_follow_their_conditional():
    sites, rho, alpha = 4000, 0.8, 0.6
    sampler = SiteGibbs(lambda order: np.ones((sites, 2)), sites, np.eye(2), rho, alpha, False)
    offsets = sampler.step(sampler.init(), np.random.default_rng(0)).u
    variance = 1 / (rho**-2 + alpha**-2)
    assert offsets.mean() == pytest.approx(variance / rho**2, abs=4.5 * (variance / 8000) ** 0.5)
    assert offsets.var() == pytest.approx(variance, rel=4.5 * (2 / 8000) ** 0.5)


def test_sites_find_their_coupling_whatever_the_units():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(300, 2))
    labels = rng.random(300) < expit(scores @ [1, -0.5])
    features = scores * [2e4, 5] + [5e4, 2000]  # an income and a year
    pooled = fit_logistic(features, labels, weight=1, ess=2000, jobs=1)
    sites = Sites(dict(enumerate(np.split(signed_rows(features, labels), 2))), seed=0)
    sampler = SiteGibbs(sites, 2, penalty_rows(np.ones(2)), (2 * ADDED_VARIANCE) ** 0.5, 0, True)
    found = sample(sampler, subject_of(3), Plan(ess=200))
    assert found.converged
    assert np.abs((found.mean - pooled.mean) / pooled.std).max() < 4.5 / 180**0.5
    assert np.abs(found.std / pooled.std - 1.03).max() < 4.5 / 360**0.5


def test_logistic_prox_solves_its_equation():
    v = np.linspace(-60, 60, 241, dtype=np.float32)
    for t in (0.01, 9.0, 100.0):
        u = LogisticLoss().prox(v, t)
        np.testing.assert_allclose(u - v, t * expit(-u), atol=1e-4)


def test_the_default_prior_does_not_depend_on_units():
    features, labels = small_problem()
    plain = fit_logistic(features, labels, iterations=200)
    rescaled = fit_logistic(features * [1024, 1 / 1024], labels, iterations=200)
    np.testing.assert_allclose(rescaled.mean * [1, 1024, 1 / 1024], plain.mean, rtol=1e-4)


@pytest.mark.parametrize("pair", [(1, 7), (4, 6), (3, 5)])
def test_digits_are_classified_as_well_as_by_scikit_learn(pair):
    datasets = pytest.importorskip("sklearn.datasets")
    from sklearn.linear_model import LogisticRegression

    images, digits = datasets.load_digits(return_X_y=True)
    features, labels = images[np.isin(digits, pair)] / 16, digits[np.isin(digits, pair)] == pair[1]
    train = np.arange(len(labels)) % 2 == 0
    ours = fit_logistic(features[train], labels[train], ess=60, jobs=1).predict(features[~train])
    peer = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    peer_accuracy = peer.fit(features[train], labels[train]).score(features[~train], labels[~train])
    assert np.mean((ours.mean > 0.5) == labels[~train]) >= peer_accuracy - 0.01


def write_study(path, header="id;=cmd();$\\bad$;smoker;outcome"):
    rng = np.random.default_rng(0)
    rows = [
        f"p{i};{a:.2f};{b:.2f};{'often' if i % 3 else 'never'};{'ill' if a > b else 'healthy'}"
        for i, (a, b) in enumerate(rng.normal(size=(80, 2)))
    ]
    rows[4] = "p4;;0.5;never;ill"
    Path(path).write_text("\n".join([header, *rows]).replace(".", ","))
    Path("r.yaml").write_text("task: logistic\nsolver: {iterations: 200}")


def test_a_table_with_text_columns_gaps_and_awkward_names(run):
    write_study("study.csv")
    result = run("r.yaml", "study.csv", figure=True)
    assert result.exit_code == 0, result.stderr
    assert "1 of 80, the first on line 6" in result.stderr
    rows = list(csv.DictReader(Path("restored/study/coefficients.csv").read_text().splitlines()))
    names = [row["feature"] for row in rows]
    assert names == ["(intercept)", "'=cmd()", "$\\bad$", "smoker: never"]
    assert float(rows[1]["lower"]) > 0 > float(rows[2]["upper"])
    predicted = list(
        csv.DictReader(Path("restored/study/predictions.csv").read_text().splitlines())
    )
    assert [row["line"] for row in predicted if not row["probability"]] == ["6"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("logistic.label=outcomes", "no column 'outcomes'. Is it 'outcome'?"),
        ("logistic.label=id", "must hold two classes"),
        ("logistic.positive=dead", "must be one of"),
        ("logistic.features=id", "too many levels"),
        ("logistic.predict=other.csv", "other.csv: there is no column '=cmd()'"),
    ],
)
def test_mistakes_about_columns_are_named(run, setting, cause):
    write_study("study.csv")
    write_study("other.csv", "id;a;b;smoker;outcome")
    result = run("r.yaml", "study.csv", "--set", setting)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_bundled_recipe_predicts_new_rows(run):
    report = json.loads(run("logistic", "--json").stdout)
    assert report["converged"] and report["solver"] == "hmc"
    assert report["metrics"]["test_accuracy"] > 0.7


def test_the_vectorised_potential_is_exact():
    values = np.linspace(-80, 80, 1305)
    exact = np.logaddexp(0, -values[:1300]).sum() + values[1300:1303].sum()
    assert _potential(values, 1300, 3) == pytest.approx(
        exact + values[1303:] @ values[1303:] / 2, abs=1e-8
    )
