"""The rest of a ring-down, from its beginning.

After the pulse, every signal in the grid is a sum of the same decaying modes, so one recurrence Σ aₖ·xₙ₋ₖ = 0
holds for all. It sums the endless tail of any signal's spectrum in closed form: with u = exp(−jωΔ), the whole
is Σ aₖuᵏ·Pₙ₋ₖ / Σ aₖuᵏ, a weighted mean of the last partial sums P. No mode has to be identified.
"""

import numpy as np

from fewrun.model import Array

MAX_ORDER = 64
_NOISE = 1e-6  # of a signal's peak: single precision cannot show a mode below it
PLAIN = np.ones(1)  # the recurrence of a signal that has ended


def recurrence(signals: Array) -> Array:
    """The coefficients a, with a₀ = 1, for `signals` of shape (samples, channels) with peaks of about 1.

    Damped least squares: it is a smooth function of the signals, and tends to PLAIN as they die away.
    """
    order = min(int(0.45 * len(signals)), MAX_ORDER)
    if order < 2:
        return PLAIN
    windows = np.lib.stride_tricks.sliding_window_view(signals[-3 * MAX_ORDER :], order + 1, axis=0)
    rows = windows[..., ::-1].reshape(-1, order + 1)
    products = np.einsum("ri,rj->ij", rows, rows) / len(rows)
    return np.r_[1, np.linalg.solve(products[1:, 1:] + _NOISE**2 * np.eye(order), -products[1:, 0])]


def mean_weights(coefficients: Array, frequencies: Array, interval: float) -> Array:
    """Shape (order + 1, frequencies): the weights of the partial sums, the latest first."""
    turns = np.vander(np.exp(-2j * np.pi * interval * frequencies), len(coefficients), increasing=True)
    terms = (turns * coefficients).T
    return terms / terms.sum(axis=0)
