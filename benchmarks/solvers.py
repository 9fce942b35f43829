"""The Langevin, split and proximal solvers against other libraries, on TV deblurring at 256².

    python benchmarks/solvers.py --deepinv PYTHON --pyxu PYTHON --cuqipy PYTHON --pyproximal PYTHON

Each option is the interpreter of an environment with that library: see peers/README.md. A peer
that is left out is skipped. Times are CPU time on one thread. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage
from skimage import data, transform

from bayesrestore import restore
from bayesrestore.files.restoration import Restoration

PEERS = Path(__file__).parent / "peers"
WEIGHT = 0.047
PSF = np.full((9, 9), 1 / 81)
TRUTH = transform.downscale_local_mean(data.camera().astype(float), 2)
BLURRED = ndimage.convolve(TRUTH, PSF, mode="wrap")
SIGMA = float(BLURRED.std() / 100)
OBSERVED = np.random.default_rng(0).normal(BLURRED, SIGMA)

# Each of our samplers, its settings and its length, and the peers that have the same algorithm.
SAME_ALGORITHM = {
    "ula": ({}, 3000, {"deepinv": ["--method", "ula"]}),
    "pmyula": (
        {},
        3000,
        {
            "deepinv": ["--method", "ula", "--set", "moreau=5", "inner=2", "step=0.75"],
            "cuqipy": ["--method", "myula"],
            "pyxu": [],
        },
    ),
    "skrock": ({"stages": 15}, 300, {"deepinv": ["--method", "skrock", "--set", "stages=15"]}),
}
OPTIMISERS = ("admm", "salsa", "fista")

Verdicts = Iterator[tuple[bool, str]]
Peer = Callable[..., tuple[dict[str, Any], np.ndarray] | None]


def ours(solver: str, **settings: Any) -> tuple[float, Restoration]:
    """The time of a whole call, with the driver's summaries and diagnostics."""
    model = {"psf": PSF, "sigma": SIGMA, "weight": WEIGHT, "boundary": "periodic", "jobs": 1}
    began = time.process_time()
    result = restore(OBSERVED, solver=solver, **model, **settings)
    return time.process_time() - began, result


def objective(x: np.ndarray) -> float:
    x = x.astype(float)
    misfit = np.sum((ndimage.convolve(x, PSF, mode="wrap") - OBSERVED) ** 2) / (2 * SIGMA**2)
    return float(misfit + WEIGHT * np.hypot(*(np.roll(x, -1, a) - x for a in (0, 1))).sum())


def psnr(x: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((x - TRUTH) ** 2)))


def iteration_times(peer: Peer) -> Verdicts:
    for solver, (settings, length, rivals) in SAME_ALGORITHM.items():
        fixed = {"burn_in": 2, "chains": 1} | settings
        ours(solver, iterations=16, **fixed)  # compiles
        short, long = (ours(solver, iterations=n, **fixed)[0] for n in (length // 6, length))
        own = 1e3 * (long - short) / (length - length // 6)
        runs = {name: found[0] for name, how in rivals.items() if (found := peer(name, *how))}
        times = {name: run["ms_per_iteration"] * run["cores_used"] for name, run in runs.items()}
        line = f"{solver}: {own:.2f} ms an iteration"
        line += "".join(f"; {name} {ms:.2f} ({ms / own:.1f} times)" for name, ms in times.items())
        yield all(ms >= 4 * own for ms in times.values()), line


def effective_draws() -> Verdicts:
    def seconds_a_draw(solver: str) -> float:
        ours(solver, iterations=16)
        seconds, result = ours(solver)
        return float(seconds / result.report["ess"])

    sgs, pmyula = seconds_a_draw("sgs"), seconds_a_draw("pmyula")
    line = f"an effective draw: sgs {sgs:.3f} s, pmyula {pmyula:.3f} s ({pmyula / sgs:.1f} times)"
    yield pmyula >= 3 * sgs, line


def optimisers(peer: Peer) -> Verdicts:
    results = {name: ours(name)[1] for name in OPTIMISERS}
    values = {name: objective(result.restored) for name, result in results.items()}
    if rival := peer("pyproximal"):
        values["pyproximal"] = objective(rival[1])
    spread = max(values.values()) / min(values.values()) - 1
    listed = ", ".join(f"{name} {value:.1f}" for name, value in values.items())
    yield spread < 1e-4, f"objectives: {listed} (spread {spread:.1e})"

    final, times = psnr(results["admm"].restored), {}
    for name in OPTIMISERS:
        needed = 1
        while abs(psnr(ours(name, iterations=needed)[1].restored) - final) > 0.05:
            needed += max(needed // 8, 1)
        # The peer's clock leaves out reading and writing, so ours is the cost of iterations alone.
        short, long = (ours(name, iterations=n)[0] for n in (100, 600))
        times[name] = needed * (long - short) / 500
        yield True, f"{name}: within 0.05 dB after {needed} iterations, {1e3 * times[name]:.1f} ms"
    if rival:
        run, fastest = rival[0], min(times.values())
        needed = run["iterations_to_final_psnr"]
        seconds = needed * run["cpu_seconds"] / run["iterations"]
        line = f"pyproximal: after {needed}, {1e3 * seconds:.1f} ms ({seconds / fastest:.1f} times)"
        yield seconds >= 2 * fastest, line


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("deepinv", "pyxu", "cuqipy", "pyproximal"):
        parser.add_argument(f"--{name}", metavar="PYTHON")
    parser.add_argument("--seconds", default="5", help="for each run of a peer")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        case, out = Path(temporary), Path(temporary, "out")
        for name, image in {"observed": OBSERVED, "truth": TRUTH, "psf": PSF}.items():
            tifffile.imwrite(case / f"{name}.tif", image.astype(np.float32))
        (case / "case.json").write_text(json.dumps({"sigma": SIGMA, "beta": WEIGHT}))

        def peer(name: str, *arguments: str) -> tuple[dict[str, Any], np.ndarray] | None:
            if not (python := getattr(options, name)):
                return None
            command = [python, PEERS / f"peer_{name}.py", case, out, "--seconds", options.seconds]
            one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            subprocess.run([*command, *arguments], env=one_thread, check=True)
            return json.loads((out / "run.json").read_text()), tifffile.imread(out / "mean.tif")

        missed = False
        for verdicts in (iteration_times(peer), optimisers(peer), effective_draws()):
            for holds, line in verdicts:
                print("ok    " if holds else "MISSED", line, flush=True)
                missed |= not holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
