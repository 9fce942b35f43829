# Galaxies under Gaussian seeing, with a known noise level and 95% intervals.
task: deblur
input: ../sample_images/galaxies.fits
psf: gaussian:1.5
noise: {sigma: 3}
level: 0.95
truth: ../sample_images/galaxies_truth.fits
