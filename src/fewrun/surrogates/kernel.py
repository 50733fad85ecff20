"""The prior of the Gaussian process: a sum of orders, from slopes to detail too fine to resolve.

Inputs are standardised and the slopes have variance 1; the overall amplitude is integrated out elsewhere.
A `Kernel` holds a batch of hyperparameters, and every array has that batch as its first axis.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewrun.model import Array

FREQUENCIES = np.array([0.4, 0.8, 1.25, 1.8, 2.5, 3.4, 4.6])  # of the curves along one input, per σ
WAVES = 96  # random Fourier features for each joint term of a prior draw

# The median and the standard deviation of the logarithm of each hyperparameter.
PRIORS = {
    "sparsity": (1.2, 0.4),  # how far the inputs' log relevances scatter
    "curvature": (0.1, 1.5),  # amplitude of the curves along single inputs
    "smoothness": (2.0, 0.8),  # how fast their spectrum falls
    "joint": (0.15, 1.5),  # amplitude of the smooth interactions
    "bandwidth": (0.25, 0.8),  # their inverse length
    "rough": (0.02, 2.5),  # amplitude of kinks and jumps
    "white": (1e-4, 3.0),  # amplitude of what varies from point to point
}


def expected_nonlinearity(outputs: Array) -> float:
    """An output that changes by a few per cent of itself is likely to be nearly linear over that change.

    This moves the priors by under two of their standard deviations, so runs can overrule it.
    """
    spread, size = outputs.std(), abs(outputs.mean())
    return 1.0 if spread >= 0.25 * size else max(0.08, float(spread / (0.25 * size)))


def basis(points: Array) -> Array:
    """Functions of one input each: x, x²/√2, cosines, sines. Shape (points, functions × inputs)."""
    angles = FREQUENCIES[:, None] * points[:, None]
    parts = [points[:, None], points[:, None] ** 2 / np.sqrt(2), np.cos(angles), np.sin(angles)]
    return np.concatenate(parts, axis=1).reshape(len(points), -1)


@dataclass(frozen=True)
class Kernel:
    variances: Array  # (batch, functions × inputs): of the coefficients of `basis`
    metric: Array  # (batch, inputs): weights of the squared distance
    bandwidth: Array  # this and the rest: (batch, 1, 1)
    joint: Array
    rough: Array
    white: Array

    @classmethod
    def from_scores(cls, scores: Array, nonlinearity: float) -> Self:
        """From standard normal scores, shape (batch, len(PRIORS) + inputs).

        `nonlinearity` scales the amplitudes of the curved and rough terms.
        """
        value = {
            name: median * np.exp(spread * scores[:, index, None])
            for index, (name, (median, spread)) in enumerate(PRIORS.items())
        }
        for name in ("curvature", "joint", "rough"):
            value[name] *= nonlinearity
        log_share = 2 * value["sparsity"] * scores[:, len(PRIORS) :]
        share = np.exp(log_share - log_share.max(axis=1, keepdims=True))
        share /= share.sum(axis=1, keepdims=True)
        spectrum = np.exp(-value["smoothness"] * (FREQUENCIES**1.5 - FREQUENCIES[0] ** 1.5))
        curves = value["curvature"] ** 2 * np.column_stack([np.ones(len(scores)), spectrum, spectrum])
        orders = np.column_stack([np.ones(len(scores)), curves])
        metric = share**0.75
        return cls(
            variances=(orders[:, :, None] * share[:, None]).reshape(len(scores), -1),
            metric=metric / metric.sum(axis=1, keepdims=True),
            bandwidth=value["bandwidth"][:, None],
            # Scaled so that the quadratic part keeps its size as the bandwidth changes.
            joint=(value["joint"] / value["bandwidth"] ** 2)[:, None],
            rough=value["rough"][:, None],
            white=value["white"][:, None],
        )

    def interactions(self, left: Array, right: Array) -> Array:
        """Covariance of the joint terms: a rational quadratic and a Matérn 3/2. (batch, left, right)."""
        squared = (left * self.metric[:, None]) @ (-2 * right.T)
        squared += (self.metric @ (left**2).T)[:, :, None]
        squared += (self.metric @ (right**2).T)[:, None]
        distance = np.sqrt(3 * np.maximum(squared, 0, out=squared))
        smooth = self.joint**2 / (1 + self.bandwidth**2 / 2 * squared)
        return smooth + self.rough**2 * (1 + distance) * np.exp(-distance)

    def gram(self, points: Array, functions: Array) -> Array:
        """Covariance of the outputs at `points`, given `functions = basis(points)`."""
        matrix = (functions * self.variances[:, None]) @ functions.T + self.interactions(points, points)
        diagonal = np.arange(len(points))
        matrix[:, diagonal, diagonal] *= 1 + 1e-11  # keeps the factorisation clear of rounding
        matrix[:, diagonal, diagonal] += self.white[:, 0] ** 2
        return matrix

    def draw(self, points: Array, functions: Array, count: int, rng: np.random.Generator) -> Array:
        """Functions from the prior of the batch's first member, at `points`: shape (points, count)."""
        coefficients = np.sqrt(self.variances[0, :, None]) * rng.normal(size=(functions.shape[1], count))
        # Both joint terms are mixtures of Gaussian kernels, so their spectra are mixtures of normals.
        smooth = self.bandwidth.flat[0] * np.sqrt(rng.exponential(size=WAVES))
        rough = np.sqrt(3 / rng.chisquare(3, WAVES))
        directions = np.sqrt(self.metric[0, :, None]) * rng.normal(size=(points.shape[1], 2 * WAVES))
        angles = points @ (directions * np.r_[smooth, rough]) + rng.uniform(0, 2 * np.pi, 2 * WAVES)
        heights = np.repeat([self.joint.flat[0], self.rough.flat[0]], WAVES)[:, None] * np.sqrt(2 / WAVES)
        # Single precision is many times faster, and its error is below what `gram` adds to the diagonal.
        waves = np.cos(angles.astype(np.float32)) @ (heights * rng.normal(size=(2 * WAVES, count)))
        return functions @ coefficients + waves + self.white.flat[0] * rng.normal(size=(len(points), count))
