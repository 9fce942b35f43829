"""One figure of progress from many parallel parts."""

from collections.abc import Callable

from bayesrestore.inference.driver import Progress

StageProgress = Callable[[str, float], None]


class Stage:
    """Averages the progress of parallel parts into one stretch of the whole run's."""

    def __init__(self, report: StageProgress | None, name: str, start: float, end: float) -> None:
        self.report, self.name, self.start, self.end = report, name, start, end
        self.shares: dict[int, float] = {}
        self.total = 0.0

    def part(self, number: int, count: int) -> Progress:
        def update(share: float) -> None:
            if self.report is not None:
                self.total += share - self.shares.get(number, 0.0)
                self.shares[number] = share
                self.report(self.name, self.start + (self.end - self.start) * self.total / count)

        return update
