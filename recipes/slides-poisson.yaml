# The Poisson table of Vono, Dobigeon and Chainais (ICASSP 2019). Galaxies stand in for Saturn, a
# cell for the neuron and a portrait for the cameraman. Each label ends in the peak photon count.
# The means settle long before the published 100,000 iterations, so the chains are shorter.
task: poisson
psf: gaussian:1
boundary: periodic
cases:
  - {label: sky 300, input: ../sample_images/galaxies_truth.fits, simulate.peak: 300, prior: tv, weight: 0.1}
  - {label: cell 30, input: ../sample_images/cell.png, simulate.peak: 30, prior: tv, weight: 1}
  - {label: cell 100, input: ../sample_images/cell.png, simulate.peak: 100, prior: tv, weight: 1}
  - {label: photo 30, simulate.peak: 30, split: coefficients}
  - {label: photo 100, simulate.peak: 100, split: coefficients}
  - {label: photo 255, simulate.peak: 255, split: coefficients}
input: ../sample_images/portrait.png
prior: {name: undecimated, levels: 3, decay: 1, weight: 0.1}
solver: {chains: 1}
solvers:
  - {label: PIDAL, solver: pidal, iterations: 200}
  - {label: P-MYULA, solver: pmyula, iterations: 8000, burn_in: 2000}
  - {label: SGS, solver: sgs, rho: 1, prox_iterations: 10, iterations: 2500, burn_in: 500}
