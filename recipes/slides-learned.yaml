# Learned priors against TV for inpainting, after Coeurdoux, Dobigeon and Chainais (2023). They
# used 1000 FFHQ faces and a diffusion model of faces. This uses the bundled network and a bundled
# picture that it was trained on, so for a fair table give your own:
#   bayesrestore compare slides-learned faces/ --denoiser MODEL
task: inpaint
input: ../sample_images/portrait.png
simulate: {missing: 0.8, bsnr: 40}
perceptual: true
solvers:
  - {label: PnP-SGS, solver: pnp-sgs, iterations: 400, burn_in: 100}
  - {label: SGS-ULA, solver: sgs, prior: tv, split: image, iterations: 8000}
  - {label: TV-SGS, solver: sgs, prior: tv, split: coefficients, iterations: 8000}
  - {label: PnP-ADMM, solver: pnp-admm}
  - {label: TV-ADMM, solver: admm, prior: tv}
  - {label: Score-SDE, solver: score-sde, iterations: 8, chains: 1}
  - {label: DDRM, solver: ddrm, iterations: 8, chains: 1}
  - {label: MCG, solver: mcg, iterations: 8, chains: 1}
