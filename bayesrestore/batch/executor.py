"""The seam between a batch and the hardware: a map from jobs to their outcomes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol

from bayesrestore.batch.job import Job, run_job
from bayesrestore.batch.outcome import Outcome

if TYPE_CHECKING:
    from bayesrestore.files.figure_worker import FigureWorker

# Gets a job's number, its stage and the fraction of it that is done. Any thread may call it.
JobProgress = Callable[[int, str, float], None]

# Up to about a megapixel, threads spend too long waiting for the GIL and for the figure.
_SMALL_BYTES = 2**21
_COMPRESSION = {".jpg": 16, ".jpeg": 16, ".png": 4, ".gz": 4, ".fz": 4}


class Executor(Protocol):
    def __call__(
        self, jobs: Mapping[int, Job], progress: JobProgress
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield each job's number and outcome once, in any order."""


@dataclass(frozen=True)
class LocalExecutor:
    """Small inputs run side by side in worker processes, large ones in turn on every core."""

    cores: int
    figure: "FigureWorker | None"

    def __call__(
        self, jobs: Mapping[int, Job], progress: JobProgress
    ) -> Iterator[tuple[int, Outcome]]:
        small = {number: job for number, job in jobs.items() if _is_small(job)}
        if min(self.cores, len(small)) > 1:
            from bayesrestore.batch.workers import run_in_workers

            yield from run_in_workers(small, self.cores, self.figure is not None, progress)
            jobs = {number: job for number, job in jobs.items() if number not in small}
        for number, job in jobs.items():
            yield number, run_job(job, self.cores, self.figure, partial(progress, number))


def _is_small(job: Job) -> bool:
    source = job.source
    try:
        size = source.path.stat().st_size if source.content is None else len(source.content)
    except OSError:
        return True  # it fails at once
    return size * _COMPRESSION.get(source.path.suffix.lower(), 1) <= _SMALL_BYTES
