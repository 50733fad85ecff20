"""The grid's own error in an output, from the same run on a coarser grid."""

import numpy as np

from fewrun.model import Array, Output
from fewrun.solvers.fdtd.budget import shortest_wavelength
from fewrun.solvers.fdtd.scene import Scene

# Smooth fields converge with the square of the cell, and those at corners and curved faces with its first power.
ORDER = 1.25
_ROUGHEST = 3.5  # cells per wavelength, below which waves hardly travel


def coarsening(scene: Scene, cell: float) -> float:
    """Twice the cell, which costs a sixteenth of the work, unless the waves could not stand it."""
    return float(np.clip(shortest_wavelength(scene)[0] / cell / _ROUGHEST, 1.4, 2))


def comparable(output: Output) -> bool:
    """Maps and signals lie on each grid's own points."""
    return not any(axis and axis.name in ("time", "x") for axis in (output.axis, *output.axes))


def error(fine: Output, coarse: Output, ratio: float, scene: Scene, cell: float) -> float | Array:
    """Richardson's rule, and in quadrature the error of the second difference of a wave.

    The latter stays when errors of opposite sign make two grids agree by chance.
    """
    along = fine.axis or next(iter(fine.axes), None)
    frequency = fine.value if fine.unit == "Hz" else scene.material_band.centre
    if along is not None:
        frequency = along.values.reshape(-1, *[1] * (np.ndim(fine.value) - 1))
    phase = 2 * np.pi * cell / shortest_wavelength(scene)[0] * frequency / scene.material_band.high
    found: Array = np.hypot(np.abs(fine.value - coarse.value) / (ratio**ORDER - 1), np.abs(fine.value * phase**2 / 12))
    return found if found.ndim else float(found)
