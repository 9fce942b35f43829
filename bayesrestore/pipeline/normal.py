"""Intervals of a Gaussian."""

from statistics import NormalDist


def half_width(level: float) -> float:
    """Of the central interval that has this probability, in standard deviations."""
    return NormalDist().inv_cdf((1 + level) / 2)
