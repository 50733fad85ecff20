"""The fields of one run, and the threads that advance them."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from fewrun.model import Array
from fewrun.solvers.fdtd import sweep
from fewrun.solvers.fdtd.events import Drive, build_events
from fewrun.solvers.fdtd.tables import Tables, aligned_zeros
from fewrun.solvers.fdtd.tiling import Tiling, choose_tiling
from fewrun.units import VACUUM_IMPEDANCE


class Stepper:
    """After n steps, E is that of time n·Δt and H that of half a step earlier."""

    def __init__(self, tables: Tables, drives: Sequence[Drive], threads: int = 1, tiling: Tiling | None = None) -> None:
        self.layout, self.steps, self._tables = tables.layout, 0, tables
        self.driven_steps = max(drive.steps for drive in drives)
        self._tiling = tiling or choose_tiling(self.layout, tables.memory, threads)
        self._events = build_events(tables, drives)
        # Fields are stored in units of the strongest drive, which keeps them far from float32's limits.
        self._unit = float(abs(self._events.weights).max(initial=0)) or 1.0
        self._weights = (self._events.weights / self._unit).astype(np.float32)
        self.state = aligned_zeros(tables.state_size)  # read it at `layout.offsets`, and multiply by `unit`
        self._pool = ThreadPoolExecutor(self._tiling.threads, "fewrun-fdtd")
        self._sweep(0)  # compiles or loads the kernel, and so belongs to the set-up

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def unit(self, components: Array | int) -> Array:
        """What 1 in the state is, in V/m or A/m."""
        return self._unit * np.where(np.asarray(components) < 3, 1, 1 / VACUUM_IMPEDANCE)

    def advance(self, steps: int) -> None:
        if 0 <= (driven := self.driven_steps - self.steps) < steps:
            self._sweep(driven)
            self._events, steps = build_events(self._tables, []), steps - driven
        self._sweep(steps)

    def magnetic_energy(self) -> float:
        """In proportion to the energy of H, from some 24 × 24 rows. Unlike E, H keeps no static remainder."""
        x, y, z = (axis.widths(on_lines=True) for axis in self.layout.axes)
        weights = np.pad(z / z.max(), (0, self.layout.length - len(z))).astype(np.float32)
        i, j = (slice(None, None, 1 + len(widths) // 24) for widths in (x, y))
        rows = self.layout.view(self.state)[i, j, :, self.layout.slot(np.arange(3, 6))]
        squares = np.einsum("ijcsl,ijcsl->ijcl", rows, rows).reshape(*rows.shape[:2], -1)
        return float(np.einsum("ij,i,j", np.einsum("ijk,k", squares, weights), x[i] / x.max(), y[j] / y.max()))

    def _sweep(self, steps: int) -> None:
        layout, tables, events = self.layout, self._tables, self._events
        blocks = -(-steps // self._tiling.depth)
        depth, width = -(-steps // blocks) if steps else 1, self._tiling.width
        strips = -(-(layout.rows[1] + depth - 1) // width)
        plan = (self.steps, steps, depth, width, strips, sum(layout.rows) if any(layout.repeats) else depth)
        progress = np.zeros(sweep.SPACING * (blocks * strips + 1), np.int64)
        arrays = self.state, events.rows, tables.chunks, tables.constants, *tables.factors, events.events, self._weights
        sizes = (*layout.rows, layout.length, layout.plane, *layout.clear_chunks)
        # Signals reach only the main thread. Were it to leave a task half done, the others would wait for ever.
        job = plan, progress, arrays, sizes, events.waveforms
        for worker in [self._pool.submit(_work, *job) for _ in range(self._tiling.threads)]:
            worker.result()
        self.steps += steps


def _work(*arguments: Any) -> None:
    task = -1
    while (task := sweep.sweep(task, *arguments)) >= 0:
        time.sleep(2e-5)
