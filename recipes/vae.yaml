# Trains a variational autoencoder on 1,500 synthetic cells, then fills the holes in another.
# Needs the neural extra.
task: inpaint
input: ../sample_images/small_cell.tif
noise: {sigma: 5}
prior: {name: vae, examples: ../sample_images/small_cells.fits.gz}
truth: ../sample_images/small_cell_truth.tif
