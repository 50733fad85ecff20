"""Charts of outputs: a distribution, held-out predictions, and curves."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewrun.analyses.result import Histogram, Statistics
from fewrun.analyses.wording import rescaled
from fewrun.model import Array, Axis, Output
from fewrun.report.style import BLUE, GREY, INK, ORANGE, panel

_SHADE: dict[str, Any] = {"color": BLUE, "alpha": 0.2, "linewidth": 0}
FEW_POINTS = 30  # a curve with no more than these shows each one


def distribution(name: str, output: Statistics, histogram: Histogram) -> Figure:
    factor, title = _scaled(name, output.unit, histogram.edges)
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
    _legend(axes, columns=4)
    return figure


def held_out(name: str, unit: str, observed: Array, predicted: Array) -> Figure:
    factor, horizontal = _scaled(f"{name} from the run", unit, observed)
    figure, axes = panel(horizontal, "predicted from the other runs")
    ends = np.array([min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]) / factor
    axes.plot(ends, ends, color=GREY, linewidth=1, label="perfect prediction")
    axes.plot(observed / factor, predicted / factor, "o", color=ORANGE, markeredgecolor="white", label="runs")
    _legend(axes, columns=2)
    return figure


def band(name: str, output: Statistics) -> Figure:
    """An array output's mean, between its outer quantiles."""
    low, high = output.quantiles["0.05"].value, output.quantiles["0.95"].value
    factor, vertical = _scaled(name, output.unit, np.array([low, high]))
    positions, horizontal = _along(output.axis, low.size)
    figure, axes = panel(horizontal, vertical)
    axes.plot(positions, output.mean.value.ravel() / factor, _line(low.size), color=BLUE, label="mean")
    axes.fill_between(positions, low.ravel() / factor, high.ravel() / factor, label="5 % to 95 % quantile", **_SHADE)
    _legend(axes, columns=2)
    return figure


def curve(name: str, output: Output) -> Figure:
    """An array output of one run."""
    values = np.ravel(output.value)
    factor, vertical = _scaled(name, output.unit, values)
    positions, horizontal = _along(output.axis, values.size)
    figure, axes = panel(horizontal, vertical)
    if np.iscomplexobj(values):
        axes.plot(positions, np.abs(values) / factor, _line(values.size), color=INK, label="magnitude")
        axes.plot(positions, values.real / factor, "--", color=BLUE, linewidth=1, label="real")
        axes.plot(positions, values.imag / factor, ":", color=ORANGE, label="imaginary")
        _legend(axes, columns=3)
    else:
        axes.plot(positions, values / factor, _line(values.size), color=BLUE)
    return figure


def _line(points: int) -> str:
    return ".-" if points <= FEW_POINTS else "-"


def _legend(axes: Axes, columns: int) -> None:
    spacing = {"handlelength": 1.3, "handletextpad": 0.4, "columnspacing": 1.1}
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False, fontsize=9, **spacing)


def _along(axis: Axis | None, size: int) -> tuple[Array, str]:
    if axis is None or np.shape(axis.values) != (size,):
        return np.arange(size), "element"
    factor, title = _scaled(axis.name, axis.unit, axis.values)
    return np.asarray(axis.values) / factor, title


def _scaled(name: str, unit: str, values: Array) -> tuple[float, str]:
    """A power of 1000 to divide `values` by, and the axis title that says so."""
    factor, unit = rescaled(unit, float(np.abs(values).max()))
    return factor, textwrap.fill(f"{name} ({unit})" if unit else name, 50, max_lines=3)
