"""The fields of one run, and the threads that advance them."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewrun.geometry.cover import Window
from fewrun.model import Array
from fewrun.solvers.fdtd import sweep
from fewrun.solvers.fdtd.grid import Taps
from fewrun.solvers.fdtd.tables import Tables, aligned_zeros
from fewrun.solvers.fdtd.tiling import Tiling, choose_tiling
from fewrun.units import SPEED_OF_LIGHT, VACUUM_IMPEDANCE


@dataclass(frozen=True)
class Drive:
    """Electric current density: each tap's weight, in A/m², times the waveform at each half step."""

    taps: Taps
    waveform: Array


class Stepper:
    """After n steps, E is that of time n·Δt and H that of half a step earlier."""

    def __init__(
        self,
        tables: Tables,
        drives: Sequence[Drive],
        probes: Taps,
        threads: int = 1,
        tiling: Tiling | None = None,
    ) -> None:
        self.layout, self.steps = tables.layout, 0
        self._tiling = tiling or choose_tiling(self.layout, tables.memory, threads)
        self._driven_steps = max(len(drive.waveform) for drive in drives)
        self._waveforms = np.zeros((len(drives), self._driven_steps), np.float32)
        for row, drive in zip(self._waveforms, drives, strict=True):
            row[: len(drive.waveform)] = drive.waveform
        rows, events, weights = _events(tables, drives, self._driven_steps, probes)
        # Fields are stored in units of the strongest drive, which keeps them far from float32's limits.
        self._unit = float(abs(weights).max(initial=0)) or 1.0
        self._probe_weights = probes.weights * self._unit_of(probes.components)
        self._state = aligned_zeros(tables.state_size)
        scaled = (weights / self._unit).astype(np.float32)
        self._arrays = (self._state, rows, tables.chunks, tables.constants, *tables.factors, events, scaled)
        self._sizes = (*self.layout.rows, self.layout.length, self.layout.plane, *self.layout.clear_chunks)
        self._pool = ThreadPoolExecutor(self._tiling.threads, "fewrun-fdtd")
        self.advance(0)  # compiles or loads the kernel, and so belongs to the set-up

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def advance(self, steps: int) -> Array:
        """Take `steps` steps. Returns each probe's weighted field after each, shape (steps, probes), in SI."""
        blocks = -(-steps // self._tiling.depth)
        depth, width = -(-steps // blocks) if steps else 1, self._tiling.width
        strips = -(-(self.layout.rows[1] + depth - 1) // width)
        progress = np.zeros(sweep.SPACING * (blocks * strips + 1), np.int64)
        record = np.zeros((steps, len(self._probe_weights)), np.float32)
        job = ((steps, depth, width, strips), progress, self._arrays, self._sizes)
        signals = (self._waveforms, self._driven_steps, record, self.steps)
        # Signals reach only the main thread. Were it to leave a task half done, the others would wait for ever.
        for worker in [self._pool.submit(_work, *job, *signals) for _ in range(self._tiling.threads)]:
            worker.result()
        self.steps += steps
        return record * self._probe_weights

    def field(self, component: int, window: Window = (slice(None),) * 3) -> Array:
        """A copy of one component, or of a part of it, in V/m or A/m."""
        return self.layout.read(self._state, component, window) * self._unit_of(component)

    def magnetic_energy(self) -> float:
        """In proportion to the energy of H, from some 40 × 40 rows. Unlike E, H keeps no static remainder."""
        x, y, z = (axis.widths(on_lines=True) for axis in self.layout.axes)
        weights = np.pad(z / z.max(), (0, self.layout.length - len(z))).astype(np.float32)
        stride = 1 + min(self.layout.rows) // 40
        rows = self.layout.view(self._state)[::stride, ::stride, :, self.layout.slot(np.arange(3, 6))]
        squares = np.einsum("ijcsl,ijcsl->ijcl", rows, rows).reshape(*rows.shape[:2], -1)
        return float(np.einsum("ij,i,j", np.einsum("ijk,k", squares, weights), x[::stride], y[::stride]))

    def _unit_of(self, components: Array | int) -> Array:
        return self._unit * np.where(np.asarray(components) < 3, 1, 1 / VACUUM_IMPEDANCE)


def _work(*arguments: Any) -> None:
    task = -1
    while (task := sweep.sweep(task, *arguments)) >= 0:
        time.sleep(2e-5)


def _events(tables: Tables, drives: Sequence[Drive], stride: int, probes: Taps) -> tuple[Array, Array, Array]:
    """The table of rows with their events, the events in that order, and their weights."""
    layout = tables.layout
    to_curl = -VACUUM_IMPEDANCE * SPEED_OF_LIGHT * layout.grid.time_step
    parts: list[Any] = [(layout.row_of(probes), sweep.RECORD, layout.offsets(probes), np.arange(len(probes)), 0.0)]
    for number, drive in enumerate(drives):
        tap, place, size = tables.current_response(drive.taps)
        weight = to_curl * drive.taps.weights[tap] * size
        parts.append((layout.row_of(drive.taps)[tap], sweep.DRIVE_AFTER, place, number * stride, weight))
    row, kind, place, column, weights = map(np.concatenate, zip(*(np.broadcast_arrays(*p) for p in parts), strict=True))
    order = np.lexsort((kind, row))
    rows = tables.rows.copy()
    rows[:, sweep.EVENTS] = np.searchsorted(row[order], np.arange(len(rows)))
    return rows, np.stack([kind, place, column], axis=1)[order].astype(np.int64), weights[order]
