"""The free parameters behind a network's weights, and the energy's gradient with respect to them.

Filters, experts and units come in orbits of four: as drawn, mirrored, transposed, and both. One
member is free and the others follow, which makes the energy exactly symmetric. A volume's is
exactly so under transposition, and nearly so in a mirror.
"""

from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.experts import Geometry, Indices, Stage, Trace
from bayesrestore.kernels.experts_lanes import WIDTH
from bayesrestore.model.priors.experts_network import TAPS, Level, Network, traces

# These stay positive, and are fitted through their logarithms.
_POSITIVE = ("mixing", "pooling")
# The change in a weight that matters about as much as a change of 1 in a logarithm.
_UNITS = {"filters": 0.15, "exponents": 0.2, "coupling": 0.2, "biases": 1.0, "gains": 0.3}
# The order of the pooling weights in each member of an orbit.
_POOLING = np.array([[0, 1, 2, 3, 4], [0, 1, 2, 4, 3], [0, 2, 1, 3, 4], [0, 2, 1, 4, 3]])


def _filter_ties(banks: tuple[int, ...], size: int) -> tuple[Indices, Array]:
    taps = next(each for each in TAPS.values() if len(each) == size)
    odd = np.concatenate([np.arange(size) >= size // 2 for size in banks])
    index, sign = np.zeros((len(odd), size), np.intp), np.ones((len(odd), size))
    for k, t in np.ndindex(index.shape):
        *z, i, j = taps[t]
        i, j = (j, i) if k & 2 else (i, j)
        i, j = (i, -j) if k & 1 else (i, j)
        tap = (*z, i, j)
        opposite = tuple(-n for n in tap)
        index[k, t] = k // 4 * size + taps.index(max(tap, opposite))
        sign[k, t] = -1 if odd[k] and tap < opposite else 1
    return index, sign


def _ties(name: str, shape: tuple[int, ...]) -> Indices:
    """For each weight, the number of the parameter that sets it."""
    rows = np.arange(shape[0])
    if len(shape) == 1:
        return rows // 4
    rows = rows[:, None]
    if name == "pooling":
        return rows // 4 * 5 + _POOLING[rows[:, 0] % 4]
    return rows // 4 * shape[1] + (np.arange(shape[1]) ^ rows % 4)


@dataclass(frozen=True)
class Parameters:
    """The map between a vector of free parameters and networks shaped like `template`."""

    template: Network
    index: Indices
    scale: Array
    positive: np.ndarray
    inner: np.ndarray  # the parameters that act before the logarithms

    @classmethod
    def of(cls, template: Network) -> "Parameters":
        indices, scales, positive, inner, count = [], [], [], [], 0
        for stage, banks in template:
            for name, weights in stage._asdict().items():
                index, sign = (
                    _filter_ties(banks, weights.shape[1])
                    if name == "filters"
                    else (_ties(name, weights.shape), np.ones(weights.shape))
                )
                indices.append(count + index.ravel())
                scales.append(sign.ravel() * _UNITS.get(name, 1.0))
                positive.append(np.full(weights.size, name in _POSITIVE))
                inner.append(np.full(weights.size // 4, name in ("filters", *_POSITIVE)))
                count += weights.size // 4
        columns: list[list[np.ndarray]] = [indices, scales, positive, inner]
        return cls(template, *(np.hstack(part) for part in columns))

    def vector(self, network: Network) -> Array:
        """The parameters of the first member of each orbit."""
        weights = _flatten([level.stage for level in network]).astype(float)
        weights[self.positive] = np.log(weights[self.positive])
        return (weights / self.scale)[np.unique(self.index, return_index=True)[1]]

    def network(self, vector: Array) -> Network:
        weights = (vector[self.index] * self.scale).astype(np.float32)
        weights[self.positive] = np.exp(weights[self.positive])
        levels = []
        for stage, banks in self.template:
            *parts, weights = np.split(weights, np.cumsum([part.size for part in stage]))
            shaped = (part.reshape(like.shape) for part, like in zip(parts, stage, strict=True))
            levels.append(Level(Stage(*shaped), banks))
        return tuple(levels)

    def gradient(self, network: Network, image: Array) -> Array:
        """The derivative of the image's energy with respect to the free parameters."""
        stages = zip(network, traces(network, image), strict=True)
        slopes = _flatten([_weight_slopes(level.stage, *traced) for level, traced in stages])
        return np.bincount(self.index, slopes * self.scale).astype(float)


def _flatten(stages: list[Stage]) -> Array:
    return np.concatenate([part.ravel() for stage in stages for part in stage])


def _outer(left: Array, right: Array) -> Array:
    return (left @ right.transpose(0, 2, 1)).sum(0)


def _weight_slopes(stage: Stage, geometry: Geometry, trace: Trace) -> Stage:
    """Derivatives with respect to each weight, or its logarithm where it is positive."""
    filters, row = np.zeros_like(stage.filters), 0
    by_pixel = _outer(trace.responses, trace.window)
    for (first, half, centre), taps in zip(geometry.views, geometry.taps, strict=True):
        even, odd = by_pixel[row : row + half], by_pixel[row + half : row + 2 * half]
        filters[first : first + half] += even[:, taps].sum(2) - 2 * even[:, centre, None]
        filters[first + half : first + 2 * half] += odd[:, taps[:, 0]] - odd[:, taps[:, 1]]
        row += 2 * half

    stride, cells = geometry.stride, len(geometry.owned)
    start, stop = stride + 1, cells - stride - 1
    slopes, mixed = trace.pooled_slopes[0, :, start:stop], trace.mixed[0]
    steps = (0, 1, stride, stride + 1, stride - 1)
    pooling = np.transpose(
        [
            sum(np.vecdot(slopes, mixed[:, start + s : stop + s]) for s in {step, -step})
            for step in steps
        ]
    )

    owned = geometry.owned.reshape(-1, 1, WIDTH)
    activations, unit_slopes = np.split(trace.units * owned, 2, axis=1)
    return Stage(
        filters,
        _outer(trace.mixed_slopes, trace.powers) * stage.mixing,
        pooling * stage.pooling,
        np.vecdot(trace.logs, owned).sum(0),
        _outer(unit_slopes, trace.logs),
        unit_slopes.sum((0, 2)),
        activations.sum((0, 2)),
    )
