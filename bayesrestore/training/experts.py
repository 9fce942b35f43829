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
from bayesrestore.training.chains import CUTS
from bayesrestore.training.fit import fit

UPDATES = 1000
ROUGHNESS = 6.0  # the mean difference between neighbours in the images of the bundled prior
GLOW = 0.01  # the least light in a volume, as a share of its range


def train_experts(
    images: Sequence[Image],
    output: Path,
    *,
    seed: int = 0,
    steps: int | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> str:
    """Writes `output`, and returns a summary."""
    clean = [example for image in images for example in _examples(image)]
    planes = [each for each in clean if each.ndim == 3]
    kinds = {
        "grey": planes,
        "colour": [plane for plane in planes if len(plane) == 3],
        "volume": [each for each in clean if each.ndim == 4],
    }
    examples = {name: chosen for name, chosen in kinds.items() if chosen}
    weights, rng, steps = read_weights(), np.random.default_rng(seed), steps or UPDATES
    for place, (name, chosen) in enumerate(examples.items()):
        for done, update in enumerate(fit(getattr(weights, name), chosen, steps, rng), 1):
            weights = weights._replace(**{name: update.network})
            progress((place + done / steps) / len(examples))
    write_weights(weights, output)
    return (
        f"Adapted the {' and '.join(examples)} experts to {len(clean)} "
        f"image{'s' * (len(clean) > 1)}. Use them with --prior {output}"
    )


def _examples(image: Image) -> list[Array]:
    """Every plane, and every volume along Z, that is large enough."""
    layouts = [Layout.of(image, volume=deep) for deep in (False, True)[: 1 + ("Z" in image.axes)]]
    usable = [
        layout
        for layout in layouts
        if len(layout.space) > 1
        and np.greater_equal(layout.space_shape, CUTS[len(layout.space)]).all()
    ]
    if not usable:
        found, least = ("×".join(map(str, s)) for s in (layouts[0].space_shape, CUTS[2]))
        raise InputError(
            f"{image.name} is {found} pixels, but training needs at least {least}. "
            "Leave it out, or give larger images."
        )
    examples = []
    for part in (part for layout in usable for part in layout.stack()):
        seen = np.isfinite(part)
        if seen.mean() >= 0.5 and np.ptp(part[seen]) > 0:
            examples.append(_scaled(fill_gaps(part, seen)))
    if not examples:
        raise InputError(f"{image.name} is blank or mostly missing. Leave it out.")
    return examples


def _scaled(part: Array) -> Array:
    """As `fit` takes it. A restoration estimates the prior's scale for itself."""
    if part.ndim == 4:
        return np.sqrt((part - part.min()) / np.ptp(part) + GLOW)
    roughness = np.mean([np.abs(np.diff(part, axis=axis)).mean() for axis in (1, 2)])
    return (part - part.mean()) / max(roughness, 1e-30) * ROUGHNESS
