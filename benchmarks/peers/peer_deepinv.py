"""deepinv: SK-ROCK and ULA on the TV posterior.

Settings: `step` is the share of the scheme's stability limit. `moreau` is the
Moreau-Yosida parameter in units of sigma^2, with `inner` warm-started prox iterations;
0 uses the subgradient that `TVPrior` supplies instead. `gpu` is the number of a CUDA
device, or -1 for the CPU.
"""

from collections.abc import Iterator
from itertools import count

import deepinv as dinv
import torch
from common import Case, Image, Method, Settings, main, sample

DAMPING = 0.05


def as_batch(image: Image, device: str) -> torch.Tensor:
    return torch.tensor(image, dtype=torch.float32, device=device)[None, None]


def langevin(case: Case, settings: Settings, seed: int) -> Iterator[Image]:
    torch.manual_seed(seed)
    torch.set_num_threads(int(settings["threads"]))
    torch.set_grad_enabled(False)
    device = "cpu" if settings["gpu"] < 0 else f"cuda:{settings['gpu']:.0f}"
    size = (1, *case.observed.shape)
    if case.psf is None:
        physics = dinv.physics.Inpainting(size, mask=as_batch(~case.missing, device), device=device)
    else:
        physics = dinv.physics.BlurFFT(size, filter=as_batch(case.psf, device), device=device)

    lipschitz = 1 / case.sigma**2
    if settings["moreau"]:
        # ScorePrior divides by its level squared, so alpha restores beta * TV.
        smoothing = settings["moreau"] * case.sigma**2
        level = smoothing * case.beta
        denoiser = dinv.models.TVDenoiser(n_it_max=int(settings["inner"]), tau=1.0)
        prior = dinv.optim.ScorePrior(denoiser)
        params = {"alpha": case.beta * level, "sigma": level}
        lipschitz += 1 / smoothing
    else:
        prior = dinv.optim.TVPrior()
        params = {"alpha": case.beta, "sigma": 0.0}

    step = settings["step"] / lipschitz
    if "stages" in settings:
        stages = int(settings["stages"])
        limit = (stages - 0.5) ** 2 * (2 - 4 * DAMPING / 3) - 1.5
        params |= {"step_size": step * limit, "inner_iter": stages, "eta": DAMPING}
        kernel = dinv.sampling.SKRockIterator(params)
    else:
        kernel = dinv.sampling.ULAIterator(params | {"step_size": step * 2})

    y, fidelity = as_batch(case.observed, device), dinv.optim.L2(sigma=case.sigma)
    state = {"x": as_batch(case.start, device)}
    for iteration in count():
        state = kernel(state, y, physics, fidelity, prior, iteration)
        yield state["x"][0, 0].cpu().numpy()


if __name__ == "__main__":
    shared = {"moreau": 0, "inner": 3, "threads": 1, "gpu": -1}
    main(
        {
            "skrock": Method(langevin, {"stages": 22, "step": 1.0, **shared}, sample),
            "ula": Method(langevin, {"step": 0.98, **shared}, sample),
        }
    )
