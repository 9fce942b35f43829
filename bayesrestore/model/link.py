"""A smooth map from an unconstrained field to positive light."""

from dataclasses import dataclass

from bayesrestore.arrays import Array, at_least, namespace


@dataclass(frozen=True)
class Link:
    """x = s(u)**power, with s(u) = (u + sqrt(u² + knee²)) / 2.

    A prior on u keeps x positive without a wall, which would rule out a Fourier mass. Power 2
    also gives photon noise the same strength at every brightness.
    """

    knee: float
    power: int

    def apply(self, u: Array) -> Array:
        return self._soften(u)[0] ** self.power

    def apply_with_slope(self, u: Array) -> tuple[Array, Array]:
        soft, radius = self._soften(u)
        x = soft**self.power
        return x, self.power * x / radius

    def invert(self, x: Array) -> Array:
        soft = x ** (1 / self.power)
        return soft - self.knee**2 / (4 * soft)

    def _soften(self, u: Array) -> tuple[Array, Array]:
        radius = namespace(u).sqrt(u * u + self.knee**2)
        # The same as (u + radius) / 2, without its cancellation at negative u.
        return at_least(u, 0) + self.knee**2 / (2 * (radius + abs(u))), radius
