import math

import numpy as np
import pytest
from skimage.metrics import structural_similarity

from bayesrestore.files.metrics import score


def test_scores_match_their_definitions():
    truth = np.array([[3, 4], [3, 4]], np.uint8)
    observed = np.array([[np.nan, 4], [3, 5]])
    scores = score(truth + 0.5, truth, observed, "YX", np.full((2, 2), 3.5), np.full((2, 2), 4.0))
    del scores["ssim"]
    assert scores == pytest.approx(
        {
            "snr": 10 * math.log10(12.5 / 0.25),
            "isnr": 10 * math.log10(2.5 / 0.25),
            "psnr": 10 * math.log10(16 / 0.25),
            "mae": 0.5,
            "normalised_mae": 0.125,
            "coverage": 0.5,
        }
    )


@pytest.mark.parametrize(
    ("axes", "shape", "channels"),
    [("YX", (20, 17), None), ("YXS", (20, 17, 3), 2), ("ZYX", (9, 12, 10), None)],
)
def test_ssim_matches_scikit_image(axes, shape, channels):
    rng = np.random.default_rng(0)
    truth = rng.uniform(5, 90, shape)
    estimate = truth + rng.normal(0, 15, shape)
    expected = structural_similarity(
        truth, estimate, data_range=np.ptp(truth), channel_axis=channels
    )
    assert score(estimate, truth, estimate, axes)["ssim"] == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("truth", [np.zeros((1, 1)), np.ones((2, 9)), np.array([[1, np.nan, 3]])])
def test_degenerate_images_give_numbers(truth):
    exact = np.nan_to_num(truth)
    perfect = score(exact, truth, exact, "YX")
    assert (perfect["ssim"], perfect["mae"]) == pytest.approx((1, 0))
    assert not np.isnan(list(score(exact + 1, truth, exact, "YX").values())).any()
