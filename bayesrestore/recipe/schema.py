"""Every setting, declared once. Paths are text here; `pipeline` opens them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

FORMAT_VERSION = 1

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
Whole = Annotated[int, Meta(ge=0)]

# Text is "auto" or the path of a map. A list has one entry for each channel, or for each plane.
PositiveSetting = Positive | str | list[Positive | str]
NonNegativeSetting = NonNegative | str | list[NonNegative | str]
SignedSetting = float | str | list[float | str]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A setting left at None is derived from the others."""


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


class PriorSettings(Section, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="The prior, or the file of a trained one.")] = "auto"
    weight: Annotated[
        Positive | Literal["auto"] | list[Positive],
        Meta(description="Its weight on x in the input's units: β in exp(-β TV(x))."),
    ] = "auto"
    nonnegative: Annotated[
        bool, Meta(description="Keep x at or above zero. Photon counts always do.")
    ] = False


class SolverSettings(Section, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="The sampler or optimiser.")] = "auto"
    ess: Annotated[
        Positive | None, Meta(description="Stop at the accuracy of this many independent draws.")
    ] = None
    iterations: Annotated[
        Count | None, Meta(description="A fixed number of steps, summed over the chains.")
    ] = None
    burn_in: Annotated[Whole | None, Meta(description="Steps discarded from each chain.")] = None
    max_iterations: Annotated[
        Count | None, Meta(description="Where a run that is short of its ESS gives up.")
    ] = None
    chains: Annotated[Count | None, Meta(description="The number of chains.")] = None
    step: Annotated[Positive | None, Meta(description="The step size.")] = None
    metropolis: Annotated[
        bool, Meta(description="Make `kinetic` exact with a Metropolis test. For small images.")
    ] = False


class Recipe(Section, frozen=True, kw_only=True):
    version: Annotated[Count, Meta(description="The version of the recipe format.")] = (
        FORMAT_VERSION
    )
    task: Annotated[
        Literal["deblur", "inpaint", "denoise", "poisson"],
        Meta(description="`poisson` takes photon noise, the others Gaussian noise."),
    ]
    input: Annotated[str | list[str] | None, Meta(description="Files or folders.")] = None
    axes: Annotated[str | None, Meta(description="The input's axes, such as ZCYX.")] = None
    hdu: Annotated[int | str | None, Meta(description="The FITS extension to read.")] = None
    psf: Annotated[
        str | list[str] | None, Meta(description="A file, or a name such as gaussian:1.6.")
    ] = None
    mask: Annotated[str | None, Meta(description="A file in which nonzero means missing.")] = None
    keep: Annotated[str | None, Meta(description="A file in which nonzero means observed.")] = None
    background: Annotated[SignedSetting, Meta(description="Known light that is not x.")] = 0.0
    boundary: Annotated[
        Literal["open", "periodic"], Meta(description="The scene goes on, or wraps around.")
    ] = "open"
    noise: Noise = field(default_factory=Noise)
    prior: PriorSettings = field(default_factory=PriorSettings)
    solver: SolverSettings = field(default_factory=SolverSettings)
    level: Annotated[float, Meta(gt=0, lt=1, description="The intervals' probability.")] = 0.9
    seed: Annotated[Whole, Meta(description="The same seed gives the same maps.")] = 0
    truth: Annotated[str | None, Meta(description="A clean image to score against.")] = None
