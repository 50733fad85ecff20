"""Outputs taken at a point, as a user describes them and as sums over time."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fewrun.model import Array, Axis, Output
from fewrun.schema import AxisName, Described, Point
from fewrun.solvers.fdtd.grid import Grid, Taps
from fewrun.solvers.fdtd.pulse import spectrum


@dataclass(frozen=True)
class Sampling:
    """What turns signals in time into outputs."""

    time_step: float
    frequencies: Array
    source_spectrum: Array  # of the pulse, at `frequencies`

    def phasors(self, signals: Array, times: Array) -> Array:
        """Shape (frequencies, signals), for sources that are sines of their stated amplitude."""
        return spectrum(signals, times, self.frequencies) / self.source_spectrum[:, None]

    def output(self, values: Array, unit: str) -> Output:
        """At one frequency a number; at several an array."""
        if len(values) == 1:
            return Output(values[0].item(), unit)
        return Output(values, unit, Axis("frequency", self.frequencies, "Hz"))


class Probe(Described):
    """An output is a sum of increments over time, shape (values, parts), and a function of that sum."""

    position: Point

    def channels(self, grid: Grid) -> list[Taps]:
        return [grid.at_point(component, self.position) for component in range(3)]

    def increment(self, signals: Array, times: Array, sampling: Sampling) -> Array:
        return sampling.phasors(signals, times)


class FieldEnergy(Probe):
    """The time integral of |E|² under the pulse."""

    kind: Literal["field_energy"] = "field_energy"

    def increment(self, signals: Array, times: Array, sampling: Sampling) -> Array:
        return np.full((1, 1), np.square(signals).sum() * sampling.time_step)

    def finish(self, total: Array, sampling: Sampling) -> Output:
        return Output(total.item(), "V^2*s/m^2")


class FieldMagnitude(Probe):
    """The peak amplitude √(|Ex|² + |Ey|² + |Ez|²) at each frequency."""

    kind: Literal["field_magnitude"] = "field_magnitude"

    def finish(self, total: Array, sampling: Sampling) -> Output:
        return sampling.output(np.linalg.norm(total, axis=1), "V/m")


class FieldPhasor(Probe):
    """One component of E at each frequency, complex."""

    kind: Literal["field"] = "field"
    component: AxisName

    def finish(self, total: Array, sampling: Sampling) -> Output:
        return sampling.output(total[:, "xyz".index(self.component)], "V/m")


OutputRequest = Annotated[FieldEnergy | FieldMagnitude | FieldPhasor, Field(discriminator="kind")]
