"""Statistics from surrogates: computed for many plausible functions, whose scatter is their error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewrun.analyses.result import CONFIDENCE, LEVELS, Estimate, Histogram
from fewrun.model import Array
from fewrun.surrogates import Surrogate

CLOUDS = 8  # independent samples of the inputs, so that the intervals cover the integration error too
CLOUD_SIZE = 4096
DRAWS_PER_CLOUD = 64
MOST_COMPONENTS = 6  # of an array output
NEGLIGIBLE = 1e-5  # share of an array's variance that needs no component
BINS = 48
_MIDDLE_AND_ENDS = (0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)


@dataclass(frozen=True)
class Propagated:
    estimates: Array  # (3, statistics, elements): value, low and high of the mean, the std and each quantile
    held_out: Array | None = None  # (runs, elements)
    histogram: Histogram | None = None
    left_out: float = 0.0  # share of the runs' variance that the components do not hold


def propagate(
    surrogate: Callable[[], Surrogate],
    coordinates: Array,
    observed: Array,
    clouds: Sequence[Array],
    rng: np.random.Generator,
    *,
    trust_fit: bool,
) -> Propagated:
    """Fit to `observed`, shape (runs, elements), and carry the clouds of inputs through the fit.

    The value of a statistic is its median over the draws, or with `trust_fit` that of the one best fit.
    """
    offset, basis, left_out = _reduce(observed)
    fits = [surrogate().fit(coordinates, column) for column in ((observed - offset) @ basis.T).T]
    count = DRAWS_PER_CLOUD
    if observed.shape[1] > MOST_COMPONENTS:  # every draw is sorted once for each element
        count, clouds = count // 4, [cloud[: CLOUD_SIZE // 4] for cloud in clouds]
    draws = np.concatenate([np.stack([fit.sample(cloud, count, rng) for fit in fits], 1) for cloud in clouds])
    scatter = [_statistics(offset[:, None] + basis.T @ draw) for draw in draws]
    value, low, high = np.quantile(scatter, _MIDDLE_AND_ENDS, axis=0)
    if trust_fit:
        best = np.array([fit.predict(np.vstack(clouds)) for fit in fits])
        value = _statistics(offset[:, None] + basis.T @ best)
    return Propagated(
        estimates=np.array([value, np.minimum(low, value), np.maximum(high, value)]),
        held_out=offset + np.column_stack([fit.held_out_ for fit in fits]) @ basis,
        histogram=_histogram(draws[:, 0]) if observed.shape[1] == 1 else None,
        left_out=left_out,
    )


def _reduce(observed: Array) -> tuple[Array, Array, float]:
    """An offset, orthonormal rows that span the runs around it, and the share of variance that they miss.

    A few elements are fitted one by one, and more through their principal components.
    """
    elements = observed.shape[1]
    if elements <= MOST_COMPONENTS:
        varies = np.ptp(observed, axis=0) > 0
        return np.where(varies, 0.0, observed[0]), np.eye(elements)[varies], 0.0
    offset = observed.mean(axis=0)
    _, sizes, rows = np.linalg.svd(observed - offset, full_matrices=False)
    shares = (sizes / np.linalg.norm(sizes)) ** 2
    kept = min(MOST_COMPONENTS, int((shares > NEGLIGIBLE).sum()))
    return offset, rows[:kept], float(shares[kept:].sum())


def _statistics(values: Array) -> Array:
    """From (elements, points) to (statistics, elements)."""
    ordered = np.sort(values, axis=1)  # faster than partitioning for several quantiles
    ranks = np.array(LEVELS) * values.shape[1] - 0.5
    below, share = ranks.astype(int), ranks % 1
    quantiles = ordered[:, below] * (1 - share) + ordered[:, below + 1] * share
    return np.vstack([values.mean(axis=1), values.std(axis=1), quantiles.T])


def _histogram(draws: Array) -> Histogram | None:
    low, high = np.median(np.quantile(draws, [0.001, 0.999], axis=1), axis=1)
    edges = np.linspace(low - 0.08 * (high - low), high + 0.08 * (high - low), BINS + 1)
    if not (np.diff(edges) > 0).all():
        return None
    densities = [np.histogram(draw, edges)[0] / len(draw) / np.diff(edges) for draw in draws]
    return Histogram(edges, Estimate(*np.quantile(densities, _MIDDLE_AND_ENDS, axis=0)))
