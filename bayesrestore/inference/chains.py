"""A set of chains that advance together and record what they draw."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Mover, is_tensor, moved, namespace, to_host
from bayesrestore.errors import DivergenceError
from bayesrestore.inference.diagnostics import Diagnostics, diagnose, worst
from bayesrestore.inference.summaries import Histograms, Moments, Trace
from bayesrestore.inference.workers import Workers
from bayesrestore.kernels.summaries import add_moments, count_bins, find_bins
from bayesrestore.solvers.base import Sampler

BINNED_AT_ONCE = 8


@dataclass(frozen=True)
class Subject:
    """What is wanted from a chain's draws."""

    # From a state's x to the float32 array that is summarised.
    view: Callable[[Array], Array] = lambda x: x
    # Groups of flat indices into that array. The slowest group decides when to stop.
    probes: Sequence[NDArray[np.intp]] = ()
    # Sums or other functions of that array, each of which must converge on its own.
    functionals: Callable[[Array], Array] | None = None
    functional_demand: float = 1.0  # their ESS must be this many times the target
    # The potential at a state's x, recorded now and then.
    energy: Callable[[Array], float] | None = None
    samples: int = 0  # how many whole draws to keep
    floor: float | None = None  # the lower end of the support


@dataclass
class Chain:
    state: Any
    rng: np.random.Generator
    probes: Trace
    functionals: Trace
    samples: Trace
    energies: list[float] = field(default_factory=list)


@dataclass
class Chains:
    """Everything that a checkpoint holds."""

    members: list[Chain]
    moments: Moments
    histograms: Histograms | None
    thin: int
    bin_spacing: int = 1  # recorded draws from one histogram entry to the next
    steps: int = 0  # taken by each chain
    burn_in: int = 0
    next_check: int = 0  # the step at which the ESS is next measured
    goal: float = 0.0  # the highest ESS that a block has aimed at

    def advance(
        self,
        sampler: Sampler[Any],
        subject: Subject,
        steps: int,
        workers: Workers,
        on_step: Callable[[], None],
    ) -> None:
        self._move(sampler.to_device)
        if self.histograms is not None:
            self.histograms.make_room(len(self.members) * steps // self.thin // self.bin_spacing)
        probes, lock = moved(np.concatenate(subject.probes), sampler.to_device), threading.Lock()

        def run(chain: Chain) -> Moments:
            recorder = _Recorder(self, chain, subject, probes, lock)
            with np.errstate(all="ignore"):  # a blow-up is reported once, below
                for step in range(self.steps + 1, self.steps + steps + 1):
                    chain.state = sampler.step(chain.state, chain.rng)
                    if step % self.thin == 0:
                        recorder.record(chain.state.x, step // self.thin)
                    workers.raise_if_cancelled()
                    on_step()
            recorder.flush()
            return recorder.moments

        for block in workers.map(run, self.members):
            self.moments.merge(block)
        self.steps += steps
        squares = self.moments.squares
        if not namespace(squares).isfinite(squares).all():
            raise DivergenceError(
                "the chain left the finite numbers. Leave solver.step unset or lower it, and "
                "check that the noise level and the weight are in the input's units."
            )

    def fetch(self) -> None:
        """Bring everything back from the device, where `advance` leaves it, if there is one."""
        self._move(to_host if is_tensor(self.moments.total) else None)

    def _move(self, move: Mover | None) -> None:
        self.moments, self.histograms = moved((self.moments, self.histograms), move)
        for chain in self.members:
            chain.state = moved(chain.state, move)

    def probe_traces(self) -> Array:
        """With axes (chain, draw, probe)."""
        return np.array([chain.probes.rows for chain in self.members])

    def functional_traces(self) -> Array:
        return np.array([chain.functionals.rows for chain in self.members])

    def diagnose(self, subject: Subject) -> Diagnostics:
        edges = np.cumsum([len(group) for group in subject.probes])[:-1]
        return worst([diagnose(group) for group in np.split(self.probe_traces(), edges, axis=2)])


class _Recorder:
    """One chain's share of one block of steps."""

    def __init__(
        self,
        chains: Chains,
        chain: Chain,
        subject: Subject,
        probes: NDArray[np.intp],
        lock: threading.Lock,
    ):
        self.chains, self.chain, self.subject, self.lock = chains, chain, subject, lock
        # Blocks are short, so float32 is precise enough until they are merged.
        self.moments = Moments.about(chains.moments.centre, wide=False)
        self.probes, self.xp, centre = probes, namespace(probes), chains.moments.centre
        self.bins = self.xp.empty(
            (BINNED_AT_ONCE, len(centre)), dtype=self.xp.uint8, device=centre.device
        )
        self.binned = 0

    def record(self, x: Array, number: int) -> None:
        chain, moments, subject = self.chain, self.moments, self.subject
        draw = subject.view(x)
        flat = self.xp.asarray(draw, dtype=self.xp.float32).ravel()
        add_moments(flat, moments.centre, moments.total, moments.squares)
        moments.count += 1
        if chain.probes.is_due():
            chain.probes.add(to_host(flat[self.probes]))
        histograms = self.chains.histograms
        if histograms is None:  # burn-in
            return
        if number % (self.chains.bin_spacing << histograms.halvings) == 0:
            find_bins(flat, histograms.centre, histograms.zoom, self.bins[self.binned])
            self.binned += 1
            if self.binned == BINNED_AT_ONCE:
                self.flush()
        if subject.functionals is not None and chain.functionals.is_due():
            chain.functionals.add(subject.functionals(draw))
        if subject.samples and chain.samples.is_due():
            chain.samples.add(np.array(to_host(draw), np.float32))
        # Ever more rarely, so that a long chain keeps only a few dozen.
        spacing = 8 * self.chains.bin_spacing << max(len(chain.energies) // 8 - 1, 0)
        if subject.energy is not None and number % spacing == 1:
            chain.energies.append(subject.energy(x))

    def flush(self) -> None:
        if self.chains.histograms is None:
            return
        with self.lock:  # counts commute, so the order of the threads does not matter
            count_bins(self.bins[: self.binned], self.chains.histograms.counts)
        self.binned = 0
