"""The elementwise updates of Hamiltonian dynamics, on flat float32 arrays."""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel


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


@kernel
def reflect(position: Array, velocity: Array) -> None:
    """Bounce off the wall at zero."""
    for i in range(position.size):
        velocity[i] = -velocity[i] if position[i] < 0 else velocity[i]
        position[i] = abs(position[i])
