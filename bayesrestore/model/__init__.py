"""The posterior: blur, noise and priors on a periodic grid with axes (colour, *space)."""
