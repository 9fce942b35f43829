"""The figures of docs/nonlinear.md, docs/logistic.md and docs/epidemic.md.

    python benchmarks/applications.py cloud epidemics digits split recipes
    python benchmarks/applications.py mode nuts --peer PYTHON [--cases CSV]

PYTHON is an interpreter with numpyro and cvxpy. Times are CPU seconds on one thread.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from bayesrestore.applications.common import Run, each_alone
from bayesrestore.applications.epidemic import estimate_reproduction
from bayesrestore.applications.epidemic.mode import find_mode
from bayesrestore.applications.epidemic.model import Renewal
from bayesrestore.applications.epidemic.sampler import RenewalGibbs
from bayesrestore.applications.epidemic.synthetic import simulate_epidemic
from bayesrestore.applications.logistic import fit_logistic
from bayesrestore.applications.logistic.fit import penalty_rows, signed_rows, subject_of
from bayesrestore.applications.logistic.hamiltonian import PooledHamiltonian, near_mode
from bayesrestore.applications.logistic.sites import ADDED_VARIANCE, SiteGibbs, Sites
from bayesrestore.applications.nonlinear import synthetic
from bayesrestore.applications.nonlinear.invert import invert
from bayesrestore.files.table_reader import read_table
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, sample
from bayesrestore.resources import RECIPES, SAMPLE_IMAGES

PUBLISHED = {"smoothness": "published", "outlier_weight": "published"}


def cloud(options):
    """Coverage on 64 × 64 cubes with 4 parameters and 10 lines."""
    for seed in range(1, 4):
        cube, truth = synthetic.simulate_cloud(np.random.default_rng(seed), 64)
        run = Run.from_options("nonlinear", "cube", {"sigma": synthetic.SIGMA, "jobs": 1})
        began = time.process_time()
        found = invert(cube, synthetic.synthetic_grid(), np.array(synthetic.SIGMA), truth, run)
        metrics = found.report["metrics"]
        print(
            f"cloud {seed}: covered {metrics['coverage']:.1%}, and "
            f"{metrics['coverage_censored']:.1%} in the {np.mean(found.censored >= 0.5):.0%} of "
            f"pixels that are mostly censored; {time.process_time() - began:.1f} s.",
            found.report["verdict"],
        )


def epidemics(options):
    """Coverage of R by its 90% bands, over simulated epidemics of 200 days."""
    kinds = {
        "reporting errors": ({}, {}),
        "Poisson noise alone": ({"error_share": 0}, {}),
        "30 cases a day": ({"first": 30}, {}),
        "weekly cycle": ({"weekly": True}, {}),
        "reporting errors, published weights": ({}, PUBLISHED),
    }
    for name, (kind, settings) in kinds.items():
        covered = []
        for seed in range(100, 120):
            cases, r = simulate_epidemic(np.random.default_rng(seed), **kind)
            band = estimate_reproduction(cases, ess=100, jobs=1, **settings).r
            covered.append(((band.lower <= r) & (r <= band.upper))[~np.isnan(band.mean)].mean())
        print(f"{name}: {np.mean(covered):.1%} ± {np.std(covered, ddof=1) / 20**0.5:.1%}")


def digit_pair(pair):
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return images[np.isin(labels, pair)] / 16, labels[np.isin(labels, pair)] == pair[1]


def digits(options):
    """Five-fold accuracy, against scikit-learn's L1 logistic regression."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    for pair in ((1, 7), (4, 6), (3, 5)):
        features, labels = digit_pair(pair)
        right = np.zeros(2)
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, labels):
            ours = fit_logistic(features[train], labels[train], jobs=1).predict(features[test])
            peer = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
            guesses = (
                ours.mean > 0.5,
                peer.fit(features[train], labels[train]).predict(features[test]),
            )
            right += (guesses == labels[test]).sum(axis=1)
        print(
            f"{pair}: ours {right[0] / len(labels):.1%}, scikit-learn {right[1] / len(labels):.1%}"
        )


def patients():
    table = read_table(RECIPES / "data/patients.csv")
    return table.matrix(table.columns[:-1]), table.numbers("sick") == 1


def mala(rows, penalty, chains=50, steps=3000, size=0.07):
    """A plain Metropolis-adjusted Langevin sampler, which shares no code with the product's."""
    rng, weights = np.random.default_rng(0), penalty.sum(axis=0)

    def evaluate(x):
        margins = x @ rows.T
        slope = np.sign(x) * weights - (1 / (1 + np.exp(margins))) @ rows
        return np.log1p(np.exp(-margins)).sum(axis=1) + np.abs(x) @ weights, x - size**2 / 2 * slope

    x = np.zeros((chains, rows.shape[1]))
    (potential, drift), draws = evaluate(x), []
    for _ in range(steps):
        noise = rng.standard_normal(x.shape)
        new = drift + size * noise
        new_potential, new_drift = evaluate(new)
        gain = (
            potential - new_potential + (noise**2 - ((x - new_drift) / size) ** 2).sum(axis=1) / 2
        )
        taken = gain > -rng.standard_exponential(chains)
        x[taken], potential[taken], drift[taken] = (
            new[taken],
            new_potential[taken],
            new_drift[taken],
        )
        draws.append(x.copy())
    return np.concatenate(draws[300:])


def split(options):
    """Root-mean-square errors of means and sds against MALA, as a share of the posterior sd."""
    features, labels = patients()
    rows, penalty = signed_rows(features, labels), penalty_rows(np.ones(12))
    exact = mala(rows, penalty)

    def show(name, found):
        errors = found.mean - exact.mean(axis=0), found.std - exact.std(axis=0)
        mean, std = np.sqrt(np.mean((errors / exact.std(axis=0)) ** 2, axis=1))
        print(f"{name}: mean {mean:.1%}, sd {std:.1%}", flush=True)

    show("hmc", fit_logistic(features, labels, weight=1, ess=4000))
    for solver, rho in (
        ("sgs", 3),
        ("sgs", 1),
        ("sgs", 0.4),
        ("sgs", 0.2),
        ("spa", 1),
        ("spa", 0.2),
    ):
        found = fit_logistic(features, labels, weight=1, ess=500, solver=solver, rho=rho)
        show(f"{solver}, ρ = {rho}", found)
    for rho in (0.3, 0.1, None):
        sites = Sites(dict(enumerate(np.split(rows, 4))), seed=0)
        sampler = SiteGibbs(sites, 4, penalty, rho or (4 * ADDED_VARIANCE) ** 0.5, 0, rho is None)
        show(f"four sites, ρ = {rho or 'default'}", sample(sampler, subject_of(13), Plan(ess=500)))


def ask_peer(options, job, **problem):
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder, "problem.npz"), Path(folder, "answer.npz")
        np.savez(question, **problem)
        script = Path(__file__).with_name("applications_peer.py")
        one_thread = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
        subprocess.run(
            [options.peer, script, job, question, answer], check=True, env=os.environ | one_thread
        )
        return dict(np.load(answer))


def renewal_model(options, settings):
    """The model that the command builds for the table of cases, and its parts for the peer."""
    cases = read_table(options.cases).numbers("cases", counts=True)
    found = estimate_reproduction(cases, iterations=8, jobs=1, **settings)
    recent, weights = found.recent[1:], found.outlier_weights[1:]
    counts = np.maximum(cases[1:], 0)
    model = Renewal(counts, recent, recent > 0, found.report["smoothness"], weights)
    parts = {"counts": counts, "recent": recent, "outlier_weights": weights}
    return model, parts | {"bend_weight": model.bend_weight}


def mode(options):
    """The maximum a posteriori against CVXPY's Clarabel."""
    for name, settings in (("learned", {}), ("published", PUBLISHED)):
        model, parts = renewal_model(options, settings)
        theirs, (r, intensity) = ask_peer(options, "mode", **parts), find_mode(model)
        excess = model.potential(r, intensity) - model.potential(theirs["r"], theirs["intensity"])
        print(f"{name}: R within {np.abs(r - theirs['r']).max():.1e}, potential {excess:+.1e}")


def nuts(options):
    """ESS a second of the slowest unknown: the lower of ArviZ's bulk and tail ESS.

    Ours pays for its burn-in and diagnostics. NUTS pays for neither warm-up nor compilation.
    """
    import arviz

    def rate(draws, seconds):
        data = arviz.convert_to_dataset(draws)
        return min(float(arviz.ess(data, method=it).x.min()) for it in ("bulk", "tail")) / seconds

    def compare(name, job, build, subject, **problem):
        sample(build(), subject, Plan(iterations=8))  # loads the compiled code
        began = time.process_time()
        found = sample(build(), subject, Plan(iterations=4000))
        line = f"{name}: ours {rate(found.traces, time.process_time() - began):.0f}"
        # No warm-up of a sensible length could estimate a dense mass for 400 unknowns.
        for mass in ("diagonal", "dense") if job == "logistic" else ("diagonal",):
            theirs = ask_peer(options, f"{job}-{mass}", **problem)
            line += f", NUTS ({mass}) {rate(theirs['draws'][None], theirs['seconds']):.1f}"
        gap = (theirs["draws"].mean(axis=0) - found.mean) / found.std
        print(f"{line}; means differ by {np.sqrt(np.mean(gap**2)):.2f} sd", flush=True)

    for name, (features, labels) in (("patients", patients()), ("digits 3, 5", digit_pair((3, 5)))):
        scores = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-9)
        rows, penalty = signed_rows(scores, labels), penalty_rows(np.ones(scores.shape[1]))
        subject = Subject(probes=each_alone(range(rows.shape[1])))
        problem = {"rows": rows, "penalty": penalty, "start": near_mode(rows, penalty)}
        compare(name, "logistic", partial(PooledHamiltonian, rows, penalty), subject, **problem)
    model, parts = renewal_model(options, {})
    subject = Subject(lambda path: path[0], each_alone(range(len(model.counts))))
    start = RenewalGibbs(model).init().x
    compare("epidemic", "epidemic", partial(RenewalGibbs, model), subject, start=start, **parts)


def recipes(options):
    """Each bundled recipe through the command, against a default 256² deblurring."""

    def seconds(*arguments):
        with tempfile.TemporaryDirectory() as folder:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [sys.executable, "-m", "bayesrestore", *arguments, "--jobs", "1", "--quiet"]
            subprocess.run([*command, "-o", folder], check=True)  # fails unless it converges
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return sum(after[:2]) - sum(before[:2])

    deblur = "deblur", SAMPLE_IMAGES / "blurred.tif", "--psf", SAMPLE_IMAGES / "psf.tif"
    unit = min(seconds(*deblur), seconds(*deblur))  # the first may compile
    print(f"deblur: {unit:.1f} s")
    for name in ("nonlinear", "mixture", "logistic", "logistic-private", "epidemic"):
        taken = seconds("run", name)
        print(f"{name}: {taken:.1f} s, {taken / unit:.1f} times that", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cloud, epidemics, digits, split, mode, nuts, recipes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--peer", default=sys.executable)
    parser.add_argument("--cases", type=Path, default=RECIPES / "data/outbreak.csv")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
