"""The choices of an uncertainty analysis, checked before any run. Quick to import."""

from dataclasses import dataclass
from numbers import Integral

from fewrun.errors import InputError, suggest
from fewrun.inputs import InputSpace


@dataclass(frozen=True)
class Method:
    title: str
    fewest_runs: int
    most_runs: int
    design: str  # this and the rest: for the report
    estimates: str


_OPTIMISED = (
    "The runs were placed to leave a smooth function of the inputs least uncertain, on average over "
    "their distribution. A longer design begins with the same points."
)
METHODS = {
    "gaussian_process": Method(
        "Gaussian process",
        fewest_runs=3,
        most_runs=2000,
        design=_OPTIMISED,
        estimates="A Gaussian process was fitted to the runs, averaging over which inputs matter and how "
        "curved the response is. Each statistic was computed for hundreds of functions drawn from it: "
        "the estimate is their median, and the interval holds the middle 90 %. Its held-out "
        "predictions are somewhat flattering, since all runs helped to decide which inputs matter.",
    ),
    "adaptive_network": Method(
        "Adaptive network",
        fewest_runs=4,
        most_runs=2000,
        design=_OPTIMISED,
        estimates="The estimates are those of the adaptive neural network of Hu et al., with a "
        "polynomial activation and a stopping rule set by leave-one-out errors. The intervals come from "
        "networks retrained on resampled held-out errors.",
    ),
    "monte_carlo": Method(
        "Monte Carlo",
        fewest_runs=5,
        most_runs=1_000_000,
        design="The runs are independent random samples of the inputs.",
        estimates="The estimates are the statistics of the runs themselves. The intervals are Student's for "
        "the mean, Bonett's for the standard deviation, and order statistics for the quantiles.",
    ),
}
DEFAULT_METHOD = "gaussian_process"
DEFAULT_SEED = 0


def validate(space: InputSpace, runs: int, method: str, seed: int = DEFAULT_SEED, batch: int | None = None) -> None:
    """Raise InputError unless the analysis can be done with these choices."""
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"unknown method {method!r}; {suggest(str(method), METHODS)}")
    if not len(space):
        raise InputError("there are no uncertain inputs; give at least one with its distribution")
    _require_whole("runs", runs, METHODS[method].fewest_runs)
    if runs > (most := METHODS[method].most_runs):
        other = "" if method == "monte_carlo" else ", or the method 'monte_carlo'"
        raise InputError(f"runs is {runs}; use at most {most} with '{method}'{other}")
    _require_whole("seed", seed, 0)
    if batch is not None:
        _require_whole("batch", batch, 1)


def _require_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; use a whole number of at least {least}")
