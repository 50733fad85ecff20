"""The constants of the E update in Debye media, by the trapezoidal rule, which keeps them passive.

With d the change of E in a step and S each pole's current in units of E:

    d = response · curl − loss · E − Σ S        S ← decay · S + gain · d
"""

import numpy as np

from fewrun.materials.fitting import Poles
from fewrun.model import Array
from fewrun.units import VACUUM_PERMITTIVITY


def update_constants(poles: Poles, time_step: float) -> Array:
    """A row per medium: response, loss, then decay and gain of each pole."""
    conduction = poles.conductivity * time_step / VACUUM_PERMITTIVITY
    prompt = time_step / (2 * poles.times + time_step)  # the share of a pole that follows within one step
    response = 1 / (poles.eps_inf + conduction / 2 + (poles.strengths * prompt).sum(axis=1))
    constants = np.empty((len(response), 2 + 2 * poles.times.shape[1]), np.float32)
    constants[:, 0], constants[:, 1] = response, conduction * response
    constants[:, 2::2] = 1 - 2 * prompt
    constants[:, 3::2] = 2 * poles.strengths * prompt * (1 - prompt) * response[:, None]
    return constants
