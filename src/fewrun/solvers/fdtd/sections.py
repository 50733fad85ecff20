"""Three planes through a scene, for pictures of its materials and of its field."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fewrun.geometry.cover import Boxes
from fewrun.geometry.mixing import fill
from fewrun.model import Array, Slice
from fewrun.solvers.fdtd.grid import Grid
from fewrun.solvers.fdtd.scene import Scene
from fewrun.solvers.fdtd.stepper import Stepper

_MOST_CELLS = 256  # along each side of a picture


@dataclass(frozen=True)
class Section:
    normal: int
    cells: tuple[Array, ...]  # per axis, the grid's cells that it shows

    @property
    def name(self) -> str:
        return f"field_{'xyz'[self.normal]}"

    def intensity(self, stepper: Stepper) -> Array:
        """|E|² now."""
        window = tuple(slice(cells[0], cells[-1] + 1, _stride(cells)) for cells in self.cells)
        return np.square([stepper.field(c, window) for c in range(3)]).sum(axis=0).squeeze(self.normal)


def _stride(cells: Array) -> int:
    return int(cells[1] - cells[0]) if len(cells) > 1 else 1


def sections(scene: Scene, grid: Grid) -> list[Section]:
    """They meet at the first probe."""
    focus = next(iter(scene.outputs.values())).position
    shown, through = [], []
    for axis, coordinate in zip(grid.axes, focus, strict=True):
        inner = np.arange(axis.absorber[0], axis.cells - axis.absorber[1])
        shown.append(inner[:: -(-len(inner) // _MOST_CELLS)])
        through.append(inner[[abs(axis.middles[inner] - coordinate).argmin()]])
    return [Section(n, tuple(through[a] if a == n else shown[a] for a in range(3))) for n in (2, 0, 1)]


def slices(scene: Scene, grid: Grid, fields: Mapping[str, Array]) -> tuple[Slice, ...]:
    """With the field where `fields`, a run's attachments, holds it."""
    low, high = grid.bounds()
    unit, per_metre = next(
        u for u in (("m", 1), ("mm", 1e3), ("µm", 1e6), ("nm", 1e9)) if max(high - low) * u[1] > 3 or u[1] > 1e6
    )
    points = {
        "source" if len(scene.sources) == 1 else f"source {n}": s.position for n, s in enumerate(scene.sources, 1)
    }
    points |= {name: output.position for name, output in scene.outputs.items()}
    names, pictures = tuple(substance.name for substance in scene.substances), []
    for section in sections(scene, grid):
        ends = (
            tuple(axis.lines[c + side] for axis, c in zip(grid.axes, section.cells, strict=True)) for side in (0, 1)
        )
        boxes = Boxes(*ends)
        content, mixtures = fill(scene.objects, scene.material_numbers, boxes, section.normal)
        materials = np.r_[np.arange(len(names)), mixtures.table[:, :-1].argmax(axis=1)][content]
        a, b = (axis for axis in range(3) if axis != section.normal)
        height, thickness = boxes.centres[section.normal][0], boxes.widths[section.normal][0]
        markers = {
            name: (point[a] * per_metre, point[b] * per_metre)
            for name, point in list(points.items())[:20]
            if abs(point[section.normal] - height) <= 1.5 * thickness
        }
        edges = np.r_[boxes.low[a], high[a]] * per_metre, np.r_[boxes.low[b], high[b]] * per_metre
        pictures.append(
            Slice(
                f"{'xyz'[section.normal]} = {height * per_metre:.4g} {unit}",
                ("xyz"[a], "xyz"[b]), unit, edges, materials.squeeze(section.normal), names, markers,
                fields.get(section.name), "√∫|E|²dt (V·√s/m)",
            )
        )  # fmt: skip
    return tuple(pictures)
