"""Sources, as a user describes them and as currents on the grid."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fewrun.model import Array
from fewrun.schema import AxisName, CurrentMoment, Described, Point
from fewrun.solvers.fdtd.grid import Grid
from fewrun.solvers.fdtd.stepper import Drive


class PointSource(Described):
    """A short current element. `moment` is the pulse's peak, and the amplitude at each frequency."""

    kind: Literal["point"] = "point"
    position: Point
    direction: AxisName
    moment: CurrentMoment = 1e-3

    def bounds(self) -> tuple[Array, Array]:
        return np.array(self.position), np.array(self.position)

    def drive(self, grid: Grid, waveform: Array) -> Drive:
        taps = grid.at_point("xyz".index(self.direction), self.position)
        return Drive(taps.times(self.moment / grid.volumes(taps)), waveform)


Source = Annotated[PointSource, Field(discriminator="kind")]
