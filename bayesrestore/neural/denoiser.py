"""Runs a torch network as a denoiser: any size and colour, on the CPU or a GPU."""

import math
import threading
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from bayesrestore.arrays import Array, Shape
from bayesrestore.denoisers.base import Denoiser, Pullback, Turned
from bayesrestore.errors import InputError
from bayesrestore.neural.batching import Batcher
from bayesrestore.neural.tiling import padded_to, tiled

# Pixels in one pass of a network. A large model holds kilobytes for each.
PIXELS_AT_ONCE = {"cpu": 2**16, "cuda": 2**19}


@dataclass(frozen=True)
class Network:
    """`module(images, levels)` denoises (n, channels, rows, columns) on the scale 0 to 1."""

    module: nn.Module
    channels: tuple[int, ...]  # the numbers that it takes
    size: tuple[int, int] | None = None  # the only one that it takes
    multiple: int = 1  # of which the sides must otherwise be
    batch: int | None = None  # the only batch size that it takes
    half_from: float = math.inf  # the noise level from which 16-bit rounding is harmless
    is_symmetric: bool = False  # whether its prior is the same when shifted, turned or negated
    top_level: float = Denoiser.top_level
    mode_weight: float = Denoiser.mode_weight
    chain_weight: float = Denoiser.chain_weight


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes quickly, if there is one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def _keep_freed_memory() -> None:
    """Otherwise glibc hands a pass's features back, and page faults take a quarter of the next.

    It keeps twice the largest block that has been freed, for blocks under 32 MiB: see mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)


class NetworkDenoiser(Denoiser):
    """A volume is denoised plane by plane."""

    def __init__(self, network: Network, device: str = "cpu", mixed_precision: bool = True) -> None:
        self.network, self.device = network, torch.device(device)
        self.mixed_precision = mixed_precision
        self.top_level, self.mode_weight = network.top_level, network.mode_weight
        self.chain_weight = network.chain_weight
        # On the CPU each chain has a core. A GPU is filled by running the chains together.
        self.run = self._infer if self.device.type == "cpu" else Batcher(self._infer)
        self._moving = threading.Lock()
        self._is_moved = self.device.type == "cpu"
        _keep_freed_memory()

    def __call__(self, x: Array, level: float) -> Array:
        images = as_batch(torch.from_numpy(x))
        return as_image(self.run(images, torch.full((len(images),), level)), x.shape)

    def varied(self, rng: np.random.Generator) -> Denoiser:
        return Turned(self, rng) if self.network.is_symmetric else self

    def linearised(self, x: Array, level: float) -> tuple[Array, Pullback]:
        images = as_batch(torch.from_numpy(x)).requires_grad_()
        denoised = self._denoise(images, torch.full((len(images),), level))

        def pullback(direction: Array) -> Array:
            seed = as_batch(torch.from_numpy(direction))
            return as_image(torch.autograd.grad(denoised, images, seed)[0], x.shape)

        return as_image(denoised.detach(), x.shape), pullback

    def _infer(self, images: Tensor, levels: Tensor) -> Tensor:
        with torch.no_grad():
            return self._denoise(images, levels)

    def _denoise(self, images: Tensor, levels: Tensor) -> Tensor:
        # Not at loading: a process that has started CUDA cannot fork its workers.
        with self._moving:
            if not self._is_moved:
                self.network.module.to(self.device)
                self._is_moved = True
        is_safe = self.mixed_precision and float(levels.min()) >= self.network.half_from
        half = half_type(self.device) if is_safe else None
        try:
            with torch.autocast(self.device.type, half, enabled=half is not None):
                return self._any_colour(images.to(self.device), levels.to(self.device)).cpu()
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{self.device} ran out of memory. Lower --jobs, or add --set tile=256."
            ) from error

    def _any_colour(self, images: Tensor, levels: Tensor) -> Tensor:
        channels = images.shape[1]
        if channels in self.network.channels:
            return self._any_size(images, levels)
        if channels > 1:
            planes = images.flatten(0, 1)[:, None]
            return self._any_size(planes, levels.repeat_interleave(channels)).reshape(images.shape)
        # A colour model expects independent noise in its channels. Their mean then has 1/√3 of
        # it, so the level is raised to match, and the colour differences get noise of their own.
        chroma = torch.randn(3, *images.shape[2:], generator=torch.Generator().manual_seed(0))
        chroma = (chroma - chroma.mean(0)).to(images.device)
        levels = levels * math.sqrt(3)
        colour = images + levels.view(-1, 1, 1, 1) * chroma
        return self._any_size(colour, levels).mean(1, keepdim=True)

    def _any_size(self, images: Tensor, levels: Tensor) -> Tensor:
        rows, columns = images.shape[2:]
        if self.network.size is not None:
            return tiled(self._in_batches, images, levels, self.network.size)
        multiple = self.network.multiple
        whole = padded_to(images, rows + -rows % multiple, columns + -columns % multiple)
        return self._in_batches(whole, levels)[..., :rows, :columns]

    def _in_batches(self, images: Tensor, levels: Tensor) -> Tensor:
        module, fixed = self.network.module, self.network.batch
        count = fixed or max(PIXELS_AT_ONCE[self.device.type] // images[0, 0].numel(), 1)
        parts = []
        for some, their_levels in zip(images.split(count), levels.split(count), strict=True):
            filled = torch.arange(fixed) % len(some) if fixed else slice(None)
            parts.append(module(some[filled], their_levels[filled])[: len(some)].float())
        return torch.cat(parts)


def as_batch(x: Tensor) -> Tensor:
    """From (colour, *space) to (plane, colour, rows, columns)."""
    rows = x.shape[-2] if x.ndim > 2 else 1
    return x.float().reshape(len(x), -1, rows, x.shape[-1]).transpose(0, 1)


def as_image(batch: Tensor, shape: Shape) -> Array:
    return batch.transpose(0, 1).reshape(shape).contiguous().numpy()
