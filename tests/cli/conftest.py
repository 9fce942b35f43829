import shutil

import pytest
import tifffile
from click.testing import CliRunner

from bayesrestore.cli import cli
from bayesrestore.resources import SAMPLE_IMAGES


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a.tif, b.tif and psf.tif."""
    monkeypatch.chdir(tmp_path)
    blurred = tifffile.imread(SAMPLE_IMAGES / "blurred.tif")
    tifffile.imwrite("a.tif", blurred[60:100, 90:126])
    tifffile.imwrite("b.tif", blurred[120:160, 90:126])
    shutil.copy(SAMPLE_IMAGES / "psf.tif", "psf.tif")
    return tmp_path


@pytest.fixture
def invoke(folder):
    def invoke(line, status=0, stdin=None):
        result = CliRunner().invoke(cli, line, input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
