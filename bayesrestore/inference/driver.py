"""The one loop that runs every sampler: burn in, sample until accurate enough, summarise."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesrestore.arrays import Array, to_host
from bayesrestore.inference.chains import Chain, Chains, Subject
from bayesrestore.inference.checkpoint import Checkpoint
from bayesrestore.inference.diagnostics import UNKNOWN, Diagnostics, diagnose
from bayesrestore.inference.summaries import Histograms, Moments, Trace
from bayesrestore.inference.workers import Workers
from bayesrestore.solvers.base import Findings, Sampler

DEFAULT_ESS = 68
DEFAULT_CHAINS = 4
LINEAGES = 2  # chains that burn in; the others start as their copies
FIRST_WINDOW, PATIENT_WINDOW = 16, 800
TRACE_LENGTH = 2048
HOPELESS_SHARE = 0.25  # of the target, if the ESS went on growing as it has until the cap
LONGEST_BLOCK = 2000  # steps of each chain between two checks
LONGEST_SLICE = 64  # and between two chances to save

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Plan:
    """How long to run. `iterations` counts the kept steps of all chains, and overrides `ess`."""

    key: tuple[int, ...] = (0,)  # the seed, then whatever tells this run from its siblings
    level: float = 0.9
    other_levels: tuple[float, ...] = ()
    ess: float = DEFAULT_ESS
    iterations: int | None = None
    burn_in: int | None = None
    max_iterations: int | None = None
    chains: int = DEFAULT_CHAINS


@dataclass(frozen=True)
class Summary:
    """Maps have the shape of the subject's view."""

    mean: Array
    std: Array
    lower: Array
    upper: Array
    bands: dict[float, tuple[Array, Array]]  # the bounds at each of the other levels
    diagnostics: Diagnostics
    converged: bool
    iterations: int
    burn_in: int  # steps of each chain
    traces: Array  # (chain, draw, probe)
    trace_spacing: int  # steps from one of those draws to the next
    functionals: Array | None  # (draw, functional)
    energies: Array
    samples: Array | None
    last: Array  # one draw
    details: dict[str, Any]  # the sampler's own
    findings: Findings | None


def stream(*key: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(key[0], spawn_key=key[1:])))


def sample(
    sampler: Sampler[Any],
    subject: Subject,
    plan: Plan,
    workers: Workers | None = None,
    progress: Progress = lambda done: None,
    checkpoint: Checkpoint | None = None,
) -> Summary:
    """Every decision is taken at a fixed step from the draws alone, so a run replays exactly."""
    workers = workers or Workers()
    limit = plan.iterations or plan.max_iterations or math.ceil(sampler.patience * plan.ess)
    count = max(min(plan.chains, limit // 8), 1)
    length = -(-limit // count)
    meter = _Meter(progress, expected=plan.iterations or 25 * plan.ess)
    first = sampler.init()
    shape = subject.view(first.x).shape

    chains = checkpoint.load(sampler, type(first)) if checkpoint else None
    if chains is None:
        warm, time = _burn_in(sampler, first, subject, plan, limit, workers, meter)
        usual = -(-math.ceil(sampler.patience * DEFAULT_ESS) // count)
        chains = _fork(warm, sampler, subject, plan, count, min(length, usual), time)
        del warm
    del first
    meter.start_sampling(chains.steps * count)
    while True:
        while steps := min(chains.next_check - chains.steps, LONGEST_SLICE):
            chains.advance(sampler, subject, steps, workers, meter.tick)
            if checkpoint:
                checkpoint.save_if_due(chains, sampler)
        found, worth = _assess(chains, subject, plan)
        worth = sampler.agree(worth)
        # Blocks aim at the rungs below the target first, so runs to different targets start alike.
        rung = _rung_above(worth)
        is_uncut = chains.steps < length and (plan.burn_in or chains.burn_in < limit // 4)
        if checkpoint and is_uncut and plan.ess < rung and _is_rung(chains.goal):
            checkpoint.keep(chains, sampler)
        if chains.steps >= length or (plan.iterations is None and worth >= plan.ess):
            break
        # Waiting for the cap is of no use to a chain that is this far behind.
        is_late = not (plan.iterations or plan.max_iterations) and 4 * chains.steps > length
        if is_late and worth * length < HOPELESS_SHARE * plan.ess * chains.steps:
            break
        aim = plan if plan.iterations else replace(plan, ess=min(plan.ess, rung))
        _raise_goal(chains, aim)
        chains.next_check = min(chains.steps + _next_block(chains, worth, aim, length), length)
        if plan.iterations is None and chains.steps:
            meter.expected = min(chains.steps * count * plan.ess / worth, limit)
    converged = worth >= (plan.ess if plan.iterations is None else min(plan.ess, DEFAULT_ESS / 2))
    return _summarise(chains, sampler, subject, plan, shape, found, converged)


class _Meter:
    """Turns steps into the share of the run that is done."""

    def __init__(self, progress: Progress, expected: float) -> None:
        self.progress, self.expected = progress, expected
        self.steps, self.burned = 0, math.inf

    def start_sampling(self, resumed: int) -> None:
        self.burned = self.steps
        self.steps += resumed

    def tick(self) -> None:
        self.steps += 1
        if self.steps % 8 == 0:
            total = min(self.burned, self.steps) + self.expected
            self.progress(min(self.steps / total, 0.99))


def _burn_in(
    sampler: Sampler[Any],
    first: Any,
    subject: Subject,
    plan: Plan,
    limit: int,
    workers: Workers,
    meter: _Meter,
) -> tuple[Chains, float]:
    """Run windows of growing length until one is long enough to forget where it began.

    Returns the last window and its correlation time, in steps.
    """
    states = [first, copy.deepcopy(first)][: min(LINEAGES, plan.chains)]
    rngs = [stream(*plan.key, 0, lineage) for lineage in range(len(states))]
    done, time = 0, 1.0
    longest = 0 if sampler.is_independent else limit // 4
    for window in _windows(longest if plan.burn_in is None else plan.burn_in):
        centre = np.array(to_host(subject.view(states[0].x)), np.float32).reshape(-1)
        members = [_chain(state, rng, 256, 0) for state, rng in zip(states, rngs, strict=True)]
        chains = Chains(members, Moments.about(centre), None, _thin(sampler, window))
        chains.advance(sampler, subject, window, workers, meter.tick)
        states = [chain.state for chain in members]
        done += window
        time = window * len(states) / sampler.agree(chains.diagnose(subject).ess_mean)
        # A tuning that still wanders after so long is only following noise.
        settled = sampler.adapt(states, time) or window > max(PATIENT_WINDOW, 50 * time)
        if plan.burn_in is None and settled and window > 2 * FIRST_WINDOW and window >= 4 * time:
            break
    sampler.freeze(sampler.tuning)
    chains.burn_in = done
    chains.fetch()
    return chains, time


def _windows(total: int) -> Iterator[int]:
    """Lengths that grow by half and sum to `total`, or to 2 so that there is a spread to go by."""
    window, left = FIRST_WINDOW, max(total, 2)
    while left >= 2.5 * window:
        yield window
        left -= window
        window = window * 3 // 4 * 2
    yield left


def _fork(
    warm: Chains,
    sampler: Sampler[Any],
    subject: Subject,
    plan: Plan,
    count: int,
    length: int,
    time: float,
) -> Chains:
    states = [chain.state for chain in warm.members]
    states += [copy.deepcopy(states[i % len(states)]) for i in range(len(states), count)]
    kept = 2 * math.ceil(subject.samples / count) + 2
    members = [_chain(states[i], stream(*plan.key, 1, i), TRACE_LENGTH, kept) for i in range(count)]
    centre, thin = warm.moments.mean.astype(np.float32), _thin(sampler, length)
    # A window sees too little of a slow pixel's range, so lean towards a wide histogram.
    histograms = Histograms.around(centre, 1.2 * warm.moments.std)
    spacing = max(min(round(time / thin / 3), length // thin // 64), 1)
    return Chains(members, Moments.about(centre), histograms, thin, spacing, 0, warm.burn_in)


def _chain(state: Any, rng: np.random.Generator, capacity: int, samples: int) -> Chain:
    return Chain(state, rng, Trace(capacity), Trace(capacity), Trace(samples))


def _thin(sampler: Sampler[Any], steps: int) -> int:
    return sampler.thin if steps >= 8 * sampler.thin else 1


def _assess(chains: Chains, subject: Subject, plan: Plan) -> tuple[Diagnostics, float]:
    """The pixels' diagnostics, and the ESS that counts towards the target."""
    if chains.steps == 0:
        return UNKNOWN, 1.0
    found = chains.diagnose(subject).discounted(len(chains.members))
    if subject.functionals is None:
        return found, found.ess
    traces = chains.functional_traces()
    # Each is judged alone, so its ESS is noisy: the lowest of many would only measure luck.
    alone = [diagnose(traces[..., i : i + 1]) for i in range(min(traces.shape[-1], 200))]
    moving = [each.ess for each in alone if each is not UNKNOWN] or [found.ess]
    return found, min(found.ess, float(np.quantile(moving, 0.1)) / subject.functional_demand)


def _rung_above(ess: float) -> float:
    """The rungs are the default ESS and its doubles."""
    rung = float(DEFAULT_ESS)
    while rung <= ess:
        rung *= 2
    return rung


def _is_rung(ess: float) -> bool:
    return ess == _rung_above(ess / 2)


def _raise_goal(chains: Chains, aim: Plan) -> None:
    chains.goal = max(chains.goal, aim.ess)
    capacity = max(TRACE_LENGTH, 8 * math.ceil(chains.goal / len(chains.members)))
    for chain in chains.members:
        chain.probes.capacity = chain.functionals.capacity = capacity


def _next_block(chains: Chains, worth: float, plan: Plan, length: int) -> int:
    if plan.iterations is not None:
        wanted = float(length)
    elif chains.steps == 0:
        wanted = min(max(chains.burn_in, 32), 100)
    else:
        # Early estimates of the ESS are hopeful, so there is little danger of overshooting.
        wanted = max(min(1.02 * plan.ess / worth - 1, 4), 0.05) * chains.steps
    return min(math.ceil(wanted / chains.thin) * chains.thin, LONGEST_BLOCK)


def _summarise(
    chains: Chains,
    sampler: Sampler[Any],
    subject: Subject,
    plan: Plan,
    shape: tuple[int, ...],
    found: Diagnostics,
    converged: bool,
) -> Summary:
    chains.fetch()
    members = chains.members
    states = [chain.state for chain in members]
    mean, std = chains.moments.mean, chains.moments.std
    findings = sampler.findings(states, plan.level)

    def bounds(level: float) -> tuple[Array, Array]:
        if own := (findings if level == plan.level else sampler.findings(states, level)):
            # A rare spike lifts a pixel's mean above its quantiles.
            middle = mean.reshape(shape)
            return np.minimum(own.bounds[0], middle), np.maximum(own.bounds[1], middle)
        assert chains.histograms is not None
        lower, upper = (
            chains.histograms.quantile(share, mean, std, subject.floor).reshape(shape)
            for share in ((1 - level) / 2, (1 + level) / 2)
        )
        return np.minimum(lower, upper), np.maximum(lower, upper)

    lower, upper = bounds(plan.level)
    samples = functionals = None
    if subject.samples:
        draws = [row for chain in members for row in chain.samples.rows]
        picks = np.linspace(0, len(draws) - 1, min(subject.samples, len(draws))).round()
        samples = np.array([draws[int(pick)] for pick in picks])
    if subject.functionals is not None:
        functionals = np.concatenate(chains.functional_traces())
    return Summary(
        mean=mean.reshape(shape),
        std=std.reshape(shape),
        lower=lower,
        upper=upper,
        bands={level: bounds(level) for level in plan.other_levels},
        diagnostics=found,
        converged=converged,
        iterations=chains.steps * len(members),
        burn_in=chains.burn_in,
        traces=chains.probe_traces(),
        trace_spacing=chains.thin * members[0].probes.spacing,
        functionals=functionals,
        energies=np.array([energy for chain in members for energy in chain.energies]),
        samples=samples,
        last=subject.view(members[0].state.x),
        details=sampler.report(states),
        findings=findings,
    )
