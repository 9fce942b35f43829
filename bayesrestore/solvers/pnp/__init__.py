"""Plug-and-play and diffusion solvers, whose prior is a denoiser."""
