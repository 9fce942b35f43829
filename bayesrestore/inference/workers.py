"""Threads that chains and tiles run on. Results never depend on how many there are."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many values a step is mostly Python, and threads only fight over its lock.
THREADED_SIZE = 6000


@dataclass(frozen=True)
class Workers:
    count: int = 1
    cancelled: threading.Event = field(default_factory=threading.Event)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """In order. A failure or an interrupt cancels the other threads."""
        queue = list(items)
        if self.count == 1 or len(queue) == 1:
            return [work(item) for item in queue]
        with ThreadPoolExecutor(self.count) as pool:
            futures = [pool.submit(self._guarded, work, item) for item in queue]
            try:
                failures = [future.exception() for future in futures]
            except BaseException:
                self.cancelled.set()
                raise
        for failure in failures:
            if failure is not None and not isinstance(failure, CancelledError):
                raise failure
        return [future.result() for future in futures]

    def share(self, ways: int) -> "Workers":
        """What each of `ways` simultaneous jobs may use."""
        return Workers(-(-self.count // ways), self.cancelled)

    def for_size(self, size: float) -> "Workers":
        return self if size >= THREADED_SIZE else Workers(1, self.cancelled)

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def _guarded(self, work: Callable[[Item], Result], item: Item) -> Result:
        self.raise_if_cancelled()
        try:
            return work(item)
        except BaseException:
            self.cancelled.set()
            raise
