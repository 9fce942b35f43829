"""LPIPS and FID, from torchmetrics. It downloads their networks' weights on first use."""

from typing import Any

import numpy as np

from bayesrestore import neural
from bayesrestore.arrays import Array

LEAST_SIDE = 32  # AlexNet's strides leave nothing of a smaller image


class Unavailable(Exception):
    """Why a score cannot be given. Nothing else is ever printed under its name."""


class PerceptualScores:
    """Of one solver's results. Images are (1 or 3, rows, columns) on the scale 0 to 1."""

    def __init__(self) -> None:
        if not neural.is_installed("torchmetrics", "torchvision", "torch_fidelity"):
            raise Unavailable("they need: pip install 'bayesrestore[perceptual]'")
        try:
            from torchmetrics import image
        except (ImportError, RuntimeError) as error:
            raise Unavailable(
                "torchvision does not load. Install it and torch together, from one index"
            ) from error
        try:
            self._lpips = image.LearnedPerceptualImagePatchSimilarity("alex", normalize=True)
            self._fid = image.FrechetInceptionDistance(normalize=True)
        except Exception as error:
            raise Unavailable(
                f"their networks' weights could not be had ({type(error).__name__}). Check the "
                "connection, or fill torch's hub cache from another machine"
            ) from error
        self.count = 0

    def add(self, restored: Array, truth: Array) -> float:
        """Returns this image's LPIPS."""
        if truth.ndim != 3 or min(truth.shape[1:]) < LEAST_SIDE:
            raise Unavailable(f"they need single pictures of at least {LEAST_SIDE} pixels a side")
        made, real = _as_rgb(restored), _as_rgb(truth)
        self._fid.update(made, real=False)
        self._fid.update(real, real=True)
        self.count += 1
        return float(self._lpips(made, real))

    def fid(self) -> float | None:
        """None until there are two images to take a covariance from."""
        return float(self._fid.compute()) if self.count > 1 else None


def _as_rgb(image: Array) -> Any:
    import torch

    return torch.tensor(np.clip(image, 0, 1), dtype=torch.float32).expand(1, 3, -1, -1)
