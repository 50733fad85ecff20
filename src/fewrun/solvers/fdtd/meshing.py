"""The grid for a scene, and the reasons to refuse one."""

import math

import numpy as np
import psutil

from fewrun.errors import InputError
from fewrun.geometry.phantom import Phantom
from fewrun.model import Array
from fewrun.solvers.fdtd.grid import Grid, GridAxis
from fewrun.solvers.fdtd.scene import Scene
from fewrun.units import SPEED_OF_LIGHT, formatted

DEFAULT_RESOLUTION = 15  # cells per shortest wavelength
LEAST_RESOLUTION = 5
DEFAULT_MARGIN = 10  # cells, where there is no box


def shortest_wavelength(scene: Scene) -> tuple[float, str]:
    """2π/|k| at the highest frequency, so that a conductor's skin depth counts too, and where that is."""
    frequency = scene.material_band.high
    index, name = max((abs(s.medium.permittivity(frequency)) ** 0.5, s.name) for s in scene.substances)
    return SPEED_OF_LIGHT / frequency / float(index), f"in {name} at {formatted(frequency, 'Hz')}"


def make_grid(scene: Scene) -> Grid:
    wavelength, where = shortest_wavelength(scene)
    fine = wavelength / DEFAULT_RESOLUTION
    cell = scene.cell or fine
    if wavelength / cell < LEAST_RESOLUTION:
        raise InputError(
            f"model.cell: {formatted(cell, 'm')} gives {math.floor(10 * wavelength / cell) / 10} cells per wavelength "
            f"{where}; use {formatted(wavelength / LEAST_RESOLUTION, 'm', 2, math.floor)} or less "
            f"({formatted(fine, 'm', 2, math.floor)} gives {DEFAULT_RESOLUTION})"
        )
    _check_memory(scene, cell, wavelength / LEAST_RESOLUTION)
    axes = []
    for axis, (start, step, count) in enumerate(_lattices(scene, cell)):
        walls = scene.boundaries.along(axis)
        low, high = (scene.absorber_cells * (wall == "absorber") for wall in walls)
        axes.append(GridAxis(start + step * np.arange(-low, count + high + 1), walls, (low, high)))
    return Grid(tuple(axes))


def check_placement(scene: Scene, grid: Grid) -> None:
    """Sources and probes have to lie inside the grid, clear of the absorber."""
    low, high = grid.bounds()
    slack = 1e-6 * (high - low)
    places = {f"sources.{number}": source for number, source in enumerate(scene.sources, 1)}
    for place, item in (places | {f"outputs.{name}": output for name, output in scene.outputs.items()}).items():
        for a, value in enumerate(item.position):
            if not low[a] - slack[a] <= value <= high[a] + slack[a]:
                raise InputError(
                    f"model.{place}.position: {'xyz'[a]} = {formatted(value, 'm', 5)} is outside the grid, which runs "
                    f"from {formatted(low[a], 'm', 5)} to {formatted(high[a], 'm', 5)}; "
                    "move it, or widen the box or margin"
                )
    for number, source in enumerate(scene.sources, 1):
        if not source.drive(grid, np.empty(0)).taps.weights.any():
            raise InputError(f"model.sources.{number}: has no moment, or a wall shorts it; move it off the wall")


def _extent(scene: Scene) -> tuple[Array, Array]:
    if scene.box is not None:
        return scene.box.bounds()
    lows, highs = zip(*(item.bounds() for item in (*scene.objects, *scene.sources)), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)


def _lattices(scene: Scene, cell: float) -> list[tuple[float, float, int]]:
    """Per axis: the first line, the cells' size and their number, without the absorber."""
    low, high = _extent(scene)
    margins = scene.margin or (0 if scene.box else DEFAULT_MARGIN * cell,) * 3
    phantom = next((shape for shape in scene.objects if isinstance(shape, Phantom)), None)
    lattices = []
    for a, margin in enumerate(margins):
        before, after = (margin * (wall == "absorber") for wall in scene.boundaries.along(a))
        start, end = low[a] - before, high[a] + after
        if end - start < 1e-6 * cell:
            raise InputError(f"model: the scene has no extent along {'xyz'[a]}; give it a box or a margin")
        if phantom is not None and before and after:  # with air on both sides, lines can follow the voxels
            anchor = phantom.bounds()[0][a]
            start = anchor - cell * _whole(anchor - start, cell)
            end = start + cell * _whole(end - start, cell)
        count = max(_whole(end - start, cell), 1)
        lattices.append((start, (end - start) / count, count))
    return lattices


def _whole(length: float, cell: float) -> int:
    return math.ceil(length / cell - 1e-3)


def estimate_memory(scene: Scene, cell: float) -> float:
    """Bytes for one run, from the objects' bounds alone, so that nothing has to be allocated."""
    lattices = _lattices(scene, cell)
    absorber = [scene.absorber_cells * scene.boundaries.along(a).count("absorber") for a in range(3)]
    counts = [count + extra for (_, _, count), extra in zip(lattices, absorber, strict=True)]
    cells = math.prod(float(count + 2) for count in counts)
    per_cell = 28 + sum(16 * extra / count for extra, count in zip(absorber, counts, strict=True))
    poles = {name: len(scene.substances[n].medium.relaxations) for name, n in scene.material_numbers.items()}
    filled = 0.0
    for shape in scene.objects:
        low, high = shape.bounds()
        share = math.prod(min((high[a] - low[a]) / step / count, 1) for a, (_, step, count) in enumerate(lattices))
        filled += share * (4 + 8 * max(poles[name] for name in shape.materials))
    return cells * (per_cell + min(filled, 4 + 12 * max(poles.values())))


def _check_memory(scene: Scene, cell: float, coarsest: float) -> None:
    free = psutil.virtual_memory().available
    if (needed := estimate_memory(scene, cell)) <= free:
        return
    fitting = cell
    while fitting <= coarsest and estimate_memory(scene, fitting) > 0.9 * free:
        fitting *= 1.02
    way_out = f"use {formatted(fitting, 'm', 2, math.ceil)} or more"
    if fitting > coarsest:
        way_out = "no cell that resolves the wave would fit, so cut the scene with a box, and check its lengths' unit"
    raise InputError(
        f"model.cell: {formatted(cell, 'm')} needs {formatted(needed, 'B', 2)} of memory, "
        f"but {formatted(free, 'B', 2)} is free; {way_out}"
    )
