"""The kernel's tables for one run: each chunk's constants, and where each row's variables lie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewrun.materials.averaging import average
from fewrun.materials.dispersion import Medium
from fewrun.materials.fitting import Band
from fewrun.model import Array
from fewrun.solvers.fdtd import sweep
from fewrun.solvers.fdtd.coefficients import update_constants
from fewrun.solvers.fdtd.cpml import axis_factors
from fewrun.solvers.fdtd.filling import Filling
from fewrun.solvers.fdtd.grid import Taps
from fewrun.solvers.fdtd.layout import Layout
from fewrun.solvers.fdtd.rows import CHUNK_FIELDS, VACUUM
from fewrun.solvers.fdtd.vectors import LANES


def aligned_zeros(size: int) -> Array:
    """float32 that starts on a cache line."""
    spare = np.zeros(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]


@dataclass(frozen=True, eq=False)
class Tables:
    layout: Layout
    rows: Array  # (rows + 1, ROW_FIELDS)
    chunks: Array  # (rows, chunks, CHUNK_FIELDS)
    constants: Array
    factors: tuple[Array, ...]  # per storage axis
    state_size: int

    @property
    def memory(self) -> int:
        """Bytes that a run holds while it steps."""
        return 4 * self.state_size + self.rows.nbytes + self.chunks.nbytes + self.constants.nbytes

    def current_response(self, taps: Taps) -> tuple[Array, Array, Array]:
        """What a unit added to the curl at E taps changes: which tap, which place in the state, by how much."""
        layout = self.layout
        row, direction = layout.row_of(taps), layout.direction(taps.components)
        chunk, lane = np.divmod(taps.indices[:, layout.order[2]], LANES)
        start, poles = self.chunks[row, chunk, direction] + lane, self.chunks[row, chunk, 3]
        response = self.constants[start]
        parts = [(np.arange(len(taps)), layout.offsets(taps), response)]
        rows, which = np.unique(row, return_inverse=True)
        before = self.chunks[rows, :, 3].clip(0).cumsum(axis=1)[which, chunk] - poles
        currents = self.rows[row, sweep.CURRENTS] + (3 * before + direction) * LANES + lane
        for pole in range(poles.max(initial=0)):
            own = np.flatnonzero(poles > pole)
            gain = self.constants[start[own] + (2 * pole + 3) * LANES]
            parts.append((own, currents[own] + 3 * LANES * pole, gain * response[own]))
        tap, place, size = map(np.concatenate, zip(*parts, strict=True))
        return tap, place, size


def build_tables(layout: Layout, filling: Filling, media: Sequence[Medium], band: Band, lowest: float) -> Tables:
    """`band` is where mixtures are fitted; `lowest` is the lowest frequency that the absorber must take."""
    time_step = layout.grid.time_step
    poles, counts = average(media, filling.mixtures.shares, filling.mixtures.across, band)
    chunks, constants = _pack(filling, update_constants(poles, time_step), counts)
    rows = np.zeros((len(chunks) + 1, sweep.ROW_FIELDS), np.int64)
    rows[:-1, sweep.CHUNKS] = np.arange(len(chunks)) * chunks[0].size
    sizes = np.stack([*layout.memory_sizes(), 3 * LANES * chunks[..., 3].clip(0).sum(axis=1).reshape(layout.rows)])
    sizes = sizes.reshape(4, -1)
    starts = layout.field_size + sizes.cumsum().reshape(4, -1) - sizes
    rows[:-1, [sweep.X_MEMORY, sweep.Y_MEMORY, sweep.Z_MEMORY, sweep.CURRENTS]] = np.where(sizes, starts, -1).T
    x, y, z = (axis_factors(axis, time_step, lowest).astype(np.float32) for axis in layout.axes)
    z_chunks = aligned_zeros(6 * layout.length)
    z_chunks[:] = np.pad(z, ((0, layout.length - len(z)), (0, 0))).reshape(-1, LANES, 6).swapaxes(1, 2).ravel()
    return Tables(layout, rows, chunks, constants, (x, y, z_chunks), layout.field_size + int(sizes.sum()))


def _pack(filling: Filling, constants: Array, counts: Array) -> tuple[Array, Array]:
    """A chunk has as many poles as the most of any of its edges; a pattern is stored for each such count."""
    patterns = filling.chunks.reshape(-1, 3)
    own = counts[filling.patterns].max(axis=1)
    needed = np.maximum(np.maximum(own[patterns[:, 0]], own[patterns[:, 1]]), own[patterns[:, 2]])
    chunks = np.zeros((len(patterns), CHUNK_FIELDS), np.int32)
    vacuum = (patterns[:, 0] | patterns[:, 1] | patterns[:, 2]) == 0
    chunks[:, 3] = np.where(vacuum, VACUUM, needed)
    blocks, size = [], 0
    for count in range(counts.max() + 1):
        where = np.flatnonzero(chunks[:, 3] == count)
        used = np.zeros(len(own), bool)
        used[patterns[where]] = True
        used[0] |= count == 0  # air comes first, for the chunks of vacuum
        width = (2 + 2 * count) * LANES
        chunks[where, :3] = (size + width * (used.cumsum() - 1)).astype(np.int32)[patterns[where]]
        blocks.append((size, filling.patterns[used], 2 + 2 * count))
        size += width * int(used.sum())
    if size >= 1 << 31:
        raise MemoryError
    packed = aligned_zeros(size)
    for start, mixtures, columns in blocks:
        block = packed[start : start + mixtures.size * columns].reshape(-1, columns, LANES)
        for column in range(columns):
            block[:, column] = constants[:, column][mixtures]
    return chunks.reshape(-1, filling.chunks.shape[2], CHUNK_FIELDS), packed
