# The Poisson table of Vono, Dobigeon and Chainais (ICASSP 2019). Galaxies stand in for Saturn, a
# cell for the neuron and a portrait for the cameraman. Each label ends in the peak photon count.
# The chains stop at the usual ESS, long before the published 100,000 iterations.
task: poisson
psf: gaussian:1
boundary: periodic
cases:
  - {label: sky 300, input: ../sample_images/galaxies_truth.fits, simulate.peak: 300, prior: tv, weight: 0.1}
  - {label: cell 30, input: ../sample_images/cell.png, simulate.peak: 30, prior: tv, weight: 1}
  - {label: cell 100, input: ../sample_images/cell.png, simulate.peak: 100, prior: tv, weight: 1}
  - {label: photo 30, simulate.peak: 30}
  - {label: photo 100, simulate.peak: 100}
  - {label: photo 255, simulate.peak: 255}
input: ../sample_images/portrait.png
prior: {name: undecimated, levels: 3, decay: 1, weight: 0.1}
solvers:
  - {label: PIDAL, solver: pidal, iterations: 200}
  - {label: P-MYULA, solver: pmyula}
  - {label: SGS, solver: sgs, rho: 1, prox_iterations: 10}
