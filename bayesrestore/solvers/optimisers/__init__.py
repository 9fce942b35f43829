"""Point estimates: the baselines that the samplers are compared with."""
