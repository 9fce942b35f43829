"""The elementwise updates of Hamiltonian dynamics, on flat float32 arrays."""

import numpy as np

from bayesrestore.arrays import Array, namespace
from bayesrestore.kernels.jit import kernel
from bayesrestore.kernels.twins import with_twin


def _plain_kick_and_drift(
    position: Array, velocity: Array, gradient: Array, response: Array, kick: float, drift: float
) -> float:
    change = float(kick) * response
    power = (gradient * (2 * velocity - change)).sum()
    velocity -= change
    position += float(drift) * velocity
    return float(-0.5 * kick) * float(power)


@with_twin(_plain_kick_and_drift)
@kernel
def kick_and_drift(
    position: Array,
    velocity: Array,
    gradient: Array,
    response: Array,
    kick: np.float32,
    drift: np.float32,
) -> float:
    """Apply response = mass⁻¹ · gradient, then move. Returns the kinetic energy gained."""
    power = np.float32(0)
    for i in range(position.size):
        old = velocity[i]
        new = old - kick * response[i]
        power += gradient[i] * (old + new)
        velocity[i] = new
        position[i] += drift * new
    return float(-0.5 * kick * power)


def _plain_kick_and_drift_on_springs(
    position: Array,
    velocity: Array,
    gradient: Array,
    mobility: Array,
    spring: Array,
    pull: Array,
    kick: float,
    drift: float,
) -> None:
    velocity += float(kick) * mobility * (pull - spring * position - gradient)
    position += float(drift) * velocity


@with_twin(_plain_kick_and_drift_on_springs)
@kernel
def kick_and_drift_on_springs(
    position: Array,
    velocity: Array,
    gradient: Array,
    mobility: Array,
    spring: Array,
    pull: Array,
    kick: np.float32,
    drift: np.float32,
) -> None:
    """The same for a diagonal mass, with the force `pull - spring * position` added."""
    for i in range(position.size):
        force = pull[i] - spring[i] * position[i] - gradient[i]
        velocity[i] += kick * mobility[i] * force
        position[i] += drift * velocity[i]


def _plain_reflect(position: Array, velocity: Array) -> None:
    velocity[...] = namespace(position).where(position < 0, -velocity, velocity)
    position[...] = abs(position)


@with_twin(_plain_reflect)
@kernel
def reflect(position: Array, velocity: Array) -> None:
    """Bounce off the wall at zero."""
    for i in range(position.size):
        velocity[i] = -velocity[i] if position[i] < 0 else velocity[i]
        position[i] = abs(position[i])
