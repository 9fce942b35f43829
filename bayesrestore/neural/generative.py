"""What the VAE and the flow share: principal components, and a face for NumPy."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from bayesrestore.arrays import Array, Shape


class Network(nn.Module, ABC):
    """Makes images, in the units that it was trained in, from standard normal codes.

    The nonlinear part sees only the leading principal components. Its size and its training time
    then hardly depend on the size of the images.
    """

    kind: ClassVar[str]
    most_components: ClassVar[int]
    default_steps: ClassVar[int]

    mean: Tensor
    basis: Tensor  # (component, value), orthonormal
    sds: Tensor  # of the components
    rest: Tensor  # the sd of each value about what the network can make
    peaks: Tensor  # the least and the greatest of the training images' largest magnitudes

    def __init__(self, shape: Shape, components: int) -> None:
        super().__init__()
        self.shape, values = shape, math.prod(shape)
        sizes = {"mean": (values,), "basis": (components, values), "sds": (components,)}
        for name, size in (sizes | {"rest": (), "peaks": (2,)}).items():
            self.register_buffer(name, torch.zeros(size))

    @abstractmethod
    def forward(self, codes: Tensor) -> Tensor:
        """Flat images."""

    @abstractmethod
    def codes_of(self, images: Tensor) -> Tensor:
        """The likeliest codes of flat images."""

    @abstractmethod
    def loss(self, components: Tensor, outside: Tensor) -> Tensor:
        """The training loss, from each image's components and its squared norm beyond them."""

    def calibrate(self, held_out: Tensor) -> None:
        """Finish training with images that it has not seen."""

    @property
    @abstractmethod
    def code_size(self) -> int: ...

    @property
    def spread(self) -> float:
        """The sd of an image about the one that its code makes."""
        return 0.0

    @property
    def peak_range(self) -> tuple[float, float]:
        return float(self.peaks[0]), float(self.peaks[1])

    def components(self, images: Tensor) -> Tensor:
        return (images - self.mean) @ self.basis.T

    @torch.no_grad()
    def generate(self, codes: Array) -> Array:
        return self(as_tensor(codes)).numpy().reshape(-1, *self.shape)

    @torch.no_grad()
    def encode(self, image: Array) -> Array:
        return self.codes_of(as_tensor(image).reshape(1, -1)).numpy()[0].astype(float)

    @torch.enable_grad()
    def linearise(self, code: Array) -> tuple[Array, Callable[[Array], Array]]:
        """One code's image, and the transposed Jacobian there, which can be applied once."""
        leaf = as_tensor(code)[None].requires_grad_()
        image = self(leaf)

        def pull_back(gradient: Array) -> Array:
            (pulled,) = torch.autograd.grad(image, leaf, as_tensor(gradient).reshape(1, -1))
            return pulled.numpy()[0].astype(float)

        return image.detach().numpy().reshape(self.shape), pull_back


Kind = TypeVar("Kind", bound=Network)


def as_tensor(array: Array) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32))
