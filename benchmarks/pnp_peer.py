"""deepinv's methods with the bundled network, for benchmarks/pnp.py.

It runs in an environment of its own (`pip install deepinv`), without bayesrestore:

    python pnp_peer.py PROBLEM.npz UNET.py

For each method named on a line of standard input, it prints the CPU seconds for each network call.
"""

import contextlib
import runpy
import sys
import time

import deepinv as dinv
import numpy as np
import torch


class Wrapped(dinv.models.Denoiser):
    def __init__(self, unet):
        super().__init__()
        self.unet, self.calls = unet, 0

    def forward(self, x, sigma, **unused):
        self.calls += 1
        level = torch.as_tensor(sigma).float().reshape(-1).clamp(min=1e-4)
        return self.unet(x.float(), level).to(x.dtype)


def main():
    torch.set_num_threads(1)
    saved = {name: torch.tensor(value) for name, value in np.load(sys.argv[1]).items()}
    data, psf, seen = (saved.pop(name)[None, None].float() for name in ("data", "psf", "seen"))
    sigma, steps = float(saved.pop("sigma")), int(saved.pop("steps"))
    unet = runpy.run_path(sys.argv[2])["UNet"]()
    unet.load_state_dict(saved)
    denoiser = Wrapped(unet.to(memory_format=torch.channels_last).requires_grad_(False))
    noise = dinv.physics.GaussianNoise(sigma)
    blur = dinv.physics.BlurFFT(data.shape[1:], filter=psf, noise_model=noise)
    holes = dinv.physics.Inpainting(data.shape[1:], mask=seen, noise_model=noise)
    admm = dinv.optim.optim_builder(
        "ADMM",
        prior=dinv.optim.PnP(denoiser),
        data_fidelity=dinv.optim.L2(),
        params_algo={"stepsize": 10.0, "g_param": 0.03},
        max_iter=steps,
    )
    score, fidelity = dinv.optim.ScorePrior(denoiser), dinv.optim.L2(sigma)
    ula = dinv.sampling.ULA(score, fidelity, 0.3 * sigma**2, 0.02, max_iter=steps, thinning=8)
    methods = {
        "pnp-admm": (admm, blur),
        "dpir": (dinv.optim.DPIR(sigma, denoiser), blur),
        "pnp-ula": (ula, blur),
        "ddrm": (dinv.sampling.DDRM(denoiser, np.linspace(1, 0, steps)), holes),
        "mcg": (dinv.sampling.DPS(denoiser, num_steps=steps, dtype=torch.float32), holes),
    }
    denoiser(data, sigma)
    for line in sys.stdin:
        method, physics = methods[line.strip()]
        denoiser.calls, began = 0, time.process_time()
        with contextlib.redirect_stdout(sys.stderr):
            method(data * seen if physics is holes else data, physics)
        print((time.process_time() - began) / denoiser.calls, flush=True)


if __name__ == "__main__":
    main()
