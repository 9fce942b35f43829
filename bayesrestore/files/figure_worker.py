"""Draws figures in a second process, which loads matplotlib while the first one samples.

The command prepares `FigureWorker` before it imports NumPy, so only the standard library is
imported at the top of this module.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from bayesrestore.errors import InputError

if TYPE_CHECKING:
    from bayesrestore.files.restoration import Restoration

DRAWN, FAILED = b"+", b"-"
START = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from bayesrestore.files.figure.server import serve; serve()"
)


class FigureWorker:
    """A context manager. Its methods may be called any number of times, from any thread."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def prepare(self) -> None:
        """Start the process now, so that it is warm when a figure is due."""
        with self._turn:
            self._running()

    def draw(self, restoration: Restoration) -> bytes:
        """The content of figure.png. The worker itself writes no file, so it leaves none behind."""
        from bayesrestore.files.figure.sheet import pack
        from bayesrestore.files.figure.views import make_sheet

        request = pack(make_sheet(restoration))
        with self._turn:
            answer = self._ask(request) or FAILED + b"the process that draws it ended"
        if answer.startswith(FAILED):
            raise InputError(
                f"{restoration.source.name}: its figure could not be drawn "
                f"({answer[1:].decode()}). Run it again, or pass --no-figure."
            )
        return answer[1:]

    def _running(self) -> subprocess.Popen[bytes]:
        # If it was killed, say for memory, a batch goes on with a new one.
        if self._process is None or self._process.poll() is not None:
            self._stop()
            self._process = _start()
        return self._process

    def _ask(self, request: bytes) -> bytes | None:
        process = self._running()
        assert process.stdin and process.stdout
        answer = None
        try:
            with suppress(BrokenPipeError):
                send(process.stdin, request)
                answer = receive(process.stdout)
        finally:
            if answer is None:  # half a message must not reach the next caller
                process.kill()
                process.wait()
        return answer

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.terminate()
            with suppress(BrokenPipeError), process:  # closes the pipes, then waits
                pass


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes | None:
    """None once the other end has closed."""
    length = int.from_bytes(pipe.read(8))
    message = pipe.read(length)
    return message if 0 < len(message) == length else None


def _start() -> subprocess.Popen[bytes]:
    # -P: a user's own numpy.py in the working folder is not imported.
    # MATPLOTLIBRC: nor do a user's settings change the figure.
    settings = {"MPLBACKEND": "agg", "MATPLOTLIBRC": os.devnull, "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", START, str(Path(__file__).resolve().parents[2])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | settings,
        start_new_session=True,  # Ctrl-C is for the parent alone
    )
