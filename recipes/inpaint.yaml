# A scratched colour photograph. The mask is white on the scratches.
task: inpaint
input: ../sample_images/scratched.png
mask: ../sample_images/mask.png
truth: ../sample_images/cat.png
