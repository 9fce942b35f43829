# A cell at 30 photons in its brightest pixel. The stored values are the counts themselves.
task: poisson
input: ../sample_images/photons.tif
noise: {gain: 1, offset: 0, read_noise: 0}
truth: ../sample_images/photons_truth.tif
