# Stars in photon counts, on an unknown sky. Also writes probability.fits and sources.csv.
task: poisson
input: ../sample_images/stars.fits
psf: gaussian:1.5
noise: {gain: 1, offset: 0, read_noise: 0}
prior: spikes
