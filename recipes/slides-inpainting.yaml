# TV inpainting with the settings of Vono, Dobigeon and Chainais (2019), who used the cameraman.
task: inpaint
input: ../sample_images/portrait.png
simulate: {missing: 0.4, bsnr: 40}
boundary: periodic
prior: {name: tv, weight: 0.2}
solver: {chains: 1}
solvers:
  - {label: SALSA, solver: salsa}
  - {label: SGS, solver: sgs, rho: 3, iterations: 4800, burn_in: 200}
  - {label: SPA, solver: spa, rho: 3, alpha: 1, iterations: 4800, burn_in: 200}
