"""The default sampler on a device, beside deepinv on the same one. docs/gpu.md describes it.

    PEER_PYTHON=/path/to/python python benchmarks/device.py [--device cuda] [--side 256] ...

PEER_PYTHON has deepinv (see peers/README.md). Without it the peer is left out.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import tifffile
from speed import COMMAND, Case, timed

from bayesrestore import restore


def against_peer(case: Case, device: str, peer_seconds: int) -> str:
    """Draws' worth of accuracy a second, with set-up and burn-in but without imports."""
    options = case.options | {"device": device}
    observed = tifffile.imread(case.folder / "observed.tif")
    restore(observed, iterations=20, **options)  # starts the device
    began = time.perf_counter()
    result = restore(observed, ess=150, **options)
    seconds = time.perf_counter() - began
    ours = case.worth(result.restored, result.std) / seconds
    if "PEER_PYTHON" not in os.environ:
        return f"{ours:.3g} draws a second"
    gpu = int(device.partition(":")[2] or 0) if device.startswith("cuda") else -1
    _, theirs = case.peer(peer_seconds, f"gpu={gpu}")
    return f"{ours:.3g} draws a second; deepinv {theirs:.3g}, so {ours / theirs:.1f} times"


def default_run(case: Case, device: str) -> str:
    """The whole command, with the default prior and nothing stated but the PSF."""
    line = [*COMMAND, "deblur", "--psf", case.options["psf"], case.folder / "observed.tif"]
    return f"{timed([*line, '--device', device, '-o', case.folder / 'out', '-q']):.1f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N or torch-cpu")
    parser.add_argument("--side", type=int, default=256, help="of the comparison with deepinv")
    parser.add_argument("--large", type=int, default=2048, help="the side of the default run")
    parser.add_argument("--peer-seconds", type=int, default=10)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small = Case(Path(folder) / "small", asked.side)
        print(f"TV at {asked.side}²: {against_peer(small, asked.device, asked.peer_seconds)}")
        large = Case(Path(folder) / "large", asked.large, boundary="open")
        print(f"A default run at {asked.large}²: {default_run(large, asked.device)}")
