# A wide blur under two known noise levels, which calls for Aux-V1. The settings are those of
# Vono, Dobigeon and Chainais (2019). The posterior is Gaussian, so `wiener` gives its exact mean.
task: deblur
input: ../sample_images/portrait.png
simulate:
  noise_levels: [[13, 0.65], [40, 0.35]]
psf: gaussian:4
boundary: periodic
prior: {name: laplacian, ridge: 0.1, weight: 0.006}
solver: {chains: 1}
solvers:
  - {label: Wiener, solver: wiener}
  - {label: SGS, solver: sgs, rho: 20, iterations: 800, burn_in: 200}
  - {label: SPA, solver: spa, rho: 20, alpha: 1, iterations: 800, burn_in: 200}
