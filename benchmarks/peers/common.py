"""Command line, case loading, timing and statistics shared by the peer scripts."""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import fft

Image = NDArray[np.floating]
Settings = Mapping[str, float]
Result = tuple[dict[str, Image], dict[str, object]]

BURN_IN_SHARE = 0.2  # of the wall clock
DRAW_SPACING = 0.01  # seconds; faster chains are thinned so bookkeeping stays cheap
MIN_DRAWS = 4
TRACED_PIXELS = 2000
PSNR_TOLERANCE = 0.05  # dB


@dataclass(frozen=True)
class Case:
    """One problem on a 0..255 scale: periodic blur or missing pixels, plus noise."""

    observed: Image
    truth: Image
    psf: Image | None
    missing: NDArray[np.bool_]
    sigma: float
    beta: float

    @classmethod
    def load(cls, folder: Path) -> "Case":
        def read(name: str) -> Image:
            return tifffile.imread(folder / name).astype(np.float32)

        observed = read("observed.tif")
        psf = read("psf.tif") if (folder / "psf.tif").exists() else None
        missing = np.zeros(observed.shape, bool)
        if (folder / "mask.tif").exists():
            missing = read("mask.tif") != 0
        if psf is not None and missing.any():
            raise SystemExit("a case may have a PSF or a mask, not both")
        meta = json.loads((folder / "case.json").read_text())
        observed[missing] = 0
        return cls(observed, read("truth.tif"), psf, missing, meta["sigma"], meta["beta"])

    @property
    def start(self) -> Image:
        """The observation, with missing pixels set to the mean of the others."""
        return np.where(self.missing, self.observed[~self.missing].mean(), self.observed)

    @cached_property
    def transfer(self) -> NDArray[np.complexfloating]:
        """Real FFT of the centred PSF."""
        if self.psf is None:
            raise SystemExit("this method needs psf.tif")
        rows, cols = self.psf.shape
        padded = np.zeros_like(self.observed)
        padded[:rows, :cols] = self.psf
        return fft.rfft2(np.roll(padded, (-(rows // 2), -(cols // 2)), (0, 1)))

    def forward(self, x: Image, *, adjoint: bool = False) -> Image:
        """Apply the degradation or its adjoint to a flat, 2-D or stacked image."""
        image = x.reshape(-1, *self.observed.shape)
        if self.psf is None:
            return (image * ~self.missing).reshape(x.shape)
        transfer = self.transfer.conj() if adjoint else self.transfer
        return fft.irfft2(fft.rfft2(image) * transfer, self.observed.shape).reshape(x.shape)

    def psnr(self, x: Image) -> float:
        return float(10 * np.log10(255**2 / np.mean((x - self.truth) ** 2)))


@dataclass(frozen=True)
class Method:
    """A generator of 2-D iterates, its default settings, and how to summarise it."""

    iterates: Callable[[Case, Settings, int], Iterator[Image]]
    defaults: Settings
    summarise: Callable[[Case, Iterator[Image], float], Result]


def peak_rss_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def autocorrelation_time(trace: Image) -> float:
    """Sum the pixel-averaged autocorrelation up to its first non-positive pair of lags.

    `trace` has one row per draw. The estimate is low unless draws far outnumber it.
    """
    draws = len(trace)
    spectrum = fft.rfft(trace - trace.mean(0), 2 * draws, axis=0)
    covariance = fft.irfft(np.abs(spectrum) ** 2, axis=0)[: draws - draws % 2]
    pairs = (covariance / covariance[0]).mean(1).reshape(-1, 2).sum(1)
    return float(2 * pairs[np.logical_and.accumulate(pairs > 0)].sum() - 1)


def sample(case: Case, chain: Iterator[Image], seconds: float) -> Result:
    """Run a chain for `seconds`, set-up and burn-in included, and take its moments."""
    began = time.perf_counter()
    next(chain)
    ready = time.perf_counter()
    burned = 1
    while burned < 2 or time.perf_counter() - began < BURN_IN_SHARE * seconds:
        next(chain)
        burned += 1
    warm, warm_cpu = time.perf_counter(), time.process_time()
    thin = max(1, round(DRAW_SPACING * (burned - 1) / (warm - ready)))

    unknown = np.flatnonzero(case.missing if case.missing.any() else ~case.missing)
    pixels = np.random.default_rng(0).permutation(unknown)[:TRACED_PIXELS]
    total, squares = np.zeros((2, *case.truth.shape))
    trace: list[Image] = []
    while len(trace) < MIN_DRAWS or time.perf_counter() - began < seconds:
        for _ in range(thin):
            x = next(chain)
        total += x
        squares += np.square(x, dtype=np.float64)
        trace.append(x.ravel()[pixels])
    ended, ended_cpu, rss = time.perf_counter(), time.process_time(), peak_rss_mb()

    mean = total / len(trace)
    std = np.sqrt(np.maximum(squares / len(trace) - mean**2, 0))
    kept = thin * len(trace)
    centred = np.array(trace) - mean.ravel()[pixels]
    per_ess, per_ess_variance = (thin * autocorrelation_time(centred**p) for p in (1, 2))
    return {"mean": mean, "std": std}, {
        "iterations": burned + kept,
        "seconds": ended - began,
        "burn_in_iterations": burned,
        "thin": thin,
        "ms_per_iteration": 1e3 * (ended - warm) / kept,
        "cores_used": (ended_cpu - warm_cpu) / (ended - warm),
        "iterations_per_ess": per_ess,
        "iterations_per_ess_of_variance": per_ess_variance,
        "ess_per_second": kept / per_ess / (ended - warm),
        "mean_std": float(std.mean()),
        "peak_rss_mb": rss,
    }


def optimise(case: Case, solver: Iterator[Image], seconds: float) -> Result:
    """Run a solver until it ends or `seconds` pass; scoring is not on the clock."""
    elapsed = cpu = 0.0
    history: list[tuple[float, float]] = []
    resumed, resumed_cpu = time.perf_counter(), time.process_time()
    for x in solver:
        elapsed += time.perf_counter() - resumed
        cpu += time.process_time() - resumed_cpu
        history.append((elapsed, case.psnr(x)))
        if elapsed >= seconds:
            break
        resumed, resumed_cpu = time.perf_counter(), time.process_time()
    times, psnrs = np.array(history).T
    away = np.flatnonzero(np.abs(psnrs - psnrs[-1]) > PSNR_TOLERANCE)
    settled = int(away[-1]) + 1 if away.size else 0
    return {"mean": x}, {
        "iterations": len(history),
        "seconds": elapsed,
        "cpu_seconds": cpu,
        "iterations_to_final_psnr": settled + 1,
        "seconds_to_final_psnr": float(times[settled]),
        "peak_rss_mb": peak_rss_mb(),
    }


def main(methods: Mapping[str, Method]) -> None:
    """Run the method named on the command line; the first is the default."""
    parser = argparse.ArgumentParser()
    parser.add_argument("case_dir", type=Path)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--method", choices=methods, default=next(iter(methods)))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()

    method = methods[args.method]
    settings = dict(method.defaults)
    for item in args.set:
        name, _, value = item.partition("=")
        if name not in settings:
            parser.error(f"unknown setting {name!r}; choose from {list(settings)}")
        settings[name] = float(value)

    case = Case.load(args.case_dir)
    iterates = method.iterates(case, settings, args.seed)
    images, figures = method.summarise(case, iterates, args.seconds)
    run = {"method": args.method, "seed": args.seed, "settings": settings, **figures}
    run["psnr"] = case.psnr(images["mean"])

    args.out_dir.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        tifffile.imwrite(args.out_dir / f"{name}.tif", image.astype(np.float32))
    (args.out_dir / "run.json").write_text(json.dumps(run, indent=2) + "\n")
