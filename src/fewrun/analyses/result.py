"""What an analysis found, as plain data in SI units."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from fewrun.model import Array, Axis, Description, Output

FORMAT = 1
CONFIDENCE = 0.9
LEVELS = (0.05, 0.5, 0.95)  # of the quantiles


@dataclass(frozen=True)
class Estimate:
    """A value with a 90 % interval for the error that comes from having few runs. Floats, or arrays."""

    value: Any
    low: Any
    high: Any


class Quantiles(dict[str, Estimate]):
    """Estimates by level, keyed as in result.json ("0.05"); the number 0.05 finds them too."""

    def __missing__(self, level: object) -> Estimate:
        if str(level) not in self:
            raise KeyError(level)
        return self[str(level)]


@dataclass(frozen=True)
class Histogram:
    """The distribution of a scalar output."""

    edges: Array  # (bins + 1,)
    density: Estimate  # each (bins,), per unit of the output


@dataclass(frozen=True)
class Statistics:
    """How one output varies. For an array output, every estimate has that array's shape."""

    mean: Estimate
    std: Estimate
    quantiles: Quantiles
    unit: str = ""
    axis: Axis | None = None
    magnitude: bool = False  # the output is complex, and these are the statistics of its magnitude
    histogram: Histogram | None = field(default=None, repr=False)
    observed: Array | None = field(default=None, repr=False)  # a row for each successful run
    held_out: Array | None = field(default=None, repr=False)  # the same, as predicted from the other runs


@dataclass(frozen=True)
class RunCounts:
    done: int  # successful runs behind the answer, the reused ones included
    reused: int
    failed: int


@dataclass(frozen=True)
class RunRow:
    inputs: Mapping[str, float]
    outputs: Mapping[str, float | complex]  # the scalar ones
    error: str | None = None  # why the run failed


@dataclass(frozen=True)
class InputSummary:
    distribution: str
    mean: float
    std: float
    unit: str
    written_unit: str  # the study's own unit, which is `to_si` of `unit`
    to_si: float


@dataclass(frozen=True)
class Result:
    """The summary, result.json and the report are all drawn from this."""

    analysis: str  # "uncertainty", whose outputs are Statistics, or "simulate", whose outputs are Outputs
    outputs: Mapping[str, Any]
    runs: RunCounts
    cost: float  # in full-size solves
    warnings: tuple[str, ...] = ()
    method: str | None = None
    seed: int | None = None
    inputs: Mapping[str, InputSummary] = field(default_factory=dict, repr=False)
    solver: Mapping[str, Any] = field(default_factory=dict, repr=False)
    table: tuple[RunRow, ...] = field(default=(), repr=False)
    attachments: Mapping[str, Array] = field(default_factory=dict, repr=False)
    description: Description | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The content of result.json."""
        optional = {
            "method": self.method,
            "seed": self.seed,
            "inputs": {
                name: {key: getattr(item, key) for key in ("distribution", "mean", "std", "unit")}
                for name, item in self.inputs.items()
            },
            "solver": self.solver,
        }
        content = {
            "format": FORMAT,
            "analysis": self.analysis,
            "runs": asdict(self.runs),
            "cost": self.cost,
            "outputs": {name: _output_entry(output) for name, output in self.outputs.items()},
            **{key: value for key, value in optional.items() if value not in (None, {})},
            "warnings": self.warnings,
        }
        return dict(_plain(content))

    def summary(self, *, warnings: bool = True) -> str:
        """Lines of plain text, of which the first is the answer."""
        from fewrun.analyses import wording  # which imports this module

        return wording.as_text(self, warnings=warnings)

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from fewrun.analyses import wording

        return wording.as_html(self)


def _output_entry(output: Statistics | Output) -> dict[str, Any]:
    entry: dict[str, Any] = {"unit": output.unit}
    if isinstance(output, Statistics):
        quantiles = {level: asdict(estimate) for level, estimate in output.quantiles.items()}
        entry |= {"mean": asdict(output.mean), "std": asdict(output.std), "quantiles": quantiles}
        if output.magnitude:
            entry["part"] = "magnitude"
    elif np.iscomplexobj(output.value):
        entry |= {"real": np.real(output.value), "imag": np.imag(output.value)}
    else:
        entry["value"] = output.value
    if output.axis is not None:
        entry["axis"] = asdict(output.axis)
    return entry


def _plain(value: Any) -> Any:
    """Only what strict JSON has. A number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
