"""The generator of the deep image prior, and the steps that fit it to one image."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from bayesrestore.arrays import Array, Shape
from bayesrestore.neural.denoiser import as_batch, as_image

WIDTHS = (16, 32, 48, 64, 64)
CODE_CHANNELS, SKIP_CHANNELS = 8, 4
CODE_SD, JITTER, RATE = 0.03, 0.03, 0.01


def _layer(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    normalise = nn.BatchNorm2d(outputs, track_running_stats=False)
    return nn.Sequential(convolution, normalise, nn.LeakyReLU(0.2))


class Hourglass(nn.Module):
    """Down, through a smaller hourglass, and up again, beside a narrow skip connection."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        width, *deeper = widths
        self.skip = _layer(inputs, SKIP_CHANNELS, 1)
        self.down = nn.Sequential(_layer(inputs, width, stride=2), _layer(width, width))
        self.inner = Hourglass(width, tuple(deeper)) if deeper else nn.Identity()
        below = deeper[0] if deeper else width
        self.up = nn.Sequential(_layer(below + SKIP_CHANNELS, width), _layer(width, width, 1))

    def forward(self, features: Tensor) -> Tensor:
        coarse = self.inner(self.down(features))
        fine = functional.interpolate(coarse, features.shape[2:], mode="bilinear")
        return self.up(torch.cat([fine, self.skip(features)], 1))


class ImageGenerator:
    """A network from fixed noise to an image. The planes of a volume share its weights."""

    def __init__(self, shape: Shape, seed: int, device: str) -> None:
        self.shape, self.random = shape, torch.Generator().manual_seed(seed)
        planes, colours, *self.sides = as_batch(torch.empty(shape)).shape
        self.network = nn.Sequential(
            Hourglass(CODE_CHANNELS, WIDTHS), nn.Conv2d(WIDTHS[0], colours, 1)
        )
        _seed_weights(self.network, self.random)
        self.network.to(device)
        # Normalisation needs more than one pixel at the coarsest level.
        sides = (max(side, 2 ** (len(WIDTHS) + 1)) for side in self.sides)
        code = CODE_SD * torch.randn(planes, CODE_CHANNELS, *sides, generator=self.random)
        self.code = code.to(device, memory_format=torch.channels_last)
        self.optimiser = torch.optim.Adam(self.network.parameters(), RATE)

    def step(self, gradient_at: Callable[[Array], Array]) -> Array:
        """Descend the loss whose gradient at an image is given. Returns the image before that."""
        jitter = JITTER * torch.randn(self.code.shape, generator=self.random)
        output = self.network(self.code + jitter.to(self.code.device))
        output = output[..., : self.sides[0], : self.sides[1]].cpu()
        image = as_image(output.detach(), self.shape)
        self.optimiser.zero_grad()
        output.backward(as_batch(torch.from_numpy(gradient_at(image))))
        self.optimiser.step()
        return image


def _seed_weights(network: nn.Module, random: torch.Generator) -> None:
    """From a private generator, since tiles on other threads share torch's own."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            bound = layer.weight[0].numel() ** -0.5
            nn.init.uniform_(layer.weight, -bound, bound, generator=random)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
