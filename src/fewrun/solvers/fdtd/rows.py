"""One time step of one row of cells: H and then E of each chunk in a single visit.

The axes are those of storage (`layout.py`): x and y pick the row and z runs along it. All arguments
named for arrays are raw pointers, moved to the row or chunk at hand.
"""

from typing import Any

import numpy as np

from fewrun.solvers.fdtd.updates import absorber_memory, electric_change, inlined, relaxation_current, resonance_step
from fewrun.solvers.fdtd.vectors import LANES, all_but_last_from, first_lane_from, load, moved, rotated, spread, store

# Where a chunk's components are. The two that the next or the last plane needs share a cache line.
EY, EZ, HY, HZ, EX, HX = range(0, 6 * LANES, LANES)
CHUNK = 6 * LANES
CHUNK_FIELDS = 4  # per chunk: where the constants of Ex, Ey and Ez are, and its kind
# A kind's bits: 0 in vacuum, or else one more than the count of relaxations; the count of resonances; and,
# where metal changes the H update, the number of the block of three vectors that holds its factors.
RESONANCE_BIT, FACE_BIT = 5, 10
MEMORIES = 4 * LANES  # the absorber's variables per chunk and axis


@inlined
def _stretch(memory: Any, at: int, decay: Any, gain: Any, first: Any, second: Any) -> Any:
    first_memory = absorber_memory(load(memory, at), decay, gain, first)
    second_memory = absorber_memory(load(memory, at + LANES), decay, gain, second)
    store(memory, at, first_memory)
    store(memory, at + LANES, second_memory)
    return first + first_memory, second + second_memory


@inlined
def _curl(differences: Any, half: int, scales: Any, factors: Any, memories: Any, absorbing: Any) -> Any:
    """`xy` is the difference along x of the y component. `half` is 0 in the H update and 1 in the E update."""
    xy, xz, yx, yz, zx, zy = differences
    x, y, z = moved(factors[0], 3 * half), moved(factors[1], 3 * half), moved(factors[2], 3 * LANES * half)
    at = 2 * LANES * half
    if absorbing[0]:
        xy, xz = _stretch(memories[0], at, spread(x[1]), spread(x[2]), xy, xz)
    if absorbing[1]:
        yx, yz = _stretch(memories[1], at, spread(y[1]), spread(y[2]), yx, yz)
    if absorbing[2]:
        zx, zy = _stretch(memories[2], at, load(z, LANES), load(z, 2 * LANES), zx, zy)
    per_x, per_y, per_z = scales[0], scales[1], load(z, 0)
    return per_y * yz - per_z * zy, per_z * zx - per_x * xz, per_x * xy - per_y * yx


@inlined
def _less_currents(changes: Any, currents: Any) -> Any:
    return changes[0] - load(currents, 0), changes[1] - load(currents, LANES), changes[2] - load(currents, 2 * LANES)


@inlined
def _relax(current: Any, constants: Any, change: Any) -> None:
    store(current, 0, relaxation_current(load(current, 0), load(constants, 0), load(constants, LANES), change))


@inlined
def _advance_pole(currents: Any, constants: Any, at: int, changes: Any) -> None:
    _relax(currents, moved(constants[0], at), changes[0])
    _relax(moved(currents, LANES), moved(constants[1], at), changes[1])
    _relax(moved(currents, 2 * LANES), moved(constants[2], at), changes[2])


@inlined
def _swing(state: Any, constants: Any, field: Any) -> Any:
    velocity, polarisation = load(state, 0), load(state, 3 * LANES)
    inertia, spring, gain = load(constants, 0), load(constants, LANES), load(constants, 2 * LANES)
    step = resonance_step(velocity, polarisation, field, inertia, spring, gain)
    store(state, 0, step + step - velocity)
    store(state, 3 * LANES, polarisation + step)
    return step


@inlined
def _push(state: Any, constants: Any, change: Any) -> None:
    push = load(constants, 2 * LANES) * change
    store(state, 0, load(state, 0) + push)
    store(state, 3 * LANES, load(state, 3 * LANES) + spread(np.float32(0.5)) * push)


@inlined
def _with_any_poles(fields: Any, changes: Any, constants: Any, currents: Any, poles: int, resonances: int) -> Any:
    x, y, z = constants
    for pole in range(poles):
        changes = _less_currents(changes, moved(currents, 3 * LANES * pole))
    for n in range(resonances):
        state, at = moved(currents, 3 * LANES * (poles + 2 * n)), LANES * (2 + 2 * poles + 3 * n)
        changes = (
            changes[0] - _swing(state, moved(x, at), fields[0]),
            changes[1] - _swing(moved(state, LANES), moved(y, at), fields[1]),
            changes[2] - _swing(moved(state, 2 * LANES), moved(z, at), fields[2]),
        )
    for pole in range(poles):
        _advance_pole(moved(currents, 3 * LANES * pole), constants, 2 * LANES * (pole + 1), changes)
    for n in range(resonances):
        state, at = moved(currents, 3 * LANES * (poles + 2 * n)), LANES * (2 + 2 * poles + 3 * n)
        _push(state, moved(x, at), changes[0])
        _push(moved(state, LANES), moved(y, at), changes[1])
        _push(moved(state, 2 * LANES), moved(z, at), changes[2])
    return changes, moved(currents, 3 * LANES * (poles + 2 * resonances))


@inlined
def _electric_changes(fields: Any, curls: Any, kind: int, chunk: Any, table: Any, currents: Any) -> Any:
    """Advances the poles too, and returns where the next chunk's variables begin."""
    if kind == 0:
        return curls, currents
    x, y, z = constants = moved(table, chunk[0]), moved(table, chunk[1]), moved(table, chunk[2])
    changes = (
        electric_change(fields[0], curls[0], load(x, 0), load(x, LANES)),
        electric_change(fields[1], curls[1], load(y, 0), load(y, LANES)),
        electric_change(fields[2], curls[2], load(z, 0), load(z, LANES)),
    )
    kind &= (1 << FACE_BIT) - 1
    if kind < 2:
        return changes, currents
    if kind > 2:
        poles = (kind & ((1 << RESONANCE_BIT) - 1)) - 1
        return _with_any_poles(fields, changes, constants, currents, poles, kind >> RESONANCE_BIT)
    changes = _less_currents(changes, currents)  # spelt out, since most media have just one pole
    _advance_pole(currents, constants, 2 * LANES, changes)
    return changes, moved(currents, 3 * LANES)


@inlined
def _one_on(here: Any, component: int) -> Any:
    """The last chunk looks into the next row, whose Ex and Ey start with the zero that a metal wall needs."""
    return all_but_last_from(load(here, component + 1), load(here, component + CHUNK - LANES + 1))


@inlined
def _advance_chunks(start: int, stop: int, absorbing: Any, row: Any, carried: Any) -> Any:
    fields, next_x, next_y, factors, memories, chunks, table = row
    hx_before, hy_before, currents, z_memory = carried
    x, y = factors[0], factors[1]
    h_scales, e_scales = (spread(x[0]), spread(y[0])), (spread(x[3]), spread(y[3]))
    for chunk in range(start, stop):
        here = moved(fields, chunk * CHUNK)
        own_factors = x, y, moved(factors[2], chunk * CHUNK)
        own_memories = moved(memories[0], MEMORIES * chunk), moved(memories[1], MEMORIES * chunk), z_memory

        ex, ey, ez = load(here, EX), load(here, EY), load(here, EZ)
        ahead = (
            load(here, next_x + EY) - ey, load(here, next_x + EZ) - ez,
            load(here, next_y + EX) - ex, load(here, next_y + EZ) - ez,
            _one_on(here, np.int64(EX)) - ex, _one_on(here, np.int64(EY)) - ey,
        )  # fmt: skip
        curls = _curl(ahead, np.int64(0), h_scales, own_factors, own_memories, absorbing)
        entry = moved(chunks, CHUNK_FIELDS * chunk)
        kind = np.int64(entry[3])
        if kind >= 1 << FACE_BIT:
            faces = moved(table, 3 * LANES * (kind >> FACE_BIT))
            curls = curls[0] * load(faces, 0), curls[1] * load(faces, LANES), curls[2] * load(faces, 2 * LANES)
        hx, hy, hz = load(here, HX) - curls[0], load(here, HY) - curls[1], load(here, HZ) - curls[2]
        store(here, HX, hx)
        store(here, HY, hy)
        store(here, HZ, hz)

        hx_moved, hy_moved = rotated(hx), rotated(hy)
        behind = (
            hy - load(here, HY - next_x), hz - load(here, HZ - next_x),
            hx - load(here, HX - next_y), hz - load(here, HZ - next_y),
            hx - first_lane_from(hx_before, hx_moved), hy - first_lane_from(hy_before, hy_moved),
        )  # fmt: skip
        hx_before, hy_before = hx_moved, hy_moved
        curls = _curl(behind, np.int64(1), e_scales, own_factors, own_memories, absorbing)
        changes, currents = _electric_changes((ex, ey, ez), curls, kind, entry, table, currents)
        store(here, EX, ex + changes[0])
        store(here, EY, ey + changes[1])
        store(here, EZ, ez + changes[2])
        if absorbing[2]:
            z_memory = moved(z_memory, MEMORIES)
    return hx_before, hy_before, currents, z_memory


@inlined
def _advance_spans(in_x: bool, in_y: bool, spans: Any, row: Any, currents: Any) -> None:
    clear_from, clear_to, end = spans
    carried = spread(np.float32(0)), spread(np.float32(0)), currents, row[4][2]
    carried = _advance_chunks(np.int64(0), clear_from, (in_x, in_y, np.bool_(True)), row, carried)
    carried = _advance_chunks(clear_from, clear_to, (in_x, in_y, np.bool_(False)), row, carried)
    _advance_chunks(clear_to, end, (in_x, in_y, np.bool_(True)), row, carried)


@inlined
def advance_row(in_x: bool, in_y: bool, spans: Any, row: Any, currents: Any) -> None:
    """`spans` says where the z absorber ends and begins again, and where the row ends, in chunks."""
    no, yes = np.bool_(False), np.bool_(True)  # each case is compiled without the others' branches
    if in_x:
        _advance_spans(yes, in_y, spans, row, currents)
    elif in_y:
        _advance_spans(no, yes, spans, row, currents)
    else:
        _advance_spans(no, no, spans, row, currents)
