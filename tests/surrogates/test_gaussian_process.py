import numpy as np
import pytest
from scipy import stats

from fewrun.surrogates.gaussian_process import _Conditioned, _log_likelihood
from fewrun.surrogates.kernel import Kernel, basis
from fewrun.surrogates.tempering import sample_posterior

RNG = np.random.default_rng(0)
POINTS, VALUES = RNG.normal(size=(8, 2)), RNG.normal(size=8)
KERNEL = Kernel.from_scores(np.r_[0, 1, 0, 0.5, 1, 1.3, 2, 0.3, -0.3][None], 1.0)
GRAM = KERNEL.gram(POINTS, basis(POINTS))[0]


def test_prior_draws_have_the_kernel_as_their_covariance():
    rng = np.random.default_rng(1)
    draws = np.hstack([KERNEL.draw(POINTS, basis(POINTS), 100, rng) for _ in range(400)])
    whitened = np.linalg.solve(np.linalg.cholesky(GRAM), draws)
    assert np.cov(whitened) == pytest.approx(np.eye(8), abs=0.05)


def test_held_out_predictions_equal_those_of_refitting():
    refitted = []
    for run in range(8):
        rest, point = np.arange(8) != run, POINTS[[run]]
        refitted.append(_Conditioned(KERNEL, POINTS[rest]).interpolate(VALUES[rest, None], point, basis(point)).item())
    assert _Conditioned(KERNEL, POINTS).held_out(VALUES) == pytest.approx(refitted)


def test_the_likelihood_is_that_of_differences_between_runs_with_any_amplitude():
    differences = np.diff(np.eye(8), axis=0)

    def plain(gram):
        covariance = differences @ gram @ differences.T
        densities = [
            stats.multivariate_normal(cov=amplitude**2 * covariance).pdf(differences @ VALUES)
            for amplitude in np.geomspace(0.01, 100, 100)
        ]
        return np.log(np.sum(densities))

    other = GRAM + np.eye(8)
    fast = _log_likelihood(np.array([GRAM, other]), np.array([VALUES, VALUES]))
    assert fast[0] - fast[1] == pytest.approx(plain(GRAM) - plain(other), abs=1e-6)


def test_tempering_finds_both_modes_of_a_known_posterior():
    def log_likelihood(x):
        return -((np.abs(x[:, 0]) - 2) ** 2) / (2 * 0.1**2) - (x[:, 1] - 1) ** 2 / 2

    samples = sample_posterior(log_likelihood, (2000, 2), 120, np.random.default_rng(0))
    assert np.mean(samples[:, 0] > 0) == pytest.approx(0.5, abs=0.08)
    assert np.abs(samples[:, 0]).mean() == pytest.approx(2 / 1.01, abs=0.01)
    assert (samples[:, 1].mean(), samples[:, 1].var()) == pytest.approx((0.5, 0.5), abs=0.05)
