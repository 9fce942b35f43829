"""The settings that only `compare` reads."""

from typing import Annotated, Any

from msgspec import Meta

from bayesrestore.recipe.section import Positive, Section

Share = Annotated[float, Meta(gt=0, lt=1)]
# Recipe keys that override the rest of the recipe, and a `label` for the table.
Variant = dict[str, Any]


class Degradation(Section, frozen=True, kw_only=True):
    bsnr: Annotated[
        float | None, Meta(description="Degrade a clean input: Gaussian noise at this BSNR in dB.")
    ] = None
    peak: Annotated[
        Positive | None, Meta(description="Photon noise, with this brightest pixel.")
    ] = None
    missing: Annotated[Share | None, Meta(description="The share of pixels to remove.")] = None
    noise_levels: Annotated[
        list[tuple[Positive, Share]] | None,
        Meta(description="Mixed Gaussian noise: pairs of an sd and its share of the pixels."),
    ] = None
