"""Loose triangles joined into closed shells that all face outwards."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewrun.errors import InputError
from fewrun.model import Array

_WELD = 1e-6  # of the mesh's size: the widest crack that rounding explains
_MOST_SHELLS = 10_000
_REPAIR = "export the part as a closed solid, or repair it in a mesh editor"


def groups(count: int, pairs: Array) -> Array:
    """For each of `count` things, the number of the group that the (n, 2) `pairs` link it into."""
    return connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (count, count)), directed=False)[1]


def members(labels: Array) -> list[Array]:
    """The indices that carry each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


class Edges:
    """The sides of triangles, given as (n, 3) vertex numbers. Side s belongs to triangle s // 3."""

    def __init__(self, triangles: Array) -> None:
        self.ends = np.stack([triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()], axis=1).astype(np.int64)
        keys = self.ends.min(axis=1) << 32 | self.ends.max(axis=1)
        _, self.edge, counts = np.unique(keys, return_inverse=True, return_counts=True)
        self.sharing = counts[self.edge]
        self.direction = np.sign(self.ends[:, 1] - self.ends[:, 0])
        order = np.argsort(self.edge, kind="stable")
        same = np.diff(self.edge[order]) == 0
        self.pairs = np.stack([order[:-1][same], order[1:][same]], axis=1)  # sides that are one edge

    @property
    def loose(self) -> Array:
        return self.ends[self.sharing % 2 == 1]


def closed_shells(corners: Array) -> tuple[Array, Array]:
    """Vertices, and triangles as their numbers, anticlockwise from outside. A shell inside another is a cavity."""
    vertices, triangles = _welded(corners)
    edges = Edges(triangles)
    agreeing = _agreeing(edges, len(triangles))
    triangles = np.where(agreeing[:, None] > 0, triangles, triangles[:, ::-1])
    shells = members(groups(len(triangles), edges.pairs // 3))
    if len(shells) > _MOST_SHELLS:
        raise InputError(f"has {len(shells):,} separate shells, and the limit is {_MOST_SHELLS:,}; export fewer parts")
    parts = [vertices[triangles[shell]] for shell in shells]
    spans = np.array([(part.min(axis=(0, 1)), part.max(axis=(0, 1))) for part in parts])
    for shell, part, (low, high) in zip(shells, parts, spans, strict=True):
        if abs(volume := enclosed_volume(part)) <= 1e-9 * (high - low).max() ** 3:
            raise InputError("has a shell without volume; give it a thickness, or use a polygon for a flat sheet")
        around = np.flatnonzero((spans[:, 0] < low).all(axis=1) & (spans[:, 1] > high).all(axis=1))
        if (volume < 0) != sum(_encloses(parts[other], part) for other in around) % 2:
            triangles[shell] = triangles[shell, ::-1]
    return vertices, triangles


def enclosed_volume(corners: Array) -> float:
    a, b, c = (corners - corners[0, 0]).swapaxes(0, 1)
    return float(np.einsum("ij,ij->", a, np.cross(b, c)) / 6)


def _distinct(rows: Array) -> tuple[Array, Array]:
    """The index of one of each distinct row, and which each row is. Quicker than np.unique along an axis."""
    order = np.lexsort(rows.T)
    new = np.r_[True, np.diff(rows[order], axis=0).any(axis=1)][: len(rows)]
    which = np.empty(len(rows), np.int64)
    which[order] = new.cumsum() - 1
    return order[new], which


def _welded(corners: Array) -> tuple[Array, Array]:
    from scipy.spatial import KDTree

    first, which = _distinct(corners.reshape(-1, 3))
    vertices, triangles = corners.reshape(-1, 3)[first], which.reshape(-1, 3)
    if len(loose := np.unique(Edges(_proper(triangles)).loose)):
        close = KDTree(vertices[loose]).query_pairs(_WELD * np.ptp(vertices, axis=0).max(), output_type="ndarray")
        label = groups(len(vertices), loose[close])
        triangles = np.unique(label, return_index=True)[1][label][triangles]
    triangles = _proper(triangles)
    first, which = _distinct(np.sort(triangles, axis=1))
    # A triangle that is there twice is either the wall between two parts or a repeat.
    for kept in (first[np.bincount(which) % 2 == 1], first):
        if len(kept) and not len(Edges(triangles[kept]).loose):
            return vertices, triangles[np.sort(kept)]
    if not len(first):
        raise InputError(f"none of its triangles has three different corners; {_REPAIR}")
    loose = Edges(triangles[first]).loose
    place = ", ".join(f"{v:.6g}" for v in vertices[loose[0, 0]])
    raise InputError(f"is not closed: {len(loose):,} edges border a hole or a loose flap, one at ({place}); {_REPAIR}")


def _proper(triangles: Array) -> Array:
    return triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]


def _agreeing(edges: Edges, count: int) -> Array:
    """+1 or -1 per triangle: the fewest flips after which neighbours run along their common edge both ways."""
    sides = edges.pairs[edges.sharing[edges.pairs[:, 0]] == 2]
    (a, b), clash = (sides // 3).T, edges.direction[sides[:, 0]] == edges.direction[sides[:, 1]]
    # Node t is a triangle as it is, and node count + t the same one flipped.
    label = groups(2 * count, np.r_[np.c_[a, b + count * clash], np.c_[a + count, b + count * ~clash]])
    rank = np.bincount(label[:count], minlength=2 * count)[label] * 2 * count + label
    signs = np.where(rank[:count] > rank[count:], 1, -1)
    if np.bincount(edges.edge, edges.direction * signs.repeat(3)).any():
        raise InputError(f"its triangles cannot all be turned to face outwards; {_REPAIR}")
    return signs


def _encloses(shell: Array, other: Array) -> bool:
    """Whether `other`'s outermost vertices are inside, by solid angles (Van Oosterom and Strackee's formula)."""
    points = other.reshape(-1, 3)
    for point in points[np.unique([points.argmin(axis=0), points.argmax(axis=0)])]:
        rays = (shell - point).swapaxes(0, 1)
        a, b, c = rays / np.maximum(np.linalg.norm(rays, axis=2, keepdims=True), 1e-300)
        halves = np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
        if abs(halves.sum()) < 1.99 * np.pi:
            return False
    return True
