"""The settings of priors and solvers."""

from typing import Annotated, Literal

from msgspec import Meta

from bayesrestore.recipe.section import Count, Positive, Section, Whole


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
