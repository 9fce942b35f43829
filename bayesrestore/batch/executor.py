"""The seam between a batch and the hardware: a map from jobs to their outcomes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from bayesrestore.batch.dispatch import Desk, Pool, dispatch
from bayesrestore.batch.job import Job, run_job
from bayesrestore.batch.outcome import Outcome
from bayesrestore.errors import InputError
from bayesrestore.files.figure_worker import FigureWorker
from bayesrestore.pipeline.memory import available_memory

# Gets a job's number, its stage and the fraction of it that is done. Any thread may call it.
JobProgress = Callable[[int, str, float], None]

# Up to about a megapixel, threads spend too long waiting for the GIL and for the figure.
_SMALL_BYTES = 2**21
_COMPRESSION = {".jpg": 16, ".jpeg": 16, ".png": 4, ".gz": 4, ".fz": 4}
_WORKER_BYTES, _BYTES_FOR_EACH_STORED = 150 * 10**6, 400  # of memory, for a small input


class Executor(Protocol):
    def __call__(
        self, jobs: Mapping[int, Job], progress: JobProgress
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield each job's number and outcome once, in any order."""


@dataclass(frozen=True)
class LocalExecutor:
    """Small inputs run side by side in worker processes, large ones in turn on every core."""

    cores: int
    figure: FigureWorker | None
    memory: int | None = None

    def __call__(
        self, jobs: Mapping[int, Job], progress: JobProgress
    ) -> Iterator[tuple[int, Outcome]]:
        small = {number: job for number, job in jobs.items() if is_small(job)}
        largest = max(map(_size, small.values()), default=0)
        each = _WORKER_BYTES + _BYTES_FOR_EACH_STORED * largest
        count = min(self.cores, len(small), (self.memory or available_memory()) // each)
        if count > 1:
            from bayesrestore.batch.workers import Processes

            pool = Processes(count, self.cores // count, self.figure is not None)
            busy: dict[Any, int] = {}
            try:
                yield from run_side_by_side(pool, small, progress, busy)
            finally:
                pool.close(busy)
            jobs = {number: job for number, job in jobs.items() if number not in small}
        for number, job in jobs.items():
            yield number, run_job(job, self.cores, self.figure, partial(progress, number))


def run_side_by_side(
    pool: Pool, jobs: Mapping[int, Job], progress: JobProgress, busy: dict[Any, int]
) -> Iterator[tuple[int, Outcome]]:
    tasks = {number: partial(_run_at_desk, job) for number, job in jobs.items()}
    for number, (kind, content) in dispatch(pool, tasks, progress, busy):
        label = jobs[number].source.label
        yield number, content if kind == "done" else Outcome.failure(label, InputError(content))


def is_small(job: Job) -> bool:
    return _size(job) <= _SMALL_BYTES


def _run_at_desk(job: Job, desk: Desk) -> Outcome:
    return run_job(job, desk.cores, desk.figure, desk.progress)


def _size(job: Job) -> int:
    """A guess at the bytes of its pixels."""
    source = job.source
    try:
        size = source.path.stat().st_size if source.content is None else len(source.content)
    except OSError:
        return 0  # it fails at once
    return size * _COMPRESSION.get(source.path.suffix.lower(), 1)
