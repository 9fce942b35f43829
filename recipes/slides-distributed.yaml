# The distributed sampler of Thouvenin, Repetti and Chainais (2022) against serial split Gibbs, on
# Poisson deblurring. Under `mpiexec -n 16 bayesrestore compare slides-distributed`, block-spa
# gets a second row, on all 16 ranks. As in the published table, the lengths are fixed.
task: poisson
input: ../sample_images/portrait.png
simulate: {peak: 30}
psf: gaussian:1
boundary: periodic
prior: {name: tv, weight: 1}
solvers:
  - {label: SGS, solver: sgs, rho: 1, prox_iterations: 10, chains: 1, iterations: 2000, burn_in: 2000}
  - {label: block-spa, solver: block-spa, rho: 1, alpha: 1, chains: 1, iterations: 3000, burn_in: 2000}
