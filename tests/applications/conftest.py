import numpy as np
import pytest
from click.testing import CliRunner

from bayesrestore.cli import cli


@pytest.fixture
def assert_moments():
    """Within 4.5 Monte Carlo errors, and with enough draws that an sd off by 10% would fail."""

    def check(mean, std, ess, exact_mean, exact_std, bias=0.0):
        assert ess > 1500
        assert np.abs((mean - exact_mean) / exact_std).max() < 4.5 / np.sqrt(ess) + bias
        assert np.abs(std / exact_std - 1).max() < 4.5 / np.sqrt(2 * ess) + bias

    return check


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`bayesrestore run` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, figure=False):
        quiet = [] if figure else ["--no-figure"]
        return CliRunner().invoke(cli, ["run", *map(str, arguments), "--jobs", "1", *quiet])

    return invoke
