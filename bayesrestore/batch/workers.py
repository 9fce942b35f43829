"""Worker processes that each restore one input at a time.

The standard pools do not fit: when one of their workers dies they hang or fail every pending job,
and their workers outlive a killed parent.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection, wait

from bayesrestore.batch.job import Job, run_job
from bayesrestore.batch.outcome import Outcome
from bayesrestore.errors import InputError
from bayesrestore.files.figure_worker import FigureWorker

# A forked worker starts with the libraries loaded. Only Linux forks safely.
_CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_DIED = InputError("its worker process died, perhaps for lack of memory. Try fewer --jobs.")


def run_in_workers(
    jobs: Mapping[int, Job], cores: int, figure: bool, progress: Callable[[int, str, float], None]
) -> Iterator[tuple[int, Outcome]]:
    count = min(cores, len(jobs))
    waiting = deque(jobs)
    busy: dict[Connection, int] = {}
    processes = []

    def start_worker() -> Connection:
        ours, theirs = _CONTEXT.Pipe()
        process = _CONTEXT.Process(target=_serve, args=(theirs, cores // count, figure))  # type: ignore[attr-defined]
        process.start()
        processes.append(process)
        theirs.close()
        return ours

    def hand_out(worker: Connection) -> None:
        if waiting:
            busy[worker] = waiting.popleft()
        with suppress(OSError):  # a dead worker is noticed when it is next read
            worker.send(jobs[busy[worker]] if worker in busy else None)

    try:
        for _ in range(count):
            hand_out(start_worker())
        while busy:
            ready = wait(busy)
            for worker in [worker for worker in busy if worker in ready]:
                try:
                    message = worker.recv()
                except (EOFError, OSError):
                    number = busy.pop(worker)
                    if waiting:
                        hand_out(start_worker())
                    yield number, Outcome.failure(jobs[number].source.label, _DIED)
                    continue
                if isinstance(message, Outcome):
                    number = busy.pop(worker)
                    hand_out(worker)
                    yield number, message
                else:
                    progress(busy[worker], *message)
    finally:
        for process in processes:
            if busy:
                process.kill()  # results are safe from a kill at any moment
            process.join()


def _serve(parent: Connection, cores: int, wants_figure: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sending = threading.Lock()

    def report(stage: str, fraction: float) -> None:
        with sending:
            parent.send((stage, fraction))

    with FigureWorker() if wants_figure else nullcontext() as figure:
        threading.Thread(target=_die_with_parent, daemon=True).start()
        with suppress(EOFError, OSError):
            while job := parent.recv():
                parent.send(run_job(job, cores, figure, report))


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
