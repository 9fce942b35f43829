# Four physical parameters of a simulated cloud, from ten lines of which many are censored.
task: nonlinear
input: data/cloud.fits
nonlinear: {grid: data/cloud_grid.csv}
noise: {sigma: 0.1}
truth: data/cloud_truth.fits
