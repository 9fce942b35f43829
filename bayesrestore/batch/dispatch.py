"""Tasks handed to workers one at a time, be they local processes or MPI ranks."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from bayesrestore.batch.outcome import explain
from bayesrestore.files.figure_worker import FigureWorker

_REPORT_SECONDS = 0.1
_DIED = "its worker process died, perhaps for lack of memory. Try fewer --jobs."


class Line(Protocol):
    """Messages between the process that leads and one worker."""

    def send(self, message: Any, /) -> None: ...

    def recv(self) -> Any: ...


class Pool(Protocol):
    lines: list[Any]

    def ready(self, busy: Collection[Any]) -> Collection[Any]:
        """Wait until some of these lines have a message."""

    def replace(self, dead: Any) -> Line: ...


class Reply(NamedTuple):
    kind: Literal["progress", "done", "failed"]
    content: Any


@dataclass
class Desk:
    """What a worker has for its tasks."""

    cores: int
    figure: FigureWorker | None
    progress: Callable[[str, float], None]
    notes: dict[str, Any] = field(default_factory=dict)  # from one task to the next


Task = Callable[[Desk], Any]


def dispatch(
    pool: Pool,
    tasks: Mapping[int, Task],
    progress: Callable[[int, str, float], None],
    busy: dict[Any, int],
    waiting: deque[int] | None = None,
) -> Iterator[tuple[int, Reply]]:
    """Yield each task's number and last reply. The first tasks go to the lines in order.

    `busy` is kept up to date with the tasks under way. Emptying `waiting` withdraws the others.
    """
    waiting = deque(tasks) if waiting is None else waiting

    def hand_out(line: Line) -> None:
        if waiting:
            busy[line] = waiting.popleft()
            with suppress(OSError):  # a dead worker is noticed when it is next read
                line.send(tasks[busy[line]])

    for line in pool.lines:
        hand_out(line)
    while busy:
        for line in pool.ready(list(busy)):
            try:
                reply, successor = line.recv(), line
            except (EOFError, OSError):
                reply, successor = Reply("failed", _DIED), pool.replace(line) if waiting else line
            if reply.kind == "progress":
                progress(busy[line], *reply.content)
                continue
            number = busy.pop(line)
            hand_out(successor)
            yield number, reply


def serve(line: Line, cores: int, figure: FigureWorker | None) -> None:
    """Do tasks until sent None."""
    sending, last_report = threading.Lock(), 0.0

    def report(stage: str, fraction: float) -> None:
        nonlocal last_report
        with sending:
            if time.monotonic() - last_report >= _REPORT_SECONDS:
                last_report = time.monotonic()
                line.send(Reply("progress", (stage, fraction)))

    desk = Desk(cores, figure, report)
    while task := line.recv():
        last_report = 0.0
        try:
            reply = Reply("done", task(desk))
        except Exception as error:
            reply = Reply("failed", explain(error))
        line.send(reply)
