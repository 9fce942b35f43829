"""The settings of priors and solvers."""

from typing import Annotated, Literal

from msgspec import Meta

from bayesrestore.recipe.generative import SpikeSettings
from bayesrestore.recipe.section import Count, NonNegative, Positive, Section, Whole


class PriorSettings(Section, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="The prior, or the file of a trained one.")] = "auto"
    weight: Annotated[
        Positive | Literal["auto"] | list[Positive],
        Meta(description="Its weight on x in the input's units: β in exp(-β TV(x))."),
    ] = "auto"
    nonnegative: Annotated[
        bool, Meta(description="Keep x at or above zero. Photon counts always do.")
    ] = False
    plus: Annotated[
        dict[str, Positive] | None,
        Meta(description="Further priors to add, each with its weight: {laplacian: 0.001}."),
    ] = None
    estimator: Annotated[
        Literal["evidence", "sapg"] | None,
        Meta(description="How `weight: auto` seeks the marginal likelihood's maximum."),
    ] = None
    calibrated: Annotated[
        bool | None,
        Meta(description="Correct the bounds of `experts`. Left out: if its weight is automatic."),
    ] = None
    smoothing: Annotated[
        NonNegative | None,
        Meta(description="ε in the smoothed `tv`, Σ sqrt(‖∇x‖² + ε²), in the input's units."),
    ] = None
    ridge: Annotated[
        NonNegative | None, Meta(description="The multiple of x that `laplacian` adds to −Δx.")
    ] = None
    wavelet: Annotated[
        str | None, Meta(description="An orthogonal wavelet of PyWavelets, such as haar or db4.")
    ] = None
    levels: Annotated[
        Annotated[int, Meta(ge=1, le=8)] | None, Meta(description="The wavelet transform's depth.")
    ] = None
    decay: Annotated[
        Positive | None, Meta(description="The weight of each wavelet level over the finer one's.")
    ] = None
    bounds: Annotated[
        tuple[float, float] | None, Meta(description="The range of `box`, in the input's units.")
    ] = None
    softness: Annotated[
        Positive | None, Meta(description="How far beyond its bounds `box` costs 1.")
    ] = None
    examples: Annotated[
        str | None, Meta(description="A stack of clean images to train `vae` or `flow` on first.")
    ] = None
    spikes: SpikeSettings | None = None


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
    smoothing: Annotated[
        NonNegative | None,
        Meta(description="λ of the prior's Moreau envelope, in the input's units squared."),
    ] = None
    stages: Annotated[
        Annotated[int, Meta(ge=2, le=100)] | None,
        Meta(description="Gradients in one step of SK-ROCK."),
    ] = None
    prox_iterations: Annotated[
        Count | None, Meta(description="Inner iterations of a prox that has no closed form.")
    ] = None
    rho: Annotated[
        Positive | None, Meta(description="ρ, the sd that ties a split to x, in the input's units.")
    ] = None
    alpha: Annotated[
        Positive | None, Meta(description="α, the sd of the offset in `spa`, in the input's units.")
    ] = None
    split: Annotated[
        Literal["image", "coefficients"] | None,
        Meta(description="Whether the prior's split copies x, or its differences or wavelets."),
    ] = None
    metropolis: Annotated[
        bool, Meta(description="Make `kinetic` exact with a Metropolis test. For small images.")
    ] = False
