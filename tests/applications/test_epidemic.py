import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import gamma, invgauss, kstest

from bayesrestore.applications.common import each_alone
from bayesrestore.applications.epidemic import estimate_reproduction
from bayesrestore.applications.epidemic.kernels import _mixing_precision, solve_banded
from bayesrestore.applications.epidemic.mode import find_mode
from bayesrestore.applications.epidemic.model import (
    Renewal,
    recent_cases,
    serial_interval,
    weekly_cycle,
)
from bayesrestore.applications.epidemic.sampler import RenewalGibbs
from bayesrestore.applications.epidemic.synthetic import simulate_epidemic
from bayesrestore.errors import InputError
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, sample

QUICK = {"smoothness": 500, "outlier_share": 0.1, "iterations": 64, "jobs": 1}


def small_model():
    """Low counts, a zero, an outlier and a missing day, with R pressed against 0 at the end."""
    counts = np.array([14, 17, 0, 21, 60, 18, 0, 12, 7, 4, 1, 0.0])
    recent = np.array([10, 11, 13, 12, 14, 20, 22, 20, 18, 15, 12, 9.0])
    return Renewal(counts, recent, np.arange(12) != 6, 20.0, np.full(12, 0.4))


def exact_moments(model):
    """Of R, by summing over a grid along the chain of days."""
    r, light = (np.arange(110) + 0.5) * 0.035, (np.arange(1500) + 0.5) * 0.1
    days = []
    for count, recent, seen, weight in zip(
        model.counts, model.recent, model.seen, model.outlier_weights, strict=True
    ):
        logs = count * np.log(light) - light - weight * np.abs(light - recent * r[:, None])
        days.append(np.exp(logs - logs.max()).sum(axis=1) if seen else np.ones(len(r)))
    bend = np.exp(-model.bend_weight * np.abs(r[:, None, None] - 2 * r[:, None] + r))

    def messages(days):
        found = [np.outer(days[0], days[1])]
        for day in days[2:]:
            found.append(np.einsum("ab,abc->bc", found[-1] / found[-1].sum(), bend) * day)
        return found

    forward, backward = messages(days), messages(days[::-1])[::-1]
    pairs = [
        f * b.T / np.outer(days[t], days[t + 1])
        for t, (f, b) in enumerate(zip(forward, backward, strict=True))
    ]
    marginals = np.array([*(pair.sum(axis=1) for pair in pairs), pairs[-1].sum(axis=0)])
    marginals /= marginals.sum(axis=1, keepdims=True)
    return marginals @ r, np.sqrt(marginals @ r**2 - (marginals @ r) ** 2)


def test_sampler_matches_the_exact_posterior(assert_moments):
    model = small_model()
    subject = Subject(lambda path: path[0], each_alone(range(12)))
    found = sample(RenewalGibbs(model), subject, Plan(ess=3000))
    assert_moments(found.mean, found.std, found.diagnostics.ess, *exact_moments(model))


def test_mixing_precisions_are_inverse_gaussian():
    rng, value, weight = np.random.default_rng(0), 0.1, 2.0
    draws = [_mixing_precision(value, weight, rng) for _ in range(10_000)]
    assert kstest(draws, invgauss(1 / (value * weight), scale=weight**2).cdf).pvalue > 1e-5


def test_mode_matches_a_general_solver():
    model = small_model()
    eye, bends = np.eye(12), np.diff(np.eye(12), 2, axis=0)
    linear = np.block([[bends, 0 * bends], [-np.diag(model.recent), eye]])
    weights = np.r_[np.full(10, model.bend_weight), model.outlier_weights * model.seen]
    # Unknowns R, I, and a bound on each absolute value.
    bounding = np.block([[linear, np.eye(22)], [-linear, np.eye(22)]])
    best = minimize(
        lambda v: model.seen @ (v[12:24] - model.counts * np.log(v[12:24])) + weights @ v[24:],
        np.r_[np.ones(12), model.recent, np.ones(22)],
        jac=lambda v: np.r_[np.zeros(12), model.seen * (1 - model.counts / v[12:24]), weights],
        bounds=[(1e-9, None)] * 46,
        constraints={"type": "ineq", "fun": lambda v: bounding @ v, "jac": lambda v: bounding},
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 500},
    )
    r, intensity = find_mode(model)
    assert model.potential(r, intensity) == pytest.approx(best.fun, abs=1e-4)
    np.testing.assert_allclose(r, best.x[:12], atol=1e-3)


def test_banded_solver():
    rng = np.random.default_rng(0)
    bands, vector = rng.normal(size=(3, 9)) + np.array([[9], [0], [0]]), rng.normal(size=9)
    lower = sum(np.diag(bands[k, : 9 - k], -k) for k in range(3))
    expected = np.linalg.solve(lower + np.tril(lower, -1).T, vector)
    solve_banded(bands, vector, 9)
    np.testing.assert_allclose(vector, expected)


def test_recent_cases_follow_the_published_serial_interval():
    density = gamma.pdf(np.arange(1, 26), 1 / 0.28, scale=1.87)
    np.testing.assert_allclose(serial_interval(), density / density.sum())
    counts = np.arange(1.0, 41) ** 2
    recent = recent_cases(counts, serial_interval())
    assert recent[2] == pytest.approx(np.average(counts[2::-1], weights=density[:3]))
    assert recent[29] == pytest.approx(np.average(counts[29:4:-1], weights=density))


@pytest.mark.parametrize("weekly", [False, True])
def test_a_weekly_cycle_is_found_only_where_there_is_one(weekly):
    cases, _ = simulate_epidemic(np.random.default_rng(1), weekly=weekly)
    recent = recent_cases(cases, serial_interval())
    factors, is_clear = weekly_cycle(cases[1:], recent, np.ones(199, bool))
    assert is_clear == weekly
    assert factors.min() == pytest.approx(0.2 if weekly else 1, abs=0.08)


def test_bands_cover_simulated_epidemics():
    covered = []
    for seed in range(6):
        cases, r = simulate_epidemic(np.random.default_rng(seed), days=150)
        band = estimate_reproduction(cases, ess=100, jobs=1).r
        covered.append(((band.lower <= r) & (r <= band.upper))[1:].mean())
    # One epidemic's coverage has an sd of 0.06, so this allows 3 standard errors about 0.9.
    assert 0.82 < np.mean(covered) < 0.98


def test_long_runs_of_zeros_leave_r_undefined():
    cases = np.r_[np.zeros(5), np.full(20, 30), np.zeros(40), np.full(20, 30)]
    result = estimate_reproduction(cases, **QUICK)
    defined = ~np.isnan(result.r.mean)
    np.testing.assert_array_equal(np.flatnonzero(~defined), [*range(6), *range(50, 66)])
    assert (result.r.lower[defined] >= 0).all()


@pytest.mark.parametrize(
    ("cases", "cause"),
    [(np.zeros(30), "no cases"), ([0] * 20 + [3, 4], "at least 8 days"), ([[1, 2]], "a list")],
)
def test_unusable_counts_are_refused(cases, cause):
    with pytest.raises(InputError, match=cause):
        estimate_reproduction(cases, **QUICK)


def test_running_totals_are_pointed_out():
    report = estimate_reproduction(np.cumsum(np.full(40, 50)), **QUICK).report
    assert any("running totals" in warning for warning in report["warnings"])


def test_bundled_recipe_converges_replays_and_is_skipped(run):
    assert run("epidemic", "--ess", 60, figure=True).exit_code == 0
    folder = Path("restored/outbreak")
    assert json.loads((folder / "report.json").read_text())["converged"]
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert "skipped" in run("epidemic", "--ess", 60).stderr
    assert run(folder, "-o", "again").exit_code == 0
    assert (
        Path("again/outbreak/estimates.csv").read_text() == (folder / "estimates.csv").read_text()
    )


def test_a_spreadsheet_export_gives_the_result_of_the_clean_table(run):
    days = [(np.datetime64("2024-01-01") + i).item() for i in range(30) if i != 9]
    cases = [-40 if i == 20 else 1000 + 37 * i + 90 * (i % 3) for i in range(29)]
    rows = list(zip(days, cases, strict=True))
    Path("in").mkdir()
    Path("in/clean.csv").write_text("date,cases\n" + "".join(f"{d},{c}\n" for d, c in rows))
    messy = "".join(f"{d:%d.%m.%Y};{c:,}\n;\n".replace(",", ".") for d, c in rows[::-1])
    Path("in/messy.csv").write_text(f"Weekly bulletin;\n\nDatum;Fälle\n{messy}", "utf-8-sig")
    Path("r.yaml").write_text("task: epidemic\nepidemic: {smoothness: 500, outlier_share: 0.1}")
    result = run("r.yaml", "in", "--iterations", 64)
    assert result.exit_code == 0, result.stderr
    clean, messy = (Path(f"restored/{it}/estimates.csv").read_text() for it in ("clean", "messy"))
    assert clean == messy
    missing = list(csv.DictReader(clean.splitlines()))[9]
    assert (missing["date"], missing["cases"]) == ("2024-01-10", "")
    assert float(missing["corrected_mean"]) == pytest.approx(1400, rel=0.2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,deaths,tests\n2024-01-01,1,2\n", "no column 'cases'"),
        ("place,beds,cases\nA,1,2\n", "no column of dates"),
        ("date,cases\n2024-01-01,1\n2024-01-01,2\n", "2024-01-01 has 2 rows"),
        ("date,cases\n2024-01-01,1\n2024-01-08,2\n", "needs daily counts"),
        ("date,cases\n2024-01-01,1\n2204-01-02,2\n", "mistyped year"),
        ("date,cases\n01/02/2024,1\n02/02/2024,2\n", "table.date_order"),
    ],
)
def test_a_bad_table_gets_a_message_and_no_result(run, text, cause):
    Path("cases.csv").write_text(text)
    result = run("epidemic", "cases.csv")
    assert result.exit_code == 1
    assert cause in result.stderr and "cases.csv" in result.stderr
    assert not Path("restored").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("epidemic", "--psf", "box:3"),
        ("epidemic", "--solver", "kinetic"),
        ("epidemic", "-o", "-"),
        ("denoise", "--set", "epidemic.smoothness=3"),
        ("logistic", "--set", "solver.rho=1"),
        ("nonlinear", "--prior", "experts"),
    ],
)
def test_settings_that_do_not_apply_are_refused(run, arguments):
    assert run(*arguments).exit_code == 2
