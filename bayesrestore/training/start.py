"""Networks for training to start from."""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.experts import Stage
from bayesrestore.model.priors.experts_network import TAPS, Level, Network
from bayesrestore.training.parameters import Parameters

TILTS = (0.25, 1.05, 0.6)  # of a volume's filters out of the plane, in radians


def _bank(size: int, axes: int, rng: np.random.Generator) -> Array:
    """Gabor filters of unit norm, even then odd, from coarse to fine."""
    places = np.array(TAPS[axes])
    filters = np.zeros((size, len(places)))
    for k in range(0, size, 4):
        odd, orbit = divmod(k, size // 2)
        orbit //= 4
        angle = np.pi / 16 * (1 + 2 * (orbit % 2)) if size > 8 else np.pi / 8
        across = places[:, -2:] @ [np.cos(angle), np.sin(angle)]
        frequency, spread = (1.4, 1.5) if orbit < 2 else (2.4, 0.8)
        if axes == 3:
            across = across * np.cos(TILTS[orbit]) + places[:, 0] * np.sin(TILTS[orbit])
            frequency, spread = 1.8, 1.0
        along = np.sum(places**2, axis=1) - across**2
        envelope = np.exp(-(across**2) / 1.6 - along / (2 * spread**2))
        taps = envelope * (np.sin if odd else np.cos)(frequency * across)
        taps += rng.normal(0, 0.02, len(places))
        if not odd:
            taps -= envelope * (1 + 2 * taps.sum()) / (1 + 2 * envelope.sum())
        filters[k] = taps / np.sqrt(2 * taps @ taps + (not odd) * (2 * taps.sum()) ** 2)
    return filters


def untrained(
    rng: np.random.Generator, *sizes: tuple[tuple[int, ...], int, int], axes: int = 2
) -> Network:
    """Oriented filters, each orientation with its experts. A size is (banks, experts, units)."""
    levels = []
    for depth, (banks, experts, units) in enumerate(sizes):
        filters = np.concatenate([_bank(size, axes, rng) for size in banks])
        orbits = np.concatenate([np.arange(size) % (size // 2) for size in banks])
        coarse = np.repeat(np.arange(len(banks)) % 2, banks)
        mixing = np.full((experts, len(filters)), 0.03)
        for j in range(0, experts, 4):
            aligned = orbits % 8 == j % 8
            favoured = orbits == j % (banks[0] // 2)
            mixing[j] += 0.1 * aligned + favoured * np.where(coarse, 0.3, 1)
        mixing *= 0.03 * np.where(coarse, 0.3, 1) * rng.lognormal(0, 0.7, mixing.shape)
        pooling = rng.lognormal(-2.5, 1, (experts, 5))
        pooling[:, 0] = 1
        stage = Stage(
            filters,
            mixing,
            pooling,
            np.full(experts, 2.0 ** (axes - 1) / experts * (1 if depth == 0 else 0.5)),
            rng.normal(0, 1 / np.sqrt(experts), (units, experts)),
            rng.normal(0, 1, units),
            rng.normal(0, 0.01, units),
        )
        levels.append(Level(stage, banks))
    parameters = Parameters.of(tuple(levels))
    return parameters.network(parameters.vector(tuple(levels)))


def coloured(grey: Network, banks: tuple[int, int], rng: np.random.Generator) -> Network:
    """A grey network with filters for the colour differences, and experts of their own."""
    levels: list[Level] = []
    for stage, own in grey:
        added = untrained(rng, (banks, 8, 0))[0].stage
        experts, units = len(stage.exponents), len(stage.gains)
        faint = 1e-3 * added.mixing.mean()
        mixing = np.block(
            [
                [stage.mixing, np.full((experts, sum(banks)), 10 * faint)],
                [np.full((8, sum(own)), 10 * faint), added.mixing],
            ]
        )
        stage = Stage(
            np.concatenate([stage.filters, added.filters]),
            mixing.astype(np.float32),
            np.concatenate([stage.pooling, added.pooling]),
            np.concatenate([stage.exponents, added.exponents * (1 if levels else 3)]),
            np.concatenate([stage.coupling, np.zeros((units, 8), np.float32)], axis=1),
            stage.biases,
            stage.gains,
        )
        levels.append(Level(stage, own + banks))
    return tuple(levels)
