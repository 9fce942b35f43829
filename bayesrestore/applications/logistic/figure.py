"""The clearest coefficients, and the predicted probabilities."""

from typing import TYPE_CHECKING

import numpy as np

from bayesrestore.applications.common import BLUE, GREY, ORANGE, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bayesrestore.applications.logistic.fit import Regression

MOST_COEFFICIENTS, MOST_ROWS = 24, 400


def draw_regression(result: "Regression", figure: "Figure") -> None:
    figure.set_size_inches(8.5 if result.predictions else 6, 4.4)
    panels = figure.subplots(1, 2 if result.predictions else 1, squeeze=False)[0]
    _coefficients(result, panels[0])
    if result.predictions:
        _probabilities(result, panels[1])


def _coefficients(result: "Regression", axes: "Axes") -> None:
    clearness = np.abs(result.mean[1:]) / np.maximum(result.std[1:], 1e-300)
    shown = 1 + np.argsort(clearness)[-MOST_COEFFICIENTS:]
    lower, upper, places = result.lower[shown], result.upper[shown], np.arange(len(shown))
    colours = np.where(lower * upper > 0, BLUE, GREY).tolist()
    axes.axvline(0, color="black", lw=0.6)
    axes.hlines(places, lower, upper, colors=colours)
    axes.scatter(result.mean[shown], places, s=12, c=colours)
    axes.set_yticks(places, [shortened(result.names[i]) for i in shown])
    axes.set_xlabel("log-odds for each unit")
    which = "Coefficients" if len(shown) == len(clearness) else f"The {len(shown)} clearest"
    axes.set_title(f"{which}, with {100 * result.recipe.level:g}% intervals", loc="left")


def _probabilities(result: "Regression", axes: "Axes") -> None:
    table = result.predictions
    order = np.argsort(table["probability"])[: np.count_nonzero(table["probability"] >= 0)]
    ranks = np.arange(0, len(order), len(order) // MOST_ROWS + 1)
    rows = order[ranks]
    axes.vlines(ranks, table["lower"][rows], table["upper"][rows], colors=BLUE, alpha=0.25, lw=1)
    axes.plot(ranks, table["probability"][rows], color=BLUE, label="predicted")
    if "is_positive" in table:
        axes.plot(ranks, table["is_positive"][rows], "|", color=ORANGE, label="actual")
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, 0.93))
    axes.set_xlabel("rows, in order of probability")
    settings = result.recipe.logistic
    event = shortened(f"{settings.label} is {settings.positive}", 32)
    axes.set_title(f"Probability that {event}", loc="left")
