"""The learned prior on tensors: the plain twin of its kernels, and their oracle in the tests.

Filters are matrix products, because cuDNN's convolutions round their input to 10 bits by default
and have no fixed order of summation.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv2d, unfold

from bayesrestore.model.priors.experts_network import TAPS

# Which column of a stage's pooling weighs each of the 3×3 cells about the centre.
POOLING = (3, 2, 4, 1, 0, 1, 4, 2, 3)


def energy(network: Any, images: Any) -> tuple[Any, Any]:
    """The energy of (image, channel, *space), left on the device, and its gradient."""
    with torch.enable_grad():
        images = coarse = images.detach().requires_grad_()
        total = torch.zeros((), dtype=torch.float64, device=images.device)
        for level in network:
            cells, coarse = _stage(level, coarse)
            total = total + cells.sum(dtype=torch.float64)
        return total.detach(), torch.autograd.grad(total, images)[0]


def _stage(level: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """The energy of each cell, and the coarse images."""
    stage, (pooling, banks) = level.stage, _windows(level, images.ndim - 2)
    cells = [(size + 1) // 2 for size in images.shape[2:]]
    pooled_over = (0, 1, 1)[-len(cells) :]  # cells beyond the image; filters read two pixels more
    coarse = _wrapped(images, [1] * len(cells), [2 * n for n in cells])
    for axis in range(2, images.ndim):
        first, second, third, fourth = coarse.unfold(axis, 4, 2).unbind(-1)
        coarse = (first + fourth + 3 * (second + third)) / 8
    sources = [
        _wrapped(source, [side * n + 2 for n in pooled_over], [side * n for n in cells])
        for source, side in ((images, 2), (coarse, 1))
    ]
    powers = []
    for number, bank in enumerate(banks):
        channels = sources[number % 2][:, slice(1) if number < 2 else slice(1, None)]
        squares = _filtered(channels, bank).square().sum(1)
        for axis in range(2, squares.ndim) if number % 2 == 0 else ():
            squares = squares.unflatten(axis, (-1, 2)).sum(axis + 1)
        powers.append(squares)
    # Each slab of a volume's cells is now a plane by itself.
    slabs = torch.cat(powers, 1).movedim(1, -3).flatten(0, -4)
    mixed = _product(stage.mixing, slabs.flatten(2)).unflatten(2, slabs.shape[2:])
    logs = conv2d(mixed, pooling, groups=len(pooling)).log1p().flatten(2)
    units = (1 + (_product(stage.coupling, logs) + stage.biases[:, None]).square()).sqrt()
    return _product(stage.exponents[None], logs) + _product(stage.gains[None], units), coarse


@lru_cache(maxsize=16)
def _windows(level: Any, axes: int) -> tuple[Tensor, list[Tensor]]:
    """A level's pooling, and its banks of filters as (filter, *window)."""
    stage, banks = level.stage, []
    for bank in stage.filters.split(level.banks):
        signs = bank.new_tensor([1, -1]).repeat_interleave(len(bank) // 2)  # even, then odd
        window = bank.new_zeros(len(bank), *[5] * axes)
        for tap, weights in zip(TAPS[axes], bank.T, strict=True):
            window[:, *(2 + n for n in tap)] = weights
            window[:, *(2 - n for n in tap)] = signs * weights
        window[:, *[2] * axes] = -window.flatten(1).sum(1)
        banks.append(window)
    return stage.pooling[:, POOLING].reshape(-1, 1, 3, 3), banks


def _wrapped(images: Tensor, halos: Sequence[int], sizes: Sequence[int]) -> Tensor:
    """Periodic images from -halo to size + halo, even where that goes round more than once."""
    for axis, (halo, size) in enumerate(zip(halos, sizes, strict=True), 2):
        period, at, parts = images.shape[axis], -halo, []
        while left := size + halo - at:
            parts.append(images.narrow(axis, at % period, min(period - at % period, left)))
            at += parts[-1].shape[axis]
        images = torch.cat(parts, axis)
    return images


def _filtered(images: Tensor, bank: Tensor) -> Tensor:
    """(image, channel, filter, *space), wherever the whole window fits."""
    sizes = [size - 4 for size in images.shape[2:]]
    windows = unfold(images.flatten(0, -3)[None], 5)[0].unflatten(0, (-1, 25))
    if bank.ndim == 3:
        return _product(bank.flatten(1), windows).reshape(*images.shape[:2], len(bank), *sizes)
    windows = windows.unflatten(0, (-1, images.shape[2]))
    total = sum(bank[:, z].flatten(1) @ windows[:, z : z + sizes[0]] for z in range(5))
    return torch.as_tensor(total).movedim(2, 1).reshape(*images.shape[:2], len(bank), *sizes)


def _product(matrix: Tensor, stack: Tensor) -> Tensor:
    """matrix @ stack, without the transposed copy that `@` may make of the stack."""
    return matrix.expand(len(stack), -1, -1).bmm(stack)
