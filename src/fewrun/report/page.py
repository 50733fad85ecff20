"""report.html: one file that needs no network and runs no script."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import jinja2
import numpy as np
from matplotlib.figure import Figure

from fewrun.analyses import wording
from fewrun.analyses.result import Result, Statistics
from fewrun.analyses.settings import METHODS
from fewrun.model import Description, Slice
from fewrun.report import charts, slices
from fewrun.report.style import png

MOST_CHARTED = 24  # outputs; the tables have them all


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


def render(result: Result, title: str) -> str:
    description = result.description or Description()
    keys = slices.legend(description.slices)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewrun.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title,
        result=result,
        headline=wording.headline(result),
        tables=wording.tables(result),
        charts=list(_charts(result)),
        materials=[_picture(slices.materials(plane, keys), plane.title) for plane in description.slices],
        legend=keys,
        fields=list(_fields(description.slices)),
        field_label=next((plane.field_label for plane in description.slices if plane.field_label), ""),
        field_peak=wording.number(slices.peak_field(description.slices), 3),
        method=METHODS.get(result.method or ""),
        run_count=wording.run_count(result),
        inputs=_inputs_table(result),
        description=description,
        version=version("fewrun"),
    )


def _picture(figure: Figure, caption: str) -> Picture:
    return Picture("data:image/png;base64," + base64.b64encode(png(figure)).decode(), caption)


def _charts(result: Result) -> Iterator[Picture]:
    for name, output in list(result.outputs.items())[:MOST_CHARTED]:
        if isinstance(output, Statistics):
            yield from _statistics_charts(wording.label(name, output), output)
        elif np.ndim(output.value) and np.size(output.value):
            yield _picture(charts.curve(name, output), name)


def _statistics_charts(name: str, output: Statistics) -> Iterator[Picture]:
    if np.ndim(output.mean.value):
        yield _picture(charts.band(name, output), f"The spread of {name}, element by element.")
    elif output.histogram is not None:
        yield _picture(charts.distribution(name, output, output.histogram), f"The distribution of {name}.")
    if output.observed is not None and output.held_out is not None:
        where, index = wording.most_varied_element(output)
        observed, predicted = (np.moveaxis(runs, 0, -1)[index] for runs in (output.observed, output.held_out))
        if std := np.asarray(output.std.value)[index]:
            share = 100 * np.sqrt(np.mean((predicted - observed) ** 2)) / std
            yield _picture(
                charts.held_out(name, output.unit, observed, predicted),
                f"Each run's {name}{where}, predicted without that run. The typical miss is "
                f"{wording.number(share, 2)}\N{NO-BREAK SPACE}% of the standard deviation.",
            )


def _fields(planes: Sequence[Slice]) -> Iterator[Picture]:
    peak = slices.peak_field(planes)
    for plane in planes:
        if plane.field_strength is not None and peak > 0:
            yield _picture(slices.field(plane, plane.field_strength, peak), plane.title)


def _inputs_table(result: Result) -> list[list[str]]:
    """The inputs in the units in which the study wrote them."""
    rows = [
        [
            name,
            item.distribution.replace("_", " "),
            *(wording.with_unit(f"{value / item.to_si:.6g}", item.written_unit) for value in (item.mean, item.std)),
        ]
        for name, item in result.inputs.items()
    ]
    return [["input", "distribution", "mean", "std"], *rows] if rows else []
