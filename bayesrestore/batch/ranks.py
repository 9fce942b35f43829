"""The ranks of an MPI job as a pool of workers. Rank 0 leads, and works too, on a thread."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from mpi4py import MPI

from bayesrestore import cluster
from bayesrestore.batch.dispatch import Desk, dispatch, serve
from bayesrestore.batch.executor import JobProgress, is_small, run_side_by_side
from bayesrestore.batch.job import Job, read_source, run_job
from bayesrestore.batch.outcome import Outcome
from bayesrestore.batch.sources import Source
from bayesrestore.cores import available_cores
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.files.figure_worker import FigureWorker
from bayesrestore.inference.workers import Workers
from bayesrestore.pipeline.assemble import solve_piece
from bayesrestore.pipeline.pieces import runs_in_blocks
from bayesrestore.pipeline.resources import Resources, Solved
from bayesrestore.pipeline.restore import pieces_of
from bayesrestore.recipe.schema import Recipe

_TASK, _REPLY = 1, 2  # tags
_SAVING_SECONDS = 2


@dataclass(frozen=True, eq=False)
class _Line:
    ranks: MPI.Intracomm
    peer: int
    outgoing: int
    incoming: int
    closed: threading.Event

    def send(self, message: Any) -> None:
        if self.closed.is_set():
            raise KeyboardInterrupt  # a signal reaches only the main thread
        self.ranks.send(message, self.peer, self.outgoing)

    def recv(self) -> Any:
        cluster.wait_until(lambda: self.ranks.iprobe(self.peer, self.incoming))
        return self.ranks.recv(source=self.peer, tag=self.incoming)


class Ranks:
    """Every rank makes one. Then rank 0 calls `lead`, and the others `follow`."""

    def __init__(self, world: MPI.Intracomm, cores: int | None) -> None:
        if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            raise RecipeError("This MPI library was built without threads. Use one that has them.")
        self._ranks = ranks = world.Dup()
        self.cores = _share_of_cores(ranks) if cores is None else cores
        self._closed = threading.Event()
        self._to_leader = _Line(ranks, 0, _REPLY, _TASK, self._closed)
        self.lines = [_Line(ranks, i, _TASK, _REPLY, threading.Event()) for i in range(ranks.size)]
        self.busy: dict[_Line, int] = {}

    def follow(self, figure: FigureWorker | None) -> None:
        serve(self._to_leader, self.cores, figure)

    @contextmanager
    def lead(self, figure: FigureWorker | None) -> Iterator[None]:
        def work() -> None:
            with suppress(KeyboardInterrupt):
                self.follow(figure)

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        try:
            yield
            self.settle()
        finally:
            self._closed.set()
            for line in self.lines:
                line.send(None)
            worker.join(_SAVING_SECONDS)

    def crew_for(self, source: Source) -> "RankCrew":
        return RankCrew(self, source)

    def ready(self, busy: Collection[_Line]) -> Collection[_Line]:
        status = MPI.Status()
        cluster.wait_until(lambda: self._ranks.iprobe(MPI.ANY_SOURCE, _REPLY, status))
        return [self.lines[status.source]]

    def replace(self, dead: _Line) -> _Line:
        raise AssertionError("the launcher ends a job in which a rank has died")

    def settle(self) -> None:
        """Wait out the tasks of an input that failed."""
        for _ in dispatch(self, {}, lambda *_: None, self.busy):
            pass


@dataclass(frozen=True)
class RankExecutor:
    """Inputs run side by side if they keep the ranks busy. Otherwise their pieces do."""

    ranks: Ranks
    figure: FigureWorker | None
    memory: int | None = None

    def __call__(
        self, jobs: Mapping[int, Job], progress: JobProgress
    ) -> Iterator[tuple[int, Outcome]]:
        ranks, size = self.ranks, len(self.ranks.lines)
        apart = {n: job for n, job in jobs.items() if not runs_in_blocks(job.recipe, size)}
        small = {number: job for number, job in apart.items() if is_small(job)}
        if len(apart) - len(small) < size:
            apart = small if len(small) > 1 else {}
        yield from run_side_by_side(ranks, apart, progress, ranks.busy)
        for number, job in jobs.items():
            if number not in apart:
                resources = Resources(self.memory, ranks.crew_for(job.source))
                job = replace(job, restore=partial(job.restore, resources=resources))
                outcome = run_job(job, ranks.cores, self.figure, partial(progress, number))
                ranks.settle()
                yield number, outcome


@dataclass(frozen=True)
class RankCrew:
    """Solves the pieces of one input."""

    ranks: Ranks
    source: Source

    @property
    def size(self) -> int:
        return len(self.ranks.lines)

    def solve(
        self,
        recipe: Recipe,
        numbers: Sequence[int],
        folder: Path | None,
        progress: Callable[[int, float], None],
    ) -> Iterator[tuple[int, Solved]]:
        task = partial(_solve_at_desk, uuid4().hex, self.source, recipe, self.size, folder)
        in_step = runs_in_blocks(recipe, self.size)
        # The blocks of one plane go out together, each to the rank of its number.
        turn = self.size if in_step else max(len(numbers), 1)
        for first in range(0, len(numbers), turn):
            waiting, failure, last_resort = deque(numbers[first : first + turn]), "", None
            for number, (kind, content) in dispatch(
                self.ranks,
                {number: partial(task, number) for number in waiting},
                lambda number, _, share: progress(number, share),
                self.ranks.busy,
                waiting,
            ):
                if kind == "done":
                    yield number, content
                elif not failure:
                    failure = content
                    waiting.clear()
                    if in_step:  # unless all fail, the rest wait for its halos for ever
                        words = f"Error: {self.source.label}, rank {number % turn}: {failure}"
                        last_resort = threading.Timer(
                            cluster.FAILURE_SECONDS, cluster.abort, [words]
                        )
                        last_resort.start()
            if last_resort:
                last_resort.cancel()
            if failure:
                raise InputError(failure)


def _solve_at_desk(
    run: str,
    source: Source,
    recipe: Recipe,
    ranks: int,
    folder: Path | None,
    number: int,
    desk: Desk,
) -> Solved:
    if run not in desk.notes:
        desk.notes.clear()
        desk.notes[run] = pieces_of(read_source(source, recipe), recipe, ranks)
    # Blocks exchange halos in the order of their chains, which threads would mix up.
    workers = Workers(1 if runs_in_blocks(recipe, ranks) else desk.cores)
    progress = partial(desk.progress, "sampling")
    return solve_piece(desk.notes[run], number, recipe, workers, progress, folder)


def _share_of_cores(ranks: MPI.Intracomm) -> int:
    """Ranks that the launcher did not bind to cores of their own divide them."""
    bound = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    place = (MPI.Get_processor_name(), bound)
    return max(available_cores() // ranks.allgather(place).count(place), 1)
