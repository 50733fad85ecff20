"""The order in which rows are advanced, and how threads share it.

A task is a strip of rows, some tens wide, taken through several time steps in one pass along x. Each later
step trails the one before by a row in x and in y, so a row is fetched from memory once for all of them.
Threads take tasks in order, and each follows the tasks that it depends on plane by plane. Every row sees
the same operations for any strips and threads, so the fields are equal to the last bit.
"""

import hashlib
from pathlib import Path
from typing import Any

from numba import njit

from fewrun.model import Array
from fewrun.solvers.fdtd.processor import (
    FLUSH_DENORMALS,
    float_mode,
    observe,
    publish,
    set_float_mode,
    take_ticket,
)
from fewrun.solvers.fdtd.rows import advance_row
from fewrun.solvers.fdtd.updates import inlined
from fewrun.solvers.fdtd.vectors import LANES, moved, pointer

# Columns of the table of rows: where each row's data start. A memory of -1 means no absorber.
X_MEMORY, Y_MEMORY, Z_MEMORY, CURRENTS, CHUNKS, EVENTS = range(6)
ROW_FIELDS = 6
# An event is (kind, place in the state, place in the waveforms or column of the record), with a weight.
DRIVE_BEFORE, DRIVE_AFTER, RECORD = range(3)
SPACING = 16  # between the counters of progress, so that each has a cache line of its own
_PATIENCE = 20_000  # looks at a counter before a thread gives up its core


@inlined
def _happen(event: Any, weight: Any, state: Any, signals: Any, step: int) -> None:
    waveforms, driven_steps, record, columns, first_step = signals
    if event[0] == RECORD:
        record[step * columns + event[2]] = state[event[1]]
    elif first_step + step < driven_steps:
        state[event[1]] += weight * waveforms[event[2] + first_step + step]


@inlined
def _visit(i: int, j: int, step: int, data: Any, sizes: Any, signals: Any) -> None:
    state, rows, chunks, constants, x_factors, y_factors, z_factors, events, weights = data
    _, y_rows, length, next_x, clear_from, clear_to = sizes
    entry = moved(rows, ROW_FIELDS * (i * y_rows + j))
    event, end = entry[EVENTS], entry[ROW_FIELDS + EVENTS]
    while event < end and events[3 * event] == DRIVE_BEFORE:
        _happen(moved(events, 3 * event), weights[event], state, signals, step)
        event += 1
    fields = moved(state, (i + 1) * next_x + (j + 1) * 6 * length)
    factors = moved(x_factors, 6 * i), moved(y_factors, 6 * j), z_factors
    memories = moved(state, entry[X_MEMORY]), moved(state, entry[Y_MEMORY]), moved(state, entry[Z_MEMORY])
    row = fields, next_x, 6 * length, factors, memories, moved(chunks, entry[CHUNKS]), constants
    spans = clear_from, clear_to, length // LANES
    advance_row(entry[X_MEMORY] >= 0, entry[Y_MEMORY] >= 0, spans, row, moved(state, entry[CURRENTS]))
    while event < end:
        _happen(moved(events, 3 * event), weights[event], state, signals, step)
        event += 1


@inlined
def _reached(progress: Any, task: int, planes: int) -> bool:
    looks = 0
    while looks < _PATIENCE and observe(progress, SPACING * (task + 1)) < planes:
        looks += 1
    return looks < _PATIENCE


@inlined
def _work(task: int, plan: Any, progress: Any, data: Any, sizes: Any, signals: Any) -> bool:
    """Take a task as far as the tasks before it allow. True once it is finished."""
    steps, depth, width, strips = plan
    x_rows, y_rows = sizes[0], sizes[1]
    block, strip = task // strips, task % strips
    planes, first = x_rows + depth - 1, strip * width
    earlier = (block - 1) * strips + min((first + width + depth - 1) // width, strips - 1)
    for plane in range(observe(progress, SPACING * (task + 1)), planes):
        if strip > 0 and not _reached(progress, task - 1, plane + 1):
            return False
        if block > 0 and not _reached(progress, earlier, min(plane + depth + 1, planes)):
            return False
        for lag in range(max(0, plane - x_rows + 1), min(depth, plane + 1, steps - block * depth)):
            for j in range(max(0, first - lag), min(y_rows, first + width - lag)):
                _visit(plane - lag, j, block * depth + lag, data, sizes, signals)
        publish(progress, SPACING * (task + 1), plane + 1)
    return True


def _compile(sources: str) -> Any:
    @njit(cache=True, nogil=True, _nrt=False, error_model="numpy")
    def sweep(
        task: int, plan: Any, progress: Array, arrays: Any, sizes: Any,
        waveforms: Array, driven_steps: int, record: Array, first_step: int,
    ) -> int:  # fmt: skip
        """Work on `task` (-1 for none yet) and then on new ones. Returns -1, or a task that has to wait."""
        _ = sources  # Numba keys its cache on this file and on closure variables, but not on inlined files.
        data = (
            pointer(arrays[0]), pointer(arrays[1]), pointer(arrays[2]), pointer(arrays[3]), pointer(arrays[4]),
            pointer(arrays[5]), pointer(arrays[6]), pointer(arrays[7]), pointer(arrays[8]),
        )  # fmt: skip
        signals = pointer(waveforms), driven_steps, pointer(record), record.shape[1], first_step
        counters, tasks = pointer(progress), len(progress) // SPACING - 1
        mode = float_mode()
        set_float_mode(mode | FLUSH_DENORMALS)
        if task < 0:
            task = take_ticket(counters, 0)
        while task < tasks and _work(task, plan, counters, data, sizes, signals):
            task = take_ticket(counters, 0)
        set_float_mode(mode)
        return task if task < tasks else -1

    return sweep


_INLINED = ("processor.py", "rows.py", "updates.py", "vectors.py")
sweep = _compile(hashlib.sha256(b"".join(Path(__file__).with_name(n).read_bytes() for n in _INLINED)).hexdigest())
