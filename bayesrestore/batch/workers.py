"""Worker processes on this machine.

The standard pools do not fit: when one of their workers dies they hang or fail every pending job,
and their workers outlive a killed parent.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from bayesrestore.batch.dispatch import serve
from bayesrestore.files.figure_worker import FigureWorker

# A forked worker starts with the libraries loaded. Only Linux forks safely.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_SAVING_SECONDS = 2


class Processes:
    """A pool of `count` workers, each with `cores` threads."""

    def __init__(self, count: int, cores: int, figure: bool) -> None:
        self._settings = (cores, figure)
        self._processes: dict[Connection, Any] = {}
        self.lines = [self.replace(None) for _ in range(count)]

    def ready(self, busy: Collection[Connection]) -> Collection[Any]:
        return wait(busy)

    def replace(self, dead: Connection | None) -> Connection:
        ours, theirs = _CONTEXT.Pipe()
        self._processes[ours] = _CONTEXT.Process(target=_work, args=(theirs, *self._settings))
        self._processes[ours].start()
        theirs.close()
        return ours

    def close(self, busy: Collection[Connection]) -> None:
        """Those still at work get a moment to save their chains."""
        for line, process in self._processes.items():
            with suppress(OSError):
                process.terminate() if line in busy else line.send(None)
        deadline = time.monotonic() + _SAVING_SECONDS
        for process in self._processes.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()  # results are safe from a kill at any moment
            process.join()


def _work(parent: Connection, cores: int, figure: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    with suppress(EOFError, OSError, KeyboardInterrupt):
        signal.signal(signal.SIGTERM, _interrupt_once)
        threading.Thread(target=_die_with_parent, daemon=True).start()
        with FigureWorker() as worker:
            serve(parent, cores, worker if figure else None)


def _interrupt_once(number: int, _frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
