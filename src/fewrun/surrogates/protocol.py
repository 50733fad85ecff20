"""What an analysis asks of a surrogate."""

from typing import Protocol, Self

import numpy as np

from fewrun.model import Array


class Surrogate(Protocol):
    held_out_: Array  # (runs,): the prediction of each run by a fit that did not see its output

    def fit(self, X: Array, y: Array) -> Self: ...

    def predict(self, X: Array) -> Array: ...

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Functions that the runs make plausible, each at all points of `X`: shape (count, points)."""


def spread_of(values: Array) -> Array:
    """The standard deviation down the first axis, or 1 where the values are constant."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
