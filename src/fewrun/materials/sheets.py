"""The admittance per square of a conductor, as a small network of resistors and inductors."""

import math
from functools import lru_cache

import numpy as np

from fewrun.materials.fitting import MAX_POLES, Band, match_poles
from fewrun.materials.material import Conductor
from fewrun.model import Array
from fewrun.units import SPEED_OF_LIGHT, VACUUM_IMPEDANCE, VACUUM_PERMITTIVITY

TOLERANCE = 0.03  # of the complex admittance, in the band
_PERMEABILITY = VACUUM_IMPEDANCE / SPEED_OF_LIGHT
_RESISTIVE = 0.015  # up to this (thickness / skin depth)², a resistor alone is within 1 %

Circuit = tuple[float, list[tuple[float, float]]]  # S, and each parallel branch's ohm and H in series


def exact_admittance(conductivity: float, thickness: float, frequencies: Array) -> Array:
    """tanh(γt)/η in S, for a field on one side of a sheet. `thickness` may be infinite."""
    propagation = np.sqrt(2j * np.pi * frequencies * _PERMEABILITY * conductivity)
    return conductivity / propagation * (1 if math.isinf(thickness) else np.tanh(propagation * thickness))


def circuit_admittance(circuit: Circuit, frequencies: Array) -> Array:
    conductance, branches = circuit
    s = 2j * np.pi * frequencies
    return sum((1 / (resistance + s * inductance) for resistance, inductance in branches), conductance + 0 * s)


def sheet_admittance(conductor: Conductor, thickness: float, band: Band) -> Circuit:
    """A resistor in parallel with R-L branches that hold the admittance within TOLERANCE over `band`.

    The number of branches depends on the band alone, except that a sheet much thinner than its skin has
    none; towards that limit they fade out, so the admittance never jumps. The first branch has no resistance.
    """
    conductivity = conductor.conductivity
    if math.isinf(conductivity):
        return math.inf, []
    depths_squared = math.pi * band.high * _PERMEABILITY * conductivity * thickness**2
    if depths_squared <= _RESISTIVE:
        return conductivity * thickness, []
    conductance, branches = _matched(conductivity, thickness, band, _poles(band))
    if depths_squared >= 2 * _RESISTIVE:
        return conductance, branches
    share = math.sin(math.pi / 2 * (depths_squared / _RESISTIVE - 1)) ** 2
    faded = [(resistance / share, inductance / share) for resistance, inductance in branches]
    return share * conductance + (1 - share) * conductivity * thickness, faded


def _matched(conductivity: float, thickness: float, band: Band, poles: int) -> Circuit:
    """Read as a permittivity, ε∞ is the resistor, a Debye pole is a branch and the conductivity is an inductor."""
    nodes = band.nodes(poles)
    values = exact_admittance(conductivity, thickness, nodes)
    unit = float(abs(values).min()) / 1e9  # so small that the floors of 1, below and on ε∞, cost nothing
    found = match_poles(nodes, values[None] / unit)
    inverse_inductance = max(float(found.conductivity[0]) / VACUUM_PERMITTIVITY, band.low)
    resistances = 1 / (unit * found.strengths[0].clip(1))
    branches = zip(resistances.tolist(), (resistances * found.times[0]).tolist(), strict=True)
    return unit * float(found.eps_inf[0]), [(0.0, 1 / (unit * inverse_inductance)), *branches]


@lru_cache(maxsize=64)
def _poles(band: Band) -> int:
    """The fewest that serve a sheet of any thickness, in skin depths."""
    frequencies = np.geomspace(band.low, band.high, 33)
    skins = 1 / np.sqrt(np.pi * np.array([band.high, band.low]) * _PERMEABILITY)

    def error(thickness: float, poles: int) -> float:
        found = circuit_admittance(_matched(1.0, thickness, band, poles), frequencies)
        return float(abs(found / exact_admittance(1.0, thickness, frequencies) - 1).max())

    thicknesses = [math.inf, *np.geomspace(0.2 * skins[0], 5 * skins[1], 40).tolist()]
    return next((n for n in range(MAX_POLES) if all(error(t, n) <= 0.97 * TOLERANCE for t in thicknesses)), MAX_POLES)
