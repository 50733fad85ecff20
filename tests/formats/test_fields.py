from xml.etree import ElementTree

import numpy as np
import pytest

from fewrun.formats.fields import grid_file

X, Y = np.array([0, 1, 3, 7.0]), np.array([-2, 0, 5.0])


def content(z, components):
    """A field whose value tells its component and position."""
    c, x, y, height = np.meshgrid(range(len(components)), X, Y, z, indexing="ij")
    field = 1000 * c + 100 * x + 10 * y + height
    return b"".join(grid_file([X, Y, z], components, {"real": field.astype("f4"), "imag": -field}, ("frequency", 9e8)))


def test_blocks_lie_at_their_offsets_with_x_changing_fastest():
    head, data = content(np.array([1.0, 2]), "xyz").split(b'<AppendedData encoding="raw">\n_')
    root, arrays = ElementTree.fromstring(head + b"</VTKFile>"), {}
    for entry in root.iterfind(".//DataArray[@format='appended']"):
        start = int(entry.get("offset")) + 8
        size = int.from_bytes(data[start - 8 : start], "little")
        arrays[entry.get("Name")] = np.frombuffer(data[start : start + size], entry.get("type").lower())
    assert root.find("RectilinearGrid").get("WholeExtent") == "0 3 0 2 0 1"
    assert arrays["real"][:4].tolist() == [-19, 981, 1981, 81] and arrays["imag"][-1] == -2752
    assert arrays["y"].tolist() == Y.tolist()


@pytest.mark.parametrize(("z", "components"), [([1.0, 2], "xyz"), ([4.0], "z")])
def test_vtk_finds_each_value_at_its_point(tmp_path, z, components):
    reader = pytest.importorskip("vtkmodules.vtkIOXML").vtkXMLRectilinearGridReader()
    (tmp_path / "field.vtr").write_bytes(content(np.array(z), components))
    reader.SetFileName(str(tmp_path / "field.vtr"))
    reader.Update()
    grid = reader.GetOutput()
    real, imag = (grid.GetPointData().GetArray(name) for name in ("real", "imag"))
    assert grid.GetNumberOfPoints() == 12 * len(z) and real.GetComponentName(0) == components[0]
    assert grid.GetFieldData().GetArray("frequency").GetValue(0) == 9e8
    for point in range(grid.GetNumberOfPoints()):
        expected = np.dot(grid.GetPoint(point), [100, 10, 1]) + 1000 * np.arange(len(components))
        assert list(real.GetTuple(point)) == expected.tolist() == [-value for value in imag.GetTuple(point)]
