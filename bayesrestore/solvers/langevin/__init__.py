"""Discretised Langevin diffusions."""
