# What `bayesrestore demo` runs: camera shake, with the noise and the prior found from the image.
task: deblur
input: ../sample_images/blurred.tif
psf: ../sample_images/psf.tif
truth: ../sample_images/portrait.png
