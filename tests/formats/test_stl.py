import numpy as np
import pytest
from cad import cuboid, damaged, edits, write_stl
from hypothesis import given

from fewrun.errors import InputError
from fewrun.formats.stl import read_stl

CORNERS = cuboid((-0.1, 0, 1.6), (100.1, 2, 3))


@pytest.mark.parametrize(
    ("binary", "change"),
    [
        (True, lambda b: b),
        (True, lambda b: b"solid" + b[5:]),
        (False, lambda b: b),
        (False, lambda b: b.upper().replace(b"\n", b"\r")),
        (False, lambda b: b.decode().encode("utf-16")),
    ],
)
def test_decimal_coordinates_come_back_exactly(tmp_path, binary, change):
    file = write_stl(tmp_path / "part.stl", CORNERS, binary)
    file.write_bytes(change(file.read_bytes()))
    np.testing.assert_array_equal(read_stl(file), CORNERS)


@pytest.mark.parametrize(
    ("binary", "change", "message"),
    [
        (True, lambda b: b"", "is empty"),
        (True, lambda b: b[:-100], "announces 12 triangles, but its size fits 10.0"),
        (True, lambda b: b[:80] + bytes(4), "holds no triangles"),
        (False, lambda b: b[:-100], "cut short"),
        (False, lambda b: b.replace(b"1.6", b"1,6"), "line 6: .*decimal points"),
        (False, lambda b: b.replace(b"1.6", b"nan"), "triangle 1 has the corners"),
    ],
)
def test_damage_is_named(tmp_path, binary, change, message):
    file = write_stl(tmp_path / "part.stl", CORNERS, binary)
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(InputError, match=f"part.stl: .*{message}"):
        read_stl(file)


@given(edits)
def test_any_damage_gives_triangles_or_an_input_error(tmp_path_factory, changes):
    file = write_stl(tmp_path_factory.getbasetemp() / "damaged.stl", CORNERS, binary=False)
    file.write_text(damaged(file.read_text(), changes))
    try:
        assert read_stl(file).shape == CORNERS.shape
    except InputError as error:
        assert changes and str(error).startswith(str(file))
