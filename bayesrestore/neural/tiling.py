"""Images of any size for a network that takes only one."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np
import torch
from torch import Tensor

OVERLAP = 1 / 4  # of a tile's side, at least


def padded_to(images: Tensor, rows: int, columns: int) -> Tensor:
    """Mirrored beyond the far edges, as often as it takes."""
    for axis, size in ((2, rows), (3, columns)):
        if size > (have := images.shape[axis]):
            index = np.pad(np.arange(have), (0, size - have), "symmetric")
            images = images.index_select(axis, torch.from_numpy(index).to(images.device))
    return images


def tiled(
    run: Callable[[Tensor, Tensor], Tensor], images: Tensor, levels: Tensor, size: tuple[int, int]
) -> Tensor:
    """Overlapping tiles, blended with weights that fall towards their edges."""
    rows, columns = images.shape[2:]
    images = padded_to(images, *size)
    windows = list(product(*map(_spans, images.shape[2:], size)))
    tiles = torch.cat([images[..., down, across] for down, across in windows])
    answers = run(tiles, levels.repeat(len(windows))).split(len(images))
    weight = (_ramp(size[0])[:, None] * _ramp(size[1])).to(images.device)
    total, weights = torch.zeros_like(images), images.new_zeros(images.shape[2:])
    for (down, across), answer in zip(windows, answers, strict=True):
        total[..., down, across] += weight * answer
        weights[down, across] += weight
    return (total / weights)[..., :rows, :columns]


def _spans(length: int, side: int) -> list[slice]:
    count = 1 + math.ceil((length - side) / max(int(side * (1 - OVERLAP)), 1))
    starts = np.linspace(0, length - side, count).round().astype(int).tolist()
    return [slice(start, start + side) for start in starts]


def _ramp(side: int) -> Tensor:
    place = torch.arange(side) + 0.5
    return (torch.minimum(place, side - place) / (OVERLAP * side)).clamp(max=1)
