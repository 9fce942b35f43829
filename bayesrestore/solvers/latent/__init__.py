"""Solvers that work on the code of a generative prior."""
