# The sensor noise of an ordinary photograph, under a total-variation prior.
task: denoise
input: ../sample_images/portrait.png
prior: tv
