"""The line-fed patch of Sheen, Ali, Abouzahra and Kong (1990), against their measurement and beside openEMS."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import openems
from benchmarks.common import fewrun_text
from benchmarks.validation import page
from fewrun import load_study
from fewrun.study.examples import example_path

MEASURED = (7.45e9, 9.87e9, 14.65e9, 18.38e9)  # the minima of S11
STUDY = example_path("patch")


def ours(cell):
    result, seconds, _ = fewrun_text("simulate", STUDY.read_text("utf-8"), f"model.cell={cell}")
    s11, resonance = result["outputs"]["s11"], result["outputs"]["resonance"]
    curve = np.array(s11["axis"]["values"]), np.hypot(s11["real"], s11["imag"])
    return curve, resonance["value"], resonance["grid_error"], seconds


def in_openems(frequencies, threads):
    """On fewrun's own mesh, which puts its lines about where openEMS's rule of thirds would."""
    model = load_study(STUDY).model
    scene, lines = (
        model.scene,
        [np.round(axis.lines[2 * bool(axis.absorber[0]) : -2] * 1e3, 9) for axis in model.grid.axes],
    )
    peer = openems.Model(lines, scene.band, ["PML_8"] * 4 + ["PEC", "PML_8"], end=1e-4)
    board, *metal = ([np.round(corner * 1e3, 9) for corner in shape.bounds()] for shape in scene.objects)
    peer.add("Material", "board", *board, material={"Epsilon": scene.materials["board"].eps})
    metal[1][1][1] += 1  # into the patch, whose line lies inside its edge
    for number, corners in enumerate(metal):
        peer.add("Metal", f"metal{number}", *corners)
    low, high = (
        np.array([own[abs(own - 1e3 * c).argmin()] for own, c in zip(lines, corner, strict=True)])
        for corner in scene.sources[0].bounds()
    )
    peer.add("LumpedElement", "load", low, high, Direction=2, Caps=1, R=50)
    peer.add("Excitation", "feed", low, high, Type=0, Excite="0,0,-1")
    middle = (low + high) / 2
    peer.add("ProbeBox", "voltage", [*middle[:2], low[2]], [*middle[:2], high[2]], Type=0, Weight=-1)
    peer.add("ProbeBox", "current", [*low[:2], middle[2]], [*high[:2], middle[2]], Type=1, Weight=1, NormDir=2)
    with tempfile.TemporaryDirectory() as folder:
        seconds = peer.run(folder, threads)[2]
        voltage, current = (openems.spectrum(Path(folder, name), frequencies)[:, 0] for name in ("voltage", "current"))
    return abs((voltage - 50 * current) / (voltage + 50 * current)), seconds


def dip(frequencies, magnitudes, near):
    """The lowest point within 5 % of `near`, on a parabola through three samples."""
    n = np.where(abs(frequencies / near - 1) < 0.05, magnitudes, np.inf).argmin()
    a, b, c = magnitudes[n - 1 : n + 2] ** 2
    return frequencies[n] + (frequencies[1] - frequencies[0]) * (a - c) / (2 * (a - 2 * b + c))


def validate(threads):
    """Returns rows for the table of grid errors."""
    found = {cell: ours(cell) for cell in (0.6, 0.4, 0.25)}
    curves = {f"fewrun, {cell} mm": (curve[1], seconds) for cell, (curve, _, _, seconds) in found.items()}
    frequencies = found[0.4][0][0]
    if openems.INSTALLED:
        curves["openEMS, 0.4 mm"] = in_openems(frequencies, threads)
    rows = [["measured", *(f"{f / 1e9:.2f}" for f in MEASURED), ""]]
    for name, (magnitudes, seconds) in curves.items():
        dips = [dip(frequencies, magnitudes, near) for near in MEASURED]
        rows.append(
            [
                name,
                *(f"{f / 1e9:.3f} ({f / m - 1:+.2%})" for f, m in zip(dips, MEASURED, strict=True)),
                f"{seconds:.1f} s",
            ]
        )
    page.publish("patch", ["minima of S11 (GHz)", "1", "2", "3", "4", "whole command"], rows)
    with page.picture("patch") as (axes,):
        for name, style in (
            ("fewrun, 0.4 mm", {"color": page.OURS}),
            ("openEMS, 0.4 mm", {"color": page.THEIRS, "linestyle": "--"}),
        ):
            if name in curves:
                axes.plot(frequencies / 1e9, 20 * np.log10(curves[name][0]), label=name, **style)
        axes.vlines(np.divide(MEASURED, 1e9), -24, 0, page.EXACT, linestyles=":", label="measured minima")
        axes.set(xlabel="frequency (GHz)", ylabel="|S11| (dB)")
        axes.legend(frameon=False, loc="lower center")
    converged = found[0.25][1] + (found[0.25][1] - found[0.4][1]) / ((0.4 / 0.25) ** 2 - 1)
    return [
        (f"patch, {cell} mm, resonance", abs(value / converged - 1), error / value)
        for cell, (_, value, error, _) in found.items()
    ]


def smoothness():
    rows = []
    with page.picture("smoothness", rows=2, columns=2, height=5) as panels, tempfile.TemporaryDirectory() as out:
        for (name, middle), (left, right) in zip(
            {"length": 16, "width": 12.45}.items(), panels.reshape(2, 2), strict=True
        ):
            sizes = middle + np.linspace(-0.2, 0.2, 21)
            analysis = {"kind": "sweep", "variables": {name: {"values": sizes.tolist()}}}
            found = load_study(STUDY, {"analysis": analysis}).run(out, grid_error=False).outputs["resonance"].value
            residuals = (found - np.polynomial.Polynomial.fit(sizes, found, 2)(sizes)) / np.ptp(found)
            monotonic = "yes" if len(set(np.sign(np.diff(found)))) == 1 else "no"
            rows.append([name, f"{np.ptp(found) / 1e6:.1f} MHz", monotonic, f"{abs(residuals).max():.3%}"])
            left.plot(sizes, found / 1e9, "o", color=page.OURS)
            left.set(xlabel=f"{name} (mm)", ylabel="resonance (GHz)")
            right.plot(sizes, 100 * residuals, "o", color=page.OURS)
            right.set(xlabel=f"{name} (mm)", ylabel="off a parabola (% of range)")
    page.publish("smoothness", ["swept", "range of the resonance", "monotonic", "off a parabola, of the range"], rows)
