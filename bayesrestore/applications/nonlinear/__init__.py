"""Maps of physical parameters from a cube of line intensities, through a black-box model."""

from bayesrestore.applications.nonlinear.invert import ParameterMaps, invert_cube

__all__ = ["ParameterMaps", "invert_cube"]
