"""The commands of the microscopy and astronomy pages, with short chains."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from bayesrestore.resources import SAMPLE_IMAGES

DOCS = Path(__file__).parents[2] / "docs"
SHORT = ["--prior", "tv", "--iterations", "200", "--no-figure"]


def follow(page, image, invoke):
    Path("psf.tif").unlink()
    Path("sample_images").mkdir()
    shutil.copy(SAMPLE_IMAGES / image, "sample_images")
    text = (DOCS / page).read_text("utf-8").replace("\\\n", "")
    for line in text.splitlines():
        if line.startswith("    bayesrestore "):
            words = line.split()[1:]
            short = SHORT * (words[0] in ("poisson", "deblur"))
            invoke(words + short)
    return Path("restored", Path(image).stem)


def test_microscopy(invoke):
    result = follow("microscopy.md", "vesicles.tif", invoke)
    report = json.loads((result / "report.json").read_text("utf-8"))
    assert report["gain"] == pytest.approx(2.2, rel=0.1)
    assert "poisson" in invoke("info sample_images/vesicles.tif").stdout.splitlines()[-1]


def test_astronomy(invoke):
    result = follow("astronomy.md", "drizzled.fits", invoke)
    with (result / "regions.csv").open(encoding="utf-8-sig") as table:
        assert float(next(csv.DictReader(table))["flux"]) == pytest.approx(500, rel=0.03)
    assert "correlated" in (result / "report.json").read_text("utf-8")
