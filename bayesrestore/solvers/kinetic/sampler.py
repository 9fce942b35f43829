"""Hamiltonian trajectories of random length, with or without a Metropolis test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesrestore.arrays import Array, Mover, copied, moved, namespace, to_host
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.base import Entry, Sampler
from bayesrestore.solvers.device import mover
from bayesrestore.solvers.kinetic.design import LOCAL_OCTAVES, Design
from bayesrestore.solvers.kinetic.dynamics import Particle, PixelDynamics, choose_dynamics
from bayesrestore.solvers.kinetic.softness import Octaves


class Limits(NamedTuple):
    heat: float  # the energy that a trajectory may gain for each degree of freedom
    step: float  # the stiffest modes turn about a radian at step 1; at 2 they are unstable
    shortest: float  # durations of a trajectory
    longest: float
    creep: float  # the potential's drift in a trajectory that counts as steady, in the same units


# Under a convex prior, the sd is high by about as much as the heat.
CONVEX = Limits(heat=0.012, step=1.15, shortest=4.0, longest=200.0, creep=0.0)
# Under long tails heat also roughens the texture, whose level moves only at each new velocity.
# That level can creep up for thousands of steps, and burn-in does not wait for it.
LONG_TAILED = Limits(heat=0.008, step=1.0, shortest=8.0, longest=16.0, creep=0.003)
STEADY_DRIFT = 0.015  # of the potential in a window, for each degree of freedom
STEADY_SOFTNESS = 0.1  # its mean fall in a window, as a logarithm
STEADY_SHORTFALL = 1.7  # of the data's part of the mass
MOST_STEPS = 200  # in a trajectory


@dataclass
class KineticState(Particle):
    steps_left: int = 0
    trajectories: int = 0
    caution: float = 1.0  # shortens this chain's step whenever a trajectory blows up
    origin: Array | None = None  # the position at the launch
    potential: float = math.nan  # there
    last_descent: float = math.inf  # how far the potential moved in burn-in's last trajectory
    launch_kinetic: float = 0.0
    # Sums over the trajectories since the last adaptation:
    watched: int = 0
    heat: float = 0.0
    descent: float = 0.0
    acceptance: float = 0.0
    energies: Array | None = None  # of the prior's force, by octave


class Kinetic(Sampler[KineticState]):
    """Unadjusted Hamiltonian dynamics, in which every step is a draw.

    Velocities are renewed half-way between two kicks, as in BAOAB (Leimkuhler and Matthews, 2013).
    The points where the force is evaluated then have exactly the right law on a Gaussian, at any
    stable step. What bias is left is heat from the rest of the energy, which burn-in measures and
    holds down.

    With `to_device`, the chains run there. The mass is still designed in NumPy.
    """

    thin: ClassVar[int] = 2
    patience: ClassVar[int] = 1000
    always_watches: ClassVar[bool] = False

    def __init__(
        self, posterior: Posterior, step: float | None = None, to_device: Mover | None = None
    ) -> None:
        self.to_device, self.size = to_device, posterior.start.size
        self.design = Design(posterior)
        build = PixelDynamics if self.design.is_lavish else choose_dynamics
        self.dynamics = moved(build(posterior, self.design.mobility()), to_device)
        self.posterior = self.dynamics.posterior
        self.softness: Array | None = None
        self._power = self.design.power  # with the softness, what the mobility was built from
        self.loose_share = self.design.loose_share()
        self.step_is_fixed = step is not None
        self.step_size = step or 1.0
        self.limits = LONG_TAILED if self.design.is_lavish else CONVEX
        self.longest_step, self.duration = self.limits.step, self.limits.shortest
        self.watching = self._is_fresh = True

    def init(self) -> KineticState:
        position = self.dynamics.coordinates(self.posterior.start)
        return KineticState(
            copied(self.posterior.start), position, namespace(position).zeros_like(position)
        )

    def take_over(self, other: "Kinetic", state: KineticState) -> KineticState:
        """Go on from a chain on a nearby posterior, with the tuning that it had reached."""
        self.step_size, self.longest_step = other.step_size, other.longest_step
        self.duration = other.duration
        self._set_mass(other.softness, self.design.power)
        position = self.dynamics.coordinates(state.x)
        return KineticState(
            state.x, position, np.zeros_like(position), trajectories=state.trajectories
        )

    def step(self, state: KineticState, rng: np.random.Generator) -> KineticState:
        if state.steps_left == 0:
            self._launch(state, rng)
        self._advance(state)
        size = self.size
        slack = 8 * math.sqrt(size) + size / 10 + 20
        if not self.watching:
            # A rare step into a very stiff place, such as under a bright pixel, flings it far away.
            if not state.work < slack + 3 * state.last_descent:
                self._back_off(state, 0.85)
                state.last_descent = 1.5 * state.last_descent + 10  # in case it is truly falling
        elif state.steps_left == 0:
            before = state.potential
            heat, tolerable = self._land(state), size + 10 + abs(before) / 2
            if self.design.follows:  # what is flung there stays rough for a long time
                tolerable = slack + max(before - state.potential, 0) / 2
            if not heat < tolerable:
                self._back_off(state, 0.5)
            self._measure_softness(state)
        return state

    def adapt(self, states: Sequence[KineticState], correlation_time: float) -> bool:
        caution = min(state.caution for state in states)
        watched = sum(state.watched for state in states)
        for state in states:
            if state.steps_left and self.design.follows:  # it may be on its way to blow up
                self._return_to_origin(state)
                state.steps_left = 0
        old_softness, old_mobility = self.softness, self.dynamics.mobility
        shortfall = self._redesign(states, watched if caution == 1 else 0)
        # A blow-up that the heavier mass accounts for is no reason to shorten the step.
        factor, drifting, size = min(caution * shortfall, 1), False, self.size
        if caution == 1 and watched:
            drift = abs(sum(state.descent for state in states)) / len(states)
            allowed = max(STEADY_DRIFT, self.limits.creep * watched / len(states))
            drifting = drift > allowed * size + 4 * math.sqrt(size)
            # A chain that is still falling from its start is hot at any step.
            factor = self._step_factor(states, watched) if drift < 2 * size + 10 else 1.0
        old_step, old_duration = self.step_size, self.duration
        # Under a link, the first trajectories meet stiff places that later draws do not.
        is_first = self.design.follows and self._is_fresh
        self._is_fresh = False
        if caution < 1 and factor < 1 and not is_first:
            self.longest_step = min(1.3 * factor * old_step, self.longest_step)
        if not self.step_is_fixed:
            self.step_size = min(self.step_size * factor, self.longest_step)
        if not drifting:
            # Diffusive modes speed up in proportion to the duration, and variances slow down.
            balanced = math.sqrt(self.duration * self._in_time(correlation_time, old_step))
            self.duration = min(max(balanced, self.duration), self.limits.longest)
        for state in states:
            if state.steps_left and (
                self.step_size != old_step or self.dynamics.mobility is not old_mobility
            ):
                # End the trajectory half-way between two kicks, as every trajectory ends.
                self.dynamics.drift(state, -old_step * state.caution / 2)
                state.steps_left, state.potential = 0, math.nan
            state.caution, state.watched, state.energies = 1.0, 0, None
            state.heat = state.descent = state.acceptance = 0.0
        steady = self.step_size > 0.85 * old_step and self.duration < 1.3 * old_duration
        if self.softness is not None:
            drop = (1 if old_softness is None else old_softness) / self.softness
            steady &= float(np.log(drop[:LOCAL_OCTAVES]).mean()) < STEADY_SOFTNESS
        return steady and not drifting and caution == 1 and shortfall < STEADY_SHORTFALL

    @property
    def tuning(self) -> dict[str, Any]:
        mass = {"softness": self.softness, "power": self.design.power}
        return {"step": self.step_size, "duration": self.duration} | mass

    def freeze(self, tuning: dict[str, Any]) -> None:
        self.step_size, self.duration = float(tuning["step"]), float(tuning["duration"])
        self.watching = self.always_watches
        self._set_mass(tuning["softness"], tuning.get("power", self.design.power))

    def report(self, states: Sequence[KineticState]) -> dict[str, Any]:
        return {"step": self.step_size, "trajectory_steps": self.duration / self.step_size}

    @cached_property
    def _octaves(self) -> Octaves:
        return moved(self.design.octaves, self.to_device)

    def _measure_softness(self, state: KineticState) -> None:
        if self.design.is_lavish and state.pull is not None:
            force = self.dynamics.mobility.to_own_colours(state.pull)
            energies = self._octaves.energies(force)
            state.energies = energies if state.energies is None else state.energies + energies

    def _redesign(self, states: Sequence[KineticState], watched: int) -> float:
        """Fit the mass to the last window. Returns how many times too light the data's part was."""
        softness = self.softness
        measured = [state.energies for state in states if state.energies is not None]
        if measured and watched:
            energies = to_host(sum(measured[1:], measured[0]) / watched)
            softness = self.design.octaves.softness(energies, softness)
        shortfall = self.design.follow(to_host(states[0].x), softness) if self.design.follows else 1
        self._set_mass(softness, self.design.power)
        return shortfall

    def _set_mass(self, softness: Array | None, power: Array) -> None:
        if softness is not self.softness or power is not self._power:
            self.softness, self._power, self.design.power = softness, power, power
            self.dynamics.mobility = moved(self.design.mobility(softness), self.to_device)

    def _step_factor(self, states: Sequence[KineticState], watched: int) -> float:
        heat = sum(state.heat for state in states) / watched
        descent = sum(abs(state.descent) for state in states) / watched
        size = self.size
        # Gaussian modes trade energy with the integrator too, but give it all back.
        doubt = self.step_size**2 * (0.2 * math.sqrt(size / watched) + 0.4 * descent)
        target = self.limits.heat * size * self.loose_share
        if heat - doubt > target:
            return max(target / (heat - doubt), 0.05) ** (1 / 3)
        return min(max(target / max(heat + doubt, 1e-9), 1), 2) ** (1 / 3)

    def _in_time(self, steps: float, step_size: float) -> float:
        """The duration that would suit this correlation time."""
        return steps * step_size / 1.4

    def _launch(self, state: KineticState, rng: np.random.Generator) -> None:
        step = self.step_size * state.caution
        # Short first trajectories shed the energy of a poor start, half of it each.
        duration = min(self.duration / step, MOST_STEPS, 2 + state.trajectories)
        duration *= rng.uniform(0.7, 1.3)
        state.steps_left = max(round(duration), 1)
        state.trajectories += 1
        state.origin = copied(state.position)
        if self.watching and math.isnan(state.potential):
            state.potential = self.posterior.value(self.dynamics.pixels(state.position))
        self.dynamics.launch(state, step / 2, rng)
        if self.watching:
            state.launch_kinetic = self.dynamics.kinetic_energy(state)

    def _advance(self, state: KineticState) -> None:
        step = self.step_size * state.caution
        state.steps_left -= 1
        self.dynamics.advance(state, step, step if state.steps_left else step / 2)

    def _land(self, state: KineticState) -> float:
        """The total energy that the trajectory gained; NaN or infinite if it blew up."""
        potential = self.posterior.value(self.dynamics.pixels(state.position))
        kinetic = self.dynamics.kinetic_energy(state) - state.launch_kinetic
        change = potential - state.potential + kinetic
        state.watched += 1
        state.heat += change
        state.descent += state.potential - potential
        state.last_descent = abs(state.potential - potential) if math.isfinite(change) else 0.0
        state.potential = potential
        return change

    def _back_off(self, state: KineticState, factor: float) -> None:
        if not self.step_is_fixed:
            self._return_to_origin(state)
            state.steps_left, state.caution = 0, state.caution * factor

    def _return_to_origin(self, state: KineticState) -> None:
        assert state.origin is not None
        state.position, state.potential = state.origin, math.nan
        state.x = self.dynamics.pixels(state.position)


class ExactKinetic(Kinetic):
    """The same with a Metropolis test, which removes all bias. One step is a whole trajectory.

    The test sees the energy error of all pixels together, so the step shrinks as the image grows.
    """

    thin: ClassVar[int] = 1
    always_watches: ClassVar[bool] = True
    TARGET_ACCEPTANCE = 0.7
    UNTESTED = 20  # a smooth start lies so far from the typical draw that it would never be left

    def step(self, state: KineticState, rng: np.random.Generator) -> KineticState:
        self._launch(state, rng)
        while state.steps_left:
            self._advance(state)
        before, descent = state.potential, state.descent
        change = self._land(state)
        chance = math.exp(-max(change, 0)) if math.isfinite(change) else 0.0
        state.acceptance += chance
        exempt = state.trajectories <= self.UNTESTED and change < self.size
        if rng.random() < chance or exempt:
            state.x = self.dynamics.pixels(state.position)
        else:
            self._return_to_origin(state)
            state.potential, state.descent = before, descent
        return state

    def report(self, states: Sequence[KineticState]) -> dict[str, Any]:
        watched = sum(state.watched for state in states)
        acceptance = sum(state.acceptance for state in states) / max(watched, 1)
        return super().report(states) | {"acceptance": acceptance}

    def _step_factor(self, states: Sequence[KineticState], watched: int) -> float:
        acceptance = sum(state.acceptance for state in states) / watched
        if acceptance < 0.1:
            return 0.5
        return min(math.log(self.TARGET_ACCEPTANCE) / math.log(min(acceptance, 0.95)), 2) ** 0.5

    def _in_time(self, steps: float, step_size: float) -> float:
        # Rejections, not short trajectories, explain the first few steps of correlation.
        return steps / 8 * self.duration


def _build(posterior: Posterior, recipe: Recipe, scale: float) -> Kinetic:
    kind = ExactKinetic if recipe.solver.metropolis else Kinetic
    return kind(posterior, recipe.solver.step, mover(recipe))


ENTRIES = {"kinetic": Entry(_build)}
