"""Pictures of planes through a model: its materials, and the field over their outlines."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from fewrun.model import Array, Slice
from fewrun.report.style import INK, LITERAL, WIDTH, colour_bar, name_axes, panel

# Paul Tol's light, muted and vibrant schemes. No 25 colours are distinct to every eye,
# so each material also carries its number.
COLOURS = (
    "#eedd88", "#ee8866", "#77aadd", "#44bb99", "#882255", "#99ddff", "#332288", "#ffaabb", "#117733",
    "#bbcc33", "#aa4499", "#bbbbbb", "#0077bb", "#cc3311", "#999933", "#cceeff", "#663333", "#ccddaa",
    "#cc6677", "#225555", "#ee7733", "#33bbee", "#555555", "#ee3377", "#666633", "#ffcccc",
)  # fmt: skip
COPPER = "#b8622b"
FIELD_SHARES = (0.02, 0.99)  # quantiles of the planes' field between which the colours run
FIELD_RANGES = (6, 80)  # dB: the least and the most that they span
MOST_MESH_LINES = 160  # across a picture, on average; more would merge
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
    height = max(map(_height, slices)) + 0.5 + 0.2 * np.ceil((len(keys) + 1) / columns)
    figure = Figure(figsize=(WIDTH * len(slices), height), layout="constrained")
    for axes, plane in zip(figure.subplots(1, len(slices), squeeze=False)[0], slices, strict=True):
        _draw_materials(axes, plane, keys)
        _draw_mesh(axes, plane)
        axes.set_title(plane.title, fontsize=11, y=1, **LITERAL)
    entries = {f"{key.number}  {name}": key.colour for name, key in keys.items()}
    entries |= {"metal": COPPER} if has_metal(slices) else {}
    if entries:
        patches = [Patch(color=colour, label="material") for colour in entries.values()]
        box = figure.legend(handles=patches, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
        for text, name in zip(box.get_texts(), entries, strict=True):
            text.set(text=name, **LITERAL)
    return figure


def has_metal(slices: Sequence[Slice]) -> bool:
    return any(plane.metal is not None and len(plane.metal) for plane in slices)


def field_span(slices: Sequence[Slice]) -> tuple[float, float] | None:
    """The weakest and the strongest field that get a colour of their own, the same in all slices."""
    fields = [plane.field_strength.ravel() for plane in slices if plane.field_strength is not None]
    values = np.concatenate([np.zeros(0), *fields])
    if not (values := values[np.isfinite(values) & (values > 0)]).size:
        return None
    low, high = np.quantile(values, FIELD_SHARES)
    narrowest, widest = (high * 10 ** (-decibels / 20) for decibels in FIELD_RANGES)
    return float(np.clip(low, widest, narrowest)), float(high)


def field(plane: Slice, strength: Array, span: tuple[float, float]) -> Figure:
    """An amplitude in decibels below the top of `span`, over the borders between materials."""
    figure, axes = panel("", "", _height(plane))
    decibels = 20 * np.log10(np.maximum(strength / span[1], 1e-20))
    mesh = axes.pcolormesh(*plane.edges, decibels.T, cmap="viridis", vmin=20 * np.log10(span[0] / span[1]), vmax=0)
    _draw_segments(axes, _borders(plane), color="white", linewidth=0.45, alpha=0.7)
    _finish(axes, plane, metal_width=0.7)
    colour_bar(axes, mesh, "field strength (dB)", extend="both")
    return figure


def _draw_segments(axes: Axes, segments: Array, **style: Any) -> None:
    """As one broken line, which is far quicker than a line for each."""
    broken = np.concatenate([segments, np.full((len(segments), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    axes.plot(*broken.T, scalex=False, scaley=False, **style)


def _draw_mesh(axes: Axes, plane: Slice) -> None:
    longest = max(np.ptp(edges) for edges in plane.edges)
    if plane.mesh is None or min(np.ptp(lines) / len(lines) for lines in plane.mesh) < longest / MOST_MESH_LINES:
        return
    style: dict[str, Any] = {"color": INK, "linewidth": 0.25, "alpha": 0.35, "zorder": 1.5}
    axes.vlines(plane.mesh[0], *plane.edges[1][[0, -1]], **style)
    axes.hlines(plane.mesh[1], *plane.edges[0][[0, -1]], **style)


def _depth(inside: Array) -> Array:
    """For each cell, how many layers of cells it lies inside a region."""
    depth = np.zeros(inside.shape)
    while inside.any():
        depth += inside
        around = np.pad(inside, 1)
        inside = inside & around[2:, 1:-1] & around[:-2, 1:-1] & around[1:-1, 2:] & around[1:-1, :-2]
    return depth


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
        depth = _depth(inside)[inside]
        for other in taken:
            depth *= np.minimum(1, np.linalg.norm(positions[inside] - other, axis=1) / room) ** 4
        taken.append(tuple(positions[inside][depth.argmax()]))
        number = str(keys[plane.material_names[index]].number)
        axes.text(*taken[-1], number, fontsize=7, color=INK, ha="center", va="center", path_effects=_HALO)


def _finish(axes: Axes, plane: Slice, metal_width: float = 1.5) -> None:
    """Axis titles, true proportions, the metal and the markers."""
    if plane.metal is not None:
        _draw_segments(axes, np.reshape(plane.metal, (-1, 2, 2)), color=COPPER, linewidth=metal_width)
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
