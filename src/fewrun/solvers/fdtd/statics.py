"""The quasi-static fields of a transmission line, on the grid's own edges."""

from collections.abc import Sequence

import numpy as np

from fewrun.errors import InputError
from fewrun.model import Array
from fewrun.solvers.fdtd.edges import Edges
from fewrun.solvers.fdtd.grid import Taps


def line_fields(
    edges: Edges, taps: Taps, along: int, sign: int, position: Sequence[float], frequency: float
) -> tuple[Array, Array, float, float]:
    """On `taps`, a cross-section: E per volt, H × n per ampere, and C/ε0 with and without the dielectrics.

    The conductor at `position` is at one volt, and all other metal at none.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import spsolve

    grid, count = edges.layout.grid, len(taps)
    kinds, sizes = edges.kinds(taps.components, taps.indices.T), grid.sizes(taps)
    lengths = sizes[np.arange(count), taps.components]
    widths = sizes.prod(axis=1) / sizes[:, along] / lengths
    ends = np.concatenate([taps.indices, taps.indices + np.eye(3, dtype=int)[taps.components]])
    nodes, which = np.unique(
        ends % [axis.cells + (not axis.periodic) for axis in grid.axes], axis=0, return_inverse=True
    )
    difference = sparse.csr_array((np.repeat([1.0, -1.0], count), (np.tile(np.arange(count), 2), which.ravel())))

    conducting = edges.conducting()
    metal = conducting[kinds]
    onward = nodes - (sign < 0) * np.eye(3, dtype=int)[along]  # a conductor may be a single line of edges
    stored = (onward < [axis.places for axis in grid.axes]).all(axis=1)
    fixed = np.zeros(len(nodes), bool)
    fixed[stored] = conducting[edges.kinds(along, onward[stored].T)]
    fixed[which.reshape(2, -1)[:, metal]] = True
    walls = np.zeros(len(nodes), bool)
    for a, axis in enumerate(grid.axes):
        for line, wall in zip((0, axis.cells), axis.walls, strict=True):
            walls |= (a != along and wall in ("metal", "electric")) & (nodes[:, a] == line)
    offsets = np.stack([axis.drawn[nodes[:, a]] for a, axis in enumerate(grid.axes)], axis=1) - position
    distances = np.where(fixed, np.linalg.norm(np.delete(offsets, along, axis=1), axis=1), np.inf)
    labels = connected_components(difference[metal].T @ difference[metal])[1]
    signal = fixed & (labels == labels[distances.argmin()])
    if distances.min() > 1.5 * lengths.max():
        raise InputError("there is no conductor at its position; put it on the strip or the inner conductor")
    if (signal & walls).any() or not ((fixed | walls) & ~signal).any():
        raise InputError("its conductor has no separate return; add a ground, and put position on the other conductor")
    behind = nodes[distances.argmin()].copy()
    behind[along] = 0 if sign > 0 else grid.axes[along].cells - 1
    if not conducting[edges.kinds(along, behind.clip(0, [axis.places - 1 for axis in grid.axes])[:, None])].all():
        raise InputError("its line has to run on to the scene's boundary behind it; lengthen it, or use a lumped port")

    def solved(permittivity: Array | float) -> tuple[Array, Array]:
        """The voltage along each edge, and the flux through it."""
        capacitances = np.where(metal, 0, permittivity * widths / lengths / np.maximum(edges.openness[kinds], 1e-9))
        matrix = (difference.T @ sparse.diags_array(capacitances) @ difference).tocsr()
        free, potential = ~(fixed | walls), signal.astype(float)
        potential[free] = spsolve(matrix[free][:, free].tocsc(), -(matrix[free] @ potential))
        return difference @ potential, capacitances * (difference @ potential)

    (voltages, flux), (air_voltages, air_flux) = solved(edges.permittivity(frequency).real[kinds]), solved(1.0)
    in_air = float(air_voltages @ air_flux)
    return voltages / lengths, air_flux / in_air / widths, float(voltages @ flux), in_air
