"""How the solver holds up: python -m benchmarks.scale [features] [threads] [forecast] [body]"""

import re
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.common import fewrun, fewrun_text, measured, print_machine, print_table, thread_counts
from benchmarks.solver_speed import ours
from benchmarks.solver_speed.cases import BODY, CASES
from fewrun.study.examples import example_path, examples

TISSUE = ours.study_text(CASES["tissue"])


def speed(result):
    solver = result["solver"]
    return solver["cells"] * solver["steps"] / solver["stepping_seconds"] / 1e6


def features():
    """The tissue case, and the same with three poles, two ports on a strip that grades the mesh, and four monitors."""
    poles = [
        f"model.materials.{s.name}.{key}"
        for s in BODY
        for key in ("delta_eps=[1, 2, 3]", 'tau=["20 ps", "100 ps", "500 ps"]')
    ]
    ports = ", ".join(
        f'{{ kind = "port", low = [{x}, -2, 83], high = [{x}, 2, 85], direction = "z" }}' for x in (-20, 20)
    )
    metal = "".join(
        f'\n[[model.objects]]\nkind = "box"\nlow = [-20, -{w}, {z}]\nhigh = [20, {w}, {z}]\nmaterial = "metal"'
        for w, z in ((8, 83), (2, 85))
    )
    outputs = [
        'model.outputs={ s = { kind = "s_parameter", ports = [2, 1] }, gain.kind = "gain", '
        'heat = { kind = "absorbed_power", frequencies = "2 GHz" }, '
        'map = { kind = "field_map", low = [-80, 0, -80], high = [80, 0, 80] } }'
    ]
    plain = speed(fewrun_text("simulate", TISSUE)[0])
    loaded = speed(
        fewrun_text("simulate", TISSUE + metal, *poles, *outputs, f"model.sources=[{ports}]", "model.steps=1500")[0]
    )
    print_table(
        ["plain, Mcells/s", "with everything", "share"], [[f"{plain:.0f}", f"{loaded:.0f}", f"{loaded / plain:.0%}"]]
    )


def threads():
    counts = thread_counts()
    rows = [[name, *(f"{ours.run(CASES[name], count).speed:.0f}" for count in counts)] for name in ("tissue", "small")]
    print_table(["Mcells/s with threads", *counts], rows)
    times = [fewrun("run", example_path("pelvis"), flags=flags)[1] for flags in ([], ["--jobs", "1"])]
    print_table(["demo, as chosen", "one run at a time"], [[f"{seconds:.1f} s" for seconds in times]])


def forecast():
    rows = []
    for name in sorted(set(examples()) - {"layered"}):
        with tempfile.TemporaryDirectory() as out:
            printed = measured([sys.executable, "-m", "fewrun", "check", example_path(name), "--out", out])[0]
        _, seconds, peak = fewrun("run", example_path(name))
        time, memory = (re.search(rf"{key} +about (\S+ \S+)", printed)[1] for key in ("Time", "Memory"))
        rows.append([name, time, f"{seconds:.0f} s", memory, f"{peak / 1e6:.0f} MB"])
    print_table(["example", "predicted time", "taken", "predicted memory", "peak"], rows)


def body():
    """Hu et al.'s size: 265 × 490 × 601 cells with the absorber, a third of them a voxel body, for 5,000 steps."""
    x, y, z = np.ogrid[-1:1:245j, -1:1:470j, -1:1:581j]
    labels = np.zeros((245, 470, 581), np.uint8)
    for plane, across in zip(labels, x, strict=True):
        depth = np.sqrt(across**2 + y[0] ** 2 + z[0] ** 2) + 0.02 * np.sin(30 * y[0]) * np.sin(25 * z[0] + 9 * across)
        plane[:] = np.digitize(depth, [0.907, 0.89, 0.8])
    with tempfile.TemporaryDirectory() as folder:
        nibabel.Nifti1Image(labels, np.eye(4)).to_filename(Path(folder, "body.nii.gz"))
        Path(folder, "labels.csv").write_text("".join(f"{n},{shell.name}\n" for n, shell in enumerate(BODY, 1)))
        Path(folder, "body.toml").write_text(TISSUE)
        settings = [
            'model.objects=[{ kind = "phantom", file = "body.nii.gz", labels = "labels.csv" }]',
            "model.box={ low = [-0.5, -0.5, -0.5], high = [244.5, 469.5, 580.5] }",
            "model.sources.1.position=[122, 20, 290]",
            "model.steps=5000",
        ]
        plain = speed(fewrun_text("simulate", TISSUE)[0])
        result, seconds, peak = fewrun("simulate", Path(folder, "body.toml"), *settings)
    solver = result["solver"]
    row = [
        f"{solver['cells']:,}",
        f"{np.count_nonzero(labels) / solver['cells']:.0%}",
        f"{speed(result):.0f}",
        f"{speed(result) / plain:.0%}",
        f"{seconds - solver['stepping_seconds']:.1f} s",
        f"{seconds:.0f} s",
        f"{peak / 1e9:.2f} GB",
    ]
    print_table(
        ["cells", "tissue", "Mcells/s", "of the 200³ speed", "all but stepping", "whole command", "peak memory"], [row]
    )


if __name__ == "__main__":
    print_machine()
    parts = {part.__name__: part for part in (features, threads, forecast, body)}
    for name in sys.argv[1:] or parts:
        parts[name]()
