# TV deblurring at the published lengths. The slides name neither image nor blur, so a bundled
# portrait and a 9x9 box stand in. Any clean image can take the portrait's place.
task: deblur
input: ../sample_images/portrait.png
simulate: {bsnr: 40}
psf: box:9
boundary: periodic
prior: {name: tv, weight: 0.047}
solver: {chains: 1}
solvers:
  - {label: SALSA, solver: salsa, iterations: 22}
  - {label: FISTA, solver: fista, iterations: 214}
  - {label: SGS, solver: sgs, rho: 3, iterations: 9500, burn_in: 500}
  - {label: P-MYULA, solver: pmyula, iterations: 95000, burn_in: 5000}
