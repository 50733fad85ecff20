"""An endless slab of each kind of material between two plane-wave ports, and Fresnel's answer for it."""

import numpy as np

import fewrun
from benchmarks.validation import exact, page

FREQUENCIES = np.linspace(1e9, 4e9, 61)
THICKNESS, DISTANCE = 0.0203, 0.01  # the second from each port to the slab
_S = 2j * np.pi * FREQUENCIES

# Each material's keys, and its permittivity written out.
MATERIALS = {
    "conductive": ({"eps": 4, "sigma": 0.1}, exact.permittivity(4, 0.1, FREQUENCIES)),
    "Debye": (
        {"eps_inf": 3, "delta_eps": [6, 4], "tau": [2e-10, 3e-11]},
        3 + 6 / (1 + _S * 2e-10) + 4 / (1 + _S * 3e-11),
    ),
    "Drude": (
        {"eps_inf": 1, "drude": {"plasma_frequency": 2.5e9, "damping": 2e8}},
        1 - 2.5e9**2 / (FREQUENCIES * (FREQUENCIES - 2e8j)),
    ),
    "Lorentz": (
        {"eps_inf": 2, "lorentz": {"delta_eps": 1.5, "frequency": 2.5e9, "damping": 4e8}},
        2 + 1.5 * 2.5e9**2 / (2.5e9**2 - FREQUENCIES**2 + 4e8j * FREQUENCIES),
    ),
    "Cole-Cole": ({"eps_inf": 3, "delta_eps": 8, "tau": 5e-11, "alpha": 0.2}, 3 + 8 / (1 + (_S * 5e-11) ** 0.8)),
    "loss tangent": (
        {"eps": 4.3, "loss_tangent": 0.02},
        4.3 * (1 - 0.02j) * (FREQUENCIES / 2.5e9) ** (-2 / np.pi * np.arctan(0.02)),
    ),
}


def slab_scene(name, cell=5e-4):
    """The scene's keys, and the exact reflection and transmission from port to port."""
    material, permittivity = MATERIALS[name]
    ends = {"z": -DISTANCE, "-z": THICKNESS + DISTANCE}
    keys = {
        "cell": cell,
        "frequencies": FREQUENCIES,
        "band": FREQUENCIES[[0, -1]],
        "box": {"low": [0, 0, ends["z"]], "high": [2 * cell, 2 * cell, ends["-z"]]},
        "boundaries": dict.fromkeys(("x_low", "x_high", "y_low", "y_high"), "periodic"),
        "materials": {"slab": material},
        "objects": [{"kind": "box", "low": [-1, -1, 0], "high": [1, 1, THICKNESS], "material": "slab"}],
        "sources": [
            {"kind": "floquet", "position": [0, 0, z], "direction": to, "polarization": "x"} for to, z in ends.items()
        ],
        "outputs": {
            "reflection": {"kind": "s_parameter", "ports": [1, 1]},
            "transmission": {"kind": "s_parameter", "ports": [2, 1]},
        },
    }
    return keys, np.array(exact.slab(permittivity, THICKNESS, FREQUENCIES)) * np.exp(-2 * _S * DISTANCE / exact.LIGHT)


def validate():
    """Returns rows for the table of grid errors."""
    rows, estimates = [], []
    with page.picture("slabs", rows=2, columns=3, height=5) as panels:
        for axes, name in zip(panels, MATERIALS, strict=True):
            keys, wanted = slab_scene(name)
            result = fewrun.simulate(fewrun.fdtd.Scene(**keys))
            found = np.array([output.value for output in result.outputs.values()])
            phases = np.where(abs(wanted) > 0.05, abs(np.angle(found / wanted, deg=True)), 0)
            rows.append(
                [
                    name,
                    *(f"{e:.4f}" for e in abs(abs(found) - abs(wanted)).max(axis=1)),
                    *(f"{e:.2f}°" for e in phases.max(axis=1)),
                ]
            )
            estimates.append(
                (f"{name} slab, transmission", abs(found - wanted)[1].max(), result.grid_error["transmission"].max())
            )
            for own, true, colour, label in zip(found, wanted, (page.OURS, page.THEIRS), ("r", "t"), strict=True):
                axes.plot(true.real, true.imag, color=page.EXACT, linewidth=1, label="Fresnel" * (label == "r"))
                axes.plot(own.real[::3], own.imag[::3], "o", color=colour, markersize=4, label=label)
            axes.set(title=name, aspect="equal", xlim=(-1, 1), ylim=(-1, 1), xlabel="real", ylabel="imaginary")
        panels[0].legend(frameon=False, fontsize=8)
    page.publish("slabs", ["largest error", "\\|r\\|", "\\|t\\|", "phase of r", "phase of t"], rows)
    return estimates
