import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayesrestore.errors import InputError
from bayesrestore.files.figure.layout import draw_png
from bayesrestore.files.figure.sheet import pack, unpack
from bayesrestore.files.figure.stretch import fit_stretch, tick_labels
from bayesrestore.files.figure.views import MAX_SIDE, make_sheet
from bayesrestore.files.figure_worker import FigureWorker
from bayesrestore.files.image import Image
from bayesrestore.files.results import write_results

MISSING = (0x22, 0xB8, 0xA0)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or /dev/full")


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def drawn(restoration):
    return imagecodecs.png_decode(draw_png(unpack(pack(make_sheet(restoration)))))


@pytest.fixture(scope="module")
def worker():
    with FigureWorker() as running:
        yield running


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("axes", "values"),
    [
        ("X", noise(9)),
        ("YX", np.zeros((1, 1), "u1")),
        ("YX", noise(2, 3000) * 1e-30),
        ("YX", noise(3000, 1) * 1e30),
        ("YX", noise(9, 9) + 1e7),
        ("YXS", noise(8, 9, 3)),
        ("YXC", noise(8, 9, 6)),
        ("TZCYX", noise(2, 3, 2, 8, 9)),
    ],
)
def test_any_shape_and_range_is_drawn(restoration_of, axes, values):
    image = Image(values, axes, name="$\\frac{é$\n\udcff" * 30, unit="$_^$")
    assert drawn(restoration_of(image)).shape[1] > drawn(restoration_of(image, False)).shape[1]


def test_masked_pixels_are_marked_and_fits_rows_start_at_the_bottom(restoration_of):
    def marked_row(format):
        restoration = restoration_of(Image(noise(16, 16), "YX", format=format))
        restoration.residual[:4] = np.nan
        rows = np.nonzero((drawn(restoration) == MISSING).all(axis=2))[0]
        assert rows.size > 2 * 90 * 384  # a quarter of the input and of the residual
        return np.median(rows)

    assert marked_row("fits") - marked_row("tiff") == pytest.approx(0.75 * 384, abs=3)


def test_slices_and_profile_pass_through_the_source(restoration_of):
    values = noise(8, 20, 30)
    values[5, 12, 7] = 100
    image = Image(values, "ZYX", spacing={"Z": 3, "Y": 1, "X": 1}, spacing_unit="µm")
    [channel] = make_sheet(restoration_of(image))["channels"]
    assert [view["extent"] for view in channel["views"]] == [[20, 30], [24, 30], [24, 20]]
    assert all(view["restored"].max() == 100 for view in channel["views"])
    assert_array_equal(channel["profile"]["upper"], values[5, 12] + 1)


def test_reduced_residual_keeps_unit_variance(restoration_of):
    values = noise(1601, 1000)
    restoration = replace(restoration_of(Image(values, "YX")), residual=values)
    residual = make_sheet(restoration)["channels"][0]["views"][0]["residual"]
    assert max(residual.shape) <= MAX_SIDE
    assert residual.var() == pytest.approx(1, abs=4.5 * np.sqrt(2 / residual.size))


def test_stretch_shows_faint_and_bright_sources_together():
    sky = noise(100, 100)
    assert fit_stretch([sky]).softening is None
    sky[50, 50] = 1e4
    stretch = fit_stretch([sky])
    assert stretch(10) - stretch(0) > 0.15
    assert stretch(1e4) == pytest.approx(1)
    ticks = stretch.ticks(6)
    assert [float(t.replace("−", "-")) for t in tick_labels(ticks)] == pytest.approx(ticks)


def test_each_thread_gets_its_own_figure(worker, restoration_of):
    jobs = [restoration_of(Image(noise(5, n), "YX")) for n in range(5, 9)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(worker.draw, jobs))
    assert together == [worker.draw(job) for job in jobs]
    assert len(set(together)) == len(jobs)


def test_worker_reports_a_failure_and_recovers(worker, restoration_of):
    good = restoration_of(Image(noise(5, 6), "YX", name="a.tif"))
    impossible = replace(good.source, spacing={"X": np.nan, "Y": np.nan})
    with pytest.raises(InputError, match=r"a\.tif: its figure could not be drawn"):
        worker.draw(replace(good, source=impossible))
    first = worker.draw(good)
    worker._process.kill()
    worker._process.wait()
    assert worker.draw(good) == first


@linux_only
def test_full_disk_reaches_the_caller(tmp_path, worker, restoration_of):
    (tmp_path / "figure.png").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        write_results(tmp_path, restoration_of(Image(noise(5, 6), "YX")), figure=worker)


def test_unwritable_home_leaves_nothing_behind(tmp_path, monkeypatch, restoration_of):
    for name in ("MPLCONFIGDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with FigureWorker() as homeless:
        assert homeless.draw(restoration_of(Image(noise(5, 6), "YX"))).startswith(b"\x89PNG")
    assert not list(tmp_path.iterdir())


@linux_only
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_worker_ends_quietly_with_its_parent(ending):
    script = """
import contextlib, signal, sys, time
from bayesrestore.files.figure_worker import FigureWorker
signal.signal(signal.SIGINT, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt), FigureWorker() as worker:
    worker.prepare()
    assert "numpy" not in sys.modules
    print(worker._process.pid, flush=True)
    time.sleep(60)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], start_new_session=True, **pipes
    ) as parent:
        status = Path(f"/proc/{int(parent.stdout.readline())}/stat")
        os.killpg(parent.pid, ending)
        assert parent.communicate(timeout=30) == (b"", b"")
    for _ in range(600):
        try:
            if ") Z" in status.read_text():
                return
        except OSError:
            return
        time.sleep(0.05)
    pytest.fail("the worker outlived its parent")
