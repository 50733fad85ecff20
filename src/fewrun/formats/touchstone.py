"""A scattering matrix as a Touchstone file."""

from collections.abc import Iterator

import numpy as np

from fewrun.model import Array, Network

_PAIRS_PER_LINE = 4


def suffix(network: Network) -> str:
    return f".s{network.s.shape[1]}p"


def as_touchstone(network: Network) -> str:
    """The matrix as it is, never renormalised, in the oldest form that can state its impedances.

    That is version 1 for one impedance, and version 2 for one per port. Neither has impedances that change
    with frequency, so those follow each matrix in the `! Port Impedance` comments that field solvers write.
    """
    order = np.argsort(network.frequencies)
    impedances, ports = np.real(network.impedances), network.s.shape[1]
    steady = np.allclose(impedances, impedances[0], rtol=1e-9, atol=0)
    per_port = steady and not np.allclose(impedances, impedances[0, 0], rtol=1e-9, atol=0)
    lines = ["! Scattering parameters from fewrun"]
    options = f"# Hz S RI R {impedances[0, 0]:.12g}"
    if per_port:
        lines += ["[Version] 2.0", options, f"[Number of Ports] {ports}"]
        lines += ["[Two-Port Data Order] 21_12"] if ports == 2 else []
        lines += [f"[Number of Frequencies] {len(order)}", f"[Reference] {_numbers(impedances[0])}", "[Network Data]"]
    elif steady:
        lines.append(options)
    else:
        lines += ["! Data is not renormalized: each matrix refers to the impedances below it", "# Hz S RI"]
    for index in order:
        first, *rest = _matrix_lines(network.s[index])
        lines += [f"{network.frequencies[index]:.15g} {first}", *(f"  {line}" for line in rest)]
        if not steady:
            lines.append(f"! Port Impedance {_pairs(impedances[index])}")
    return "\n".join([*lines, "[End]"] if per_port else lines) + "\n"


def _matrix_lines(matrix: Array) -> Iterator[str]:
    """Row by row, except that a two-port has one line, column by column."""
    for row in [matrix.T.ravel()] if len(matrix) == 2 else matrix:
        for start in range(0, len(row), _PAIRS_PER_LINE):
            yield _pairs(row[start : start + _PAIRS_PER_LINE])


def _pairs(values: Array) -> str:
    return _numbers(np.column_stack([values.real, values.imag]).ravel())


def _numbers(values: Array) -> str:
    return " ".join(f"{value:.12g}" for value in values.tolist())
