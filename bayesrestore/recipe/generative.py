"""The settings of the spike prior."""

from typing import Annotated

from msgspec import Meta

from bayesrestore.recipe.section import Positive, Section


class SpikeSettings(Section, frozen=True, kw_only=True):
    density: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None,
        Meta(description="The share of pixels that hold a source. Estimated if left out."),
    ] = None
    flux: Annotated[
        Positive | None,
        Meta(description="A source's mean flux, in the input's units. Estimated if left out."),
    ] = None
    signed: Annotated[
        bool, Meta(description="Sources may be negative, as in a difference image.")
    ] = False
    subpixel: Annotated[
        bool, Meta(description="Sources lie anywhere within a pixel, not only at its centre.")
    ] = True
    min_probability: Annotated[
        float, Meta(gt=0, le=1, description="The least probability that sources.csv lists.")
    ] = 0.5
