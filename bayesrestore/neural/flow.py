"""A small normalising flow: affine couplings (Dinh et al., 2017) on principal components."""

from typing import Any, ClassVar

import torch
import zuko
from torch import Tensor, nn

from bayesrestore.arrays import Array, Shape
from bayesrestore.neural.generative import Network, as_tensor

BENT = 16  # components that the couplings act on; the others stay Gaussian
COUPLINGS = 4
FEW = 3  # components, on which affine maps can do little; splines take over (Durkan et al., 2019)
WIDTH = 96
JITTER = 0.15  # in sd of the last bent component: keeps the flow from collapsing onto a surface


class Flow(Network):
    """A bijection between images and codes of the same size."""

    kind: ClassVar[str] = "flow"
    most_components: ClassVar[int] = 256
    default_steps: ClassVar[int] = 2000

    def __init__(self, shape: Shape, components: int) -> None:
        super().__init__(shape, components)
        self.bent = min(BENT, components)
        sizes: dict[str, Any] = {"hidden_features": (WIDTH, WIDTH), "activation": nn.SiLU}
        self.couplings: zuko.flows.Flow = (
            zuko.flows.NICE(self.bent, transforms=COUPLINGS, **sizes)
            if self.bent > FEW
            else zuko.flows.NSF(self.bent, transforms=2, **sizes)
        )

    @property
    def code_size(self) -> int:
        return len(self.mean)

    def forward(self, codes: Tensor) -> Tensor:
        along = codes @ self.basis.T
        bent = self.couplings.transform().inv(along[:, : self.bent])
        components = torch.cat([bent, along[:, self.bent :]], 1) * self.sds
        return self.mean + self.rest * codes + (components - self.rest * along) @ self.basis

    def codes_of(self, images: Tensor) -> Tensor:
        components = self.components(images)
        scaled = components / self.sds
        straight = self.couplings.transform()(scaled[:, : self.bent])
        along = torch.cat([straight, scaled[:, self.bent :]], 1)
        return (images - self.mean) / self.rest + (along - components / self.rest) @ self.basis

    def loss(self, components: Tensor, outside: Tensor) -> Tensor:
        leading, sds = components[:, : self.bent], self.sds[: self.bent]
        if len(self.sds) > self.bent:
            leading = leading + JITTER * sds[-1] * torch.randn_like(leading)
        return -self.couplings().log_prob(leading / sds).mean()

    @torch.enable_grad()
    def log_stretch(self, leading: Array) -> tuple[Array, Array]:
        """log |det J| less a constant, and its gradient, from codes' `bent` leading components."""
        leaf = as_tensor(leading).requires_grad_()
        transform = self.couplings.transform()
        stretch = -transform.call_and_ladj(transform.inv(leaf))[1]
        (gradient,) = torch.autograd.grad(stretch.sum(), leaf)
        return stretch.detach().numpy().astype(float), gradient.numpy().astype(float)

    def with_leading(self, codes: Array, leading: Array) -> Array:
        """The codes with their `bent` leading components replaced."""
        basis = self.basis[: self.bent].numpy()
        return codes + (leading - codes @ basis.T) @ basis
