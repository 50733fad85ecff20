"""A plane wave of 900 MHz on spheres of tissue, against Mie's series and beside openEMS."""

import tempfile
from pathlib import Path

import h5py
import numpy as np

from benchmarks import openems
from benchmarks.common import fewrun_text
from benchmarks.validation import exact, page

FREQUENCY, MARGIN = 9e8, 30
# Radius in mm, ε′ and σ in S/m, from the inside out.
BODIES = {"muscle": [(50, 55.03, 0.9429)], "head": [(80, 52.73, 0.9423), (87, 12.45, 0.1433), (92, 41.41, 0.8667)]}
OUTPUTS = {"absorbed": "absorbed power", "centre": "centre field"}


def study(layers, cell):
    text = f'[model]\nkind = "fdtd"\nlength_unit = "mm"\ncell = {cell}\nfrequencies = ["900 MHz"]\nmargin = {MARGIN}\n'
    text += 'sources = [{ kind = "plane_wave", direction = "z", polarization = "x" }]\n'
    text += 'outputs.absorbed.kind = "absorbed_power"\n'
    text += 'outputs.centre = { kind = "field_magnitude", position = [0, 0, 0] }\n'
    for radius, eps, sigma in layers[::-1]:
        text += f'[model.materials.r{radius}]\neps = {eps}\nsigma = "{sigma} S/m"\n'
        text += f'[[model.objects]]\nkind = "sphere"\ncenter = [0, 0, 0]\nradius = {radius}\nmaterial = "r{radius}"\n'
    return text


def truth(layers):
    radii, eps, sigma = np.transpose(layers)
    return np.array(exact.mie(radii / 1e3, exact.permittivity(eps, sigma, FREQUENCY), FREQUENCY)[:2])


def ours(layers, cell):
    """Relative errors, their estimates, and the seconds of the whole command."""
    result, seconds, _ = fewrun_text("simulate", study(layers, cell))
    values, estimates = np.array(
        [[result["outputs"][name][key] for name in OUTPUTS] for key in ("value", "grid_error")]
    )
    return values / truth(layers) - 1, estimates / truth(layers), seconds


def _dumped(path):
    with h5py.File(path) as file:
        return file["FieldData/FD/f0_real"][:] + 1j * file["FieldData/FD/f0_imag"][:]


def in_openems(layers, cell, threads):
    ((radius, eps, sigma),) = layers
    count = round((radius + MARGIN) / cell) + 8
    model = openems.Model(
        [np.arange(-count, count + 1) * cell] * 3, (0.5 * FREQUENCY, 1.5 * FREQUENCY), ["PML_8"] * 6, end=1e-5
    )
    model.add("Material", "ball", radius=radius, material={"Epsilon": eps, "Kappa": sigma, "Density": 1000})
    around = [-radius - 5 * cell] * 3, [radius + 5 * cell] * 3
    model.add("Excitation", "wave", *around, Type=10, Excite="1,0,0", PropDir="0,0,1", Frequency=FREQUENCY)
    model.add("ProbeBox", "centre", (0, 0, 0), (0, 0, 0), Type=2, Weight=1)
    # The absorbed power is the flux into a box: its SAR dump averages fields across the surface, and is 14 % high.
    half = (round(radius / cell) + 2) * cell
    faces = [(axis, side) for axis in range(3) for side in (-1, 1)]
    for axis, side in faces:
        corners = [np.where(np.arange(3) == axis, side * half, end * half) for end in (-1, 1)]
        for name, kind in (("e", 10), ("h", 11)):
            dump = model.add("DumpBox", f"{name}{axis}{side}", *corners, DumpType=kind, DumpMode=1, FileType=1)
            openems.child(dump, "FD_Samples").text = str(FREQUENCY)
    with tempfile.TemporaryDirectory() as folder:
        seconds = model.run(folder, threads)[2]
        source = abs(openems.spectrum(Path(folder, "et"), [FREQUENCY]).item())
        centre = np.linalg.norm(openems.spectrum(Path(folder, "centre"), [FREQUENCY]))
        absorbed = 0.0
        for axis, side in faces:
            electric, magnetic = (_dumped(Path(folder, f"{name}{axis}{side}.h5")) for name in "eh")
            flow = np.cross(electric, magnetic.conj(), axis=0)[axis].real.squeeze() / 2
            absorbed -= side * np.trapezoid(np.trapezoid(flow)) * (cell / 1e3) ** 2
    return np.array([absorbed / source**2, centre / source]) / truth(layers) - 1, seconds


def validate(threads):
    """Returns rows for the table of grid errors."""
    cells = (4, 3, 2)
    found = {(body, cell): ours(layers, cell) for body, layers in BODIES.items() for cell in cells}
    rows = [[body, f"{cell} mm", *(f"{e:+.2%}" for e in errors)] for (body, cell), (errors, _, _) in found.items()]
    page.publish("spheres", ["sphere", "cell", *OUTPUTS.values()], rows)
    with page.picture("spheres", columns=2) as panels:
        for n, (axes, title) in enumerate(zip(panels, OUTPUTS.values(), strict=True)):
            for body, colour, shift in zip(BODIES, (page.OURS, page.THEIRS), (-0.04, 0.04), strict=True):
                errors, bars = (100 * np.array([found[body, cell][part][n] for cell in cells]) for part in (0, 1))
                axes.errorbar(np.add(cells, shift), errors, bars, fmt="o", color=colour, capsize=3, label=body)
            axes.axhline(0, color=page.EXACT, linewidth=1)
            axes.set(xlabel="cell (mm)", ylabel="error against Mie (%)", title=title, xticks=cells)
        panels[0].legend(title="bars: grid error", frameon=False)
    if openems.INSTALLED:
        times = {("fewrun", cell): found["muscle", cell][::2] for cell in cells}
        times |= {("openEMS", cell): in_openems(BODIES["muscle"], cell, threads) for cell in cells}
        rows = [
            [name, f"{cell} mm", *(f"{e:+.2%}" for e in errors), f"{s:.1f} s"]
            for (name, cell), (errors, s) in times.items()
        ]
        page.publish("sphere race", ["solver", "cell", *OUTPUTS.values(), "whole command"], rows)
    return [
        (f"{body} sphere, {cell} mm, {title}", abs(errors[n]), estimates[n])
        for (body, cell), (errors, estimates, _) in found.items()
        for n, title in enumerate(OUTPUTS.values())
    ]
