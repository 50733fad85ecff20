import numpy as np
import pytest
from scenes import FACES, MUSCLE, cube, history, scene

CELL = 3e-3
HALF_SPACE = [{"kind": "box", "low": [-9, -9, -9], "high": [9, -3 * CELL, 9], "material": "tissue"}]
EVERYWHERE = [{"kind": "box", **cube(9), "material": "tissue"}]
POINTS = np.array([[10, 0, 0], [10, 10, 10], [0, -6, 10], [0, -10, 0], [10, -10, 10]]) * CELL


@pytest.mark.parametrize(
    ("band", "objects", "steps"),
    [([3e9, 7e9], [], 400), ([3e8, 9e8], [], 2200), ([4e8, 12e8], EVERYWHERE, 1900), ([4e8, 12e8], HALF_SPACE, 1900)],
    ids=["waves", "near field", "tissue", "tissue and air"],
)
def test_reflection_is_below_60_db(band, objects, steps):
    """Two cells from the absorber, against a grid whose absorber is both far and thick."""
    keys = {"cell": CELL, "band": band, "materials": {"tissue": MUSCLE}, "objects": objects}
    near, _ = history(scene(box=cube(12 * CELL), **keys), POINTS, steps)
    far, _ = history(scene(box=cube(24 * CELL), absorber_cells=20, **keys), POINTS, steps)
    reflection = np.linalg.norm(near - far, axis=2).max(axis=0) / np.linalg.norm(far, axis=2).max(axis=0)
    assert 0 < reflection.max() < 1e-3


def test_nothing_grows_in_100_000_steps():
    ball = {"kind": "sphere", "center": [0.01, 0.004, 0], "radius": 0.008, "material": "bone_cortical"}
    keys = {"materials": {"tissue": MUSCLE}, "objects": [*HALF_SPACE, ball]}
    described = scene(cell=CELL, band=[5e8, 15e8], box=cube(6 * CELL), **keys)
    fields = abs(history(described, POINTS * 0.6, 100_000, 50)[0]).reshape(10, -1).max(axis=1)
    assert fields[1:].max() < 1e-5 * fields[0]
    assert fields[-1] <= 1.01 * fields[1]


def test_a_cavity_without_loss_keeps_its_level_for_100_000_steps():
    ball = {"kind": "sphere", "center": [0.01, 0.004, 0], "radius": 0.011, "material": "glass"}
    keys = {"materials": {"glass": {"eps": 6}}, "objects": [ball], "boundaries": dict.fromkeys(FACES, "metal")}
    fields = history(scene(cell=CELL, band=[2e9, 6e9], box=cube(8 * CELL), **keys), POINTS * 0.6, 100_000, 13)[0][:7690]
    power = np.square(fields).reshape(5, -1).mean(axis=1)
    assert power[-1] == pytest.approx(power[1], rel=0.02)
