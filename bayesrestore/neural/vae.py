"""A small variational autoencoder (Kingma and Welling, 2014) with a learnt decoder variance."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from bayesrestore.arrays import Shape
from bayesrestore.neural.generative import Network

CODE_SIZE = 24
WIDTH = 192


class Vae(Network):
    """x given the code z is N(forward(z), rest²)."""

    kind: ClassVar[str] = "vae"
    most_components: ClassVar[int] = 128
    default_steps: ClassVar[int] = 4000

    def __init__(self, shape: Shape, components: int) -> None:
        super().__init__(shape, components)
        self.encoder = _Correction(components, self.code_size)
        self.decoder = _Correction(self.code_size, components)
        # One variance for all codes, as the encoder only guesses a start for the solvers.
        self.log_sd = nn.Parameter(torch.full((self.code_size,), -2.5))

    @property
    def code_size(self) -> int:
        return min(CODE_SIZE, len(self.sds))

    @property
    def spread(self) -> float:
        return float(self.rest)

    def forward(self, codes: Tensor) -> Tensor:
        return self.mean + (self.decoder(codes) * self.sds) @ self.basis

    def codes_of(self, images: Tensor) -> Tensor:
        return self.encoder(self.components(images) / self.sds)

    def loss(self, components: Tensor, outside: Tensor) -> Tensor:
        """Minus the evidence lower bound, at the best decoder variance (Rybkin et al., 2021)."""
        centres = self.encoder(components / self.sds)
        codes = centres + self.log_sd.exp() * torch.randn_like(centres)
        errors = (self.decoder(codes) * self.sds - components).square().sum(1) + outside
        divergence = centres.square().mean(0) / 2 + (2 * self.log_sd).exp() / 2 - self.log_sd
        values = len(self.mean)
        return values / 2 * (errors.mean() / values + self.rest**2 / 100).log() + divergence.sum()

    def calibrate(self, held_out: Tensor) -> None:
        errors = self(self.codes_of(held_out)) - held_out
        self.rest = errors.square().mean().sqrt().clamp(min=self.rest)


class _Correction(nn.Module):
    """Passes on the leading inputs, plus a perceptron that starts at zero: so it starts as PCA."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        last = nn.Linear(WIDTH, outputs)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(
            nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), last
        )
        self.growth = outputs - inputs

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.pad(inputs, (0, self.growth)) + self.layers(inputs)
