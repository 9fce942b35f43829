"""Fit a VAE or a flow to a set of images."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor

from bayesrestore.arrays import Array
from bayesrestore.neural.generative import Kind, Network, as_tensor

HELD_OUT = 0.1
BATCH = 128
LEARNING_RATE = 4e-3
CHECK_EVERY = 100
PATIENCE = 10  # checks without a better held-out loss
FINEST = 3e-3  # of the values' sd: no direction is taken as more certain than this


def fit(
    kind: type[Kind],
    images: Array,
    seed: int = 0,
    steps: int | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Kind:
    """`images` is (image, colour, *space). A tenth is held out, to stop and to calibrate by."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        flat = as_tensor(images).flatten(1)[torch.randperm(len(images))]
        held_out, training = flat.tensor_split([math.ceil(HELD_OUT * len(flat))])
        network = kind(
            images.shape[1:], min(kind.most_components, len(training) // 2, flat.shape[1])
        )
        _find_components(network, training, held_out)
        _descend(network, training, held_out, steps or kind.default_steps, progress)
    network.requires_grad_(False).calibrate(held_out)
    return network


def _find_components(network: Network, training: Tensor, held_out: Tensor) -> None:
    count, network.mean = len(network.sds), training.mean(0)
    centred = training - network.mean
    _, singular, vectors = torch.svd_lowrank(centred, min(count + 16, *centred.shape), niter=4)
    network.basis = vectors[:, :count].T.contiguous()
    others = max(centred.shape[1] - count, 1)
    rest = (_split(network, held_out)[1].mean() / others).sqrt()
    network.rest = rest.clamp(min=FINEST * centred.std())
    network.sds = (singular[:count] / len(centred) ** 0.5).clamp(min=network.rest)
    network.peaks = torch.stack(training.abs().amax(1).aminmax())


def _split(network: Network, images: Tensor) -> tuple[Tensor, Tensor]:
    components = network.components(images)
    return components, (images - network.mean - components @ network.basis).square().sum(1)


def _descend(
    network: Network,
    training: Tensor,
    held_out: Tensor,
    steps: int,
    progress: Callable[[float], None],
) -> None:
    """Adam, leaving the network where its held-out loss was lowest."""
    (components, outside), unseen = _split(network, training), _split(network, held_out)
    optimiser = torch.optim.AdamW(
        network.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True
    )
    lowest, best, waited = math.inf, copy.deepcopy(network.state_dict()), 0
    for step in range(1, steps + 1):
        rate = LEARNING_RATE * min(step / 50, 1, 1.5 * (1 - (step - 1) / steps))
        optimiser.param_groups[0]["lr"] = rate
        batch = torch.randint(len(components), (BATCH,))
        optimiser.zero_grad()
        network.loss(components[batch], outside[batch]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10.0, foreach=True)
        optimiser.step()
        if step % CHECK_EVERY == 0 or step == steps:
            with torch.no_grad():
                loss = float(network.loss(*unseen))
            waited += 1
            if loss < lowest:
                lowest, best, waited = loss, copy.deepcopy(network.state_dict()), 0
            if waited == PATIENCE:
                break
            progress(step / steps)
    network.load_state_dict(best)
    network.zero_grad()
