"""The levels and the cover of whatever a closed skin of triangles encloses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fewrun.geometry.cover import Boxes, split_shares
from fewrun.geometry.outline import FAR
from fewrun.model import Array

PARALLEL = 1e-5  # radians within which a direction follows an axis; single precision leaves about this much
GENTLE = np.radians(31)  # a turn below this is a step of a curve, and above it a corner


def unit_normals(corners: Array) -> tuple[Array, Array]:
    """The normal and the area of each triangle. One without area has no normal."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    doubled = np.linalg.norm(normals, axis=1)
    return normals / np.maximum(doubled, 1e-300)[:, None], doubled / 2


def normal_to_axes(normals: Array) -> Array:
    """(n, 3): whether each unit normal points along each axis."""
    return ((abs(normals) > PARALLEL).sum(axis=1) == 1)[:, None] & (abs(normals) > 0.5)


class Skin:
    """`corners` is (n, 3, 3), anticlockwise seen from outside. Where shells overlap, they unite."""

    def __init__(self, corners: Array) -> None:
        self.corners = np.ascontiguousarray(corners, float)
        self.normals, self.areas = unit_normals(self.corners)
        self.spans = np.stack([self.corners.min(axis=1), self.corners.max(axis=1)], axis=1)
        self.low, self.high = self.spans[:, 0].min(axis=0), self.spans[:, 1].max(axis=0)
        self.flat = normal_to_axes(self.normals)

    @cached_property
    def _planes(self) -> list[Array]:
        """Per axis, where the triangles that are normal to it lie."""
        return [np.unique(self.spans[self.flat[:, a], :, a]) for a in range(3)]

    def level(self, points: Sequence[Array], spanned: Sequence[int], slack: float, metres: float = 1.0) -> Array:
        """As `Shape.level`. Points and slack are in the corners' unit, which is `metres` long."""
        others = [a for a in range(3) if a not in spanned]
        extends = (abs(self.normals) > PARALLEL) | np.isin(range(3), spanned)
        extends[self.flat[:, others].any(axis=1) | (self.areas == 0)] = False
        level = self._beside_planes([np.array(p, float) for p in points], others, slack, extends)
        return np.multiply(level, metres, out=level).clip(-FAR, FAR, out=level)

    def _beside_planes(self, points: list[Array], axes: list[int], slack: float, extends: Array) -> Array:
        """Points on a face that is normal to one of `axes` are tried on both its sides."""
        if not axes:
            return self._signed_distance(points, extends)
        axis, planes = axes[0], self._planes[axes[0]]
        nudge = 1e-12 * max(abs(self.low[axis]), abs(self.high[axis]))
        first, last = (np.searchsorted(planes, points[axis] + side * (abs(slack) + nudge)) for side in (-1, 1))
        on = last > first

        def at(coordinates: Array) -> Array:
            moved = [*points[:axis], np.maximum.accumulate(coordinates), *points[axis + 1 :]]
            return self._beside_planes(moved, axes[1:], slack, extends)

        below = points[axis].copy()
        below[on] = planes[first[on]] - nudge
        level = at(below)
        if on.any():
            window, choose = (*[slice(None)] * axis, on), np.minimum if slack >= 0 else np.maximum
            level[window] = choose(level[window], at(planes[last[on] - 1] + nudge))
        return level

    def _signed_distance(self, points: list[Array], extends: Array) -> Array:
        from fewrun.geometry import scanning

        nx, ny, nz = map(len, points)
        steps, level = np.zeros((nx, ny, nz + 1), np.int16), np.full((nx, ny, nz), np.inf)
        scanning.add_crossings(self.corners, self.normals, self.spans, *points, steps)
        scanning.lower_distances(self.corners, self.normals, self.spans, extends, *points, level)
        np.sqrt(level, out=level)
        return np.negative(level, out=level, where=steps[..., :-1].cumsum(axis=2, dtype=np.int16) > 0)

    def shares(self, boxes: Boxes) -> tuple[Array, Array, Array]:
        """Each box's share; the flat indices of the cut boxes; their `Cover.outward` and `layering` as (n, 2, 3)."""
        from fewrun.geometry import scanning

        # Scanning along the longest side leaves out the triangles that are beside a thin slab.
        scan = 2 - int(np.argmax(boxes.shape[::-1]))
        order = np.roll(range(3), 2 - scan)
        near = np.ones(len(self.corners), bool)
        for a in order[:2]:
            near &= self.spans[:, 1, a] >= boxes.low[a].min(initial=np.inf)
            near &= self.spans[:, 0, a] <= boxes.high[a].max(initial=-np.inf)
        triangles = (v[near].take(order, axis=-1) for v in (self.corners, self.normals, self.spans))
        nx, ny, nz = (boxes.shape[a] for a in order)
        steps, directions = np.zeros((nx, ny, nz + 1)), np.zeros((nx, ny, nz, 2, 3), np.float32)
        ends = (np.array([boxes.low[a], boxes.high[a]], float) for a in order)
        scanning.add_shares(*triangles, *ends, steps, directions.reshape(nx, ny, nz, 6))
        share = np.cumsum(steps, axis=2, out=steps)[..., :-1].astype(np.float32).clip(0, 1)
        back = np.argsort(order)
        share = np.ascontiguousarray(share.transpose(back))
        cut = split_shares(share)[1]
        index = np.unravel_index(cut, boxes.shape)
        return share, cut, directions[tuple(index[a] for a in order)][..., back] / share[index][:, None, None]
