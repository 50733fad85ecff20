"""Pictures of planes through a model: its materials, and the field over their outlines."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from scipy import ndimage

from fewrun.model import Array, Slice
from fewrun.report.style import INK, LITERAL, WIDTH, name_axes, panel

# Paul Tol's light, muted and vibrant schemes. No 25 colours are distinct to every eye,
# so each material also carries its number.
COLOURS = (
    "#eedd88", "#ee8866", "#77aadd", "#44bb99", "#882255", "#99ddff", "#332288", "#ffaabb", "#117733",
    "#bbcc33", "#aa4499", "#bbbbbb", "#0077bb", "#cc3311", "#999933", "#cceeff", "#663333", "#ccddaa",
    "#cc6677", "#225555", "#ee7733", "#33bbee", "#555555", "#ee3377", "#666633", "#ffcccc",
)  # fmt: skip
DYNAMIC_RANGE = 80  # dB below the strongest field that the colours span
MARKERS = "o^sDvP"
_HALO = [withStroke(linewidth=2.2, foreground="white")]


@dataclass(frozen=True)
class Key:
    """How the pictures show one material."""

    number: int
    colour: str


def legend(slices: Sequence[Slice]) -> dict[str, Key]:
    """The materials that the slices cut, air aside, from the largest area to the smallest."""
    areas: Counter[str] = Counter()
    for plane in slices:
        for index, cells in zip(*np.unique(plane.materials, return_counts=True), strict=True):
            if index:
                areas[plane.material_names[index]] += int(cells)
    return {name: Key(rank + 1, COLOURS[rank % len(COLOURS)]) for rank, (name, _) in enumerate(areas.most_common())}


def materials(plane: Slice, keys: Mapping[str, Key]) -> Figure:
    figure, axes = panel("", "", _height(plane))
    _draw_materials(axes, plane, keys)
    return figure


def scene(slices: Sequence[Slice]) -> Figure:
    """All material slices side by side, above their legend."""
    keys, columns = legend(slices), 2 * len(slices)
    height = max(map(_height, slices)) + 0.5 + 0.2 * np.ceil(len(keys) / columns)
    figure = Figure(figsize=(WIDTH * len(slices), height), layout="constrained")
    for axes, plane in zip(figure.subplots(1, len(slices), squeeze=False)[0], slices, strict=True):
        _draw_materials(axes, plane, keys)
        axes.set_title(plane.title, fontsize=11, **LITERAL)
    if keys:
        patches = [Patch(color=key.colour, label=str(key.number)) for key in keys.values()]
        box = figure.legend(handles=patches, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
        for text, name in zip(box.get_texts(), keys, strict=True):
            text.set(text=f"{keys[name].number}  {name}", **LITERAL)
    return figure


def peak_field(slices: Sequence[Slice]) -> float:
    """The strongest field in any slice, which is 0 dB in all of them; 0 where there is none."""
    fields = [plane.field_strength for plane in slices if plane.field_strength is not None]
    return max((float(np.max(field, initial=0, where=np.isfinite(field))) for field in fields), default=0.0)


def field(plane: Slice, strength: Array, peak: float) -> Figure:
    """An amplitude as 20 log10(strength / peak), over the borders between materials."""
    figure, axes = panel("", "", _height(plane) + 0.6)
    decibels = 20 * np.log10(np.clip(strength / peak, 1e-20, 1))
    mesh = axes.pcolormesh(*plane.edges, decibels.T, cmap="viridis", vmin=-DYNAMIC_RANGE, vmax=0)
    axes.add_collection(LineCollection(list(_borders(plane)), colors="white", linewidths=0.35, alpha=0.6))
    _finish(axes, plane)
    bar = figure.colorbar(mesh, location="bottom", aspect=32, shrink=0.9, extend="min")
    bar.set_label("field strength (dB)", fontsize=9)
    bar.ax.tick_params(labelsize=9)
    return figure


def _height(plane: Slice) -> float:
    width, height = (np.ptp(edges) for edges in plane.edges)
    return float(np.clip((WIDTH - 0.7) * height / width, 1.0, 5.0)) + 0.6


def _draw_materials(axes: Axes, plane: Slice, keys: Mapping[str, Key]) -> None:
    colours = [keys[name].colour if name in keys else "white" for name in plane.material_names[1:]]
    palette = np.array([to_rgb(colour) for colour in ["white", *colours]])
    axes.pcolormesh(*plane.edges, palette[plane.materials.T.astype(int)])
    _finish(axes, plane)
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in plane.edges]
    positions = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1)
    room = 0.05 * max(np.ptp(edges) for edges in plane.edges)
    taken = list(plane.markers.values())
    indices, cells = np.unique(plane.materials, return_counts=True)
    # Each number goes deep inside its material and clear of the others; small materials choose first.
    for index in (index for index in indices[cells.argsort()] if index):
        inside = plane.materials == index
        depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1][inside]
        for other in taken:
            depth *= np.minimum(1, np.linalg.norm(positions[inside] - other, axis=1) / room) ** 4
        taken.append(tuple(positions[inside][depth.argmax()]))
        number = str(keys[plane.material_names[index]].number)
        axes.text(*taken[-1], number, fontsize=7, color=INK, ha="center", va="center", path_effects=_HALO)


def _finish(axes: Axes, plane: Slice) -> None:
    """Axis titles, true proportions and the markers."""
    name_axes(axes, *(f"{axis} ({plane.length_unit})" for axis in plane.axes))
    axes.spines[:].set_visible(True)
    (left, right), (bottom, top) = (edges[[0, -1]] for edges in plane.edges)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    for rank, (name, (x, y)) in enumerate(plane.markers.items()):
        axes.plot(x, y, MARKERS[rank % len(MARKERS)], color="white", markeredgecolor="black", markersize=6)
        side = -1 if x > left + 0.7 * (right - left) else 1
        place = {"textcoords": "offset points", "ha": "left" if side > 0 else "right", **LITERAL}
        axes.annotate(name, (x, y), (7 * side, 0), fontsize=9, color=INK, path_effects=_HALO, va="center", **place)


def _borders(plane: Slice) -> Array:
    """The cell faces between different materials, shape (faces, 2 ends, 2 coordinates)."""
    x, y = plane.edges
    i, j = np.nonzero(plane.materials[1:] != plane.materials[:-1])
    upright = [[x[i + 1], y[j]], [x[i + 1], y[j + 1]]]
    i, j = np.nonzero(plane.materials[:, 1:] != plane.materials[:, :-1])
    level = [[x[i], y[j + 1]], [x[i + 1], y[j + 1]]]
    return np.concatenate([upright, level], axis=2).transpose(2, 0, 1)
