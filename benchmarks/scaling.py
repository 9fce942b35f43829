"""The figures of docs/scaling.md, by name. Linux only.

    python benchmarks/scaling.py batch cores --images 200
    python benchmarks/scaling.py pixels --prior tv

`cores` and `ranks` go by the wall clock and need idle cores. The others go by CPU time or memory.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from scipy.signal import fftconvolve
from skimage import data, draw

from bayesrestore import restore
from bayesrestore.arrays import Array
from bayesrestore.optics.families import named_psf

COMMAND = f"{sys.executable} -m bayesrestore"
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
PSF, SIGMA = "gaussian:1.6", 2.0
WEIGHTS = {"tv": 0.08, "experts": 0.5}  # near what `auto` finds, where tuning is not the subject
COUNTS = "poisson counts.tif --psf gaussian:1 --gain 1 --offset 0 --read-noise 0 --weight 1"
MAPS = ("restored", "lower", "upper", "std")
Options = argparse.Namespace


class Run(NamedTuple):
    status: int
    wall: float
    cpu: float
    peak_bytes: int  # the sum of each process's own peak


def run(line: str, *, ranks: int = 1, launcher: str = "", cap: int | None = None) -> Run:
    """`cap` limits the address space, as `ulimit -v` does."""
    launcher = f"{MPIEXEC} -n {ranks}" if ranks > 1 else launcher
    limit = f"prlimit --as={cap}" if cap else ""
    began, peaks = time.perf_counter(), dict[int, int]()
    child = subprocess.Popen(f"{limit} {launcher} {COMMAND} {line} --quiet".split())
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        _note_peaks(child.pid, peaks)
        time.sleep(0.02)
    child.returncode, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
    cpu = usage.ru_utime + usage.ru_stime
    return Run(child.returncode, time.perf_counter() - began, cpu, sum(peaks.values()))


def _note_peaks(pid: int, peaks: dict[int, int]) -> None:
    with suppress(OSError, IndexError):  # it has just ended
        status = Path(f"/proc/{pid}/status").read_text()
        peaks[pid] = 1024 * int(status.split("VmHWM:")[1].split()[0])
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            _note_peaks(int(child), peaks)


def scene(height: int, width: int) -> Array:
    camera = data.camera().astype(np.float32)
    return np.pad(camera, ((0, height), (0, width)), "symmetric")[:height, :width]


def degraded(clean: Array, psf: str = PSF, sigma: float = SIGMA) -> Array:
    kernel = named_psf(psf).astype(np.float32)
    padded = np.pad(clean, [(n // 2, (n - 1) // 2) for n in kernel.shape], "symmetric")
    noise = np.random.default_rng(0).standard_normal(clean.shape, np.float32)
    return fftconvolve(padded, kernel, "valid") + sigma * noise


def save_large(side: int) -> str:
    """The command that deblurs it."""
    repeats = -(-side // 1024)
    tifffile.imwrite(
        "large.tif", np.tile(degraded(scene(1024, 1024)), (repeats, repeats))[:side, :side]
    )
    return f"deblur large.tif --psf {PSF} --overwrite"


def save_batch(count: int) -> str:
    whole, rng = degraded(scene(512, 512)), random.Random(0)
    Path("night").mkdir()
    for number in range(count - 1):
        top, left = rng.randrange(384), rng.randrange(384)
        tifffile.imwrite(f"night/{number:03}.tif", whole[top : top + 128, left : left + 128])
    Path("night/corrupt.tif").write_bytes(Path("night/000.tif").read_bytes()[:999])
    return f"deblur night --psf {PSF}"


def save_counts(side: int) -> Array:
    light = np.maximum(degraded(scene(side, side), "gaussian:1", 0), 0) * 30 / 255
    counts = np.random.default_rng(0).poisson(light).astype(np.uint16)
    tifffile.imwrite("counts.tif", counts)
    return counts


def report_of(folder: str) -> dict[str, Any]:
    return json.loads(Path(folder, "report.json").read_text())


def method(options: Options) -> str:
    return f"--prior {options.prior} --weight {WEIGHTS[options.prior]}"


def batch(options: Options) -> None:
    """One image of a batch against the same in a warm process."""
    line = f"{save_batch(options.images)} --prior {options.prior} --jobs 1"
    images = [tifffile.imread(path) for path in sorted(Path("night").glob("0*.tif"))[:20]]
    restore(images[0], psf=PSF, prior=options.prior, jobs=1)
    began = time.process_time()
    for image in images:
        restore(image, psf=PSF, prior=options.prior, jobs=1)
    warm = (time.process_time() - began) / len(images)
    for number, extra in enumerate(("--no-figure", "")):
        done = run(f"{line} {extra} -o out{number}")
        results = len(list(Path(f"out{number}").glob("*/report.json")))
        each = done.cpu / results
        print(f"{extra or 'with figures'}: {results} results, exit {done.status}, ", end="")
        print(f"{each:.3f} s each against {warm:.3f} s warm: {each / warm:.2f} times")


def cores(options: Options) -> None:
    """A batch on two cores against one."""
    line = f"{save_batch(options.images)} --prior {options.prior}"
    one, two = (run(f"{line} --jobs {jobs} -o out{jobs}") for jobs in (1, 2))
    print(f"wall {one.wall:.1f} s and {two.wall:.1f} s: {one.wall / two.wall:.2f} times as fast")
    print(f"CPU {one.cpu:.1f} s and {two.cpu:.1f} s")


def kills(options: Options) -> None:
    """A batch that is killed at 20 random moments, against one that is left alone."""
    line, rng = f"{save_batch(options.images)} {method(options)} --no-figure", random.Random(0)
    calm, start_up = run(f"{line} -o calm"), run(f"{line} -o calm")
    for _ in range(20):
        words = f"{COMMAND} {line} -o killed --quiet".split()
        child = subprocess.Popen(words, stderr=subprocess.DEVNULL)
        time.sleep(start_up.wall + rng.uniform(0, 0.1) * calm.wall)
        child.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
        child.wait()
    early = len(list(Path("killed").glob("*/report.json")))
    run(f"{line} -o killed")
    maps = [path.relative_to("calm") for path in Path("calm").glob("*/*.tif")]
    same = sum(("calm" / path).read_bytes() == ("killed" / path).read_bytes() for path in maps)
    print(f"{early} results before the last run; {same} of {len(maps)} maps are identical")


def seams(options: Options) -> None:
    """Tiled less whole, over one seed less another, in root mean square."""
    clean, side = scene(512, 512)[140:188, :], 256
    for psf, sigma in ((PSF, SIGMA), ("box:9", 0.5), ("motion:15,0", 1.0)):
        blurred = degraded(clean, psf, sigma)
        settings = {"psf": psf, "sigma": sigma, "prior": options.prior, "jobs": 1}
        settings["calibrated"] = False  # a stated weight gets no correction, so none of them may
        whole = restore(blurred, **settings)
        settings["weight"] = whole.recipe.prior.weight
        other, tiled = (
            restore(blurred, seed=1, **settings),
            restore(blurred, seed=2, tile=side, **settings),
        )
        print(f"{psf}, sigma {sigma}, overlap {tiled.recipe.overlap}:", end="")
        for name in MAPS[:3]:
            gaps = [
                (getattr(each, name) - getattr(whole, name)) / whole.std for each in (tiled, other)
            ]
            for place, columns in (("all", slice(None)), ("seam", slice(side - 6, side + 6))):
                cut, seeds = (np.sqrt(np.mean(gap[:, columns] ** 2)) for gap in gaps)
                print(f" {name} {place} {cut / seeds:.2f}", end="")
        print()


def pixels(options: Options) -> None:
    """CPU time for each pixel of a large image against 512², both without start-up."""
    extra = f"{method(options)} --iterations {options.iterations} --jobs 1 --no-figure"
    start_up = min(run(f"{save_large(8)} {extra}").cpu for _ in range(2))
    costs = {}
    for side in (512, options.side or 4096):
        costs[side] = (run(f"{save_large(side)} {extra}").cpu - start_up) / side**2
        print(f"{side}²: {1e6 * costs[side]:.2f} µs a pixel, {costs[side] / costs[512]:.2f} times")


def memory(options: Options) -> None:
    """Peak memory at 2048², with the figure."""
    side = options.side or 2048
    done = run(f"{save_large(side)} {method(options)} --iterations 32 --jobs 2")
    print(f"exit {done.status}, {done.peak_bytes / side**2:.0f} bytes a pixel")


def cap(options: Options) -> None:
    """8192² with the figure, in 2 GiB of address space."""
    line = f"{save_large(options.side or 8192)} {method(options)} --iterations 16 --jobs 2"
    done = run(line, cap=2**31)
    print(f"exit {done.status}, peak {done.peak_bytes / 1e6:.0f} MB, {done.cpu:.0f} s of CPU")


def scratches(options: Options) -> None:
    """A 12-megapixel photograph with more and more scratches, each 3 by 400 pixels."""
    rng = np.random.default_rng(0)
    photo = np.pad(data.astronaut(), ((0, 2488), (0, 3488), (0, 0)), "symmetric")
    tifffile.imwrite("photo.tif", photo)
    for count in (1, 4):
        mask = np.zeros(photo.shape[:2], np.uint8)
        for row, column in rng.integers(0, 2600, (count, 2)):
            rows, columns = draw.line(row, column, row + 240, column + 320)
            mask[rows[:, None] + range(3), columns[:, None]] = 255
        tifffile.imwrite("mask.tif", mask)
        done = run(f"inpaint photo.tif --mask mask.tif {method(options)} --jobs 1 --overwrite")
        print(
            f"{count}: exit {done.status}, {done.cpu:.1f} s of CPU, {done.peak_bytes / 1e6:.0f} MB"
        )


def _step_seconds(image: Array, steps: int = 600, **settings: Any) -> float:
    """The difference between two lengths leaves out all that is paid once."""
    times = []
    for length in (16, 128, 128 + steps):
        began = time.process_time()
        restore(
            image, iterations=length, burn_in=8, chains=1, jobs=1, tile=0, prior="tv", **settings
        )
        times.append(time.process_time() - began)
    return (times[2] - times[1]) / steps


def _photon_settings() -> dict[str, Any]:
    return {"psf": "gaussian:1", "gain": 1, "offset": 0, "read_noise": 0, "weight": 1}


def step(options: Options) -> None:
    """One step of block-spa on one rank against one of kinetic."""
    side = options.side or 256
    holed = np.where(np.random.default_rng(0).random((side, side)) < 0.4, np.nan, scene(side, side))
    problems = {
        "inpainting": (holed, {"task": "inpaint", "sigma": SIGMA, "weight": 0.1}),
        "Poisson deblurring": (save_counts(side), _photon_settings()),
    }
    for name, (image, settings) in problems.items():
        block, kinetic = (
            _step_seconds(image, solver=s, **settings) for s in ("block-spa", "kinetic")
        )
        print(
            f"{name}: {1e3 * block:.2f} ms against {1e3 * kinetic:.2f}: {block / kinetic:.2f} times"
        )


def ranks(options: Options) -> None:
    """block-spa on two ranks against one, by the reports' own seconds."""
    save_counts(options.side or 512)
    line = f"{COUNTS} --solver block-spa --jobs 1 --no-figure --iterations 4000 --overwrite"
    seconds = []
    for count in (1, 2):
        run(line, ranks=count)
        seconds.append(report_of("restored/counts")["seconds"])
    print(f"{seconds[0]:.1f} s and {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times as fast")


def agreement(options: Options) -> None:
    """block-spa on 1, 2 and 4 ranks against a long run of kinetic."""
    serial = restore(save_counts(options.side or 48), ess=1000, jobs=1, **_photon_settings())
    for count in (1, 2, 4):
        run(f"{COUNTS} --solver block-spa --jobs 1 --no-figure -o {count}", ranks=count)
        mean, std = (tifffile.imread(f"{count}/counts/{name}.tif") for name in ("restored", "std"))
        gap = np.sqrt(np.mean(((mean - serial.restored) / serial.std) ** 2))
        print(
            f"{count}: the mean is off by {gap:.3f} sd, the sd is {np.mean(std / serial.std):.3f}"
        )


def namespaces(options: Options) -> None:
    """Two ranks in two network namespaces, against two that share memory."""
    save_counts(64)
    line = f"{COUNTS} --solver block-spa --iterations 400 --no-figure"
    script = Path(__file__).with_name("namespaces.sh")
    os.environ["PATH"] = f"{Path(MPIEXEC).parent}:{os.environ['PATH']}"
    status = (
        run(f"{line} -o apart", launcher=f"sh {script}").status,
        run(f"{line} -o near", ranks=2).status,
    )
    same = all(
        Path(f"apart/counts/{name}.tif").read_bytes()
        == Path(f"near/counts/{name}.tif").read_bytes()
        for name in MAPS
    )
    print(f"exit {status}, identical maps: {same}")


def model(options: Options) -> None:
    """A model of many ranks: measured compute, counted halos, and an assumed network."""
    from bayesrestore.pipeline.blocks import block_table
    from bayesrestore.solvers.blocks.halos import halo_widths

    latency, bandwidth, fields = 5e-6, 10e9 / 8, 5
    halo, sides = halo_widths(named_psf("gaussian:1")), (64, 128, 256, 512)
    costs = [
        _step_seconds(
            save_counts(n), max(2**25 // n**2, 64), solver="block-spa", **_photon_settings()
        )
        for n in sides
    ]
    print(
        "measured ms a step:",
        {n: round(1e3 * cost, 3) for n, cost in zip(sides, costs, strict=True)},
    )

    def compute(count: float) -> float:
        each = np.interp(np.log(count), 2 * np.log(sides), np.divide(costs, np.square(sides)))
        return float(count * each)

    for side, counts in ((256, (2, 4, 16)), (1024, (2, 16)), (8192, (16, 100, 1000))):
        for count in counts:
            rows, columns = block_table([side, side], halo, count)
            edges = [halo[0] * side / columns] * (rows > 1) + [halo[1] * side / rows] * (
                columns > 1
            )
            sent, own = 4 * fields * 2 * sum(edges), compute(side**2 / count)
            total = own + 2 * len(edges) * latency + sent / bandwidth
            print(
                f"| {side}² | {count} | {1e3 * own:.2f} | {sent / 1e3:.0f} | {1e3 * total:.2f} "
                f"| {compute(side**2) / total:.1f} |"
            )


MEASURES = (
    *(batch, cores, kills, seams, pixels, memory, cap, scratches),
    *(step, ranks, agreement, namespaces, model),
)


def main() -> None:
    by_name = {measure.__name__: measure for measure in MEASURES}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:12}{measure.__doc__}" for name, measure in by_name.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="+", choices=by_name, metavar="NAME")
    parser.add_argument("--prior", choices=WEIGHTS, default="experts")
    parser.add_argument("--images", type=int, default=200, help="in a batch")
    parser.add_argument("--side", type=int, help="in place of the measure's own size")
    parser.add_argument("--iterations", type=int, default=200, help="for `pixels`")
    options = parser.parse_args()
    for name in options.names:
        print(f"== {name}: {by_name[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):
            by_name[name](options)


if __name__ == "__main__":
    main()
