"""One time step of one row of cells: H and then E of each chunk in a single visit.

The axes are those of storage (`layout.py`): x and y pick the row and z runs along it. All arguments
named for arrays are raw pointers, moved to the row or chunk at hand.
"""

from typing import Any

import numpy as np

from fewrun.solvers.fdtd.updates import absorber_memory, electric_change, inlined, relaxation_current
from fewrun.solvers.fdtd.vectors import LANES, load, moved, one_back, spread, store

# The order of a row's components. Past the end of Ex and Ey come Ey and Hz, which start with a zero on a
# metal wall, so a row between metal walls needs no padding.
EZ, EX, EY, HZ, HX, HY = range(6)
VACUUM = -1  # in place of a chunk's count of poles
CHUNK_FIELDS = 4  # per chunk: where the constants of Ex, Ey and Ez are, and the count of poles
MEMORIES = 4 * LANES  # the absorber's variables per chunk and axis


@inlined
def _stretch(memory: Any, at: int, decay: Any, gain: Any, first: Any, second: Any) -> Any:
    first_memory = absorber_memory(load(memory, at), decay, gain, first)
    second_memory = absorber_memory(load(memory, at + LANES), decay, gain, second)
    store(memory, at, first_memory)
    store(memory, at + LANES, second_memory)
    return first + first_memory, second + second_memory


@inlined
def _curl(differences: Any, half: int, factors: Any, memories: Any, absorbing: Any) -> Any:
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
    per_x, per_y, per_z = spread(x[0]), spread(y[0]), load(z, 0)
    return per_y * yz - per_z * zy, per_z * zx - per_x * xz, per_x * xy - per_y * yx


@inlined
def _in_medium(field: Any, curl: Any, constants: Any, currents: Any, poles: int) -> Any:
    change = electric_change(field, curl, load(constants, 0), load(constants, LANES))
    for pole in range(poles):
        change = change - load(currents, 3 * LANES * pole)
    for pole in range(poles):
        at, own = 3 * LANES * pole, moved(constants, 2 * LANES * (pole + 1))
        store(currents, at, relaxation_current(load(currents, at), load(own, 0), load(own, LANES), change))
    return field + change


@inlined
def _in_media(fields: Any, curls: Any, chunk: Any, constants: Any, currents: Any, poles: int) -> Any:
    return (
        _in_medium(fields[0], curls[0], moved(constants, chunk[0]), currents, poles),
        _in_medium(fields[1], curls[1], moved(constants, chunk[1]), moved(currents, LANES), poles),
        _in_medium(fields[2], curls[2], moved(constants, chunk[2]), moved(currents, 2 * LANES), poles),
    )


@inlined
def _advance_electric(fields: Any, curls: Any, chunk: Any, constants: Any, currents: Any) -> Any:
    """The usual counts of poles are spelt out, so that each is compiled without its loops."""
    poles = np.int64(chunk[3])
    if poles == VACUUM:
        return (fields[0] + curls[0], fields[1] + curls[1], fields[2] + curls[2]), currents
    if poles == 0:
        return _in_media(fields, curls, chunk, constants, currents, np.int64(0)), currents
    if poles == 1:
        new = _in_media(fields, curls, chunk, constants, currents, np.int64(1))
    elif poles == 2:
        new = _in_media(fields, curls, chunk, constants, currents, np.int64(2))
    else:
        new = _in_media(fields, curls, chunk, constants, currents, poles)
    return new, moved(currents, 3 * LANES * poles)


@inlined
def advance_row(
    row: Any,
    sizes: Any,
    factors: Any,
    memories: Any,
    in_x: bool,
    in_y: bool,
    chunks: Any,
    constants: Any,
    currents: Any,
) -> None:
    length, next_x, clear_from, clear_to = sizes  # the chunks in between are clear of the z absorber
    next_y, z_memory = 6 * length, memories[2]
    hx_before = hy_before = spread(np.float32(0))
    for chunk in range(length // LANES):
        here = moved(row, chunk * LANES)
        ex_at, ey_at, ez_at = moved(here, EX * length), moved(here, EY * length), moved(here, EZ * length)
        hx_at, hy_at, hz_at = moved(here, HX * length), moved(here, HY * length), moved(here, HZ * length)
        absorbing = in_x, in_y, chunk < clear_from or chunk >= clear_to
        own_factors = factors[0], factors[1], moved(factors[2], 6 * LANES * chunk)
        own_memories = moved(memories[0], MEMORIES * chunk), moved(memories[1], MEMORIES * chunk), z_memory

        ex, ey, ez = load(ex_at, 0), load(ey_at, 0), load(ez_at, 0)
        ahead = (
            load(ey_at, next_x) - ey, load(ez_at, next_x) - ez,
            load(ex_at, next_y) - ex, load(ez_at, next_y) - ez,
            load(ex_at, 1) - ex, load(ey_at, 1) - ey,
        )  # fmt: skip
        curls = _curl(ahead, np.int64(0), own_factors, own_memories, absorbing)
        hx, hy, hz = load(hx_at, 0) - curls[0], load(hy_at, 0) - curls[1], load(hz_at, 0) - curls[2]
        store(hx_at, 0, hx)
        store(hy_at, 0, hy)
        store(hz_at, 0, hz)

        behind = (
            hy - load(hy_at, -next_x), hz - load(hz_at, -next_x),
            hx - load(hx_at, -next_y), hz - load(hz_at, -next_y),
            hx - one_back(hx_before, hx), hy - one_back(hy_before, hy),
        )  # fmt: skip
        curls = _curl(behind, np.int64(1), own_factors, own_memories, absorbing)
        new, currents = _advance_electric((ex, ey, ez), curls, moved(chunks, CHUNK_FIELDS * chunk), constants, currents)
        store(ex_at, 0, new[0])
        store(ey_at, 0, new[1])
        store(ez_at, 0, new[2])
        hx_before, hy_before = hx, hy
        if absorbing[2]:
            z_memory = moved(z_memory, MEMORIES)
