"""ELSA: the partially collapsed Gibbs sampler for point sources (Amrouche et al., 2022)."""
