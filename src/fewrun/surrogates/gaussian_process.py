"""A Gaussian process that averages over its hyperparameters, since few runs cannot settle them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fewrun.model import Array
from fewrun.surrogates.kernel import PRIORS, Kernel, basis, expected_nonlinearity
from fewrun.surrogates.protocol import spread_of
from fewrun.surrogates.tempering import sample_posterior

DRAWS_PER_PARTICLE = 8
LEARNING_RUNS = 100  # hyperparameters are learnt from at most this many runs; predictions use all
CHEAP_RUNS = 30  # beyond this many runs, half the particles do


@dataclass(frozen=True)
class _Warp:
    """A Box-Cox power between 0 (logarithm) and 1 (none), for outputs of one sign.

    Dividing by the geometric mean makes the Jacobian the same for all powers. The signed form of
    Bickel and Doksum (1981) lets a draw change sign.
    """

    shift: float
    scale: float
    one_sign: bool

    @classmethod
    def of(cls, y: Array) -> Self:
        if (np.all(y > 0) or np.all(y < 0)) and np.ptp(y) > 1e-6 * np.abs(y).max():
            return cls(0.0, float(np.sign(y[0]) * np.exp(np.log(np.abs(y)).mean())), True)
        return cls(float(y.mean()), float(spread_of(y)), False)

    def power(self, score: Array) -> Array:
        return np.clip(0.6 + score, 1e-4, 1) if self.one_sign else np.ones_like(score)

    def forward(self, y: Array, score: Array) -> Array:
        scaled, power = (y - self.shift) / self.scale, self.power(score)
        return (np.sign(scaled) * np.abs(scaled) ** power - 1) / power

    def back(self, warped: Array, score: Array) -> Array:
        power = self.power(score)
        raised = 1 + power * warped
        # The ceiling keeps a wild draw of a logarithm, and its square, finite.
        size = np.minimum(np.abs(raised), np.exp(np.minimum(100 * power, 700))) ** (1 / power)
        return self.shift + self.scale * np.sign(raised) * size


class _Conditioned:
    """The process with one particle's hyperparameters, given the runs. Its constant has a flat prior."""

    def __init__(self, kernel: Kernel, points: Array) -> None:
        self.kernel, self.points, self.functions = kernel, points, basis(points)
        self.factor = cho_factor(kernel.gram(points, self.functions)[0], lower=True)
        self.ones = cho_solve(self.factor, np.ones(len(points)))

    def weights(self, values: Array) -> tuple[Array, Array]:
        """The best constant and the kernel weights for each column of `values`."""
        constant = self.ones @ values / self.ones.sum()
        return constant, cho_solve(self.factor, values - constant)

    def interpolate(self, values: Array, points: Array, functions: Array) -> Array:
        constant, weights = self.weights(values)
        along = functions @ (self.kernel.variances[0, :, None] * (self.functions.T @ weights))
        return constant + along + self.kernel.interactions(points, self.points)[0] @ weights

    def held_out(self, values: Array) -> Array:
        """Leave-one-out predictions in closed form (Dubrule 1983)."""
        precision = cho_solve(self.factor, np.eye(len(values))).diagonal() - self.ones**2 / self.ones.sum()
        return values - self.weights(values)[1] / precision

    def draw(self, values: Array, points: Array, functions: Array, rng: np.random.Generator) -> Array:
        """Posterior functions: prior ones, corrected to pass through the runs (Matheron's rule)."""
        runs = len(values)
        constant, weights = self.weights(values)
        misfit = max(0.0, (values - constant) @ weights)
        amplitude = np.sqrt(misfit / rng.chisquare(runs - 1, DRAWS_PER_PARTICLE))
        everywhere = np.vstack([self.points, points]), np.vstack([self.functions, functions])
        prior = amplitude * self.kernel.draw(*everywhere, DRAWS_PER_PARTICLE, rng)
        return prior[runs:] + self.interpolate(values[:, None] - prior[:runs], points, functions)


class GaussianProcess(RegressorMixin, BaseEstimator):
    """Fully Bayesian regression for few runs, with a prior that favours few inputs and low order.

    `particles` sets of hyperparameters are drawn from their posterior in `moves` Metropolis steps.
    After `fit`, `held_out_` predicts each run from the others, with hyperparameters learnt from all.
    """

    def __init__(self, particles: int = 64, moves: int = 240, random_state: int | None = 0) -> None:
        self.particles = particles
        self.moves = moves
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float64, ensure_min_samples=2)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self.centre_, self.spread_ = X.mean(axis=0), spread_of(X)
        self.points_, self.outputs_ = (X - self.centre_) / self.spread_, y.astype(float)
        self.warp_, self.nonlinearity_ = _Warp.of(self.outputs_), expected_nonlinearity(self.outputs_)
        subset = rng.permutation(len(y))[:LEARNING_RUNS]
        points, outputs = self.points_[subset], self.outputs_[subset]
        functions = basis(points)

        def log_likelihood(scores: Array) -> Array:
            gram = Kernel.from_scores(scores[:, 1:], self.nonlinearity_).gram(points, functions)
            return _log_likelihood(gram, self.warp_.forward(outputs, scores[:, :1]))

        count = self.particles if len(y) <= CHEAP_RUNS else (self.particles + 1) // 2
        self.scores_ = sample_posterior(log_likelihood, (count, 1 + len(PRIORS) + X.shape[1]), self.moves, rng)
        held_out = []
        for scores in self.scores_:
            process, values = self._conditioned(scores)
            held_out.append(self.warp_.back(process.held_out(values), scores[0]))
        self.held_out_ = np.median(held_out, axis=0)
        return self

    def predict(self, X: Array) -> Array:
        points = self._standardised(X)
        functions, total = basis(points), np.zeros(len(points))
        for scores in self.scores_:
            process, values = self._conditioned(scores)
            total += self.warp_.back(process.interpolate(values[:, None], points, functions)[:, 0], scores[0])
        return total / len(self.scores_)

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Functions from the posterior, each at all points of `X`: shape (count, points)."""
        points = self._standardised(X)
        functions, draws = basis(points), []
        for index in np.resize(rng.permutation(len(self.scores_)), -(-count // DRAWS_PER_PARTICLE)):
            process, values = self._conditioned(self.scores_[index])
            draws.append(self.warp_.back(process.draw(values, points, functions, rng).T, self.scores_[index, 0]))
        return np.vstack(draws)[:count]

    def _standardised(self, X: Array) -> Array:
        check_is_fitted(self)
        return (validate_data(self, X, reset=False, dtype=np.float64) - self.centre_) / self.spread_

    def _conditioned(self, scores: Array) -> tuple[_Conditioned, Array]:
        """One particle's process and warped outputs. Its first score is the warp's, the rest the kernel's."""
        process = _Conditioned(Kernel.from_scores(scores[None, 1:], self.nonlinearity_), self.points_)
        return process, self.warp_.forward(self.outputs_, scores[0])


def _log_likelihood(gram: Array, values: Array) -> Array:
    """For each particle, with the constant and the amplitude integrated out."""
    particles, runs = values.shape
    # Bordering the matrix makes one batched factorisation do the triangular solves as well.
    bordered = np.zeros((particles, runs + 2, runs + 2))
    bordered[:, :runs, :runs] = gram
    bordered[:, runs, :runs] = 1
    bordered[:, runs + 1, :runs] = values - values.mean(axis=1, keepdims=True)
    bordered[:, [runs, runs + 1], [runs, runs + 1]] = 1e200
    factor = np.linalg.cholesky(bordered)
    ones, whitened = factor[:, runs, :runs], factor[:, runs + 1, :runs]
    weight = (ones**2).sum(axis=1)
    misfit = ((whitened - ones * ((ones * whitened).sum(axis=1) / weight)[:, None]) ** 2).sum(axis=1)
    log_determinant = 2 * np.log(factor.diagonal(axis1=1, axis2=2)[:, :runs]).sum(axis=1)
    return -(log_determinant + np.log(weight) + (runs - 1) * np.log(misfit + 1e-300)) / 2
