"""The parameter maps with their interval widths, and the mixture's draws."""

from typing import TYPE_CHECKING

import numpy as np

from bayesrestore.applications.common import BLUE, GREY, ORANGE, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrestore.applications.nonlinear.invert import ParameterMaps
    from bayesrestore.applications.nonlinear.mixture import MixtureDraws


def draw_maps(result: "ParameterMaps", figure: "Figure") -> None:
    width = f"{100 * result.recipe.level:g}% interval width"
    rows = {"posterior mean": result.mean, width: result.upper - result.lower}
    rows = rows if result.truth is None else {"truth": result.truth} | rows
    figure.set_size_inches(max(2.3 * len(result.names), 5), 1.85 * len(rows) + 0.7)
    panels = figure.subplots(len(rows), len(result.names), squeeze=False)
    origin = "lower" if result.like and result.like.format == "fits" else "upper"
    faint = result.censored >= 0.5
    outlined = min(faint.shape) > 1 and faint.any() and not faint.all()
    for row, (label, maps) in zip(panels, rows.items(), strict=True):
        row[0].set_ylabel(label)
        for d, axes in enumerate(row):
            scale = maps[d] if label == width or result.truth is None else result.truth[d]
            colours = "magma" if label == width else "viridis"
            picture = axes.imshow(
                maps[d], colours, vmin=scale.min(), vmax=scale.max(), origin=origin
            )
            figure.colorbar(picture, ax=axes, shrink=0.85)
            axes.set(xticks=[], yticks=[])
            if label == width and outlined:
                axes.contour(faint, [0.5], colors="white", linewidths=0.5)
    for axes, name in zip(panels[0], result.names, strict=True):
        axes.set_title(shortened(name))
    if outlined:
        panels[-1, 0].set_xlabel("outline: half the lines censored", fontsize=8)


def draw_mixture(result: "MixtureDraws", figure: "Figure") -> None:
    figure.set_size_inches(8, 3.8)
    plane, bars = figure.subplots(1, 2)
    mixture, angles = result.mixture, np.linspace(0, 2 * np.pi, 40)
    for mean, root in zip(mixture.means, np.linalg.cholesky(mixture.covariances), strict=True):
        plane.plot(
            *(mean[:, None] + 2 * root @ [np.cos(angles), np.sin(angles)]),
            color=ORANGE,
            lw=0.8,
            zorder=3,
        )
    plane.plot(*result.draws.T, ".", color=BLUE, markersize=1.5)
    plane.set_title("Draws, and each component's 2 sd ellipse", loc="left")
    numbers = np.arange(1, len(result.weights) + 1)
    bars.bar(numbers, mixture.weights, color=GREY, alpha=0.4, label="true")
    bars.errorbar(numbers, result.weights, 2 * result.errors, fmt=".", color=BLUE, label="found")
    bars.set_title("Weights, with 2 Monte Carlo errors", loc="left")
    bars.set(xlabel="component", xticks=numbers[:: len(numbers) // 16 + 1])
    bars.margins(y=0.15)
    bars.legend(frameon=False, ncols=2, loc="upper right")
