"""The one medium that stands for a mixture, as a field along one direction sees it."""

from collections.abc import Sequence

import numpy as np

from fewrun.materials.dispersion import Medium
from fewrun.materials.fitting import Band, Poles, match_poles
from fewrun.model import Array


def mixed_permittivity(permittivities: Array, shares: Array, across: Array) -> Array:
    """Layers act in parallel along them and in series across them.

    `permittivities` is (materials, frequencies), `shares` (n, materials) and `across` (n,), the squared
    cosine between the field and the layers' normal.
    """
    parallel, inverse = ((shares @ values.view(float)).view(complex) for values in (permittivities, 1 / permittivities))
    return 1 / (across[:, None] * inverse + (1 - across[:, None]) / parallel)


def pole_counts(media: Sequence[Medium], shares: Array, across: Array, band: Band) -> Array:
    """How many poles each mixture gets. It depends on no value that a study can vary smoothly."""
    counts = np.zeros(len(shares), np.int8)
    for medium, share in zip(media, shares.T, strict=True):
        np.maximum(counts, len(medium.relaxations), out=counts, where=share > 0)
        if medium.conductivity and band.low < band.high:  # a conductor in series relaxes (Maxwell-Wagner)
            np.maximum(counts, 1, out=counts, where=(share > 0) & (share < 1) & (across > 0))
    return counts


def average(media: Sequence[Medium], shares: Array, across: Array, band: Band) -> tuple[Poles, Array]:
    """A passive medium per mixture, padded with empty poles, and how many poles each really has."""
    counts = pole_counts(media, shares, across, band)
    shape = (len(shares), counts.max())
    result = Poles(np.empty(len(shares)), np.empty(len(shares)), np.zeros(shape), np.ones(shape))
    pure = shares.max(axis=1) == 1
    for count in np.unique(counts[~pure]).tolist():
        rows, nodes = np.flatnonzero((counts == count) & ~pure), band.nodes(count)
        values = np.array([medium.permittivity(nodes) for medium in media])
        found = match_poles(nodes, mixed_permittivity(values, shares[rows], across[rows]))
        result.eps_inf[rows], result.conductivity[rows] = found.eps_inf, found.conductivity
        result.strengths[rows, :count], result.times[rows, :count] = found.strengths, found.times
    for medium, share in zip(media, shares.T, strict=True):
        rows = np.flatnonzero(share == 1)
        result.eps_inf[rows], result.conductivity[rows] = medium.eps_inf, medium.conductivity
        for p, pole in enumerate(medium.relaxations if len(rows) else ()):
            result.strengths[rows, p], result.times[rows, p] = pole.strength, pole.time
    return result, counts
