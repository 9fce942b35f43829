"""How much memory a run needs, and how much it may have."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bayesrestore.arrays import Shape
from bayesrestore.inference.driver import DEFAULT_CHAINS
from bayesrestore.model.priors.base import Prior
from bayesrestore.pipeline.grid import Grid
from bayesrestore.pipeline.observation import Observation
from bayesrestore.recipe.schema import Recipe

PROGRAM_BYTES = 250 * 10**6  # the libraries, the figure's process, and passes over the image
# For each value of a piece's grid: the summaries and the model, and then each chain.
SHARED_BYTES, CHAIN_BYTES = 300, 40


def piece_bytes(plane: Observation, shape: Shape, prior: Prior, recipe: Recipe) -> int:
    """The peak while a window of this spatial shape is sampled."""
    shape = (len(plane.values), *shape)
    padding = Grid.around(shape, plane.kernel, prior, periodic=False).padding
    values = math.prod(size + sum(sides) for size, sides in zip(shape, padding, strict=True))
    chains = recipe.solver.chains or DEFAULT_CHAINS
    return values * (SHARED_BYTES + CHAIN_BYTES * chains + 32 * recipe.samples)


def available_memory() -> int:
    """In bytes, under the limits of the machine, the container or Slurm job, and `ulimit`."""
    return min(_limits(), default=sys.maxsize)


def address_space() -> int:
    """What `ulimit -v` leaves. Unlike memory, it is used up by mapped files too."""
    with suppress(ImportError, OSError):
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            pages = int(Path("/proc/self/statm").read_text().split()[0])
            return limit - pages * resource.getpagesize()
    return sys.maxsize


def describe_bytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"


def _limits() -> Iterator[int]:
    with suppress(AttributeError, ValueError, OSError):  # Windows does not say
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(ImportError):
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, place = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers == "memory" else "memory.max"
            for group in (Path(place), *Path(place).parents):
                with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                    yield int(Path(f"/sys/fs/cgroup/{controllers}{group}", name).read_text())
