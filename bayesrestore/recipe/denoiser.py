"""The settings of the denoiser that plug-and-play solvers use as their prior."""

from typing import Annotated

from msgspec import Meta

from bayesrestore.recipe.section import Count, Positive, Section


class DenoiserSettings(Section, frozen=True, kw_only=True):
    name: Annotated[
        str, Meta(description="A built-in denoiser, or a diffusers model's hub name or folder.")
    ] = "auto"
    peak: Annotated[
        Positive | None,
        Meta(description="The input value that the denoiser sees as 1, with 0 as black."),
    ] = None
    steps: Annotated[
        Count | None, Meta(description="The number of noise levels in a reverse diffusion.")
    ] = None
    reflection: Annotated[
        Annotated[float, Meta(ge=0, lt=1)] | None,
        Meta(description="The over-relaxation of pnp-sgs. At 0 its steps are plain Gibbs draws."),
    ] = None
    mixed_precision: Annotated[
        bool, Meta(description="Run networks in 16 bits wherever that is fast and safe.")
    ] = True
