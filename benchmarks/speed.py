"""The figures of docs/speed.md: accuracy gained a second, beside deepinv on the same posterior.

    PEER_PYTHON=/path/to/python python benchmarks/speed.py [deblur inpaint large open start-up]

PEER_PYTHON has deepinv (see peers/README.md). Without it the peer is left out. Needs idle cores.
A run is "worth" N draws if N independent exact draws would give a mean and an sd map as accurate.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage import color, data, transform

from bayesrestore import restore
from bayesrestore.arrays import Array

COMMAND = [sys.executable, "-m", "bayesrestore"]
PEER = Path(__file__).parent / "peers" / "peer_deepinv.py"
# SK-ROCK's best settings. Near its stability limit it shrinks the variance of well-observed pixels,
# so inpainting takes short steps, at which that variance has a peak. A run takes the better one.
PEER_SETTINGS = {
    "deblur": ["stages=12", "stages=18"],
    "inpaint": ["stages=12 step=0.109", "stages=14 step=0.154"],
}
BORDER = 8  # pixels that are not scored: deepinv's TV does not wrap, so its posterior differs there


@dataclass
class Case:
    """A photograph at a blurred signal-to-noise ratio of 40 dB, under a stated TV prior."""

    folder: Path
    side: int = 256
    holes: bool = False  # 60% of the pixels missing, in place of a 9×9 box blur
    boundary: str = "periodic"
    reference_ess: int = 600
    repeats: int = 3

    @property
    def task(self) -> str:
        return "inpaint" if self.holes else "deblur"

    @cached_property
    def options(self) -> dict[str, str | float]:
        """Also writes the files, in the form that the peers read."""
        rng, folder = np.random.default_rng(0), self.folder
        folder.mkdir()
        truth = 255 * transform.resize(color.rgb2gray(data.astronaut()), (self.side,) * 2)
        edge = "wrap" if self.boundary == "periodic" else "reflect"
        clean = truth if self.holes else ndimage.uniform_filter(truth, 9, mode=edge)
        sigma, weight = float(clean.std() / 100), 0.1 if self.holes else 0.047
        images = {"truth": truth, "observed": rng.normal(clean, sigma)}
        operator = "mask" if self.holes else "psf"
        images[operator] = rng.random(truth.shape) < 0.6 if self.holes else np.full((9, 9), 1 / 81)
        for name, image in images.items():
            tifffile.imwrite(folder / f"{name}.tif", image.astype(np.float32))
        (folder / "case.json").write_text(json.dumps({"sigma": sigma, "beta": weight}))
        stated = {"sigma": sigma, "prior": "tv", "weight": weight, "boundary": self.boundary}
        return {operator: str(folder / f"{operator}.tif"), **stated}

    @cached_property
    def references(self) -> Array:
        """Means and sds of two long runs at half the usual step, whose bias is negligible."""
        options, observed = self.options, tifffile.imread(self.folder / "observed.tif")
        runs = [
            restore(observed, step=0.5, ess=self.reference_ess, seed=seed, **options)
            for seed in (101, 102)
        ]
        return np.array([[run.restored for run in runs], [run.std for run in runs]])

    def worth(self, mean: Array, std: Array) -> float:
        """The two references err independently, so their errors cancel in the product."""
        errors = (np.array([mean, std])[:, None] - self.references) / self.references[1].mean(0)
        errors = errors[..., BORDER:-BORDER, BORDER:-BORDER]
        of_mean, of_std = np.mean(errors[:, 0] * errors[:, 1], axis=(1, 2))
        return float(min(1 / of_mean, 0.5 / of_std))

    def run(self, *more: str) -> tuple[float, float]:
        """The seconds and the worth of the quickest of some runs of the command."""
        flags = [f"--{name}={value}" for name, value in self.options.items()]
        out = self.folder / "out"
        line = [*COMMAND, self.task, self.folder / "observed.tif", *flags, *more, "-o", out, "-q"]
        seconds = min(timed([*line, "--overwrite"]) for _ in range(self.repeats))
        maps = (tifffile.imread(out / "observed" / f"{name}.tif") for name in ("restored", "std"))
        return seconds, self.worth(*maps)

    def peer(self, seconds: int, *settings: str) -> tuple[float, float]:
        """SK-ROCK's start-up and its rate. Time that it spent waiting for a core is left out."""
        line = [os.environ["PEER_PYTHON"], PEER, self.folder, self.folder / "peer"]
        spent = timed([*line, "--seconds", str(seconds), "--set", "stages=12", *settings])
        maps = (tifffile.imread(self.folder / "peer" / f"{name}.tif") for name in ("mean", "std"))
        run = json.loads((self.folder / "peer" / "run.json").read_text())
        busy = run["seconds"] * min(run["cores_used"], 1)
        return spent - run["seconds"], self.worth(*maps) / busy


def timed(line: list[str | Path], **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run(line, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


def rate(case: Case, ess: int = 150) -> float:
    overhead, _ = case.run("--iterations=20")
    seconds, worth = case.run(f"--ess={ess}")
    return worth / (seconds - overhead)


def against_peer(case: Case, peer_seconds: int = 10, ess: int = 150, tries: int = 2) -> str:
    (seconds, worth), ours = case.run(), rate(case, ess)
    line = (
        f"a default run takes {seconds:.2f} s and is worth {worth:.0f}; {ours:.3g} draws a second"
    )
    if "PEER_PYTHON" in os.environ:
        settings = PEER_SETTINGS[case.task][:tries]
        tried = {each: case.peer(peer_seconds, *each.split()) for each in settings}
        best = max(tried, key=lambda each: tried[each][1])
        start_up, theirs = tried[best]
        whole = (start_up + worth / theirs) / seconds
        line += f"; deepinv {theirs:.3g} ({best}), so {ours / theirs:.0f} times"
        line += f", {whole:.1f} end to end"
    return line


def open_boundary(work: Path) -> str:
    periodic, opened = (rate(Case(work / b, boundary=b)) for b in ("periodic", "open"))
    return f"the same accuracy takes {periodic / opened:.2f} times as long as when periodic"


def start_up(work: Path) -> str:
    click, helped = (
        min(timed(line) for _ in range(10))
        for line in ([sys.executable, "-c", "import click"], [*COMMAND, "--help"])
    )
    demo = [*COMMAND, "demo", "-o", work / "demo", "--overwrite"]
    first, later = (timed(demo, NUMBA_CACHE_DIR=str(work / "cache")) for _ in range(2))
    return (
        f"--help takes {helped / click:.1f} times `import click`; demo takes {later:.1f} s, and "
        f"{first - later:.1f} s more the first time"
    )


FIGURES: dict[str, Callable[[Path], str]] = {
    "deblur": lambda work: against_peer(Case(work / "deblur")),
    "inpaint": lambda work: against_peer(Case(work / "inpaint", holes=True)),
    # The peer gets as long for each pixel as at 256², or its burn-in would be all that counts.
    "large": lambda work: against_peer(
        Case(work / "large", 1024, reference_ess=60, repeats=1), peer_seconds=160, ess=68, tries=1
    ),
    "open": open_boundary,
    "start-up": start_up,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or FIGURES:
            print(f"{name}: {FIGURES[name](Path(folder))}", flush=True)
