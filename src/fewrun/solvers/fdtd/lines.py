"""Mesh lines along one axis: through given anchors, with cells that grow gently away from fine places."""

from dataclasses import dataclass

import numpy as np

from fewrun.model import Array

GROWTH = 0.3  # by how much of the distance from a fine place the cell size may grow


@dataclass(frozen=True)
class Sizes:
    """The wanted cell size along an axis."""

    largest: float
    zones: Array  # (n, 3): from, to and the size there

    def at(self, points: Array) -> Array:
        low, high, size = self.zones.T
        away = np.maximum(np.maximum(low - np.expand_dims(points, -1), np.expand_dims(points, -1) - high) - size / 2, 0)
        return np.min(size + GROWTH * away, axis=-1, initial=self.largest)

    def measure(self, start: float, end: float) -> tuple[Array, Array]:
        """Points from `start` to `end`, and how many cells lie before each."""
        near = self.zones[
            (self.zones[:, 0] < end + self.largest / GROWTH) & (self.zones[:, 1] > start - self.largest / GROWTH)
        ]
        if not len(near):
            return np.array([start, end]), np.array([0, (end - start) / self.largest])
        points = start + (end - start) * (1 - np.cos(np.linspace(0, np.pi, 513))) / 2
        cells = np.diff(points) / Sizes(self.largest, near).at((points[1:] + points[:-1]) / 2)
        return points, np.r_[0, cells.cumsum()]

    def count(self, start: float, end: float) -> int:
        return max(int(np.ceil(self.measure(start, end)[1][-1] - 1e-3)), 1)

    def rounded_up(self, start: float, end: float) -> float:
        """The first point at or beyond `end`, seen from `start`, that a whole number of cells reaches."""
        count, sign = self.count(*sorted((start, end))), np.sign(end - start)
        points, cells = self.measure(*sorted((start, end + sign * self.largest)))
        return float(np.interp(count if sign > 0 else cells[-1] - count, cells, points))


def place_lines(anchors: Array, counts: Array, sizes: Sizes) -> Array:
    """`counts[n]` cells between anchors n and n + 1."""
    parts = [anchors[:1]]
    for start, end, count in zip(anchors[:-1], anchors[1:], counts, strict=True):
        points, cells = sizes.measure(start, end)
        parts.append(np.interp(np.linspace(0, cells[-1], count + 1)[1:], cells, points))
    return np.concatenate(parts)
