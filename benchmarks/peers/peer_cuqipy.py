"""CUQIpy: MYULA with scikit-image's TV prox, and UGLA with the LMRF prior.

MYULA settings: `moreau` is the Moreau-Yosida parameter in units of sigma^2, `inner`
caps the prox iterations, and `step` is the share of the stability limit 2 / L.
UGLA settings: `inner` caps the CGLS iterations, `smoothing` is UGLA's own beta, and
`weight` scales the prior, because LMRF is anisotropic TV.
"""

from collections.abc import Iterator
from functools import partial

import cuqi
import numpy as np
from common import Case, Image, Method, Settings, main, sample
from skimage.restoration import denoise_tv_chambolle


def posterior(case: Case, prior: cuqi.distribution.Distribution) -> cuqi.distribution.Posterior:
    model = cuqi.model.LinearModel(
        lambda x: case.forward(x).ravel(),
        partial(case.forward, adjoint=True),
        range_geometry=case.observed.size,
        domain_geometry=prior.geometry,
    )
    noise = cuqi.distribution.Gaussian(model, case.sigma**2, name="y")
    return cuqi.distribution.Posterior(noise.to_likelihood(case.observed.ravel()), prior)


def draws(case: Case, sampler: cuqi.sampler.Sampler, seed: int) -> Iterator[Image]:
    """Step the sampler directly, since `sample` keeps every draw in memory."""
    np.random.seed(seed)  # noqa: NPY002, as CUQIpy draws from the global generator
    sampler.initialize()
    while True:
        sampler.step()
        yield np.asarray(sampler.current_point).reshape(case.observed.shape)


def myula(case: Case, settings: Settings, seed: int) -> Iterator[Image]:
    def prox(x: Image, restoration_strength: float) -> tuple[Image, None]:
        image = np.asarray(x, np.float32).reshape(case.observed.shape)
        weight = case.beta * restoration_strength
        return denoise_tv_chambolle(
            image, weight, max_num_iter=int(settings["inner"])
        ).ravel(), None

    prior = cuqi.implicitprior.RestorationPrior(prox, geometry=case.observed.size, name="x")
    smoothing = settings["moreau"] * case.sigma**2
    step = 2 * settings["step"] / (1 / case.sigma**2 + 1 / smoothing)
    sampler = cuqi.sampler.MYULA(
        posterior(case, prior),
        scale=2 * step,  # CUQIpy's drift is scale / 2
        smoothing_strength=smoothing,
        initial_point=case.start.ravel(),
    )
    yield from draws(case, sampler, seed)


def ugla(case: Case, settings: Settings, seed: int) -> Iterator[Image]:
    prior = cuqi.distribution.LMRF(
        0,
        1 / (settings["weight"] * case.beta),
        bc_type="periodic",
        geometry=cuqi.geometry.Image2D(case.observed.shape),
        name="x",
    )
    sampler = cuqi.sampler.UGLA(
        posterior(case, prior),
        initial_point=case.start.ravel(),
        maxit=int(settings["inner"]),
        tol=settings["tol"],
        beta=settings["smoothing"],
    )
    yield from draws(case, sampler, seed)


if __name__ == "__main__":
    main(
        {
            "myula": Method(myula, {"step": 0.98, "moreau": 10, "inner": 2}, sample),
            "ugla": Method(
                ugla,
                {"inner": 50, "tol": 1e-8, "smoothing": 1e-3, "weight": 1.0},
                sample,
            ),
        }
    )
