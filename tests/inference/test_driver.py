import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import signal, stats

from bayesrestore.inference.chains import Subject
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.diagnostics import diagnose
from bayesrestore.inference.driver import Plan, sample
from bayesrestore.inference.workers import Workers
from bayesrestore.solvers.base import Sampler

SIZE = 400
EVERY_PIXEL = Subject(probes=[np.arange(0, SIZE, 4)])


@dataclass
class State:
    x: np.ndarray


class Autoregression(Sampler):
    """Standard normal, with correlation time (1 + memory) / (1 - memory)."""

    def __init__(self, memory, start=0.0):
        self.memory, self.start = memory, start

    def init(self):
        return State(np.full(SIZE, self.start, np.float32))

    def step(self, state, rng):
        kick = rng.standard_normal(SIZE, np.float32)
        return State(self.memory * state.x + (1 - self.memory**2) ** 0.5 * kick)


def autoregressive_traces(memory, shape):
    noise = np.random.default_rng(0).normal(size=(shape[0], shape[1] + 200, shape[2]))
    return signal.lfilter([1], [1, -memory], noise, axis=1)[:, 200:]


def test_diagnostics_agree_with_arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import arviz
    traces = autoregressive_traces(0.8, (4, 1500, 1))
    traces[0] += 0.2
    found, one = diagnose(traces), traces[..., 0]
    assert found.ess_mean == pytest.approx(arviz.ess(one, method="mean"), rel=0.03)
    assert found.ess_variance == pytest.approx(arviz.ess(one, method="sd"), rel=0.1)
    assert found.rhat == pytest.approx(arviz.rhat(one, method="split"), abs=1e-4)


def test_pooled_ess_matches_theory():
    found = diagnose(autoregressive_traces(0.9, (4, 1000, 200)))
    assert found.ess_mean == pytest.approx(4000 * 0.1 / 1.9, rel=0.1)
    assert found.ess_variance == pytest.approx(4000 * 0.19 / 1.81, rel=0.1)


def test_chains_in_different_places_are_caught():
    traces = autoregressive_traces(0.5, (4, 400, 20))
    traces[:2] += 8
    found = diagnose(traces)
    assert found.ess < 10 and found.rhat > 2 and found.stuck == 1


@pytest.mark.parametrize("memory", [0.3, 0.95])
def test_a_run_is_as_accurate_as_it_claims_even_from_a_far_start(memory):
    found = sample(Autoregression(memory, start=6.0), EVERY_PIXEL, Plan(ess=100))
    assert found.converged
    # The mean square over SIZE pixels has a relative sd of sqrt(2 / SIZE).
    assert np.mean(found.mean**2) < (1 + 4.5 * np.sqrt(2 / SIZE)) / 100
    assert found.diagnostics.ess < 200


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_bounds_follow_the_skew(level):
    subject = Subject(lambda x: np.exp(x / 2), EVERY_PIXEL.probes, floor=0.0)
    found = sample(Autoregression(0.0), subject, Plan(level=level, iterations=4000))
    truth = stats.lognorm(0.5)
    tails = truth.cdf(found.lower).mean(), truth.sf(found.upper).mean()
    assert tails == pytest.approx([(1 - level) / 2] * 2, abs=0.004)


def test_long_chains_overflow_nothing():
    found = sample(Autoregression(0.0), EVERY_PIXEL, Plan(iterations=80_000))
    assert found.traces.shape[1] <= 2048
    assert found.upper.mean() == pytest.approx(1.645, abs=0.02)


def test_only_a_hopeless_run_stops_before_its_cap():
    cap = Autoregression.patience * 68
    stuck, slow = (
        sample(Autoregression(1 - rate / Autoregression.patience), EVERY_PIXEL, Plan())
        for rate in (0.01, 3)
    )
    assert not stuck.converged and cap / 4 <= stuck.iterations < cap / 2
    assert slow.converged and slow.iterations > cap / 2


def test_a_cap_ends_the_run_unconverged():
    found = sample(Autoregression(0.999), EVERY_PIXEL, Plan(max_iterations=200))
    assert not found.converged and found.iterations == 200


@pytest.mark.parametrize("iterations", [1, 2, 7, 20])
def test_the_shortest_runs_give_finite_maps(iterations):
    found = sample(Autoregression(0.5), EVERY_PIXEL, Plan(iterations=iterations))
    assert np.isfinite([found.mean, found.std, found.lower, found.upper]).all()
    assert not found.converged


def test_threads_change_nothing():
    one, many = (sample(Autoregression(0.7), EVERY_PIXEL, Plan(), Workers(n)) for n in (1, 3))
    assert np.array_equal([one.mean, one.std, one.upper], [many.mean, many.std, many.upper])


def test_an_interrupted_run_resumes_to_the_same_maps(tmp_path):
    def run(progress=lambda done: None, checkpoint=None):
        plan = Plan(ess=300)
        return sample(Autoregression(0.9), EVERY_PIXEL, plan, None, progress, checkpoint)

    def interrupt(done):
        if any(tmp_path.glob("*.npz")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(interrupt, Checkpoint(tmp_path / "chains.npz", interval=0))
    whole_ticks, resumed_ticks = [], []
    whole = run(whole_ticks.append)
    resumed = run(resumed_ticks.append, Checkpoint(tmp_path / "chains.npz"))
    assert len(resumed_ticks) < len(whole_ticks)
    assert np.array_equal([whole.mean, whole.upper], [resumed.mean, resumed.upper])
