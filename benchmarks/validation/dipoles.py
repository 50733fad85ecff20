"""Wire dipoles: against Hallén's equation, and for the balance of power and reciprocity."""

import numpy as np

import fewrun
from benchmarks.validation import exact, page
from fewrun import fdtd

LENGTH, GAP = 0.15, 4e-3
HALF_WAVE = exact.LIGHT / (2 * LENGTH)


def dipole(diameter, center=(0, 0, 0), direction="z", length=LENGTH):
    return fdtd.Dipole(center=center, direction=direction, length=length, diameter=diameter, gap=GAP)


def validate():
    """Returns rows for the table of grid errors."""
    rows, estimates, frequencies = [], [], HALF_WAVE * np.linspace(0.7, 1.3, 13)
    with page.picture("dipole", columns=2) as panels:
        for axes, diameter in zip(panels, (2e-4, 2e-3), strict=True):
            outputs = {"z": fdtd.Impedance(), "d": fdtd.Directivity(frequencies=HALF_WAVE)}
            result = fewrun.simulate(
                fdtd.Scene(cell=4e-3, frequencies=frequencies, sources=[dipole(diameter)], outputs=outputs)
            )
            wanted, directivities = np.transpose([exact.dipole(LENGTH, diameter / 2, GAP, f, 600) for f in frequencies])
            z, d, name = result.outputs["z"].value, result.outputs["d"].value, f"{diameter * 1e3:g} mm"
            rows.append([name, f"{z[6]:.1f} Ω", f"{wanted[6]:.1f} Ω", f"{d:.4f}", f"{directivities[6].real:.4f}"])
            estimates.append(
                (f"{name} dipole, impedance", abs(z[6] / wanted[6] - 1), result.grid_error["z"][6] / abs(z[6]))
            )
            for part, colour in (("real", page.OURS), ("imag", page.THEIRS)):
                axes.plot(
                    frequencies / 1e9,
                    getattr(wanted, part),
                    color=page.EXACT,
                    linewidth=1,
                    label="Hallén" * (part == "real"),
                )
                axes.plot(frequencies / 1e9, getattr(z, part), "o", color=colour, markersize=4, label=f"fewrun, {part}")
            axes.set(xlabel="frequency (GHz)", ylabel="impedance (Ω)", title=f"diameter {name}")
        panels[0].legend(frameon=False)
    page.publish("dipole", ["diameter", "impedance", "Hallén", "directivity", "Hallén"], rows)
    return estimates


def balance():
    """Two unlike dipoles around a ball of muscle, with 1 W forward into the first."""
    ball = fdtd.Sphere(center=(0.04, 0.01, 0.01), radius=0.03, material="muscle")
    sources = [dipole(1e-3), dipole(4e-4, (0.085, 0.03, 0.02), "y", 0.11)]
    outputs = {"s": fdtd.SMatrix(), "heat": fdtd.AbsorbedPower(), "radiated": fdtd.Efficiency(realized=True)}
    scene = fdtd.Scene(cell=3e-3, frequencies=[8e8, 1e9, 1.2e9], objects=[ball], sources=sources, outputs=outputs)
    s, heat, radiated = (output.value for output in fewrun.simulate(scene, grid_error=False).outputs.values())
    back, mismatch = (abs(s[:, :, 0]) ** 2).sum(axis=1), abs(s[:, 0, 1] / s[:, 1, 0] - 1)
    rows = [
        [f"{f / 1e6:.0f} MHz", *(f"{w:.4f}" for w in (b, h, r, b + h + r)), f"{m:.3%}"]
        for f, b, h, r, m in zip(scene.frequencies, back, heat, radiated, mismatch, strict=True)
    ]
    page.publish("balance", ["frequency", "into the ports (W)", "absorbed", "radiated", "sum", "S12 off S21"], rows)
