"""Small CAD files, and checks that the tests of shapes share."""

from itertools import combinations

import numpy as np
import trimesh
from hypothesis import strategies as st

from fewrun.geometry.cover import Boxes

MM = 1e-3
SLACK = 1e-10
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.text("0123456789-.,*%\nXDe ", max_size=4)), max_size=3
)


def damaged(text, changes):
    for share, dropped, added in changes:
        start = int(share * len(text))
        text = text[:start] + added + text[start + dropped :]
    return text


def write_stl(path, corners, binary=True):
    mesh = trimesh.Trimesh(np.reshape(corners, (-1, 3)), np.arange(3 * len(corners)).reshape(-1, 3), process=False)
    path.write_bytes(mesh.export(file_type="stl") if binary else mesh.export(file_type="stl_ascii").encode())
    return path


def cuboid(low, high):
    return trimesh.creation.box(bounds=[low, high]).triangles.round(9)


def write_gerber(path, body, unit="MM"):
    """Coordinates count thousandths of the unit."""
    path.write_text(f"G04 test, 100% copper*\n%FSLAX33Y33*%\n%MO{unit}*%\n{body}\nM02*\n")
    return path


def boxes_between(*lines):
    return Boxes(tuple(line[:-1] for line in lines), tuple(line[1:] for line in lines))


def shares(shape, boxes):
    cover = shape.cover(boxes)
    share = (cover.solid >= 0).astype(float)
    share.ravel()[cover.cut] = cover.shares[:, 0]
    return share


def volume(shape, boxes):
    return np.einsum("ijk,i,j,k->", shares(shape, boxes), *boxes.widths)


def assert_like_box(shape, box, lines):
    """Cover, faces and levels, for `lines` that are at most 1 mm apart."""
    ours, theirs = (s.cover(boxes_between(*lines)) for s in (shape, box))
    np.testing.assert_array_equal(ours.solid, theirs.solid)
    np.testing.assert_array_equal(ours.cut, theirs.cut)
    for name in ("shares", "outward", "layering"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4, atol=1e-5)
    faces = (sorted([f.axis, f.outward, *f.low, *f.high] for f in s.faces()) for s in (shape, box))
    np.testing.assert_allclose(*faces, atol=1e-12)
    assert not shape.bends()
    for spanned in (axes for count in (1, 2, 3) for axes in combinations(range(3), count)):
        for slack in (SLACK, -SLACK):
            level, expected = (s.level(lines, spanned, slack) for s in (shape, box))
            clear = abs(expected) > 1e-12
            np.testing.assert_array_equal(level[clear] < 0, expected[clear] < 0)
            near = (expected > -0.45 * MM) & (expected < (0.45 * MM if len(spanned) == 1 else 1e-12))
            np.testing.assert_allclose(level[near], expected[near], atol=1e-11)
