"""A voxel body: a volume of labels, and a table that names each label's material."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

from fewrun.errors import InputError, suggest
from fewrun.formats.files import digest, file_state
from fewrun.formats.labels import read_labels
from fewrun.formats.volumes import read_volume
from fewrun.geometry.cover import Boxes, Cover
from fewrun.geometry.outline import FAR, Bend, Face, end_faces
from fewrun.geometry.resampling import resample
from fewrun.materials.material import AIR
from fewrun.materials.tissues import plain_name
from fewrun.model import Array
from fewrun.schema import Described, File

MAX_LABEL = 1 << 24
_EMPTY = (AIR, "background")


@dataclass(frozen=True, eq=False)
class Voxels:
    materials: tuple[str, ...]
    indices: Array  # into `materials`, counted from 1; 0 is empty
    corner: Array
    spacing: Array
    digest: str  # of the files' content


class Phantom(Described):
    """Its air is empty: it leaves earlier objects as they are."""

    kind: Literal["phantom"] = "phantom"
    file: File
    labels: File
    rename: dict[str, str] = {}

    _voxels: Voxels = PrivateAttr()

    @model_validator(mode="after")
    def _read(self) -> Self:
        states = tuple(file_state(path) for path in (self.file, self.labels))
        self._voxels = _load(self.file, self.labels, tuple(self.rename.items()), states)
        return self

    @property
    def voxels(self) -> Voxels:
        return self._voxels

    @property
    def materials(self) -> tuple[str, ...]:
        return self.voxels.materials

    def bounds(self) -> tuple[Array, Array]:
        voxels = self.voxels
        return voxels.corner, voxels.corner + voxels.spacing * voxels.indices.shape

    @property
    def digest(self) -> str:
        return self.voxels.digest

    def faces(self) -> list[Face]:
        return [face for axis in range(3) for face in end_faces(axis, *self.bounds())]

    def bends(self) -> list[Bend]:
        return []

    def level(self, points: Sequence[Array], spanned: Sequence[int], slack: float) -> Array:
        """A body holds no metal, and leaves earlier metal in place."""
        return np.full([len(along) for along in points], FAR)

    def cover(self, boxes: Boxes) -> Cover:
        voxels = self.voxels
        return resample(voxels.indices, len(voxels.materials), voxels.corner, voxels.spacing, boxes)


@lru_cache(maxsize=4)
def _load(file: Path, table: Path, rename: tuple[tuple[str, str], ...], _states: object) -> Voxels:
    """Every run describes the scene anew; the files are read again only once they have changed."""
    names = {0: AIR} | read_labels(table)
    volume = read_volume(file)
    if not 0 <= (lowest := volume.labels.min()) <= (highest := int(volume.labels.max())) < MAX_LABEL:
        raise InputError(
            f"{file}: its values run from {lowest} to {volume.labels.max()}, but labels lie between 0 and "
            f"{MAX_LABEL - 1}; use the segmentation, not the scan"
        )
    counts = sum(np.bincount(plane.ravel().astype(np.intp), minlength=highest + 1) for plane in volume.labels)
    present = np.flatnonzero(counts).tolist()
    if unnamed := [label for label in present if label not in names]:
        others = f" (nor have {len(unnamed) - 1} more labels)" if unnamed[1:] else ""
        raise InputError(
            f"{table}: label {unnamed[0]}, which {np.take(counts, unnamed[0]):,} voxels of {file.name} have, "
            f"has no name{others}; add a row such as '{unnamed[0]},muscle'"
        )
    known = {plain_name(name) for name in names.values()}
    for old, _ in rename:
        if plain_name(old) not in known:
            raise InputError(f"rename: '{old}' is not in {table.name}; {suggest(old, sorted(known))}")
    renamed = {plain_name(old): new for old, new in rename}
    named = {label: renamed.get(plain_name(names[label]), names[label]) for label in present}
    materials = tuple(dict.fromkeys(name for name in named.values() if plain_name(name) not in _EMPTY))
    if not materials:
        raise InputError(f"{file}: holds nothing but air; check the file and its labels")
    lookup = np.zeros(highest + 1, np.min_scalar_type(len(materials)))
    lookup[present] = [materials.index(name) + 1 if name in materials else 0 for name in named.values()]
    indices = np.empty(volume.labels.shape, lookup.dtype)
    for plane, labels in zip(indices, volume.labels, strict=True):
        plane[:] = lookup[labels]
    where = repr((volume.corner.tolist(), volume.spacing.tolist(), indices.shape, materials))
    return Voxels(materials, indices, volume.corner, volume.spacing, digest(where.encode(), indices.data))
