"""The learned prior on tensors: the plain twin of its kernels, and their oracle in the tests.

Filters are matrix products, because cuDNN's convolutions round their input to 10 bits by default
and have no fixed order of summation.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, unfold

from bayesrestore.model.priors.experts_network import TAPS

# Which column of a stage's pooling weighs each of the 3×3 cells about the centre.
POOLING = (3, 2, 4, 1, 0, 1, 4, 2, 3)


def energy(network: Any, image: Any) -> tuple[Any, Any]:
    """The energy of a (channel, *space) image's planes, left on the device, and its gradient."""
    with torch.enable_grad():
        image = image.detach().requires_grad_()
        total = torch.zeros((), dtype=torch.float64, device=image.device)
        planes = image.reshape(len(image), *(1, 1, *image.shape[1:])[-3:]).transpose(0, 1)
        for level in network:
            cells, planes = _stage(level, planes)
            total = total + cells.sum(dtype=torch.float64)
        return total.detach(), torch.autograd.grad(total, image)[0]


def _stage(level: Any, planes: Tensor) -> tuple[Tensor, Tensor]:
    """From (plane, channel, row, column): the energy of each 2×2 cell, and the coarse planes."""
    stage, (smoothing, pooling, banks) = level.stage, _windows(level)
    height, width = ((size + 1) // 2 for size in planes.shape[2:])
    # Pooling reads one cell beyond the image, and the filters two pixels beyond that.
    fine = _wrapped(planes, 4, (2 * height, 2 * width))
    coarse = _filtered(fine[..., 3:-3, 3:-3], smoothing, stride=2)[:, :, 0]
    sources = fine, _wrapped(coarse, 3, (height, width))
    powers = []
    for number, bank in enumerate(banks):
        channels = sources[number % 2][:, slice(1) if number < 2 else slice(1, None)]
        squares = _filtered(channels, bank).square()
        side = 1 if number % 2 else 2
        by_cell = squares.unflatten(4, (-1, side)).unflatten(3, (-1, side))
        powers.append(by_cell.sum((1, 4, 6)))
    mixed = _product(stage.mixing, torch.cat(powers, 1).flatten(2))
    pooled = conv2d(mixed.unflatten(2, (height + 2, -1)), pooling, groups=len(pooling))
    logs = pooled.log1p().flatten(2)
    units = (1 + (_product(stage.coupling, logs) + stage.biases[:, None]).square()).sqrt()
    return _product(stage.exponents[None], logs) + _product(stage.gains[None], units), coarse


@lru_cache(maxsize=16)
def _windows(level: Any) -> tuple[Tensor, Tensor, list[Tensor]]:
    """A level's smoothing, pooling and banks of filters, each as (filter, row, column)."""
    stage, banks = level.stage, []
    for bank in stage.filters.split(level.banks):
        signs = bank.new_tensor([1, -1]).repeat_interleave(len(bank) // 2)  # even, then odd
        window = bank.new_zeros(len(bank), 5, 5)
        for (i, j), weights in zip(TAPS, bank.T, strict=True):
            window[:, 2 + i, 2 + j], window[:, 2 - i, 2 - j] = weights, signs * weights
        window[:, 2, 2] = -window.sum((1, 2))
        banks.append(window)
    line = stage.filters.new_tensor([1, 3, 3, 1]) / 8
    return line.outer(line)[None], stage.pooling[:, POOLING].reshape(-1, 1, 3, 3), banks


def _wrapped(planes: Tensor, halo: int, sizes: tuple[int, int]) -> Tensor:
    """Periodic planes from -halo to size + halo, even where that goes round more than once."""
    for axis, size in enumerate(sizes, 2):
        period, at, parts = planes.shape[axis], -halo, []
        while left := size + halo - at:
            parts.append(planes.narrow(axis, at % period, min(period - at % period, left)))
            at += parts[-1].shape[axis]
        planes = torch.cat(parts, axis)
    return planes


def _filtered(planes: Tensor, bank: Tensor, stride: int = 1) -> Tensor:
    """(plane, channel, filter, row, column), wherever the whole window fits."""
    side = bank.shape[-1]
    windows = unfold(planes.flatten(0, 1)[None], side, stride=stride)[0].unflatten(0, (-1, side**2))
    rows = (planes.shape[2] - side) // stride + 1
    return _product(bank.flatten(1), windows).reshape(*planes.shape[:2], len(bank), rows, -1)


def _product(matrix: Tensor, stack: Tensor) -> Tensor:
    """matrix @ stack, without the transposed copy that `@` may make of the stack."""
    return matrix.expand(len(stack), -1, -1).bmm(stack)
