"""Flat figures as shapely geometry: what drawings, plots and polygons have in common."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import shapely

from fewrun.errors import InputError
from fewrun.model import Array
from fewrun.units import formatted

Figure: TypeAlias = Any
QUARTER = 24  # chords in a quarter circle, which then lacks 0.07 % of its area
MAX_POINTS = 2_000_000
_GRID = 1e-10  # m: far below any file's resolution, and far above the rounding of a rotation
_LARGEST = 1e4  # m


def spoken(point: Sequence[float] | Array) -> str:
    return f"({', '.join(formatted(round(float(value), 12), 'm', 6) for value in point)})"


def enclosed(points: Array) -> Figure:
    """The inside of an outline in metres, which must not cross itself."""
    if len(np.unique(points, axis=0)) < 3 or shapely.multipoints(points).convex_hull.area < _GRID**2:
        raise InputError("encloses no area; give three or more points that are not in one line")
    if not (figure := shapely.Polygon(points)).is_valid:
        place = shapely.is_valid_reason(figure).partition("[")[2].rstrip("]").split()
        raise InputError(
            f"the outline crosses or touches itself at {spoken([float(v) for v in place])}; "
            "put its points in order around the edge"
        )
    return figure


def areas(figure: Figure) -> Figure:
    """A figure made valid, without stray lines. An outline may run into a hole and back along one cut."""
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(figure)))
    return shapely.multipolygons(parts[shapely.area(parts) > 0]) or shapely.Polygon()


def painted(figures: Iterable[tuple[bool, Figure]]) -> Figure:
    """Each figure in turn adds to the picture (True) or erases from it (False)."""
    picture = shapely.Polygon()
    for adds, run in groupby(figures, key=lambda entry: entry[0]):
        together = shapely.union_all([figure for _, figure in run])
        picture = picture.union(together) if adds else picture.difference(together)
    return picture


def check_points(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"has more than {MAX_POINTS:,} points; export only the part that you simulate")


def finished(figure: Figure) -> Figure:
    """A figure in metres without rounding's seams and slivers, in an order that depends on its outline alone."""
    if not figure.is_empty and not (reach := np.abs(figure.bounds).max()) < _LARGEST:
        raise InputError(f"reaches {formatted(reach, 'm')} from the origin; check its unit and its coordinates")
    if (figure := areas(shapely.set_precision(areas(figure), _GRID))).is_empty:
        raise InputError("draws nothing that has an area; export the copper as closed outlines or filled shapes")
    return shapely.normalize(shapely.set_precision(figure, 0))
