"""Labelled voxel volumes from NIfTI files."""

import logging
import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewrun.errors import InputError
from fewrun.formats.files import opening
from fewrun.model import Array

MAX_VOXELS = 4_000_000_000
MAX_BYTES = 16_000_000_000  # packed or unpacked
_METRES = {1: 1.0, 3: 1e-6}  # by NIfTI's unit code; millimetres otherwise, as every viewer assumes


@dataclass(frozen=True, eq=False)
class Volume:
    labels: Array  # integers, indexed along +x, +y and +z
    corner: Array  # m, the low corner of the first voxel
    spacing: Array  # m


def read_volume(path: Path) -> Volume:
    import nibabel
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    nibabel.imageglobals.logger.setLevel(logging.CRITICAL)  # it prints what it is about to raise
    with opening(path, MAX_BYTES):
        try:
            image: Any = nibabel.load(path, mmap=False)
            if not isinstance(image, nibabel.Nifti1Pair):
                raise ImageFileError("it is another kind of image")
            _check_size(image)
            with np.errstate(invalid="ignore", over="ignore"):
                values = np.asarray(image.dataobj).reshape((*image.shape, 1, 1)[:3])
        except InputError:
            raise
        except (ImageFileError, HeaderDataError, EOFError, OSError, ValueError, zlib.error) as error:
            cause = str(error).splitlines()[0].replace(str(path), path.name)
            raise InputError(f"is damaged or not NIfTI ({cause}); copy or export it again") from None
        scale = _METRES.get(int(image.header["xyzt_units"]) % 8, 1e-3)
        return _upright(_whole_numbers(values), image.affine[:3] * scale)


def _check_size(image: Any) -> None:
    from nibabel.openers import ImageOpener

    shape = " × ".join(map(str, image.shape))
    if min(image.shape, default=0) < 1 or math.prod(image.shape[3:]) > 1:
        raise InputError(f"has the shape {shape}; a phantom is one three-dimensional volume of labels")
    if math.prod(image.shape) > MAX_VOXELS:
        raise InputError(f"{shape} voxels is over the limit of {MAX_VOXELS:,}; crop or resample it")
    wanted, found = image.dataobj.offset + math.prod(image.shape) * image.get_data_dtype().itemsize, 0
    # gzip checks its checksum only at the end of the file, where nibabel never reads.
    with ImageOpener(image.file_map["image"].filename) as file:
        while found <= min(wanted + (1 << 24), MAX_BYTES) and (block := file.read(1 << 22)):
            found += len(block)
    if not wanted <= found <= min(wanted + (1 << 24), MAX_BYTES):
        raise ValueError(f"its header's {shape} voxels need {wanted:,} bytes, but it has {found:,}")


def _whole_numbers(values: Array) -> Array:
    if values.dtype.kind in "iu":
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind != "f":
        raise InputError(f"holds values of type {values.dtype}; a phantom holds whole-number labels")
    with np.errstate(invalid="ignore"):
        whole = np.rint(values).astype(np.int32)
        wrong = ~(np.abs(values - whole) < 1e-3)
    if wrong.any():
        raise InputError(
            f"holds {values[wrong][0]:g}, which is not a whole-number label; "
            "use the segmentation, resampled by nearest neighbour"
        )
    return whole


def _upright(labels: Array, affine: Array) -> Volume:
    """Turn and flip the array until its axes are the world's."""
    steps = affine[:, :3]
    order = np.abs(steps).argmax(axis=1)
    spacing = steps[range(3), order]
    if not np.isfinite(affine).all() or not spacing.all():
        raise InputError("has no valid voxel size or position in its header; export it again")
    if len(set(order)) < 3 or (np.abs(steps[:, order] - np.diag(spacing)) > 1e-3 * np.abs(spacing)).any():
        raise InputError("its voxels are tilted against the axes; resample it onto an upright grid")
    labels = np.flip(labels.transpose(order), tuple(np.flatnonzero(spacing < 0)))
    first = affine[:, 3] + np.minimum(spacing, 0) * (np.array(labels.shape) - 1)
    return Volume(np.ascontiguousarray(labels), first - np.abs(spacing) / 2, np.abs(spacing))
