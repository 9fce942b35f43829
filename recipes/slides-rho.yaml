# Bias against mixing. A larger rho gives more effective draws a second, and a mean sd further
# above that of the unsplit posterior in the first row.
task: deblur
input: ../sample_images/portrait.png
simulate: {bsnr: 40}
psf: box:9
boundary: periodic
prior: {name: tv, weight: 0.047}
solvers:
  - {label: unsplit, solver: kinetic}
  - {solver: sgs, rho: 1.5}
  - {solver: sgs, rho: 3}
  - {solver: sgs, rho: 6}
  - {solver: sgs, rho: 12}
