"""scikit-image: point estimates. Each runs once, whatever `--seconds` says."""

from collections.abc import Iterator

import numpy as np
from common import Case, Image, Method, Settings, main, optimise
from skimage.restoration import inpaint_biharmonic, richardson_lucy, unsupervised_wiener


def require_psf(case: Case) -> Image:
    if case.psf is None:
        raise SystemExit("this method needs psf.tif")
    return case.psf


def wiener(case: Case, _settings: Settings, seed: int) -> Iterator[Image]:
    yield 255 * unsupervised_wiener(case.observed / 255, require_psf(case), rng=seed)[0]


def lucy(case: Case, settings: Settings, _seed: int) -> Iterator[Image]:
    """Wrap the image by `pad` pixels first, since `richardson_lucy` pads with zeros."""
    pad, (rows, cols) = int(settings["pad"]), case.observed.shape
    padded = np.pad(case.observed.clip(0) / 255, pad, mode="wrap")
    restored = richardson_lucy(padded, require_psf(case), num_iter=int(settings["iterations"]))
    yield 255 * restored[pad : pad + rows, pad : pad + cols]


def biharmonic(case: Case, _settings: Settings, _seed: int) -> Iterator[Image]:
    yield inpaint_biharmonic(case.observed, case.missing)


if __name__ == "__main__":
    main(
        {
            "wiener": Method(wiener, {}, optimise),
            "richardson-lucy": Method(lucy, {"iterations": 50, "pad": 64}, optimise),
            "biharmonic": Method(biharmonic, {}, optimise),
        }
    )
