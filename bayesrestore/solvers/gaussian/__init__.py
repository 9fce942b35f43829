"""Draws from, and modes of, the Gaussian conditionals of split posteriors."""
