"""The outline of a flat figure, sorted into straight pieces that a mesh can follow and runs that it cannot."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fewrun.formats.files import digest
from fewrun.geometry.skin import GENTLE, PARALLEL, Skin
from fewrun.model import Array

_SAME = 1e-12  # m: points closer than this are one
_LONGEST_CHORD = 1.6  # times the next one; a longer piece is the straight that an arc runs into


class Ring:
    """A closed outline with the figure on its left. Edge i runs from point i to the next."""

    def __init__(self, points: Array) -> None:
        self._measure(points[np.linalg.norm(points - np.roll(points, -1, axis=0), axis=1) > _SAME])
        along_axis = (abs(self.headings) < PARALLEL).any(axis=1)
        self._measure(self.starts[abs(self.turns) > np.where(along_axis, 2 * PARALLEL, 1e-9)])

    def _measure(self, points: Array) -> None:
        self.starts, self.ends = points, np.roll(points, -1, axis=0)
        self.lengths = np.linalg.norm(self.ends - self.starts, axis=1)
        self.headings = (self.ends - self.starts) / np.maximum(self.lengths, _SAME)[:, None]
        direction = self.headings @ [1, 1j]
        self.turns = np.angle(direction * np.roll(direction, 1).conj())  # at each edge's start

    @cached_property
    def straight(self) -> Array:
        """Per edge: whether it follows an axis, other than by chance as a chord of a curve."""
        straight = (abs(self.headings) < PARALLEL).any(axis=1)
        for neighbour, near, far in ((1, 0, 1), (-1, -1, -2)):
            first, second = np.roll(self.turns, near), np.roll(self.turns, far)
            curving = (first * second > 0) & (abs(first) < GENTLE) & (abs(second) < GENTLE)
            straight &= ~(curving & (self.lengths < _LONGEST_CHORD * np.roll(self.lengths, neighbour)))
        return straight

    def runs(self) -> Iterator[Array]:
        """The edges of each curved or oblique stretch between straights or corners."""
        opens = self.straight | np.roll(self.straight, 1) | (abs(self.turns) >= GENTLE)
        order = np.roll(np.arange(len(opens)), -int(opens.argmax()))
        yield from (run for run in np.split(order, np.flatnonzero(opens[order])[1:]) if not self.straight[run[0]])

    def radius(self, run: Array) -> float:
        chords = np.maximum(self.lengths[run[1:]], self.lengths[run[:-1]])
        return float((chords / np.maximum(2 * np.sin(abs(self.turns[run[1:]]) / 2), 1e-12)).min(initial=np.inf))


class Contours:
    """A shapely figure in metres. Equal figures compare equal, whenever they were read."""

    def __init__(self, figure: Any) -> None:
        import shapely
        from shapely.geometry.polygon import orient

        outlines = shapely.get_rings([orient(part) for part in shapely.get_parts(figure)])
        self.rings = [ring for line in outlines if len((ring := Ring(shapely.get_coordinates(line))).starts) > 2]
        self.edges = np.concatenate([np.stack([ring.starts, ring.ends], axis=1) for ring in self.rings])
        self.low, self.high = self.edges.min(axis=(0, 1)), self.edges.max(axis=(0, 1))
        self.digest = digest(self.edges.tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contours) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def walls(self) -> Skin:
        """The outline drawn out from -1 to 1 m along a first axis, ahead of its own two."""
        corners = np.empty((len(self.edges), 2, 3, 3))
        corners[..., 0] = [[-1, -1, 1], [-1, 1, 1]]
        corners[..., 1:] = self.edges[:, [[0, 1, 1], [0, 1, 0]]]
        return Skin(corners.reshape(-1, 3, 3))

    @cached_property
    def straights(self) -> list[tuple[int, int, Array, Array]]:
        """For each piece along an axis: the axis that it is normal to, which way is out, and its bounds."""
        pieces = []
        for ring in self.rings:
            for edge in np.flatnonzero(ring.straight):
                outward = ring.headings[edge, ::-1] * [1, -1]
                axis, ends = int(abs(outward).argmax()), np.array([ring.starts[edge], ring.ends[edge]])
                ends[:, axis] = ends[:, axis].mean()
                pieces.append((axis, int(np.sign(outward[axis])), ends.min(axis=0), ends.max(axis=0)))
        return pieces

    @cached_property
    def curves(self) -> list[tuple[Array, Array, float]]:
        """For each other run: its bounds, and the least of its radius, its extent and the width or gap beside it."""
        bounds, sizes, probes = [], [], []
        for ring in self.rings:
            for run in ring.runs():
                points = np.vstack([ring.starts[run], ring.ends[run[-1]]])
                bounds.append((points.min(axis=0), points.max(axis=0)))
                sizes.append(min(ring.radius(run), float(np.linalg.norm(np.ptp(points, axis=0)))))
                way = ring.lengths[run].cumsum()
                edges = run[np.searchsorted(way, way[-1] * np.array([0.25, 0.5, 0.75]))]
                probes.append([(ring.starts[edges] + ring.ends[edges]) / 2, ring.headings[edges, ::-1] * [1, -1]])
        if not bounds:
            return []
        places, normals = np.swapaxes(probes, 0, 1).reshape(2, -1, 2)
        clear = np.minimum(*(self._clearance(places, side * normals, np.repeat(sizes, 3)) for side in (-1, 1)))
        return [(*ends, float(size)) for ends, size in zip(bounds, np.median(clear.reshape(-1, 3), 1), strict=True)]

    def _clearance(self, places: Array, directions: Array, limits: Array) -> Array:
        """How far each ray goes before it meets the outline, up to its limit."""
        import shapely

        edges = shapely.linestrings(self.edges)
        reach = limits[:, None, None] * np.array([[1e-4], [1]])
        rays = shapely.linestrings(places[:, None] + directions[:, None] * reach)
        ray, edge = shapely.STRtree(edges).query(rays, "intersects")
        distances = shapely.distance(shapely.points(places[ray]), shapely.intersection(rays[ray], edges[edge]))
        np.fmin.at(clear := limits.copy(), ray, distances)
        return clear
