# Trains a normalising flow on 1,500 synthetic cells, then fills the holes in another.
# Needs the neural extra. The chain is slow; --iterations 1000 gives a quick look.
task: inpaint
input: ../sample_images/small_cell.tif
noise: {sigma: 5}
prior: {name: flow, examples: ../sample_images/small_cells.fits.gz}
truth: ../sample_images/small_cell_truth.tif
