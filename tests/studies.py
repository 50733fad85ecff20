"""A study of a tiny phantom, quick enough to run whole."""

import subprocess
import sys

import nibabel
import numpy as np

STUDY = """
[model]
kind = "fdtd"
length_unit = "mm"
cell = 4
band = ["600 MHz", "1200 MHz"]
margin = 12
absorber_cells = 6

[model.materials]
skin = { eps_inf = 29.85, delta_eps = 18.08, tau = "43.63 ps", sigma = "0.541 S/m" }

[[model.objects]]
kind = "phantom"
file = "body.nii.gz"
labels = "labels.csv"
rename = { skin_dry = "skin" }

[[model.sources]]
kind = "point"
position = [18, "40 + $gap", 18]
direction = "z"

[model.outputs]
energy = { kind = "field_energy", position = [18, 18, 18] }

[inputs]
gap = { distribution = "uniform", low = 4, high = 6 }
"materials.*.eps_inf" = { tolerance = "10 %" }
"materials.muscle.sigma_scale" = { tolerance = "10 %" }

[analysis]
kind = "uncertainty"
runs = 6
"""


def write_phantom(folder, core=2):
    labels = np.ones((10, 10, 10), np.uint8)
    labels[1:-1, 1:-1, 1:-1] = core
    nibabel.Nifti1Image(labels, np.diag([4.0, 4, 4, 1])).to_filename(folder / "body.nii.gz")


def write_study(folder, old="", new=""):
    assert old in STUDY
    write_phantom(folder)
    (folder / "labels.csv").write_text("label,tissue\n1,Skin (dry)\n2,Muscle\n3,fat\n")
    (folder / "study.toml").write_text(STUDY.replace(old, new, 1), "utf-8")
    return folder / "study.toml"


def command(*arguments):
    return [sys.executable, "-m", "fewrun", *map(str, arguments)]


def fewrun(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, errors="replace", **options)
