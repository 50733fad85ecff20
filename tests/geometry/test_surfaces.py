import numpy as np
import pytest
import trimesh
from cad import MM, SLACK, assert_like_box, boxes_between, cuboid, shares, volume, write_stl

from fewrun.errors import InputError
from fewrun.geometry.shapes import Box, Sphere
from fewrun.geometry.surfaces import Surface

LINES = [np.linspace(-6, 6, count) * MM for count in (25, 13, 17)]
BOXES = boxes_between(*LINES)
CUBE = cuboid((-3, -3, -3), (3, 3, 3))


@pytest.fixture
def surface(tmp_path):
    def build(corners, binary=True, **more):
        file = write_stl(tmp_path / f"{len(list(tmp_path.iterdir()))}.stl", corners, binary)
        return Surface(file=file, unit="mm", material="metal", **more)

    return build


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("low", [(-3, -3, -3), (-2.3, -1.1, 2.8)])
def test_a_box_is_a_box(surface, low, binary):
    box = Box(low=tuple(np.array(low) * MM), high=(3 * MM,) * 3, material="metal")
    assert_like_box(surface(cuboid(low, (3, 3, 3)), binary), box, LINES)


def test_scale_then_offset(surface):
    box = Box(low=(-0.5 * MM, -1.5 * MM, -1.5 * MM), high=(2.5 * MM, 1.5 * MM, 1.5 * MM), material="metal")
    assert_like_box(surface(CUBE, scale=0.5, offset=("1 mm", 0, 0)), box, LINES)


def test_a_ball_is_a_sphere(surface):
    mesh = trimesh.creation.icosphere(4, radius=4.9)
    ball, sphere = surface(mesh.triangles), Sphere(center=(0, 0, 0), radius=4.9 * MM, material="metal")
    level, expected = (shape.level(LINES, (0, 1, 2), SLACK) for shape in (ball, sphere))
    np.testing.assert_allclose(level.clip(-MM, MM), expected.clip(-MM, MM), atol=0.01 * MM)
    assert volume(ball, BOXES) == pytest.approx(mesh.volume * MM**3, rel=1e-5)
    cover = ball.cover(BOXES)
    radial = np.stack([c[i] for c, i in zip(BOXES.centres, np.unravel_index(cover.cut, BOXES.shape), strict=True)], 1)
    cosines = (radial * cover.outward).sum(1) / np.linalg.norm(radial, axis=1) / np.linalg.norm(cover.outward, axis=1)
    assert cosines.min() > 0.98
    assert not ball.faces()
    assert [bend.size for bend in ball.bends()] == pytest.approx([4.9 * MM], rel=0.05)


@pytest.mark.parametrize("axis", range(3))
def test_slabs_add_up_to_the_whole(surface, axis):
    shape = surface(CUBE @ trimesh.transformations.euler_matrix(0.3, 0.5, 0.7)[:3, :3])
    windows = [tuple(slice(n, n + 1) if a == axis else slice(None) for a in range(3)) for n in range(BOXES.shape[axis])]
    slabs = np.concatenate([shares(shape, BOXES[window]) for window in windows], axis)
    np.testing.assert_allclose(slabs, shares(shape, BOXES), atol=4e-5)
    assert volume(shape, BOXES) == pytest.approx(216 * MM**3, rel=1e-5)


def test_scan_lines_through_edges_and_vertices(surface):
    signs = np.array([(a, b, c) for a in (-1, 1) for b in (-1, 1) for c in (-1, 1)])
    octahedron = surface(4 * np.eye(3) * signs[:, None])  # half of its triangles face inwards
    expected = sum(abs(v) for v in np.ix_(*LINES)) - 4 * MM
    clear = abs(expected) > 1e-12
    np.testing.assert_array_equal((octahedron.level(LINES, (0, 1, 2), 0) < 0)[clear], expected[clear] < 0)


@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        (CUBE[:, ::-1], 216),
        (np.r_[CUBE[:5, ::-1], CUBE[5:]], 216),
        (np.r_[CUBE, CUBE[:2], CUBE[:1, [0, 0, 1]]], 216),
        (CUBE + np.random.default_rng(1).uniform(-5e-7, 5e-7, CUBE.shape), 216),
        (np.r_[CUBE, CUBE / 2], 216 - 27),
        (np.r_[CUBE, CUBE[:, ::-1] / 2, CUBE / 3], 216 - 27 + 8),
        (np.r_[CUBE, cuboid((4, 0, 0), (5, 1, 1))[:, ::-1]], 217),
        (np.r_[CUBE, cuboid((3, -3, -3), (4, 3, 3))], 252),
        (np.r_[CUBE, cuboid((3, 3, -3), (4, 4, 3))], 222),
        (np.r_[CUBE, cuboid((2, 0, 0), (5, 1, 1.5))], 219),
    ],
    ids=["inverted", "flipped", "repeats", "cracks", "cavity", "island", "apart", "wall", "edge", "overlap"],
)
def test_untidy_meshes(surface, corners, expected):
    assert volume(surface(corners), BOXES) == pytest.approx(expected * MM**3, rel=1e-5)


def test_a_cylinder_has_two_faces_and_a_bend(surface):
    turn = trimesh.transformations.rotation_matrix(np.pi / 32, (0, 0, 1))  # four facets follow the axes
    rod = surface(trimesh.creation.cylinder(2, 10, sections=32, transform=turn).triangles)
    assert [(face.axis, face.outward) for face in rod.faces()] == [(2, -1), (2, 1)]
    assert [(bend.axes, bend.size) for bend in rod.bends()] == [((0, 1), pytest.approx(2 * MM, rel=0.01))]


def test_open_and_flat_meshes_are_refused(surface):
    with pytest.raises(InputError, match=r"stl: is not closed: 3 edges border a hole .* one at \(-3, "):
        surface(CUBE[1:])
    with pytest.raises(InputError, match="without volume"):
        surface(CUBE * (1, 1, 1e-11))


def test_equality_follows_the_content(surface):
    first = surface(CUBE)
    assert Surface(**first.model_dump()) == first
    assert surface(CUBE, binary=False).digest == first.digest
    write_stl(first.file, CUBE * 2, binary=False)
    assert Surface(**first.model_dump()) != first
