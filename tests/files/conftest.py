import numpy as np
import pytest

from bayesrestore.files.restoration import Restoration
from bayesrestore.recipe.schema import Recipe


@pytest.fixture
def restoration_of():
    """A stand-in result: the image itself, with intervals of ±1 unless `sampled` is false."""

    def make(image, sampled=True):
        mean = np.nan_to_num(image.values).astype(np.float32)
        maps = (mean - 1, mean + 1, np.ones_like(mean)) if sampled else ()
        report = {"solver": "kinetic", "estimate": "mmse" if sampled else "map", "level": 0.9}
        return Restoration(image, mean, image.values - mean, report, Recipe(task="denoise"), *maps)

    return make
