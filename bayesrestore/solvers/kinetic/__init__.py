"""Preconditioned Hamiltonian dynamics: the default sampler."""
