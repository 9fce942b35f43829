"""The command under mpiexec."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import tifffile

from bayesrestore import restore

MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
pytestmark = pytest.mark.skipif(not (MPIEXEC and find_spec("mpi4py")), reason="needs MPI")

SHORT = "--psf psf.tif --weight 0.05 --iterations 64 --no-figure -q"
# Makes the second rank fail in its twentieth step.
FAULTY = """
import os
from bayesrestore.cli import main
from bayesrestore.solvers.blocks.sampler import BlockSpa
step, steps = BlockSpa.step, iter(range(20))
def failing(*arguments):
    if next(steps, None) is None:
        raise MemoryError
    return step(*arguments)
if "1" in (os.environ.get("PMI_RANK"), os.environ.get("OMPI_COMM_WORLD_RANK")):
    BlockSpa.step = failing
main()
"""
BLUR_IN_BLOCKS = """
import numpy as np
from mpi4py import MPI
from scipy import ndimage
from bayesrestore.solvers.blocks.halos import Halos, Neighbours
rng = np.random.default_rng(0)
x, kernel = rng.random((1, 11, 13)), rng.random((1, 4, 5))
row, column = divmod(MPI.COMM_WORLD.rank, 2)
own = slice(None), np.s_[:5, 5:][row], np.s_[:7, 7:][column]
halos = Halos(x[own].shape, kernel, Neighbours(MPI.COMM_WORLD, (2, 2)))
blurred = halos.blur(halos.padded(x[own]))[halos.inside]
assert np.allclose(blurred, ndimage.convolve(x, kernel, mode="wrap")[own], atol=1e-5)
"""


def launch(ranks, line, program=("-m", "bayesrestore")):
    words = [MPIEXEC, "-n", str(ranks), sys.executable, *program, *line.split()]
    crowded = {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}  # for Open MPI
    return subprocess.run(
        words, capture_output=True, text=True, timeout=600, env=os.environ | crowded, check=False
    )


def maps(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.tif")}


@pytest.mark.parametrize(
    ("line", "status"), [("a.tif b.tif nowhere.tif", 1), ("a.tif --set tile=20", 0)]
)
def test_files_and_tiles_give_the_same_maps_as_one_process(invoke, line, status):
    invoke(f"deblur {line} {SHORT} -o alone", status)
    done = launch(2, f"deblur {line} {SHORT} -o spread")
    assert (done.returncode, done.stderr.count("Error")) == (status, status), done.stderr
    assert maps("spread") == maps("alone") != {}


@pytest.mark.parametrize(("task", "ranks"), [("inpaint", 1), ("poisson", 2), ("inpaint", 4)])
def test_blocks_agree_with_the_serial_posterior(folder, task, ranks):
    rng = np.random.default_rng(0)
    clean = 4 + 8 * (np.hypot(*np.ogrid[-9:11, -8:12]) < 6)
    if task == "inpaint":
        image = np.where(rng.random(clean.shape) < 0.3, np.nan, rng.normal(clean, 1))
        settings = {"sigma": 1, "weight": 0.5}
    else:
        image = rng.poisson(clean)
        settings = {"psf": "gaussian:0.6", "gain": 1, "offset": 0, "weight": 0.3}
    settings["boundary"] = "open" if ranks == 1 else "periodic"
    serial = restore(image, task, ess=300, jobs=1, **settings)
    tifffile.imwrite("y.tif", image.astype(np.float32))
    options = " ".join(f"--{name} {value}" for name, value in settings.items())
    done = launch(ranks, f"{task} y.tif {options} --solver block-spa --ess 30 --no-figure")
    assert done.returncode == 0, done.stderr
    mean, std = (tifffile.imread(f"restored/y/{name}.tif") for name in ("restored", "std"))
    gap = (mean - serial.restored) / serial.std
    for pixels in (gap, gap[9:11], gap[:, 9:11]):  # all, and those at the cuts
        assert np.sqrt(np.mean(pixels**2)) < 1.5 / 30**0.5
    assert np.mean(std / serial.std) == pytest.approx(1, abs=0.05)


def test_halos_carry_a_blur_across_edges_and_corners():
    done = launch(4, "", ("-c", BLUR_IN_BLOCKS))
    assert done.returncode == 0, done.stderr


def test_a_mistake_is_named_once(folder):
    done = launch(2, "deblur a.tif --psf nowhere.tif")
    assert (done.returncode, done.stderr.count("nowhere.tif")) == (2, 1)


def test_a_failed_rank_ends_the_job_with_a_message(folder):
    done = launch(2, f"deblur a.tif {SHORT} --solver block-spa", ("-c", FAULTY))
    assert done.returncode != 0
    assert "a.tif, rank 1: out of memory" in done.stderr
    assert not Path("restored/a").exists()
