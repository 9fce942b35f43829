"""One block of a periodic grid, padded with copies of its neighbours' edges."""

import os
import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesrestore.arrays import Array, Shape, Spectrum
from bayesrestore.model import fourier

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# After that, a neighbour is probably waiting for a core. A nap any sooner makes this rank late, so
# that the neighbour naps in turn.
_BUSY_SECONDS = 2e-3


@dataclass(frozen=True)
class Neighbours:
    """This process's place in a table of ranks that wraps around. By default it is alone."""

    ranks: "Intracomm | None" = None
    table: tuple[int, int] = (1, 1)

    def along(self, axis: int, step: int) -> int:
        assert self.ranks is not None
        place = list(divmod(self.ranks.rank, self.table[1]))
        place[axis] = (place[axis] + step) % self.table[axis]
        return place[0] * self.table[1] + place[1]

    def least(self, value: float) -> float:
        """The smallest of all the ranks' values."""
        if self.ranks is None:
            return value
        from mpi4py import MPI

        own, least = np.array([value], float), np.empty(1)
        _complete([self.ranks.Iallreduce(own, least, MPI.MIN)])
        return float(least[0])

    def swap(self, axis: int, low: Array, high: Array) -> tuple[Array, Array]:
        """Send this block's two edges, and get those that lie just before and just after it."""
        if self.ranks is None or self.table[axis] == 1:
            return high, low
        low, high = np.ascontiguousarray(low), np.ascontiguousarray(high)
        before, after = np.empty_like(high), np.empty_like(low)
        previous, following = self.along(axis, -1), self.along(axis, 1)
        _complete(
            [
                self.ranks.Irecv(before, previous, 0),
                self.ranks.Irecv(after, following, 1),
                self.ranks.Isend(high, following, 0),
                self.ranks.Isend(low, previous, 1),
            ]
        )
        return before, after


@dataclass(frozen=True)
class Halos:
    """Padded arrays have axes (..., row, column), and the block starts at index `widths`."""

    block: Shape  # (colour, rows, columns)
    kernel: Array | None
    neighbours: Neighbours

    @cached_property
    def widths(self) -> tuple[int, int]:
        return halo_widths(self.kernel)

    @cached_property
    def shape(self) -> Shape:
        sizes = [n + 2 * width for n, width in zip(self.block[1:], self.widths, strict=True)]
        return (self.block[0], *(sizes if self.kernel is None else map(fourier.fast_length, sizes)))

    @cached_property
    def inside(self) -> tuple[Any, ...]:
        return (..., *(slice(w, w + n) for n, w in zip(self.block[1:], self.widths, strict=True)))

    def padded(self, values: Array) -> Array:
        """All ranks must call this, and `exchange`, together."""
        whole = np.zeros(values.shape[:-3] + self.shape, np.float32)
        whole[self.inside] = values
        self.exchange(whole)
        return whole

    def exchange(self, padded: Array) -> None:
        """Rows first and then columns, which carries the corners along."""
        for axis, view in enumerate((padded, padded.swapaxes(-1, -2))):
            width, size = self.widths[axis], self.block[1 + axis]
            edges = view[..., width : 2 * width, :], view[..., size : size + width, :]
            before, after = self.neighbours.swap(axis, *edges)
            view[..., :width, :], view[..., size + width : size + 2 * width, :] = before, after

    def blur(self, padded: Array) -> Array:
        """Right within the block: a local transform wraps only what lies in the halos."""
        return padded if self.kernel is None else fourier.filtered(padded, self._transfers[0])

    def adjoint(self, padded: Array) -> Array:
        return padded if self.kernel is None else fourier.filtered(padded, self._transfers[1])

    @cached_property
    def _transfers(self) -> tuple[Spectrum, Spectrum]:
        assert self.kernel is not None
        transfer = fourier.transfer_function(self.kernel, self.shape)
        return transfer, transfer.conj()


def halo_widths(kernel: Array | None) -> tuple[int, int]:
    """The PSF's radius along each axis, and at least the 1 pixel that differences need."""
    rows, columns = (1, 1) if kernel is None else kernel.shape[-2:]
    return max(rows // 2, 1), max(columns // 2, 1)


def _complete(requests: list[Any]) -> None:
    """MPI's own wait never gives way, which stalls a job that has more ranks than cores."""
    from mpi4py import MPI

    began = time.monotonic()
    while not MPI.Request.Testall(requests):
        waited = time.monotonic() - began
        if waited > _BUSY_SECONDS or not hasattr(os, "sched_yield"):
            time.sleep(min(waited / 4, 0.01))
        else:
            os.sched_yield()
