"""The distributed split Gibbs sampler, in which each process owns one block of the image."""
