"""The MPI job that this process belongs to, if any. Outside one, nothing here loads MPI."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from bayesrestore.errors import RecipeError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# What the launchers of Open MPI, of MPICH and its relatives, and of Slurm tell each rank.
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
FAILURE_SECONDS = 5.0  # how long a failed rank waits to learn whether the others fail too
_LONGEST_NAP = 0.01

_exits: list["Intracomm"] = []  # a communicator that only `leave` uses, once MPI has started
_last_words: list[str] = []


@cache
def world() -> "Intracomm | None":
    """All the ranks, if a launcher started more than one. Every rank must call this."""
    size = _launcher_says(_SIZE_VARIABLES)
    if size < 2:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):  # no mpi4py, or no MPI library for it
        raise RecipeError(
            f"Running on {size} ranks needs mpi4py and an MPI library. Install them with "
            "pip install 'bayesrestore[mpi]', or run without mpiexec."
        ) from None
    if MPI.COMM_WORLD.size != size:
        raise RecipeError(
            f"{size} ranks were started, but MPI connects {MPI.COMM_WORLD.size}. Use the mpiexec "
            "of the MPI library that mpi4py loads, or give srun its --mpi option."
        )
    _exits.append(MPI.COMM_WORLD.Dup())
    return MPI.COMM_WORLD


def wait_until(is_done: Callable[[], object], seconds: float = float("inf")) -> bool:
    """Poll with naps. A blocking MPI call would spin, and take a core from the ranks at work."""
    deadline, nap = time.monotonic() + seconds, 1e-4
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(nap)
        nap = min(2 * nap, _LONGEST_NAP)
    return True


def complain(message: str) -> None:
    """Say why the command fails. In an MPI job `leave` says it, once for all ranks."""
    if _exits:
        _last_words.append(message)
    elif _launcher_says(_RANK_VARIABLES) == 0 or _is_alone():
        _say(message)


def abort(message: str, status: int = 1) -> None:
    """End every rank at once. Results are safe from that at any moment."""
    _say(f"{message} The other ranks cannot go on, so the job ends.".strip())
    time.sleep(0.2)  # the launcher drops what it has not yet passed on
    _exits[0].Abort(status)


def leave(status: int) -> int:
    """End this rank, or outside a job return `status`. A lone failure ends the whole job."""
    if not _exits:
        return status
    from mpi4py import MPI

    ranks, message = _exits[0], " ".join(_last_words)
    has_failed = message or status > 128
    if not wait_until(ranks.Ibarrier().Test, FAILURE_SECONDS if has_failed else float("inf")):
        abort(f"{message} That was rank {ranks.rank} of {ranks.size}.", status)
    endings = ranks.allgather((status, message))
    if ranks.rank == 0:
        _say("\n".join(dict.fromkeys(said for _, said in endings if said)))
    MPI.Finalize()
    # Launchers merge the ranks' statuses in ways of their own, so all give the same.
    # Exit in the ordinary way: MPICH signs off in an exit handler, and its launcher kills the job
    # if a rank vanishes without that.
    sys.exit(next((code for code, said in endings if said), endings[0][0]))


def _is_alone() -> bool:
    """Whether no launcher started this process, or it runs a command that ignores the others."""
    return _launcher_says(_SIZE_VARIABLES) < 2 or not world.cache_info().misses


def _launcher_says(variables: tuple[str, ...]) -> int:
    values = (os.environ.get(name, "") for name in variables)
    return next((int(value) for value in values if value.isdecimal()), 0)


def _say(message: str) -> None:
    if message:
        print(message, file=sys.stderr, flush=True)
