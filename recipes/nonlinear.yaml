# Four physical parameters of a simulated cloud, from ten lines of which a quarter are censored.
task: nonlinear
input: data/cloud.fits
nonlinear: {grid: data/cloud_grid.csv}
noise: {sigma: 0.05}
truth: data/cloud_truth.fits
