"""A result in words and tables, shared by the terminal, Jupyter and the report."""

import math
import re
from html import escape
from typing import Any

import numpy as np

from fewrun.analyses.result import Estimate, Result, Statistics
from fewrun.model import Output

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_PREFIXES = {-12: "p", -9: "n", -6: "µ", -3: "m", 3: "k", 6: "M", 9: "G", 12: "T"}
_PREFIXED_UNITS = {"Hz", "s", "m", "W", "V", "A", "V/m", "A/m", "W/kg"}
_QUANTILE_NAMES = {"0.05": "5 % quantile", "0.5": "median", "0.95": "95 % quantile"}


def number(value: float | complex, digits: int = 4) -> str:
    """A number to so many significant digits, with a short exponent."""
    if isinstance(value, complex | np.complexfloating):
        sign = "-" if value.imag < 0 else "+"
        return f"{number(value.real, digits)} {sign} {number(abs(value.imag), digits)}j"
    mantissa, _, exponent = f"{value + 0.0:#.{digits}g}".partition("e")
    return "0" if value == 0 else mantissa.rstrip(".") + (f"e{int(exponent)}" if exponent else "")


def digits_for(value: float, error: float) -> int:
    """Enough digits to show the first two of `error`."""
    if value == 0 or error <= 0:
        return 6
    return min(15, max(2, 2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(error))))


def typeset(unit: str) -> str:
    """V^2*s/m^2 as V²·s/m²."""
    raised = re.sub(r"\^(-?\d+)(?![\d.])", lambda power: power[1].translate(_SUPERSCRIPTS), unit)
    return raised.replace("*", "·")


def with_unit(text: str, unit: str) -> str:
    return f"{text} {typeset(unit)}".rstrip()


def rescaled(unit: str, largest: float) -> tuple[float, str]:
    """A power of 1000 that makes numbers up to `largest` short, and the unit that they then have."""
    power = 0 if largest == 0 or 0.1 <= largest < 1e4 else 3 * math.floor(math.log10(largest) / 3)
    if unit in _PREFIXED_UNITS and power in _PREFIXES:
        return 10.0**power, _PREFIXES[power] + unit
    return 10.0**power, typeset(f"10^{power} {unit}".rstrip() if power else unit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label(name: str, output: Statistics | Output) -> str:
    return f"|{name}|" if isinstance(output, Statistics) and output.magnitude else name


def headline(result: Result) -> str:
    """The answer in one sentence, about the first output that is one number."""
    name = min(result.outputs, key=lambda name: np.ndim(_central(result.outputs[name])) > 0)
    output = result.outputs[name]
    if isinstance(output, Output):
        return f"One run gives {name} = {_value_text(output)}."
    where, mean, std = _most_varied(output)
    start = f"From {counted(result.runs.done, 'run')}, {label(name, output)}"
    average = with_unit(number(mean.value, max(3, digits_for(mean.value, std.value))), output.unit)
    if std.high == 0:
        return f"{start} does not vary: it is {average} in all of them."
    if where:
        start += f" varies most{where}, where it"
    if std.value < abs(mean.value) / 2:  # otherwise a share of the mean would mislead
        share = 100 / abs(mean.value)
        value, interval = _texts(Estimate(share * std.value, share * std.low, share * std.high))
        spread, interval = f"{value} % of that", f"{interval} %"
    else:
        value, interval = _texts(std)
        spread = with_unit(value, output.unit)
    return f"{start} has a mean of {average} and a standard deviation of {spread} (90 % interval: {interval})."


def tables(result: Result) -> dict[str, list[list[str]]]:
    """The numbers of a result: tables by title, each with its header row first."""
    if result.analysis == "simulate":
        rows = [[name, _value_text(output)] for name, output in result.outputs.items()]
        return {"Outputs": [["output", "value"], *rows]}
    found = {}
    for name, output in result.outputs.items():
        where, index = most_varied_element(output)
        estimates = {"mean": output.mean, "standard deviation": output.std}
        estimates |= {_QUANTILE_NAMES[level]: estimate for level, estimate in output.quantiles.items()}
        rows = [[title, *_texts(_element(estimate, index))] for title, estimate in estimates.items()]
        title = label(name, output) + (f" ({typeset(output.unit)})" if output.unit else "")
        title += f"{where}, where it varies most" if where else ""
        found[title] = [["statistic", "estimate", "90 % interval"], *rows]
    return found


def run_count(result: Result) -> str:
    runs = result.runs
    return f"{runs.done:,} done ({runs.reused:,} of them reused), {runs.failed:,} failed"


def as_text(result: Result, *, warnings: bool) -> str:
    lines = [headline(result)]
    for title, rows in tables(result).items():
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", title]
        lines += ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if result.analysis != "simulate":
        lines += ["", f"Runs: {run_count(result)}."]
    if warnings:
        lines += [f"Warning: {warning}" for warning in result.warnings]
    return "\n".join(lines)


def as_html(result: Result) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    parts = [f"<p><strong>{escape(headline(result))}</strong></p>"]
    parts += [f"<p>Warning: {escape(warning)}</p>" for warning in result.warnings]
    for title, (header, *rows) in tables(result).items():
        body = row(header, "th") + "".join(row(cells, "td") for cells in rows)
        parts.append(f"<table><caption>{escape(title)}</caption>{body}</table>")
    return "\n".join(parts)


def _central(output: Statistics | Output) -> Any:
    return output.mean.value if isinstance(output, Statistics) else output.value


def _texts(estimate: Estimate) -> tuple[str, str]:
    """The value and the interval, each to the digits that the interval's width supports."""
    width = estimate.high - estimate.low
    value, low, high = (number(each, digits_for(each, width)) for each in (estimate.value, estimate.low, estimate.high))
    return value, f"{low} to {high}"


def _value_text(output: Output) -> str:
    if np.ndim(output.value) == 0:
        return with_unit(number(np.asarray(output.value).item(), 5), output.unit)
    is_complex = np.iscomplexobj(output.value)
    values = np.abs(output.value) if is_complex else np.asarray(output.value)
    if not values.size:
        return "no values"
    span = with_unit(f"{number(values.min())} to {number(values.max())}", output.unit)
    return f"{counted(values.size, 'value')}{' with magnitudes' if is_complex else ''} from {span}"


def most_varied_element(output: Statistics) -> tuple[str, tuple[int, ...]]:
    """Where an array output has its largest standard deviation: in words, and as an index."""
    spread = np.asarray(output.std.value)
    index = tuple(int(each) for each in np.unravel_index(spread.argmax(), spread.shape))
    if output.axis is not None and np.shape(output.axis.values) == spread.shape and index:
        position = output.axis.values[index]
        factor, unit = rescaled(output.axis.unit, abs(position))
        return f" at {output.axis.name} {position / factor:.6g} {unit}".rstrip(), index
    return (f" at element {list(index)}" if index else ""), index


def _most_varied(output: Statistics) -> tuple[str, Estimate, Estimate]:
    where, index = most_varied_element(output)
    return where, _element(output.mean, index), _element(output.std, index)


def _element(estimate: Estimate, index: tuple[int, ...]) -> Estimate:
    return Estimate(*(float(np.asarray(part)[index]) for part in (estimate.value, estimate.low, estimate.high)))
