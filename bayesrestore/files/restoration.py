"""What a run produces for one input."""

from dataclasses import dataclass, field
from typing import Any

from bayesrestore.arrays import Array, Table
from bayesrestore.files.image import Image
from bayesrestore.recipe.schema import Recipe

MAP_NAMES = ("restored", "lower", "upper", "std", "samples")


@dataclass(frozen=True)
class Restoration:
    """Maps are float32, in the input's units, with the input's shape and axes."""

    source: Image
    restored: Array  # the posterior mean, or an optimiser's estimate
    residual: Array  # (observed - predicted) / noise sd; NaN where nothing was observed
    report: dict[str, Any]  # the content of report.json
    recipe: Recipe  # with every `auto` resolved
    lower: Array | None = None  # the three uncertainty maps come from samplers only
    upper: Array | None = None
    std: Array | None = None
    psf: Image | None = None  # as it was used
    samples: Array | None = None  # joint draws along a new first axis
    regions: list[dict[str, Any]] = field(default_factory=list)  # the rows of regions.csv
    bands: dict[float, tuple[Array, Array]] = field(default_factory=dict)  # bounds, by level
    traces: Array | None = None  # (chain, draw, pixel), for some pixels of the first plane
    trace_spacing: int = 1  # steps from one of those draws to the next
    maps: dict[str, Array] = field(default_factory=dict)  # a solver's own, without units
    tables: dict[str, Table] = field(default_factory=dict)  # a solver's own, such as `sources`
