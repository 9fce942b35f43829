"""`train --kind vae` and `--kind flow`, and drawing from the result."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.inference.chains import Subject
from bayesrestore.inference.driver import Plan, Progress, sample, stream
from bayesrestore.model.priors.generative import check_examples, describe, require_libraries
from bayesrestore.pipeline.layout import Layout
from bayesrestore.solvers.latent.malaflow import Walkers

if TYPE_CHECKING:
    from bayesrestore.neural.flow import Flow

WALKER_STEPS = 32  # of burn-in, and as many again


def train_generative(
    kind: str,
    images: Sequence[Image],
    output: Path,
    *,
    seed: int = 0,
    steps: int | None = None,
    progress: Progress = lambda done: None,
) -> str:
    """Each plane of a stack is one example. Writes `output`, and returns a summary."""
    require_libraries(kind)
    examples = _examples(images)
    check_examples(kind, examples)

    from bayesrestore.neural.generative_file import network_type, to_bytes
    from bayesrestore.neural.generative_fit import fit

    content = to_bytes(fit(network_type(kind), examples, seed, steps, progress))
    partial = output.with_name(f".{output.name}.partial")  # a full disk must spare an old model
    try:
        partial.write_bytes(content)
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)
    return (
        f"Trained a {kind} on {len(examples)} images of {describe(examples.shape[1:])}. "
        f"Use it with --prior {kind}:{output}"
    )


def draw_from_flow(flow: "Flow", count: int, *, seed: int = 0, direct: bool = False) -> Array:
    """(image, colour, *space): by MALAFlow, or straight from Gaussian codes."""
    codes: Array = stream(seed).standard_normal((count, flow.code_size))
    if not direct:
        # The flow is linear in its other components, so those are right as they are.
        walkers = Walkers(flow.log_stretch, stream(seed, 2).standard_normal((count, flow.bent)))
        plan = Plan((seed,), iterations=WALKER_STEPS, burn_in=WALKER_STEPS, chains=1)
        subject = Subject(probes=[np.arange(min(count, 256))])
        codes = flow.with_leading(codes, sample(walkers, subject, plan).last)
    return flow.generate(codes)


def _examples(images: Sequence[Image]) -> Array:
    stacks = [Layout.of(image).stack() for image in images]
    for image, stack in zip(images, stacks, strict=True):
        if stack.shape[1:] != stacks[0].shape[1:]:
            raise InputError(
                f"{image.name} is {describe(stack.shape[1:])}, but {images[0].name} is "
                f"{describe(stacks[0].shape[1:])}. Give images of one size."
            )
    return np.concatenate(stacks)
