"""`train --kind experts`: adapt the bundled prior to a user's clean images."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.model.priors.experts_file import read_weights, write_weights
from bayesrestore.pipeline.grid import fill_gaps
from bayesrestore.pipeline.layout import Layout
from bayesrestore.training.chains import SIDE
from bayesrestore.training.fit import fit

UPDATES = 1000
ROUGHNESS = 6.0  # the mean difference between neighbours in the images of the bundled prior


def train_experts(
    images: Sequence[Image],
    output: Path,
    *,
    seed: int = 0,
    steps: int | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> str:
    """Each plane of a stack is one example. Writes `output`, and returns a summary."""
    planes = [plane for image in images for plane in _planes(image)]
    rgb = [plane for plane in planes if len(plane) == 3]
    examples = {"grey": planes} | ({"colour": rgb} if rgb else {})
    weights, rng, steps = read_weights(), np.random.default_rng(seed), steps or UPDATES
    for place, (name, chosen) in enumerate(examples.items()):
        for done, update in enumerate(fit(getattr(weights, name), chosen, steps, rng), 1):
            weights = weights._replace(**{name: update.network})
            progress((place + done / steps) / len(examples))
    write_weights(weights, output)
    return (
        f"Adapted the {' and '.join(examples)} experts to {len(planes)} "
        f"image{'s' * (len(planes) > 1)}. Use them with --prior {output}"
    )


def _planes(image: Image) -> list[Array]:
    """Scaled to one roughness: a restoration estimates the prior's scale for itself."""
    layout = Layout.of(image)
    if len(layout.space_shape) < 2 or min(layout.space_shape) < SIDE:
        raise InputError(
            f"{image.name} is {'×'.join(map(str, layout.space_shape))} pixels, but training needs "
            f"at least {SIDE}×{SIDE}. Leave it out, or give larger images."
        )
    planes = []
    for plane in layout.stack():
        seen = np.isfinite(plane)
        if seen.mean() < 0.5:
            continue
        plane = fill_gaps(plane, seen)
        roughness = np.mean([np.abs(np.diff(plane, axis=axis)).mean() for axis in (1, 2)])
        if roughness > 0:
            planes.append((plane - plane.mean()) / roughness * ROUGHNESS)
    if not planes:
        raise InputError(f"{image.name} is blank or mostly missing. Leave it out.")
    return planes
