"""Teaches the bundled network to undo one degradation, from pairs of images."""

from collections.abc import Sequence

import numpy as np
import torch

from bayesrestore.arrays import Array
from bayesrestore.neural.bundled import bundled_unet
from bayesrestore.neural.denoiser import Network, NetworkDenoiser, as_batch
from bayesrestore.neural.tiling import padded_to
from bayesrestore.neural.unet import STRIDE

BATCH, PATCH, RATE = 4, 64, 5e-4


class Student:
    """`pairs` are (rough, clean). The network takes their difference for noise of its own sd."""

    def __init__(
        self, pairs: Sequence[tuple[Array, Array]], device: str, rng: np.random.Generator
    ) -> None:
        self.rough, self.clean = (
            padded_to(torch.cat([as_batch(torch.from_numpy(x)) for x in side]), PATCH, PATCH)
            for side in zip(*pairs, strict=True)
        )
        self.level = float((self.rough - self.clean).std()) + 1e-6
        self.device, self.rng = device, rng
        self.unet = bundled_unet().to(device)
        self.optimiser = torch.optim.Adam(self.unet.parameters())
        network = Network(self.unet, channels=(1, 3), multiple=STRIDE)
        self.denoiser = NetworkDenoiser(network, device)

    def learn(self, done: float) -> float:
        """One step, with that share of the training behind it. Returns the mean squared error."""
        count, _, rows, columns = self.clean.shape
        corners = self.rng.integers([count, rows - PATCH + 1, columns - PATCH + 1], size=(BATCH, 3))
        rough, clean = (
            torch.stack([images[n, :, i : i + PATCH, j : j + PATCH] for n, i, j in corners])
            for images in (self.rough, self.clean)
        )
        levels = torch.full((BATCH,), self.level, device=self.device)
        error = (self.unet(rough.to(self.device), levels) - clean.to(self.device)).square().mean()
        self.optimiser.param_groups[0]["lr"] = RATE * min(10 * done + 0.01, 1 - done)
        self.optimiser.zero_grad()
        (error / self.level**2).backward()
        self.optimiser.step()
        return error.item()

    def restore(self, rough: Array) -> Array:
        return self.denoiser(rough, self.level)
