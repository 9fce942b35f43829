"""The counts and R against the dates."""

from typing import TYPE_CHECKING

import numpy as np

from bayesrestore.applications.common import BLUE, GREY, ORANGE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrestore.applications.epidemic.estimate import Reproduction


def draw_epidemic(result: "Reproduction", figure: "Figure") -> None:
    from matplotlib.dates import ConciseDateFormatter

    figure.set_size_inches(8, 5.2)
    top, bottom = figure.subplots(2, sharex=True)
    dates, level = result.dates, f"{100 * result.recipe.level:g}% band"
    top.plot(dates, result.cases, ".", color=GREY, markersize=3, label="reported")
    for axes, band, name in ((top, result.corrected, "corrected"), (bottom, result.r, "mean")):
        axes.fill_between(dates, band.lower, band.upper, color=BLUE, alpha=0.25, lw=0, label=level)
        axes.plot(dates, band.mean, color=BLUE, lw=1.2, label=name)
    bottom.plot(dates, result.r.mode, color=ORANGE, lw=1, ls="--", label="maximum a posteriori")
    bottom.axhline(1, color="black", lw=0.6)
    # The first few cases allow almost any R, which must not flatten the rest.
    bottom.set_ylim(top=min(bottom.get_ylim()[1], 2 * np.nanquantile(result.r.upper, 0.9)))
    bottom.set_ylim(bottom=max(bottom.get_ylim()[0], 0))
    top.set_ylabel("new cases a day")
    bottom.set_ylabel("reproduction number R")
    for axes in (top, bottom):
        axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 0.98))
    if dates.dtype.kind == "M":
        bottom.xaxis.set_major_formatter(ConciseDateFormatter(bottom.xaxis.get_major_locator()))
