"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

On a small network it needs several times fewer steps than Adam, at little cost for each.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY, REFRESH = 0.95, 0.99, 20


def _rotate(tensor: Tensor, bases: Iterable[Tensor]) -> Tensor:
    # Each product moves the first axis to the end, so the axes come back in their order.
    for basis in bases:
        tensor = torch.tensordot(tensor, basis, dims=([0], [0]))
    return tensor


class _State:
    def __init__(self, gradient: Tensor) -> None:
        self.mean = torch.zeros(gradient.shape)
        self.square = torch.zeros(gradient.shape)
        sides = gradient.shape if gradient.ndim > 2 else ()
        self.covariances = [torch.zeros(side, side) for side in sides]
        self.bases = [torch.eye(side) for side in sides]

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.square.lerp_(_rotate(gradient, self.bases).square(), 1 - MEMORY)
        spread = (self.square / (1 - MEMORY**step)).sqrt_().add_(1e-10)
        scaled = _rotate(self.mean, self.bases) / spread
        direction = _rotate(scaled, (basis.T for basis in self.bases)) / (1 - MOMENTUM**step)
        if step % 2 == 0:
            self._update_bases(gradient, step)
        return direction

    def _update_bases(self, gradient: Tensor, step: int) -> None:
        for axis, covariance in enumerate(self.covariances):
            rows = gradient.movedim(axis, 0).flatten(1)
            covariance.lerp_(rows @ rows.T, 2 * (1 - MEMORY))
            if step % REFRESH == 0:
                basis = torch.linalg.eigh(covariance.double()).eigenvectors.float()
                overlap = (self.bases[axis].T @ basis).square()
                self.square = (self.square.movedim(axis, -1) @ overlap).movedim(-1, axis)
                self.bases[axis] = basis


class Soap:
    def __init__(self, parameters: Iterable[Tensor], decay: float = 0.01) -> None:
        self.states = [(weight, _State(_folded(weight))) for weight in parameters]
        self.decay = decay
        self.steps = 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self.steps += 1
        for weight, state in self.states:
            direction = state.direction(_folded(weight.grad), self.steps)
            weight.mul_(1 - rate * self.decay).sub_(direction.reshape(weight.shape), alpha=rate)
            weight.grad = None


def _folded(tensor: Tensor) -> Tensor:
    """A convolution's weights as (outputs, inputs, taps)."""
    return tensor.flatten(2).contiguous() if tensor.ndim > 2 else tensor
