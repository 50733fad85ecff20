"""Charts of statistics: a distribution, held-out predictions, and the spread of a curve."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fewrun.analyses.arrays import axes_of
from fewrun.analyses.result import Histogram, Statistics
from fewrun.model import Array, Output
from fewrun.report.canvas import GREY, INK
from fewrun.report.lines import decibels
from fewrun.report.style import BLUE, ORANGE, legend, line_style, panel, scaled

_SHADE: dict[str, Any] = {"color": BLUE, "alpha": 0.2, "linewidth": 0}


def distribution(name: str, output: Statistics, histogram: Histogram) -> Figure:
    factor, title = scaled(name, output.unit, histogram.edges)
    figure, axes = panel(title, "probability density")
    edges, density = histogram.edges / factor, histogram.density
    axes.stairs(density.value * factor, edges, color=BLUE, linewidth=1.6, label="estimate")
    axes.stairs(
        density.high * factor,
        edges,
        baseline=density.low * factor,
        fill=True,
        label="90 % interval",
        **_SHADE,
    )
    for level in ("0.05", "0.95"):
        label = "5 and 95 %" if level == "0.05" else None
        axes.axvline(output.quantiles[level].value / factor, color=INK, linestyle="--", linewidth=0.9, label=label)
    if output.observed is not None:
        runs = output.observed[:500] / factor
        axes.plot(runs, 0 * runs, "|", color=ORANGE, markersize=12, markeredgewidth=1.5, clip_on=False, label="runs")
    axes.set_ylim(bottom=0)
    legend(axes)
    return figure


def held_out(name: str, unit: str, observed: Array, predicted: Array) -> Figure:
    factor, horizontal = scaled(f"{name} from the run", unit, observed)
    figure, axes = panel(horizontal, "predicted from the other runs")
    ends = np.array([min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]) / factor
    axes.plot(ends, ends, color=GREY, linewidth=1, label="perfect prediction")
    axes.plot(observed / factor, predicted / factor, "o", color=ORANGE, markeredgecolor="white", label="runs")
    legend(axes)
    return figure


def band(name: str, output: Statistics, error: Array | None) -> Figure:
    """An array output's mean between its outer quantiles, with the grid error around it."""
    mean = output.mean.value.ravel()
    reach = np.nan if error is None else np.ravel(error)
    curves = np.array(
        [mean, *(output.quantiles[level].value.ravel() for level in ("0.05", "0.95")), mean - reach, mean + reach]
    )
    (axis,) = axes_of(Output(mean, axis=output.axis))
    in_decibels = output.magnitude and not output.unit and axis.name == "frequency"
    if in_decibels:
        curves = decibels(curves, 20)
    factor, vertical = scaled(name, "dB" if in_decibels else output.unit, curves[:3])
    size, horizontal = scaled(axis.name, axis.unit, axis.values)
    figure, axes = panel(horizontal, vertical)
    positions, curves = axis.values / size, curves / factor
    axes.plot(positions, curves[0], line_style(mean.size), color=BLUE, label="mean")
    axes.fill_between(positions, curves[1], curves[2], label="5 % to 95 % quantile", **_SHADE)
    if error is not None:
        axes.fill_between(positions, curves[3], curves[4], label="grid error", color=ORANGE, alpha=0.2, linewidth=0)
    if in_decibels:  # a band that reaches zero has no lower end
        axes.set_ylim(max(curves[0].min() - 10, np.nanmin(curves)) - 1, np.nanmax(curves) + 1)
    legend(axes)
    return figure
