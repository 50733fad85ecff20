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
    scene, lines = model.scene, [axis.lines[2 * bool(axis.absorber[0]) : -2] * 1e3 for axis in model.grid.axes]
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
    found = {cell: ours(cell) for cell in (0.8, 0.4, 0.25)}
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
    variables = {"length": {"low": 15.8, "high": 16.2, "steps": 21}}
    with tempfile.TemporaryDirectory() as out:
        result = load_study(STUDY, {"analysis": {"kind": "sweep", "variables": variables}}).run(out, grid_error=False)
    lengths, resonances = np.linspace(15.8, 16.2, 21), result.outputs["resonance"].value
    residuals = (resonances - np.polynomial.Polynomial.fit(lengths, resonances, 2)(lengths)) / np.ptp(resonances)
    row = [
        f"{np.ptp(resonances) / 1e6:.1f} MHz",
        "yes" if (np.diff(resonances) < 0).all() else "no",
        f"{abs(residuals).max():.3%}",
    ]
    page.publish(
        "smoothness", ["range of the resonance", "monotonic", "largest distance from a parabola, over the range"], [row]
    )
    with page.picture("smoothness", columns=2) as (left, right):
        left.plot(lengths, resonances / 1e9, "o", color=page.OURS)
        left.set(xlabel="length (mm)", ylabel="resonance (GHz)")
        right.plot(lengths, 100 * residuals, "o", color=page.OURS)
        right.set(xlabel="length (mm)", ylabel="off a parabola (% of the range)")
