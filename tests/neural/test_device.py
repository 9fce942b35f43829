"""The default sampler on tensors: on the CPU, and on a GPU too where there is one."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from bayesrestore import restore
from bayesrestore.arrays import moved, to_host, wide_sum
from bayesrestore.cli import cli
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.inference.chains import Chains, Subject
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.driver import Plan, _chain, sample, stream
from bayesrestore.inference.summaries import Histograms, Moments
from bayesrestore.inference.workers import Workers
from bayesrestore.kernels import motion, summaries
from bayesrestore.model import fourier
from bayesrestore.model.blur import Blur
from bayesrestore.model.link import Link
from bayesrestore.model.noise import Censoring, GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.experts import Experts
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.solvers.base import white_noise
from bayesrestore.solvers.kinetic.dynamics import FourierDynamics, PixelDynamics
from bayesrestore.solvers.kinetic.sampler import ExactKinetic, Kinetic

torch = pytest.importorskip("torch")
pytest.importorskip("array_api_compat")

from bayesrestore.neural import device  # noqa: E402

Z = 4.5  # standard errors
KERNEL = np.array([[[1, 3, 0], [2, 4, 1], [0, 1, 0.0]]]) / 12
PLACES = ["cpu", *(["cuda"] if torch.cuda.device_count() else [])]


@pytest.fixture(autouse=True)
def strict_tensors(monkeypatch):
    """As on a GPU, NumPy may not read a tensor."""

    def refuse(*arguments, **options):
        raise TypeError("a tensor was handed to NumPy")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=PLACES)
def put(request):
    return partial(device.put, device=request.param)


def noise_like(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def assert_close(found, expected, share=2e-5):
    assert to_host(found).dtype == expected.dtype
    assert np.abs(to_host(found) - expected).max() <= share * np.abs(expected).max() + 1e-6


def problem(kind, prior, shape=(1, 24, 21)):
    ones, y = np.ones(shape, np.float32), noise_like(shape)
    seen, blur = ones.copy(), Blur(KERNEL, shape)
    seen[..., 4:20, 3:18] = 0
    counts = np.round(5 * abs(y)) * seen
    photons = PoissonNoise(counts, 4 * seen, 0.2 * seen)
    holes = GaussianNoise(y * seen, 100 * seen)
    whitening = 1 / (1 + fourier.laplacian_spectrum(shape))
    index = np.flatnonzero(seen == 0)[:9]
    censoring = Censoring(index, np.linspace(-2, 9, 9, dtype="f4"), np.full(9, 0.1, "f4"))
    return {
        "blur": Posterior(GaussianNoise(y, 100 * ones), blur, prior, y),
        "holes": Posterior(holes, None, prior, y * seen),
        "blur and holes": Posterior(holes, blur, prior, y * seen),
        "correlated": Posterior(GaussianNoise(y, 100 * ones, whitening), blur, prior, y),
        "censored": Posterior(holes, blur, prior, y * seen, censoring=censoring),
        "wall": Posterior(photons, None, prior, 0.1 + abs(y), nonnegative=True),
        "link": Posterior(photons, blur, prior, 0.1 + abs(y), link=Link(0.2, 2)),
    }[kind]


CASES = [
    ("blur", TotalVariation(2.0, 0.1), (1, 24, 21)),
    ("correlated", TotalVariation(2.0, 0.1), (1, 24, 21)),
    ("censored", TotalVariation(2.0, 0.1), (1, 24, 21)),
    ("wall", TotalVariation(2.0, 0.1), (3, 24, 21)),
    ("link", Experts(5.0), (1, 24, 21)),
    ("blur and holes", Experts(5.0), (3, 24, 21)),
    ("holes", Experts(5.0), (1, 3, 24, 21)),
]
each_case = pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])


@pytest.mark.parametrize("prior", [Experts(1.5), TotalVariation(2.0, 0.01)], ids=["experts", "tv"])
@pytest.mark.parametrize(
    "shape", [(1, 17), (1, 1, 1), (1, 3, 5), (1, 37, 152), (3, 12, 9), (1, 3, 8, 10), (3, 2, 6, 5)]
)
def test_a_priors_kernels_equal_their_twin(prior, shape, put):
    prior = replace(prior, spacing=(3.0, 1.5, 1.0)) if len(shape) == 4 else prior
    prior = replace(prior, core=(1.0, 1.0)) if shape == (3, 12, 9) else prior
    x = noise_like(shape) * np.exp(2 * noise_like(shape, 1))
    twin, expected, found = moved(prior, put), np.empty_like(x), put(np.empty_like(x))
    prior.gradient(x, expected)
    twin.gradient(put(x), found)
    assert_close(found, expected, 2e-4)
    assert twin.value(put(x)) == pytest.approx(prior.value(x), abs=1e-5 * x.size + 1e-4)


@pytest.mark.parametrize(
    ("kernel", "arrays", "numbers"),
    [
        (motion.kick_and_drift, 4, 2),
        (motion.kick_and_drift_on_springs, 6, 2),
        (motion.reflect, 2, 0),
        (summaries.add_moments, 4, 0),
    ],
)
def test_updates_equal_their_twins(kernel, arrays, numbers, put):
    host, steps = [noise_like(99, seed) for seed in range(arrays)], np.float32([0.7, 0.3])[:numbers]
    tensors = [put(array) for array in host]
    work = [kernel(*given, *steps) or 0 for given in (tensors, host)]
    assert work[0] == pytest.approx(work[1], rel=1e-5)
    for found, expected in zip(tensors, host, strict=True):
        assert_close(found, expected)


def test_histograms_equal_their_twins(put):
    draws, centre = 3 * noise_like((8, 50)), noise_like(50, 1)
    draws[0, :4] = np.nan, np.inf, 1e9, -1e9
    results = []
    for move in (np.copy, put):
        bins, kept = move(np.zeros(draws.shape, np.uint8)), Histograms.around(centre, abs(centre))
        kept = moved(kept, move)
        for draw, row in zip(draws, bins, strict=True):
            summaries.find_bins(move(draw), kept.centre, kept.zoom, row)
        summaries.count_bins(bins, kept.counts)
        results.append(to_host(kept.counts))
    assert np.array_equal(*results) and (results[0].sum(1) == 8).all()


@each_case
def test_the_same_noise_gives_the_same_chain_as_in_numpy(case, put, monkeypatch):
    monkeypatch.setattr(device, "white_noise", lambda rng, shape, _: put(white_noise(rng, shape)))
    states = []
    for move in (None, put):
        sampler, rng = Kinetic(problem(*case), 0.3, move), stream(0)
        state = sampler.init()
        for _ in range(2):
            sampler.adapt([state], 1.0)
            for _ in range(4):
                state = sampler.step(state, rng)
        states.append(state)
    assert_close(states[1].x, states[0].x, 1e-3)
    assert states[1].potential == pytest.approx(states[0].potential, rel=1e-3)


@dataclass(frozen=True)
class Quadratic(Prior):
    spectrum: np.ndarray

    def value(self, x):
        return wide_sum(x * fourier.filtered(x, self.spectrum)) / 2

    def gradient(self, x, out):
        out[...] = fourier.filtered(x, self.spectrum)

    def stiffness(self, shape):
        return 2 * self.spectrum


def errors_against_the_closed_form(sampler, posterior, ess=100):
    """Of the mean, the sd and the intervals' width, each as a share of what chance allows."""
    zero = np.zeros(posterior.shape, np.float32)
    pull = posterior.gradient(zero).ravel()
    basis = np.eye(zero.size, dtype=np.float32).reshape(-1, *zero.shape)
    covariance = np.linalg.inv([posterior.gradient(e).ravel().astype(float) - pull for e in basis])
    mean, std = -covariance @ pull, np.diag(covariance) ** 0.5
    found = sample(sampler, Subject(probes=[np.arange(0, zero.size, 4)]), Plan(ess=ess))
    independent = zero.size / 10  # a cautious count, as neighbours are correlated
    squares = np.mean(((found.mean.ravel() - mean) / std) ** 2)
    width, allowed = (found.upper - found.lower) / (2 * 1.645), Z / np.sqrt(2 * ess * independent)
    return (
        squares * ess / (1 + Z * (2 / independent) ** 0.5),
        abs(np.mean(found.std.ravel() / std) - 1) / allowed,
        abs(np.mean(width.ravel() / std) - 1) / (1.3 * allowed),
    )


def gaussian_problem(kind):
    return problem(kind, Quadratic(1.0, 0.8 * fourier.laplacian_spectrum((1, 24, 21))))


@pytest.mark.parametrize(
    ("kind", "case", "dynamics"),
    [
        (Kinetic, "blur", FourierDynamics),
        (Kinetic, "blur and holes", PixelDynamics),
        (ExactKinetic, "blur", FourierDynamics),
    ],
)
def test_matches_a_gaussian_posterior(kind, case, dynamics, put):
    posterior = gaussian_problem(case)
    sampler = kind(posterior, None, put)
    assert isinstance(sampler.dynamics, dynamics) and torch.is_tensor(sampler.init().x)
    assert max(errors_against_the_closed_form(sampler, posterior)) < 1


@pytest.mark.parametrize("scale", [0.9, 1.1])
def test_noise_that_is_a_tenth_off_does_not_match(scale, put, monkeypatch):
    right, posterior = device.white_noise, gaussian_problem("blur")
    monkeypatch.setattr(device, "white_noise", lambda *arguments: scale * right(*arguments))
    assert min(errors_against_the_closed_form(Kinetic(posterior, None, put), posterior)[1:]) > 1


@each_case
def test_steps_keep_their_arrays_on_the_device(case, monkeypatch):
    """Tensors on `meta` hold no data, and refuse to mix with those on the CPU."""
    crossings = Counter()

    def fetch(tensor):
        crossings["values"] += tensor.numel()
        return torch.zeros(tensor.shape, dtype=tensor.dtype)

    def put(array):
        crossings["sent"] += array.size if isinstance(array, np.ndarray) else 0
        return device.put(array, "meta")

    monkeypatch.setattr(torch.Tensor, "__float__", lambda x: fetch(x).item())
    monkeypatch.setattr(torch.Tensor, "__bool__", lambda x: not fetch(x).item())
    monkeypatch.setattr(torch.Tensor, "cpu", fetch)
    # `meta` has no generator.
    monkeypatch.setattr(device, "white_noise", lambda _, shape, at: torch.empty(shape, device=at))
    posterior = problem(*case)
    sampler, flat = Kinetic(posterior, None, put), posterior.start.ravel()
    subject = Subject(posterior.image, [np.arange(3)], energy=sampler.posterior.value)
    member = _chain(sampler.init(), stream(0), 16, 0)
    chains = Chains([member], Moments.about(flat), Histograms.around(flat, abs(flat)), thin=1)
    chains.advance(sampler, subject, 2, Workers(), lambda: None)  # a trajectory of burn-in
    assert crossings["values"] < 30
    sampler.freeze(sampler.tuning)
    crossings.clear()
    chains.advance(sampler, subject, 2, Workers(), lambda: None)
    # Each step: the probes and one energy. Each block: their places, and whether all is finite.
    assert crossings["values"] <= 2 * (3 + 1) + 1 and crossings["sent"] == 3
    kept = member.state.x, member.state.velocity, chains.moments.total, chains.histograms.counts
    assert all(tensor.is_meta for tensor in kept)
    assert member.state.velocity.dtype == torch.float32


@pytest.mark.parametrize("interval", [0.0, 1e9], ids=["saved", "rescued"])
def test_an_interrupted_run_resumes_to_the_same_result(interval, put, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesrestore.inference.checkpoint.SECONDS_BETWEEN_COPIES", 0)
    posterior, ticks = problem("holes", TotalVariation(2.0)), []

    def run(checkpoint=None, stop=None):
        def progress(share):
            ticks.append(share)
            if len(ticks) == stop:
                raise KeyboardInterrupt

        ticks.clear()
        subject, plan = Subject(probes=[np.arange(9)]), Plan(iterations=300, burn_in=16, chains=2)
        return sample(Kinetic(posterior, None, put), subject, plan, None, progress, checkpoint)

    whole, length, first = run(), len(ticks), Checkpoint(tmp_path / "chains.npz", interval)
    with pytest.raises(KeyboardInterrupt):
        run(first, stop=length - 8)
    first.rescue()
    resumed = run(Checkpoint(tmp_path / "chains.npz"))
    assert len(ticks) < length - 8
    for name in ("mean", "std", "lower", "upper", "traces"):
        assert np.array_equal(getattr(resumed, name), getattr(whole, name))


def test_the_command_runs_on_tensors_and_its_recipe_replays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = np.kron(100 + 30 * noise_like((3, 3)), np.ones((8, 8), np.float32))
    tifffile.imwrite("a.tif", truth + 10 * noise_like(truth.shape, 1))
    Path("short.yaml").write_text(
        "task: denoise\ninput: a.tif\nnoise: {sigma: 10}\nsamples: 2\naperture: ['9,9,4']\n"
        "solver: {iterations: 48, burn_in: 40, chains: 2}\n"
    )
    for line in (
        "short.yaml --device torch-cpu -o one",
        "one/a/recipe.yaml -o two",
        "short.yaml -o numpy",
    ):
        result = CliRunner().invoke(cli, f"run {line} --no-figure", catch_exceptions=False)
        assert result.exit_code == 0, result.output
    one, two, numpy = (tifffile.imread(f"{out}/a/restored.tif") for out in ("one", "two", "numpy"))
    report = json.loads(Path("two/a/report.json").read_text())
    assert (report["device"], report["prior"]) == ("torch-cpu", "experts")
    assert np.array_equal(one, two) and not np.array_equal(one, numpy)
    assert np.std(one - truth) < 1.2 * np.std(numpy - truth) < 7


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": "cuda", "solver": "myula"}, "myula runs on the CPU only.*--solver kinetic"),
        ({"device": "cuda", "prior": "wavelet"}, "wavelet runs on the CPU only.*--prior experts"),
        ({"device": "cuda:99"}, "cuda:99.*--device cpu"),
        ({"device": "gpu"}, "no device 'gpu'.*cuda"),
    ],
)
def test_what_cannot_run_there_gets_one_line(options, words):
    with pytest.raises(RecipeError, match=f"^.*{words}.*$"):
        restore(np.ones((8, 8)), **options)


def test_a_full_device_gets_one_line(monkeypatch):
    def full(array, device):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(device, "put", full)
    with pytest.raises(InputError, match=r"out of memory.*--set tile"):
        restore(noise_like((8, 8)), sigma=1, device="torch-cpu")


def test_a_run_without_a_device_loads_no_tensor_library():
    script = (
        "import sys, numpy, bayesrestore\n"
        "bayesrestore.restore(numpy.eye(16), sigma=0.1, iterations=16)\n"
        "assert not {'torch', 'array_api_compat'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
