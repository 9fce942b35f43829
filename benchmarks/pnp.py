"""The figures of docs/neural.md. Times are CPU time on one thread.

    python benchmarks/pnp.py denoisers FOLDER    PSNR at σ = 25 on a folder of 8-bit grey images
    python benchmarks/pnp.py steps --peer PYTHON time for each call of the network, against deepinv
    python benchmarks/pnp.py run                 a whole PnP-SGS run against a default one

benchmarks/quality.py scores the solvers themselves.
"""

import argparse
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from PIL import Image
from scipy import ndimage, optimize
from skimage import data, restoration

from bayesrestore import restore
from bayesrestore.denoisers.catalogue import build_denoiser
from bayesrestore.neural import bundled, unet
from bayesrestore.recipe.build import build_recipe

SIGMA, STEPS = 2.0, 24
LINE = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.6**2))
PSF = np.outer(LINE, LINE) / LINE.sum() ** 2


def psnr(image, truth):
    return 10 * np.log10(255**2 / np.mean((image - truth) ** 2))


def denoiser(name, **settings):
    return build_denoiser(build_recipe({"task": "denoise", "denoiser": {"name": name} | settings}))


def tuned_tv(noisy, truth):
    def loss(weight):
        return -psnr(restoration.denoise_tv_chambolle(noisy, weight, eps=2e-5), truth)

    return -optimize.minimize_scalar(loss, bounds=(10, 30), options={"xatol": 1.5}).fun


def denoisers(options):
    rng, rows = np.random.default_rng(0), []
    names = ("tv", "wavelet", "nlm", "experts", "network")
    for file in sorted(options.folder.glob("*.png")):
        truth = np.asarray(Image.open(file).convert("L"), np.float32)
        noisy = truth + 25 * rng.standard_normal(truth.shape, np.float32)
        scores = [psnr(denoiser(name)(noisy[None], 25.0), truth) for name in names]
        rows.append([tuned_tv(noisy, truth), *scores])
    for name, score in zip(("TV tuned on the truth", *names), np.mean(rows, 0), strict=True):
        print(f"{name:22} {score:.2f} dB")


def problem(side, mode):
    truth = data.stereo_motorcycle()[0].mean(-1)[100 : 100 + side, 250 : 250 + side]
    noise = np.random.default_rng(0).normal(0, SIGMA, truth.shape)
    return truth, ndimage.convolve(truth, PSF, mode=mode) + noise


def steps(options):
    _, blurred = problem(options.side, "wrap")
    seen = np.random.default_rng(1).random(blurred.shape) < 0.4
    common = {"sigma": SIGMA, "boundary": "periodic", "correlated": False, "jobs": 1}
    draws = {"keep": seen, "iterations": 2, "chains": 1, "denoiser.steps": STEPS // 4}
    methods = {
        "pnp-admm": {"psf": PSF, "iterations": STEPS},
        "dpir": {"psf": PSF},
        "pnp-ula": {"psf": PSF, "iterations": STEPS - 2, "burn_in": 2, "chains": 1},
        "ddrm": draws,
        "mcg": draws,
    }
    print("ms a call    float32  default  deepinv")
    with peer(options.peer, blurred, seen) as peer_time:
        for solver, settings in methods.items():
            # The contenders take turns, so that a busy machine slows them alike.
            rounds = [
                [call_time(blurred, solver, mixed, common | settings) for mixed in (False, True)]
                + [peer_time(solver)]
                for _ in range(1 + options.repeats)
            ]
            print(f"{solver:10}", *(f"{1e3 * t:8.1f}" for t in np.median(rounds[1:], axis=0)))


def call_time(blurred, solver, mixed, settings):
    """A whole call of `restore`, over the calls of the network in it."""
    calls, network = [], denoiser("network", mixed_precision=mixed)
    network(blurred[None].astype(np.float32), SIGMA)
    with network.network.module.register_forward_hook(lambda *_: calls.append(1)):
        began = time.process_time()
        restore(blurred, solver=solver, mixed_precision=mixed, **settings)
    return (time.process_time() - began) / len(calls)


@contextmanager
def peer(python, blurred, seen):
    """Gives a function that times one of deepinv's methods."""
    if python is None:
        yield lambda solver: np.nan
        return
    weights = {name: value.numpy() for name, value in bundled.bundled_unet().state_dict().items()}
    case = {"data": blurred / 255, "psf": PSF, "seen": seen, "sigma": SIGMA / 255, "steps": STEPS}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "problem.npz", **case, **weights)
        command = [python, Path(__file__).with_name("pnp_peer.py"), file, unet.__file__]
        with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:

            def timed(solver):
                print(solver, file=process.stdin, flush=True)
                return float(process.stdout.readline())

            yield timed


def run(options):
    truth, blurred = problem(options.side, "reflect")
    for solver in ("auto", "pnp-sgs"):
        restore(blurred[:32, :32], psf=PSF, sigma=SIGMA, solver=solver, iterations=8)
        began = time.process_time()
        result = restore(
            blurred,
            psf=PSF,
            solver=solver,
            jobs=1,
            device="cpu" if solver == "auto" else options.device,
        )
        covered = np.mean((result.lower <= truth) & (truth <= result.upper))
        print(
            f"{solver:8} {time.process_time() - began:6.1f} s of CPU, "
            f"{result.report['seconds']:6.1f} s in all, {psnr(result.restored, truth):.2f} dB, "
            f"coverage {covered:.1%}, {result.report['iterations']} steps"
        )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (denoisers, steps, run)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--peer", help="an interpreter with deepinv")
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--repeats", type=int, default=5, help="of each timing in `steps`")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
