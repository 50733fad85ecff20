import numpy as np
import pytest

from fewrun.surrogates import AdaptiveNetwork
from fewrun.surrogates.adaptive_network import backpropagate, forward

RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(12, 3))
OUTPUTS = INPUTS @ [1, -0.5, 0.3] + 0.1 * INPUTS[:, 0] * INPUTS[:, 1]


def plain_output(weights, point):
    first = [sum(x * w for x, w in zip(point, column, strict=True)) for column in weights[0][0].T]
    second = [sum((t + t * t) * w for t, w in zip(first, column, strict=True)) for column in weights[1][0].T]
    return sum((t + t * t) * w for t, w in zip(second, weights[2][0, :, 0], strict=True))


def test_backpropagation_is_the_gradient_of_the_plain_loss():
    rng = np.random.default_rng(1)
    weights = [0.3 * rng.normal(size=shape) for shape in [(1, 3, 4), (1, 4, 2), (1, 2, 1)]]
    used = np.arange(12) % 3 > 0

    def loss():
        return sum((plain_output(weights, x) - y) ** 2 / 2 for x, y in zip(INPUTS[used], OUTPUTS[used], strict=True))

    assert forward(weights, INPUTS)[0] == pytest.approx([plain_output(weights, x) for x in INPUTS])
    for layer, gradient in zip(weights, backpropagate(weights, INPUTS, OUTPUTS, used)[1], strict=True):
        for index in np.ndindex(layer.shape):
            layer[index] += 1e-6
            above = loss()
            layer[index] -= 2e-6
            assert gradient[index] == pytest.approx((above - loss()) / 2e-6, rel=1e-5, abs=1e-7)
            layer[index] += 1e-6


def test_the_final_network_stops_at_the_first_step_that_meets_the_rule(monkeypatch):
    seen = []
    rule = AdaptiveNetwork._settled

    def watching(self, errors):
        if len(errors[-1]) == 1:
            seen.append(errors[-1].item())
        return rule(self, errors)

    monkeypatch.setattr(AdaptiveNetwork, "_settled", watching)
    network = AdaptiveNetwork(bootstraps=2, warm_up=5).fit(INPUTS, OUTPUTS)
    steady = np.abs(np.diff(seen)) < 0.01 * np.array(seen[:-1])
    met = [j for j in range(5, len(seen)) if seen[j] <= network.held_out_error_ and steady[j - 2 : j].all()]
    assert 5 < network.n_iter_ == met[0] == len(seen) - 1
    assert seen[-1] == pytest.approx(np.mean((network.predict(INPUTS) - OUTPUTS) ** 2) / network.scale_**2)


def test_validation_stops_a_network_at_one_per_cent_of_growth():
    errors = [np.ones(3), np.ones(3), np.array([0.9, 1.009, 1.011])]
    assert AdaptiveNetwork()._overfits(errors).tolist() == [False, False, True]


def test_a_held_out_prediction_does_not_follow_its_own_run():
    spoilt = OUTPUTS + 10 * (np.arange(12) == 4)
    network = AdaptiveNetwork(bootstraps=2, max_iter=400).fit(INPUTS, spoilt)
    assert abs(network.held_out_[4] - OUTPUTS[4]) < 2.5


def test_a_learning_rate_that_diverges_is_lowered():
    network = AdaptiveNetwork(learning_rate=5, bootstraps=2, max_iter=300).fit(INPUTS, OUTPUTS)
    assert network.score(INPUTS, OUTPUTS) > 0.9
