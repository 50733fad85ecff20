"""Power through a surface, and power turned into heat."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from fewrun.errors import InputError, suggest
from fewrun.geometry.shapes import Region
from fewrun.materials.tissues import plain_name
from fewrun.model import Array, Output
from fewrun.solvers.fdtd import lumped
from fewrun.solvers.fdtd.grid import Grid, on_lines
from fewrun.solvers.fdtd.requests import Bench, Reader, Spectral, over_frequency
from fewrun.solvers.fdtd.sources import Heading, heading
from fewrun.solvers.fdtd.surfaces import box_faces, surface_memory, watch_planes
from fewrun.units import VACUUM_PERMITTIVITY


class Flux(Region, Spectral):
    """Out of a box, or through a flat rectangle along `direction`. The surface is that of the nearest mesh lines."""

    kind: Literal["flux"] = "flux"
    direction: Heading | None = None
    band_points: ClassVar[int] = 21

    @model_validator(mode="after")
    def _is_a_surface(self) -> Self:
        flat = np.flatnonzero(np.equal(self.low, self.high)).tolist()
        if len(flat) > 1 or (self.direction and flat != [heading(self.direction)[0]]):
            raise InputError("low and high must span a box, or a rectangle that is flat along direction")
        return self

    def _lines(self, grid: Grid) -> list[tuple[int, int]]:
        return [(axis.nearest(self.low[a]), axis.nearest(self.high[a])) for a, axis in enumerate(grid.axes)]

    def memory(self, grid: Grid, frequencies: int) -> float:
        return surface_memory([last - first for first, last in self._lines(grid)], self.count(frequencies))

    def prepare(self, bench: Bench) -> Reader:
        grid, frequencies, lines = bench.grid, self.at(bench), self._lines(bench.grid)
        planes, low, high = list(box_faces(grid, lines)), self.low, self.high
        if flat := np.flatnonzero(np.equal(low, high)).tolist():
            planes = [plane for plane in planes if plane[:2] == heading(self.direction or "xyz"[flat[0]])]
        else:
            low, high = zip(*(axis.lines[list(own)] for axis, own in zip(grid.axes, lines, strict=True)), strict=True)
        if not planes:
            raise InputError("lies on walls, through which no power flows; move it inside")
        patches = watch_planes(bench.recorder, planes, low, high, frequencies)
        return lambda: over_frequency(np.sum([patch.power() for patch in patches], axis=0), frequencies, "W")


class AbsorbedPower(Spectral):
    """In the whole scene, or in one material. What ports and the absorber take does not count."""

    kind: Literal["absorbed_power"] = "absorbed_power"
    material: str | None = None
    band_points: ClassVar[int] = 21

    def memory(self, grid: Grid, frequencies: int) -> float:
        return 0.2 * 3 * grid.cells * (28 + 16 * self.count(frequencies))

    def prepare(self, bench: Bench) -> Reader:
        grid, edges, frequencies = bench.grid, bench.edges, self.at(bench)
        names = {plain_name(name): name for name in (*(s.name for s in edges.substances), lumped.OWNER)}
        if self.material and plain_name(self.material) not in names:
            raise InputError(f"material: the scene has no '{self.material}'; {suggest(self.material, names.values())}")
        material = names[plain_name(self.material)] if self.material else None
        lossy = edges.losses(float(frequencies.mean()), material) > 0
        places, kinds, volumes = [], [], []
        for component in range(3):
            spans = [
                axis.overlaps(axis.inner[0], axis.inner[-1], on_lines(component, a)) for a, axis in enumerate(grid.axes)
            ]
            own = edges.kinds(component, np.ix_(*(index for index, _ in spans)))
            where = np.nonzero(lossy[own])
            places.append((component, [index[w] for (index, _), w in zip(spans, where, strict=True)]))
            volumes.append(
                np.prod([width[w] for (_, width), w in zip(spans, where, strict=True)], axis=0).astype(np.float32)
            )
            kinds.append(own[where])
        spectra = bench.recorder.spectra(places, frequencies)

        def read() -> Output:
            stored: Array = np.zeros((len(frequencies), len(lossy)))  # ∫|E|² dV by kind of edge
            for monitor, kind, volume in zip(spectra, kinds, volumes, strict=True):
                stored += [np.bincount(kind, abs(values) ** 2 * volume, len(lossy)) for values in monitor.phasors()]
            losses = np.array([edges.losses(frequency, material) for frequency in frequencies])
            return over_frequency(
                np.pi * frequencies * VACUUM_PERMITTIVITY * (stored * losses).sum(axis=1), frequencies, "W"
            )

        return read
