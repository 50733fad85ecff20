"""Fields on a rectilinear grid as VTK XML: a .vtr file for each frequency or time, and a .pvd that lists them."""

from collections.abc import Iterator, Mapping, Sequence
from xml.etree import ElementTree

import numpy as np

from fewrun.model import Array

_DECLARATION = '<?xml version="1.0"?>\n'
_FILE = {"version": "1.0", "byte_order": "LittleEndian"}


def grid_file(
    coordinates: Sequence[Array], components: Sequence[str], fields: Mapping[str, Array], step: tuple[str, float]
) -> Iterator[bytes]:
    """The pieces of a .vtr file, with values at the grid's points.

    `fields` are real, each of shape (components, x, y, z). `step` names the frequency or time, and gives it.
    """
    extent = " ".join(f"0 {len(values) - 1}" for values in coordinates)
    root = ElementTree.Element("VTKFile", _FILE, type="RectilinearGrid", header_type="UInt64")
    grid = ElementTree.SubElement(root, "RectilinearGrid", WholeExtent=extent)
    stamp = {"type": "Float64", "Name": step[0], "NumberOfTuples": "1", "format": "ascii"}
    ElementTree.SubElement(ElementTree.SubElement(grid, "FieldData"), "DataArray", stamp).text = repr(float(step[1]))
    piece = ElementTree.SubElement(grid, "Piece", Extent=extent)
    blocks: list[tuple[Array, np.dtype]] = []

    def append(parent: ElementTree.Element, name: str, values: Array, **attributes: str) -> None:
        kind = np.dtype("<f4" if values.dtype == np.float32 else "<f8")
        offset = sum(8 + block.size * own.itemsize for block, own in blocks)
        place = {"type": f"Float{8 * kind.itemsize}", "Name": name, "format": "appended", "offset": str(offset)}
        ElementTree.SubElement(parent, "DataArray", place | attributes)
        blocks.append((values, kind))

    role = "Vectors" if len(components) == 3 else "Scalars"
    points = ElementTree.SubElement(piece, "PointData", {role: next(iter(fields))})
    labels = {f"ComponentName{number}": label for number, label in enumerate(components)}
    for name, values in fields.items():
        append(points, name, values, NumberOfComponents=str(len(components)), **labels)
    lines = ElementTree.SubElement(piece, "Coordinates")
    for name, values in zip("xyz", coordinates, strict=True):
        append(lines, name, np.asarray(values, float))

    head = ElementTree.tostring(root, encoding="unicode").removesuffix("</VTKFile>")
    yield f'{_DECLARATION}{head}\n<AppendedData encoding="raw">\n_'.encode()
    for values, kind in blocks:
        yield (values.size * kind.itemsize).to_bytes(8, "little")
        yield values.astype(kind, copy=False).tobytes(order="F")  # the component changes fastest, then x
    yield b"\n</AppendedData>\n</VTKFile>\n"


def collection_file(files: Mapping[str, float]) -> bytes:
    """A .pvd file. ParaView offers each file's frequency or time as a time step."""
    root = ElementTree.Element("VTKFile", _FILE, type="Collection")
    collection = ElementTree.SubElement(root, "Collection")
    for name, step in files.items():
        ElementTree.SubElement(collection, "DataSet", timestep=repr(float(step)), part="0", file=name)
    ElementTree.indent(root)
    return f"{_DECLARATION}{ElementTree.tostring(root, encoding='unicode')}\n".encode()
