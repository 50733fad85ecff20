"""A model kind with every sort of output, in closed form and with a known second-order grid error."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fewrun.errors import RunError
from fewrun.model import Axis, Demand, Description, Evaluation, Network, Output
from fewrun.schema import Described, Number, Size

FREQUENCY = Axis("frequency", np.linspace(4e9, 9e9, 1001), "Hz")
MAP_AXES = (
    Axis("frequency", np.array([5e9, 7e9]), "Hz"),
    Axis("component", np.arange(3)),
    Axis("x", 0.02 * np.linspace(0, 1, 40) ** 1.3, "m"),
    Axis("y", np.linspace(-0.01, 0.01, 30), "m"),
    Axis("z", np.array([0.001]), "m"),
)
PATTERN_AXES = (
    Axis("frequency", np.array([7e9]), "Hz"),
    Axis("theta", np.radians(np.arange(0, 181, 5)), "rad"),
    Axis("phi", np.radians(np.arange(0, 360, 10)), "rad"),
)
STUDY = """
[model]
kind = "resonator"
length_unit = "mm"
cell = 1
length = "$length"
materials.fill = { eps = 2.2 }

[inputs]
length = { mean = 16, std = 0.05 }
"materials.fill.eps" = { std = 0.01 }
"""


def exact_resonance(length, eps):
    return 299_792_458 / (2 * length * np.sqrt(eps))


class Filling(Described):
    eps: Annotated[Number, Field(ge=1)] = 1.0
    eps_scale: Number = 1.0


class Resonator(Described):
    kind: Literal["resonator"] = "resonator"
    cell: Size
    length: Size
    materials: dict[str, Filling] = {}
    rich: bool = False  # has the arrays too


class ResonatorModel:
    description_type = Resonator
    solves = []

    def __init__(self, description_at, nominal, recipe, ranges, coarseness=1):
        self.arguments, self.coarseness = (description_at, nominal, recipe, ranges), coarseness
        self.check, self.ranges = description_at, ranges
        self.fingerprint, self.demand = f"{recipe}{coarseness}", Demand(work=coarseness**-4.0)

    @staticmethod
    def implied_values(description):
        return {"materials": {"fill": {"eps_scale": 1.0}}}

    def evaluate(self, inputs, context):
        part = self.check(inputs)
        self.solves.append(self.coarseness)
        cell, fill = part.cell * self.coarseness, part.materials.get("fill", Filling())
        if cell > part.length / 2 or abs(part.length - 0.0165) < 1e-9:
            raise RunError("the fields never settled")
        bias = 1 - (cell / part.length) ** 2
        resonance = exact_resonance(part.length, fill.eps * fill.eps_scale) * bias
        impedance = 45 / (1 + 20j * (FREQUENCY.values / resonance - resonance / FREQUENCY.values))
        s11 = (impedance - 50) / (impedance + 50)
        outputs = {"s11": Output(s11, "", FREQUENCY), "resonance": Output(float(resonance), "Hz")}
        if part.rich:
            f, c, x, y, _ = np.meshgrid(*(axis.values for axis in MAP_AXES), indexing="ij")
            _, theta, phi = np.meshgrid(*(axis.values for axis in PATTERN_AXES), indexing="ij")
            time = Axis("time", np.linspace(0, 3e-9, 900), "s")
            field = bias * (c + 1j) * np.sin(1e-7 * f * x) * np.cos(150 * y)
            outputs |= {
                "z": Output(impedance, "ohm", FREQUENCY),
                "signal": Output(np.exp(-1e9 * time.values) * np.sin(2 * np.pi * resonance * time.values), "V", time),
                "../E <top>": Output(field.astype(np.complex64), "V/m", axes=MAP_AXES),
                "gain": Output(1.5 * bias * (1 - (np.sin(theta) * np.cos(phi)) ** 2), axes=PATTERN_AXES),
            }
        return Evaluation(outputs, attachments={"s11": s11})

    def describe(self, attachments):
        if "s11" not in attachments:
            return Description()
        return Description(network=Network(FREQUENCY.values, attachments["s11"][:, None, None], np.full((1001, 1), 50)))

    def seconds_per_run(self, threads):
        return 16.0

    def coarser(self):
        return ResonatorModel(*self.arguments, coarseness=2)

    def grid_error(self, fine, coarse):
        return {name: np.abs(output.value - coarse.outputs[name].value) / 3 for name, output in fine.outputs.items()}
