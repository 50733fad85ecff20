import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from fewrun.surrogates import AdaptiveNetwork, GaussianProcess

QUICK = [
    GaussianProcess(particles=4, moves=12),
    AdaptiveNetwork(warm_up=20, max_iter=100, max_folds=3, bootstraps=2),
]


@pytest.mark.parametrize("surrogate", QUICK, ids=lambda each: type(each).__name__)
def test_scikit_learn_accepts_it(surrogate):
    outcomes = check_estimator(surrogate, on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


@pytest.mark.parametrize("surrogate", [GaussianProcess(), AdaptiveNetwork()], ids=lambda each: type(each).__name__)
def test_it_predicts_holds_out_and_draws(surrogate):
    def function(x):
        return 3 + x @ [1, -0.5, 0.2] + 0.05 * x[:, 0] ** 2

    rng = np.random.default_rng(0)
    runs, elsewhere = rng.normal(size=(20, 3)), rng.normal(size=(200, 3))
    fitted = clone(surrogate).fit(runs, function(runs))
    assert fitted.score(elsewhere, function(elsewhere)) > 0.99
    misses = np.abs(fitted.held_out_ - function(runs))
    assert 0 < misses.mean() < 0.15

    draws = fitted.sample(elsewhere, 100, np.random.default_rng(1))
    assert draws.shape == (100, 200)
    assert np.array_equal(draws, fitted.sample(elsewhere, 100, np.random.default_rng(1)))
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    assert np.mean((low <= function(elsewhere)) & (function(elsewhere) <= high)) > 0.6
    assert np.median(high - low) < 0.5
