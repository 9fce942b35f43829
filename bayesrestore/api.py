"""`restore`: the command's own path, on arrays."""

import os
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesrestore import plugins
from bayesrestore.cores import available_cores
from bayesrestore.files.image import Image
from bayesrestore.files.read import image_from_array
from bayesrestore.files.restoration import Restoration
from bayesrestore.pipeline.restore import load_file, restore_image
from bayesrestore.recipe.build import build_recipe
from bayesrestore.recipe.keys import settings_from_options


def restore(
    image: ArrayLike,
    task: str | None = None,
    *,
    axes: str | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Restoration:
    """Restore an array, and return its posterior mean, bounds and report.

    The options are the command's, with underscores: `psf`, `mask`, `sigma`, `gain`, `prior`,
    `weight`, `solver`, `level`, `ess`, `seed`, `truth` and any other recipe key. Wherever the
    command takes a file, an array or a path will do. NaN marks missing pixels. `prior` may also
    be a Prior, and `denoiser` a function of an image and its noise sd.

    `task` is "poisson" for photon counts. Left out, it follows from the options: a camera option
    means "poisson", and anything else Gaussian noise.

    >>> result = restore(blurred, psf="gaussian:1.6")
    >>> result.restored, result.lower, result.upper, result.report["verdict"]
    """
    arrays: dict[str, Image] = {}
    objects = ExitStack()

    def as_setting(name: str, value: Any) -> Any:
        if name in ("prior", "denoiser") and not isinstance(value, dict):
            if not isinstance(value, str | os.PathLike):
                return objects.enter_context(plugins.lent(value))
            plugins.allow(os.fspath(value))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if name == "crop" and not isinstance(value, str):
            return np.ravel(value).tolist()
        if name == "aperture" and np.asarray(value, object).ndim and not isinstance(value[0], str):
            circles = value if np.ndim(value[0]) else [value]
            return [",".join(map(str, circle)) for circle in circles]
        if isinstance(value, list | tuple) and not (value and isinstance(value[0], list | tuple)):
            return [as_setting(f"{name}[{i}]", item) for i, item in enumerate(value)]
        if isinstance(value, dict) or np.ndim(value) == 0:
            return value.item() if isinstance(value, np.generic | np.ndarray) else value
        label = f"the {name} array"
        same_shape = np.shape(value) == source.values.shape and not name.startswith("psf")
        volume = "ZYX" if name.startswith("psf") and np.ndim(value) == 3 else None
        arrays[label] = image_from_array(value, source.axes if same_shape else volume, label)
        return label

    source = image_from_array(image, axes)
    given = {name: as_setting(name, value) for name, value in options.items() if value is not None}
    recipe = build_recipe(settings_from_options(given | {"task": task or _task_for(given)}))
    with objects:
        return restore_image(
            source,
            recipe,
            load=lambda name: arrays[name] if name in arrays else load_file(name),
            jobs=jobs or available_cores(),
        )


def _task_for(options: dict[str, Any]) -> str:
    if options.keys() & {"gain", "offset", "read_noise", "exposure"}:
        return "poisson"
    if "psf" in options:
        return "deblur"
    return "inpaint" if options.keys() & {"mask", "keep"} else "denoise"
