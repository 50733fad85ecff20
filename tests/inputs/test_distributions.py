import math

import pytest

from fewrun.errors import InputError
from fewrun.inputs.distributions import KINDS, build, kind_of, takes_mean


@pytest.mark.parametrize("kind", ["normal", "lognormal", "gamma", "weibull", "gumbel"])
@pytest.mark.parametrize("spread", [{"std": 0.8}, {"cov": 0.2}, {"tolerance": 0.6}])
def test_every_way_to_give_the_spread_gives_those_moments(kind, spread):
    distribution = build(kind, {"mean": 4.0, **spread})
    assert (distribution.mean(), distribution.std()) == pytest.approx((4.0, 0.8))
    assert takes_mean(kind)
    assert kind_of(distribution) == kind


@pytest.mark.parametrize(
    ("kind", "parameters", "mean", "std"),
    [
        ("uniform", {"low": 1, "high": 3}, 2, 1 / math.sqrt(3)),
        ("rectangular", {"low": 1, "high": 3}, 2, 1 / math.sqrt(3)),
        ("triangular", {"low": 1, "high": 3}, 2, 1 / math.sqrt(6)),
        ("triangular", {"low": 0, "mode": 0, "high": 3}, 1, 1 / math.sqrt(2)),
        ("u_shaped", {"low": 1, "high": 3}, 2, 1 / math.sqrt(2)),
        ("beta", {"alpha": 2, "beta": 2, "low": 1, "high": 3}, 2, 1 / math.sqrt(5)),
        ("loguniform", {"low": 1, "high": math.e}, math.e - 1, math.sqrt((math.e - 1) * (3 - math.e) / 2)),
        (
            "truncated_normal",
            {"mean": 0, "std": 1, "low": 0},
            math.sqrt(2 / math.pi),
            math.sqrt(1 - 2 / math.pi),
        ),
        ("exponential", {"mean": 2}, 2, 2),
        ("student_t", {"mean": 1, "std": 2, "dof": 5}, 1, 2),
        ("normal", {"mean": -10, "cov": 0.1}, -10, 1),
    ],
)
def test_moments_match_the_closed_forms(kind, parameters, mean, std):
    distribution = build(kind, parameters)
    assert (distribution.mean(), distribution.std()) == pytest.approx((mean, std))
    assert takes_mean(kind) == ("mean" in parameters)


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        ("normall", {}, "did you mean 'normal'"),
        ("normal", {"mean": 1, "stdd": 1}, "did you mean 'std'"),
        ("normal", {"mean": 1, "std": 1, "cov": 1}, "not std and cov together"),
        ("normal", {"mean": 1}, "one of std, cov and tolerance"),
        ("normal", {"mean": 0, "tolerance": 0.1}, "give std instead"),
        ("normal", {"mean": 1, "std": 0}, "above 0"),
        ("normal", {"mean": math.nan, "std": 1}, "finite"),
        ("lognormal", {"mean": -1, "std": 1}, "mean is -1"),
        ("uniform", {"low": 2, "high": 1}, "low must be the smaller"),
        ("uniform", {"low": 1, "high": 2, "std": 1}, "no parameter 'std'"),
        ("triangular", {"low": 1, "high": 2, "mode": 3}, "mode is 3"),
        ("truncated_normal", {"mean": 1, "std": 1, "low": 2}, "mean is 1"),
        ("student_t", {"mean": 1, "std": 1, "dof": 2}, "more than 2"),
        ("weibull", {"mean": 1, "std": 1e-9}, "0.0001 to 100"),
        *[(kind, {}, "needs") for kind in KINDS],
    ],
)
def test_bad_parameters_are_refused_with_the_way_out(kind, parameters, message):
    with pytest.raises(InputError, match=message):
        build(kind, parameters)
