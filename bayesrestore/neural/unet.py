"""The architecture of the bundled denoiser: a small U-Net that works at half resolution.

It sees the image divided by the noise level, through filters that sum to zero, so that
D(a x + b, a s) = a D(x, s) + b exactly: the units of the data do not matter.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (48, 64, 96)
# The sides of the input must be multiples of this.
STRIDE = 2 ** len(WIDTHS)
# Orthonormal, so that white noise stays white: brightness, then two colour differences.
_OPPONENT = functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]), dim=1)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features).relu_())


class Contrast(nn.Module):
    """Features of a grey or colour image at half its resolution, blind to its mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.03 * torch.randn(width, 3, 6, 6))
        self.bias = nn.Parameter(torch.zeros(2, width))

    def forward(self, image: Tensor) -> Tensor:
        channels = image.shape[1]
        weight = self.weight[:, :channels]
        weight = weight - weight.mean((2, 3), keepdim=True)
        padded = functional.pad(image, (2, 2, 2, 2), mode="replicate")
        padded = padded.contiguous(memory_format=torch.channels_last)
        # Half precision would round faint noise away beside a bright mean.
        with torch.autocast(image.device.type, enabled=False):
            features = functional.conv2d(padded, weight, self.bias[int(channels > 1)], stride=2)
        if torch.is_autocast_enabled(image.device.type):
            features = features.to(torch.get_autocast_dtype(image.device.type))
        return features.contiguous(memory_format=torch.channels_last)


class UNet(nn.Module):
    """`forward(x, s)` denoises a batch (n, 1 or 3, rows, columns) at the levels s, shaped (n,)."""

    opponent: Tensor

    def __init__(self, widths: tuple[int, ...] = WIDTHS) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.heads = nn.ModuleList(Contrast(width) for width in widths)
        self.encoders = nn.ModuleList(Block(width) for width in widths)
        self.decoders = nn.ModuleList(Block(width) for width in widths)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2, bias=False) for a, b in pairs)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2, bias=False) for a, b in pairs)
        self.tail = nn.Conv2d(widths[0], 16, 3, padding=1, bias=False)
        nn.init.zeros_(self.tail.weight)
        self.register_buffer("opponent", _OPPONENT.clone(), persistent=False)

    def noise(self, image: Tensor) -> Tensor:
        """The noise in an image, in the opponent colours, whose noise has unit variance."""
        colour = image.shape[1] > 1
        skips = []
        features = self.heads[0](image)
        for depth, down in enumerate(self.downs):
            skips.append(self.encoders[depth](features))
            image = 2 * functional.avg_pool2d(image, 2)
            features = down(skips[-1]) + self.heads[depth + 1](image)
        features = self.decoders[-1](self.encoders[-1](features))
        for depth in reversed(range(len(skips))):
            features = self.decoders[depth](skips[depth] + self.ups[depth](features))
        planes = self.tail(features)
        return functional.pixel_shuffle(planes[:, 4:] if colour else planes[:, :4], 2).float()

    def forward(self, image: Tensor, level: Tensor) -> Tensor:
        level = level.view(-1, 1, 1, 1)
        if image.shape[1] == 1:
            return image - level * self.noise(image / level)
        noise = self.noise(_mix(self.opponent, image / level))
        return image - level * _mix(self.opponent.T, noise)


def _mix(matrix: Tensor, image: Tensor) -> Tensor:
    with torch.autocast(image.device.type, enabled=False):
        return torch.einsum("dc,nchw->ndhw", matrix, image)
