"""Ctrl-C and SIGTERM: unwind if that is quick, and end at once if it is not."""

import os
import signal
import threading
from typing import NoReturn

MESSAGE = "Interrupted. Run the same command again to go on from here."
_GRACE_SECONDS = 3

_received: list[int] = []


def handle_interruptions() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as for a script's background job
            signal.signal(number, _interrupt)


def was_interrupted() -> bool:
    return bool(_received)


def interrupted_status() -> int:
    return 128 + (_received[0] if _received else signal.SIGINT)


def _interrupt(number: int, _frame: object) -> NoReturn:
    if _received:
        _end_now()
    _received.append(number)
    # A compiler callback can swallow the exception, and a long kernel can hold up the unwinding.
    # Ending abruptly is safe, because results are published by a rename.
    deadline = threading.Timer(_GRACE_SECONDS, _end_now)
    deadline.daemon = True
    deadline.start()
    raise KeyboardInterrupt


def _end_now() -> NoReturn:
    try:
        os.write(2, f"\n{MESSAGE}\n".encode())
    finally:
        os._exit(interrupted_status())
