import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewrun.geometry.cover import Boxes
from fewrun.geometry.mixing import distinct_rows, fill
from fewrun.geometry.resampling import resample
from fewrun.geometry.shapes import Box, Cylinder, Ellipsoid, Sphere

NUMBERS = {"air": 0, "a": 1, "b": 2}


def lattice(count=40, low=-1.0, high=1.0):
    lines = np.linspace(low, high, count + 1)
    return Boxes((lines[:-1],) * 3, (lines[1:],) * 3)


def contents(shapes, axis=0):
    content, mixtures = fill(shapes, NUMBERS, lattice(), axis)
    blend = mixtures.blend()
    return np.r_[np.eye(3), blend.shares][content], np.r_[np.zeros(3), blend.across][content]


def volumes(shapes):
    return contents(shapes)[0].sum(axis=(0, 1, 2)) * 0.05**3


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (Box(low=(-0.33, -0.41, 0.012), high=(0.52, 0.11, 0.031), material="a"), 0.85 * 0.52 * 0.019),
        (Sphere(center=(0.03, 0.01, -0.02), radius=0.71, material="a"), 4 / 3 * np.pi * 0.71**3),
        (Ellipsoid(center=(0, 0, 0), radii=(0.9, 0.5, 0.7), material="a"), 4 / 3 * np.pi * 0.9 * 0.5 * 0.7),
        (Cylinder(start=(-0.3, -0.4, 0), end=(0.3, 0.4, 0), radius=0.5, material="a"), np.pi * 0.25),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_a_shape_keeps_its_volume(shape, volume):
    assert volumes([shape])[1] == pytest.approx(volume, rel=4e-3)


def test_volume_moves_smoothly_by_a_hundredth_of_a_cell():
    radii = 0.5 + 5e-4 * np.arange(8)
    found = [volumes([Sphere(center=(0, 0, 0), radius=radius, material="a")])[1] for radius in radii]
    assert np.diff(found) == pytest.approx(np.diff(4 / 3 * np.pi * radii**3), rel=0.05)


@given(st.floats(-0.5, 0.5))
def test_boxes_that_touch_leave_no_air(seam):
    halves = [
        Box(low=(-2, -2, -2), high=(seam, 2, 2), material="a"),
        Box(low=(seam, -2, -2), high=(2, 2, 2), material="b"),
    ]
    assert volumes(halves) == pytest.approx([0, 4 * (seam + 1), 4 * (1 - seam)], abs=1e-4)


def test_a_shell_thinner_than_a_cell_keeps_its_volume():
    layers = [Sphere(center=(0, 0, 0), radius=radius, material=name) for radius, name in ((0.8, "a"), (0.79, "b"))]
    assert volumes(layers)[1] == pytest.approx(4 / 3 * np.pi * (0.8**3 - 0.79**3), rel=0.01)
    assert volumes(layers[::-1])[2] == pytest.approx(0, abs=1e-4)


def test_only_the_field_across_an_interface_sees_it_in_series():
    slab = [Box(low=(-2, -2, -2), high=(2, 0.02, 2), material="a")]
    assert [contents(slab, axis)[1].max() for axis in range(3)] == [0, 1, 0]


@given(st.integers(0, 99), st.integers(3, 30))
def test_resampling_keeps_every_tissues_volume(seed, count):
    rng = np.random.default_rng(seed)
    indices, spacing = rng.integers(0, 4, (7, 5, 6), dtype=np.uint8), rng.uniform(0.1, 0.2, 3)
    cover = resample(indices, 3, np.full(3, -0.61), spacing, lattice(count))
    found = np.bincount(cover.solid.ravel() + 1, minlength=4)[1:] + cover.shares.sum(axis=0)
    assert found * (2 / count) ** 3 == pytest.approx(np.bincount(indices.ravel())[1:] * spacing.prod(), rel=2e-3)


def test_resampling_finds_the_direction_of_layers():
    indices = np.ones((8, 8, 8), np.uint8)
    indices[:, :, ::2] = 2
    cover = resample(indices, 2, np.full(3, -1.0), np.full(3, 0.25), lattice(4))
    assert cover.layering[:, 2].min() > 0 and cover.layering[:, :2].max() < 1e-9


@given(st.integers(0, 99))
def test_distinct_rows_rebuild_the_array(seed):
    rows = np.random.default_rng(seed).integers(0, 3, (200, 4))
    distinct, which = distinct_rows(rows)
    assert np.array_equal(distinct[which], rows) and len(distinct) == len(np.unique(rows, axis=0))
