"""One study over several sites' files, shared out among MPI ranks or held by one process."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesrestore.applications.common import Run
from bayesrestore.applications.logistic import fit, task
from bayesrestore.applications.logistic.columns import Columns
from bayesrestore.applications.logistic.sites import ADDED_VARIANCE, Order, SiteGibbs, Sites
from bayesrestore.arrays import Array
from bayesrestore.cluster import wait_until
from bayesrestore.errors import InputError
from bayesrestore.files.table_reader import read_table

MOST_FEATURES = 200  # burn-in grows with their number
_EAGER_SECONDS = 2e-4  # about one step
NOT_DIFFERENTIAL = (
    "No row left its site, but this is not differential privacy: the coefficients that sites "
    "send depend on their rows, and can reveal them."
)


class Study:
    """One rank's part. `world` is an MPI communicator, or None for a single process.

    Rank r opens files r, r + ranks, ... Rank 0 is also the centre. Apart from orders and their
    answers, ranks exchange only their column names, once.
    """

    def __init__(
        self, files: Sequence[Path], run: Run, world: Any, say: Callable[[str], None]
    ) -> None:
        self.run, self.world, self.count = run, world, len(files)
        self.rank: int = world.rank if world else 0
        ranks = world.size if world else 1
        self.others = range(1, min(ranks, len(files)))  # spare ranks have nothing to do
        own: dict[int, tuple[Columns, Array]] = {}
        failure = None
        try:
            for number in range(self.rank, len(files), ranks):
                table = read_table(files[number], settings=run.recipe.table)
                columns, features, positive = task.training_rows(table, run)
                own[number] = columns, fit.signed_rows(features, positive)
        except Exception as error:  # the others must hear of it, or they would wait for ever
            failure = error
        names = None if failure else {number: each.names for number, (each, _) in own.items()}
        told: list[Any] = world.allgather(names) if world else [names]
        if failure and not world:
            raise failure
        if failure:  # it can quote a cell, and ranks share the messages that end a job
            say(f"Error: {failure}")
        if None in told:
            raise InputError(f"rank {told.index(None)} could not read its file, and says why.")
        self.names = _common_names({n: it for each in told for n, it in each.items()}, files)
        self.columns = own[0][0] if 0 in own else None
        self.sites = Sites(
            {
                number: rows[:, [0, *(1 + columns.names.index(name) for name in self.names)]]
                for number, (columns, rows) in own.items()
            },
            run.recipe.seed,
        )

    def serve(self) -> None:
        """Answer the centre until it has finished. For every rank but 0."""
        while self.rank in self.others and (order := self._receive(0)) is not None:
            self.world.send(self.sites(order), 0)

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Lets the other ranks go, however rank 0 ends."""
        try:
            yield
        finally:
            for rank in self.others:
                self.world.send(None, rank)

    def fit(self) -> fit.Regression:
        run, size = self.run, len(self.names)
        assert self.columns is not None
        wanted = task.rows_to_predict(run.recipe, self.columns)
        if run.recipe.prior.weight == "auto":
            run.resolve({"prior.weight": 1.0})
            run.remarks.note(
                "Sites share no means or sds, so the weight is 1 in the features' own units. "
                "Give features a spread near 1, in the same way at every site."
            )
        run.resolve({"solver.name": "spa" if run.recipe.solver.name == "spa" else "sgs"})
        rho, alpha = fit.coupling(run.recipe, math.sqrt(ADDED_VARIANCE * self.count))
        penalty = fit.penalty_rows(np.full(size, run.recipe.prior.weight))
        shaped = run.recipe.solver.rho is None
        sampler = SiteGibbs(self._ask, self.count, penalty, rho, alpha, shaped)
        found = run.sample(sampler, fit.subject_of(size + 1), threads=False)
        if not sampler.is_settled:
            run.remarks.warn("Burn-in ended before ρ was tuned, so the intervals may be too wide.")
        run.remarks.note(NOT_DIFFERENTIAL)
        result = fit.regression(found, self.names, run, sites=self.count)
        if wanted:
            task.add_predictions(result, wanted, self.columns, "test")
        return result

    def _ask(self, order: Order) -> dict[int, Array]:
        for rank in self.others:
            self.world.send(order, rank)
        answers = self.sites(order)
        for rank in self.others:
            answers |= self._receive(rank)
        return answers

    def _receive(self, rank: int) -> Any:
        """Spins only briefly: where ranks outnumber cores, spinning would starve the sender."""
        deadline = time.perf_counter() + _EAGER_SECONDS
        while not self.world.iprobe(rank):
            if time.perf_counter() > deadline:
                wait_until(lambda: self.world.iprobe(rank))
        return self.world.recv(source=rank)


def _common_names(names: dict[int, list[str]], files: Sequence[Path]) -> list[str]:
    """The first site's features, which every site must have, in any order."""
    for number, own in sorted(names.items()):
        if odd := sorted(set(own) ^ set(names[0])):
            raise InputError(
                f"{files[number]} and {files[0]} differ in the column {odd[0]!r}. Every site "
                "needs the same features: list them in logistic.features."
            )
    if len(names[0]) > MOST_FEATURES:
        raise InputError(f"{files[0]}: sites can fit at most {MOST_FEATURES} features.")
    return names[0]
