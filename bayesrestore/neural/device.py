"""What the default sampler needs of torch beyond the array API."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bayesrestore.arrays import Shape
from bayesrestore.errors import InputError

special = torch.special
_IN_USE = threading.Lock()


def put(array: Any, device: str) -> Tensor:
    if isinstance(array, Tensor):
        return array
    kind = np.int32 if array.dtype == np.uint16 else array.dtype  # torch cannot add uint16
    return torch.from_numpy(np.array(array, kind, order="C")).to(device)


def white_noise(rng: np.random.Generator, shape: Shape, device: Any) -> Tensor:
    """Drawn on the device from one number of `rng`, which so remains a chain's only stream."""
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    return torch.randn(shape, generator=generator, dtype=torch.float32, device=device)


@contextmanager
def reserved(device: str) -> Iterator[None]:
    """Threads take turns, so that the device's memory need hold only one piece."""
    with _IN_USE:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{device} ran out of memory. Add --set tile=512 and --jobs 1, or drop --device."
            ) from error
