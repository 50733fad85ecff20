"""An evaluation as data only: JSON for its structure and a NumPy archive for its numbers."""

import io
import json
from typing import Any

import numpy as np

from fewrun.model import Array, Axis, Evaluation, Output


def encode(evaluation: Evaluation) -> tuple[str, bytes]:
    arrays: list[Array] = []

    def keep(value: Any) -> float | int | list[int]:
        """A real number stands for itself; anything else becomes [its place in the archive]."""
        if isinstance(value, float | int):
            return value
        arrays.append(np.asarray(value))
        return [len(arrays) - 1]

    def axis_of(axis: Axis | None) -> list[Any] | None:
        return None if axis is None else [axis.name, keep(axis.values), axis.unit]

    record = {
        "outputs": {
            name: [keep(output.value), output.unit, axis_of(output.axis)] for name, output in evaluation.outputs.items()
        },
        "details": dict(evaluation.details),
        "attachments": {name: keep(array) for name, array in evaluation.attachments.items()},
        "warnings": evaluation.warnings,
    }
    archive = io.BytesIO()
    for array in arrays:
        np.save(archive, array, allow_pickle=False)
    return json.dumps(record, default=lambda number: number.tolist()), archive.getvalue()


def decode(text: str, numbers: bytes) -> Evaluation:
    record, archive = json.loads(text), io.BytesIO(numbers)
    arrays = []
    while archive.tell() < len(numbers):
        arrays.append(np.load(archive, allow_pickle=False))

    def fetch(entry: Any) -> Any:
        if not isinstance(entry, list):
            return entry
        array = arrays[entry[0]]
        return array if array.ndim else array.item()

    outputs = {
        name: Output(fetch(value), unit, axis and Axis(axis[0], fetch(axis[1]), axis[2]))
        for name, (value, unit, axis) in record["outputs"].items()
    }
    attachments = {name: fetch(entry) for name, entry in record["attachments"].items()}
    return Evaluation(outputs, record["details"], attachments, tuple(record["warnings"]))
