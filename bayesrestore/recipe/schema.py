"""Every setting, declared once. Paths are text here; `pipeline` opens them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from bayesrestore.recipe.applications import (
    EpidemicSettings,
    LogisticSettings,
    NonlinearSettings,
    TableSettings,
)
from bayesrestore.recipe.comparison import Degradation, Variant
from bayesrestore.recipe.denoiser import DenoiserSettings
from bayesrestore.recipe.method import PriorSettings, SolverSettings
from bayesrestore.recipe.section import (
    Count,
    NonNegative,
    NonNegativeSetting,
    PositiveSetting,
    Section,
    SignedSetting,
    Whole,
)

FORMAT_VERSION = 1


class Noise(Section, frozen=True, kw_only=True):
    sigma: Annotated[PositiveSetting, Meta(description="Noise sd, in the input's units.")] = "auto"
    variance: Annotated[str | None, Meta(description="A map of the noise variance.")] = None
    inverse_variance: Annotated[
        str | None, Meta(description="A map of 1 / variance. Zero means missing.")
    ] = None
    gain: Annotated[PositiveSetting, Meta(description="Input units for each photon.")] = "auto"
    offset: Annotated[SignedSetting, Meta(description="The stored value of no light.")] = "auto"
    read_noise: Annotated[
        NonNegativeSetting, Meta(description="Sd of the read noise, in the input's units.")
    ] = "auto"
    saturation: Annotated[
        float | Literal["auto", "none"], Meta(description="Values from here up are censored.")
    ] = "auto"
    correlated: Annotated[
        bool | None, Meta(description="Measure the correlation between pixels on blank sky.")
    ] = None
    mismatch: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | list[Annotated[float, Meta(ge=0, le=1)]] | None,
        Meta(description="The PSF's error as noise, a share of the light. Measured on stacks."),
    ] = None


class Recipe(Section, frozen=True, kw_only=True):
    version: Annotated[Count, Meta(description="The version of the recipe format.")] = (
        FORMAT_VERSION
    )
    task: Annotated[
        Literal["deblur", "inpaint", "denoise", "poisson", "nonlinear", "logistic", "epidemic"],
        Meta(description="The problem. Of the four on images, only `poisson` has photon noise."),
    ]
    input: Annotated[str | list[str] | None, Meta(description="Files or folders.")] = None
    axes: Annotated[str | None, Meta(description="The input's axes, such as ZCYX.")] = None
    hdu: Annotated[int | str | None, Meta(description="The FITS extension to read.")] = None
    crop: Annotated[
        str | list[Whole] | None,
        Meta(description="The part to restore: X,Y,WIDTH,HEIGHT, or the side of a middle square."),
    ] = None
    transfer: Annotated[
        Literal["auto", "srgb", "linear"] | Annotated[float, Meta(ge=1, le=4)],
        Meta(description="The curve from light to stored values. A number is a gamma."),
    ] = "auto"
    psf: Annotated[
        str | list[str] | None, Meta(description="A file, or a name such as gaussian:1.6.")
    ] = None
    psf_error: Annotated[
        NonNegative | list[NonNegative] | None,
        Meta(description="The standard error of a named PSF's size, which widens the intervals."),
    ] = None
    remove_pedestal: Annotated[
        bool | None, Meta(description="Take a flat background out of a measured PSF.")
    ] = None
    mask: Annotated[str | None, Meta(description="A file in which nonzero means missing.")] = None
    keep: Annotated[str | None, Meta(description="A file in which nonzero means observed.")] = None
    background: Annotated[SignedSetting, Meta(description="Known light that is not x.")] = 0.0
    exposure: Annotated[
        PositiveSetting, Meta(description="Each pixel's relative sensitivity, for photon counts.")
    ] = 1.0
    boundary: Annotated[
        Literal["open", "periodic"], Meta(description="The scene goes on, or wraps around.")
    ] = "open"
    noise: Noise = field(default_factory=Noise)
    prior: PriorSettings = field(default_factory=PriorSettings)
    denoiser: DenoiserSettings = field(default_factory=DenoiserSettings)
    solver: SolverSettings = field(default_factory=SolverSettings)
    device: Annotated[
        str, Meta(description="Where the default sampler and networks run: cpu, cuda or cuda:N.")
    ] = "cpu"
    table: TableSettings = field(default_factory=TableSettings)
    nonlinear: NonlinearSettings = field(default_factory=NonlinearSettings)
    logistic: LogisticSettings = field(default_factory=LogisticSettings)
    epidemic: EpidemicSettings = field(default_factory=EpidemicSettings)
    level: Annotated[float, Meta(gt=0, lt=1, description="The intervals' probability.")] = 0.9
    seed: Annotated[Whole, Meta(description="The same seed gives the same maps.")] = 0
    truth: Annotated[str | None, Meta(description="A clean image to score against.")] = None
    regions: Annotated[
        str | None, Meta(description="A label image. Each label's flux gets an interval.")
    ] = None
    aperture: Annotated[
        str | list[str] | None, Meta(description="X,Y,R or X,Y,R,R_IN,R_OUT, in pixels from 0.")
    ] = None
    samples: Annotated[Whole, Meta(description="How many joint draws to save.")] = 0
    tile: Annotated[
        Whole | None, Meta(description="The side of the tiles, in pixels. 0 never cuts the image.")
    ] = None
    overlap: Annotated[
        Whole | None, Meta(description="How many pixels a tile sees beyond its own.")
    ] = None
    holes_only: Annotated[
        bool | None, Meta(description="Sample only missing pixels; the others keep their values.")
    ] = None
    solvers: Annotated[
        list[str | Variant] | None,
        Meta(description="The rows of `compare`: names, or mappings of keys with a `label`."),
    ] = None
    cases: Annotated[
        list[Variant] | None,
        Meta(description="The problems of `compare`: mappings of keys with a `label`."),
    ] = None
    perceptual: Annotated[
        bool, Meta(description="Add LPIPS and FID to the table of `compare`.")
    ] = False
    simulate: Degradation = field(default_factory=Degradation)
