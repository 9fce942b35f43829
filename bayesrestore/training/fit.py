"""Maximum likelihood for the learned prior, by persistent chains and natural gradients.

Each clean patch x is blurred and noised into y, and a chain draws x′ from p(· | y). The gradient
of −log p(x | y) with respect to the weights is then that of E(x) − E(x′). Conditioning on y keeps
the chains short, and spends the model on what restoration has to infer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayesrestore.arrays import Array, Shape
from bayesrestore.model.priors.experts_network import Level, Network, energy, traces
from bayesrestore.training.chains import (
    PATCHES,
    Chain,
    Generator,
    advance,
    floor_noise,
    new_chain,
    ripples,
)
from bayesrestore.training.parameters import Parameters

BATCH = 6
BATCHES = 3  # take turns
LIFETIME = 16  # updates that a chain serves, on average
LONGEST_STEP = 1.05
TOO_HOT = 1.3  # such a chain is unstable, and would teach the prior to be stiffer still
FIRST_RATE, RATE = 0.08, 0.03
DAMPING = 1.5
# The noise floor alone may raise an expert's argument from 1 to about this much.
FLOOR_LOAD, FLOOR_PENALTY = 2.0, 30.0
# The most curvature at a flat image, in any octave, in units of the floor's precision.
STIFFEST = 2.0


class Update(NamedTuple):
    network: Network  # averaged over the latest tenth or so of the updates
    step: float  # the chains'
    temperature: float


@dataclass
class _Metric:
    """A running estimate of the Fisher information, and the matrix that whitens by it."""

    fisher: Array
    recent: list[Array]
    whitener: Array | None = None
    seen: int = 0

    def learn(self, differences: Array) -> None:
        """Take in differences between the gradients at two draws of one chain."""
        self.recent.append(differences)
        if len(self.recent) < min(5 + self.seen // (5 * BATCH), 100):
            return
        rows, self.recent = np.concatenate(self.recent), []
        size, self.seen = len(self.fisher), self.seen + len(rows)
        share = min(1, len(rows) / min(self.seen / 3, 2 * size))
        self.fisher += share * (rows.T @ rows / len(rows) - self.fisher)
        ridge = DAMPING + np.diag(self.fisher) * (0.002 + 0.02 * size / self.seen)
        lower = linalg.cholesky(self.fisher + np.diag(ridge), lower=True)
        self.whitener = linalg.lapack.strtri(lower, lower=True)[0]

    def direction(self, contrasts: Array, penalty: Array) -> Array:
        """The natural gradient, with outlying patches and its own length held in check."""
        if self.whitener is None:
            return np.zeros_like(penalty)
        whitened = contrasts @ self.whitener.T
        lengths = np.linalg.norm(whitened, axis=1, keepdims=True) + 1e-9
        total = np.mean(whitened * np.minimum(1, 3 * np.median(lengths) / lengths), axis=0)
        total += self.whitener @ penalty.astype(np.float32)
        return total @ self.whitener / max(1.0, float(np.linalg.norm(total)) / 50)

    def shortest_move(self, slope: Array) -> Array:
        """The least change to the model that raises by 1 a quantity with this gradient."""
        if self.whitener is None:
            return np.zeros_like(slope)
        whitened = self.whitener @ slope.astype(np.float32)
        return whitened @ self.whitener / (whitened @ whitened)


def fit(
    network: Network, images: Sequence[Array], updates: int, rng: Generator, warm_up: int = 0
) -> Iterator[Update]:
    """Improve `network` on (colour, row, column) images that span about 0..255, or on volumes,
    each (1, z, y, x) and the root of its light.

    A network that is far from trained needs a few hundred updates of `warm_up`, in which chains
    are short and steps large.
    """
    channels = 1 if len(network[0].banks) == 2 else 3
    shape = (channels, *PATCHES[images[0].ndim - 1])
    parameters = Parameters.of(network)
    vector = parameters.vector(network)
    average, momentum = vector.copy(), np.zeros_like(vector)
    metric = _Metric(np.zeros((len(vector),) * 2, np.float32), [])
    step = LONGEST_STEP if warm_up == 0 else 0.8

    def start(from_truth: bool) -> Chain:
        image = _recoloured(images[int(rng.integers(len(images)))], channels, rng)
        chain = new_chain(image, from_truth, rng)
        for _ in range(1 if from_truth else 5):
            advance([chain], network, step, rng)
        return chain

    batches = [[start(True) for _ in range(BATCH)] for _ in range(BATCHES)]
    for number in range(updates):
        network, chains = parameters.network(vector), batches[number % BATCHES]
        maturity = min(1.0, (number + 1) / (warm_up + 1))
        earlier = [(chain.truth, chain.draw) for chain in chains]
        advance(chains, network, step, rng)
        temperatures = advance(chains, network, step, rng)
        temperature = float(np.median(np.nan_to_num(temperatures, nan=np.inf)))
        step = min(step * (1.002 if temperature < 1.05 else 0.99), LONGEST_STEP)

        sound = temperatures < TOO_HOT
        if sound.any():
            triples = [(*earlier[k], chains[k].draw) for k in np.flatnonzero(sound)]
            slopes = [[parameters.gradient(network, x) for x in triple] for triple in triples]
            truth, before, after = np.array(slopes, np.float32).swapaxes(0, 1)
            penalty = _floor_penalty(parameters, network, floor_noise(shape, rng))
            direction = metric.direction(truth - (before + after) / 2, penalty)
            metric.learn(before - after)
            rate = FIRST_RATE + maturity * (RATE - FIRST_RATE)
            momentum = (momentum + rate * min(1, 1.55 - 1.5 * number / updates) * direction) / 2
            vector -= np.clip(momentum, -0.1, 0.1)
        if excess := _excess_stiffness(parameters, network, shape, rng):
            vector -= np.clip(0.7 * excess[0] * metric.shortest_move(excess[1]), -0.1, 0.1)
        average += (vector - average) * min(1, 10 / (number + 1))

        # Chains from the truth alone leave a prior that a restoration, which starts smooth, would
        # take thousands of steps to roughen. Those from a smooth start alone leave it too rough.
        for k in np.flatnonzero(~sound | (rng.random(BATCH) < LIFETIME**-maturity)):
            chains[k] = start(maturity < 1 or rng.random() < 0.5)
        yield Update(parameters.network(average), step, temperature)


def _recoloured(image: Array, channels: int, rng: Generator) -> Array:
    if channels == 3:
        return image[rng.permutation(3)]
    return np.tensordot(rng.dirichlet([2] * len(image)).astype(np.float32), image, 1)[None]


def _excess_stiffness(
    parameters: Parameters, network: Network, shape: Shape, rng: Generator
) -> tuple[float, Array] | None:
    """By how much the stiffest octave passes STIFFEST, if it does, and the gradient of that.

    An octave too stiff for the chains heats them, which the likelihood answers with yet more
    stiffness. The coarse octaves have too few modes for this to show in the temperature.
    """
    flat = np.zeros(shape, np.float32)
    base = energy(network, flat, flat.copy())
    probes = list(ripples(shape, rng))
    ratios = [(energy(network, x, flat.copy()) - base) / unit for x, unit in probes]
    if max(ratios) <= STIFFEST:
        return None
    ripple, unit = probes[np.argmax(ratios)]
    slope = parameters.gradient(network, ripple) - parameters.gradient(network, flat)
    return max(ratios) - STIFFEST, slope / unit


def _floor_penalty(parameters: Parameters, network: Network, floor: Array) -> Array:
    """The gradient of a penalty that keeps the energy smooth on the scale of the noise floor.

    The likelihood never sees an image flatter than the floor, and would let the energy grow a
    cusp there that no sampler could step over.
    """
    levels = []
    for (stage, banks), (geometry, trace) in zip(network, traces(network, floor), strict=True):
        shares = geometry.owned.reshape(len(trace.logs), 1, -1) / geometry.owned.sum()
        excess = np.maximum(np.vecdot(trace.logs, shares).sum(0) - np.log(FLOOR_LOAD), 0)
        pressure = (FLOOR_PENALTY * shares.max() * excess).astype(np.float32)
        levels.append(Level(stage._replace(exponents=pressure, gains=0 * stage.gains), banks))
    return parameters.gradient(tuple(levels), floor) * parameters.inner
