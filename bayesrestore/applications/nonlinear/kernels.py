"""The two Metropolis moves on the pixels of one colour, either side of the black box.

Points lie in the unit box. `pairs` is a spatial.Pairs, and `scales` its κ for each parameter.
"""

import math

import numpy as np

from bayesrestore.applications.nonlinear.noise import Pixels
from bayesrestore.applications.nonlinear.spatial import Pairs
from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel

WALL = 0.02  # Δ in the box's penalty (distance / Δ)⁴
ACCEPTANCE = 0.6
BOX_SHARE = 0.2  # of the candidates, where a pixel has neighbours to copy


@kernel
def prior_energy(
    points: Array, pixels: Pixels, maps: Array, pairs: Pairs, scales: Array
) -> tuple[Array, Array]:
    """The potential and gradient of the walls and the pairs, were each pixel at its point."""
    partners, weights, is_tv = pairs
    energies, gradient = np.zeros(len(points)), np.empty(points.shape)
    for n in range(len(points)):
        pixel = pixels[n]
        for d in range(len(scales)):
            value, scale = points[n, d], scales[d]
            beyond = (value - min(max(value, 0.0), 1.0)) / WALL
            energy, slope = beyond**4, 4 * beyond**3 / WALL
            for k in range(partners.shape[1]):
                gap, weight = scale * (value - maps[partners[pixel, k], d]), weights[pixel, k]
                if is_tv:
                    size = math.sqrt(gap * gap + 0.25)
                    energy, slope = energy + weight * size, slope + weight * scale * gap / size
                else:
                    energy, slope = energy + weight * gap * gap / 2, slope + weight * scale * gap
            energies[n] += energy
            gradient[n, d] = slope
    return energies, gradient


@kernel
def propose_langevin(
    points: Array, gradient: Array, factors: Array, pixels: Pixels, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """θ + C(ξ − Cᵀ∇U / 2), with C each pixel's factor. Also that bracket, and ‖ξ‖² / 2."""
    size = points.shape[1]
    proposed, momenta, kinetic = points.copy(), np.empty(points.shape), np.zeros(len(points))
    for n in range(len(points)):
        pixel = pixels[n]
        for j in range(size):
            momentum = rng.standard_normal()
            kinetic[n] += momentum**2 / 2
            for i in range(j + 1):
                momentum -= factors[pixel, i, j] * gradient[n, i] / 2
            momenta[n, j] = momentum
            for i in range(j + 1):
                proposed[n, i] += factors[pixel, i, j] * momentum
    return proposed, momenta, kinetic


@kernel
def return_energy(momenta: Array, gradient: Array, factors: Array, pixels: Pixels) -> Array:
    """‖ξ‖² / 2 for the ξ that would lead back."""
    kinetic = np.zeros(len(momenta))
    for n in range(len(momenta)):
        for j in range(momenta.shape[1]):
            momentum = momenta[n, j]
            for i in range(j + 1):
                momentum -= factors[pixels[n], i, j] * gradient[n, i] / 2
            kinetic[n] += momentum**2 / 2
    return kinetic


@kernel
def learn_factors(
    gradient: Array,
    chances: Array,
    pixels: Pixels,
    rate: float,
    squares: Array,
    steps: Array,
    factors: Array,
) -> None:
    """RMSProp with the full matrix v = mean ∇U ∇Uᵀ, and C = step · v^(−1/2), upper triangular.

    At equilibrium v is the mean curvature, so moves follow the ridges that the lines leave.
    """
    size = gradient.shape[1]
    root = np.empty((size, size))
    for n in range(len(pixels)):
        pixel = pixels[n]
        steps[pixel] = min(steps[pixel] * math.exp(4 * rate * (chances[n] - ACCEPTANCE)), 2.0)
        for i in range(size):
            for j in range(i + 1):
                product = gradient[n, i] * gradient[n, j]
                if math.isfinite(product):
                    squares[pixel, i, j] += rate * (product - squares[pixel, i, j])
                # No move need be wider than the box, whose variance is 1 / 12.
                rest = squares[pixel, i, j] * (1 + 1e-4 * (i == j)) + 12 * (i == j)
                for k in range(j):
                    rest -= root[i, k] * root[j, k]
                root[i, j] = math.sqrt(rest) if i == j else rest / root[j, j]
        for j in range(size):
            for i in range(j, -1, -1):
                rest = steps[pixel] * (i == j)
                for k in range(i + 1, j + 1):
                    rest -= root[k, i] * factors[pixel, k, j]
                factors[pixel, i, j] = rest / root[i, i]


@kernel
def propose_tries(
    pixels: Pixels, maps: Array, pairs: Pairs, scales: Array, tries: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Candidates (pixel, try, parameter), the present point last, and their log densities.

    Each comes from the whole box, from near one neighbour, or from near what the neighbours
    predict together.
    """
    partners, weights, _ = pairs
    size = len(scales)
    candidates, densities = (
        np.empty((len(pixels), tries + 1, size)),
        np.empty((len(pixels), tries + 1)),
    )
    centres, sds = np.empty((partners.shape[1] + 1, size)), np.empty(size)
    for n in range(len(pixels)):
        pixel, count, total = pixels[n], 1, 0.0
        centres[0] = 0
        for k in range(partners.shape[1]):
            total += weights[pixel, k]
            for d in range(size):
                centres[count, d] = maps[partners[pixel, k], d]
                centres[0, d] += weights[pixel, k] * centres[count, d]
            count += weights[pixel, k] > 0
        box_share, height = 1.0, 0.0
        if total > 0:
            box_share, height = BOX_SHARE, (1 - BOX_SHARE) / count
            for d in range(size):
                centres[0, d] /= total
                sds[d] = 1 / (scales[d] * math.sqrt(total))
                height /= sds[d] * math.sqrt(2 * math.pi)
        else:
            count = 0
        for t in range(tries + 1):
            source = int(rng.random() * count) if rng.random() >= box_share else -1
            in_box = True
            for d in range(size):
                if t == tries:
                    value = maps[pixel, d]
                elif source < 0:
                    value = rng.random()
                else:
                    value = centres[source, d] + sds[d] * rng.standard_normal()
                candidates[n, t, d] = value
                in_box &= 0 <= value <= 1
            density = box_share * in_box
            for c in range(count):
                distance = 0.0
                for d in range(size):
                    distance += ((candidates[n, t, d] - centres[c, d]) / sds[d]) ** 2
                density += height * math.exp(-distance / 2)
            densities[n, t] = math.log(density)
    return candidates, densities


@kernel
def choose_try(log_weights: Array, rng: np.random.Generator) -> Pixels:
    """The column that each pixel moves to. The last one is where it is (Liu et al., 2000)."""
    tries = log_weights.shape[1] - 1
    chosen, weights = np.full(len(log_weights), tries, np.intp), np.empty(tries)
    for n in range(len(log_weights)):
        top, total = -np.inf, 0.0
        for t in range(tries):
            top = max(top, log_weights[n, t])
        for t in range(tries):
            weights[t] = math.exp(log_weights[n, t] - top)
            total += weights[t]
        pick, left = 0, rng.random() * total - weights[0]
        while left > 0 and pick < tries - 1:
            pick += 1
            left -= weights[pick]
        if rng.random() * (total - weights[pick] + math.exp(log_weights[n, tries] - top)) < total:
            chosen[n] = pick
    return chosen
