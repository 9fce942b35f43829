"""Denoisers, D(x, noise level): the priors of the plug-and-play solvers."""
