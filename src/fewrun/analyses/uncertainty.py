"""How much do the outputs vary? Their mean, standard deviation and quantiles, each with an interval."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from fewrun.analyses import records, sampling
from fewrun.analyses.propagation import CLOUD_SIZE, CLOUDS, Propagated, propagate
from fewrun.analyses.result import LEVELS, Estimate, InputSummary, Quantiles, Result, Statistics
from fewrun.analyses.settings import DEFAULT_METHOD, DEFAULT_SEED, METHODS, validate
from fewrun.errors import RunError
from fewrun.inputs import InputSpace, designs
from fewrun.inputs.distributions import kind_of
from fewrun.model import Array, Output
from fewrun.runs import Run, Runner
from fewrun.surrogates import AdaptiveNetwork, GaussianProcess

Estimator: TypeAlias = Callable[[Array], Propagated]  # takes the runs' values, shape (runs, elements)

MOST_ELEMENTS = 5000
ROUNDING = 1e-14  # an output that varies by less than this share of itself is constant
WIDE = 1.75  # an interval for the standard deviation whose ends differ by this factor earns a warning


def analyse(
    runner: Runner,
    space: InputSpace,
    *,
    runs: int,
    seed: int = DEFAULT_SEED,
    method: str = DEFAULT_METHOD,
    batch: int | None = None,
) -> Result:
    """Spend `runs` runs on the question. These methods fix all points at once, so `batch` changes nothing."""
    validate(space, runs, method, seed, batch)
    runs, seed = int(runs), int(seed)
    points = (designs.independent if method == "monte_carlo" else designs.optimised)(space, runs, seed)
    made = runner.run([space.named(point) for point in points], largest=MOST_ELEMENTS)
    _require_enough(made, METHODS[method].fewest_runs)
    evaluations = [run.evaluation for run in made if run.evaluation is not None]
    points = points[[run.evaluation is not None for run in made]]

    runner.observer.stage("Computing the statistics")
    warnings = records.warnings(made) + list(_method_warnings(method, len(points), len(space)))
    estimator, outputs = _estimator(method, space, points, seed), {}
    for name, given in records.by_output(evaluations).items():
        if reason := records.incomparable(given, len(evaluations), MOST_ELEMENTS):
            warnings.append(f"Output '{name}' has no statistics, because {reason}.")
            continue
        # The matrices are small, and one thread gives the same digits whatever the machine has.
        with threadpool_limits(1):
            outputs[name], left_out = _statistics(given, estimator)
        warnings += _output_warnings(name, outputs[name], left_out)
    if not outputs:
        raise RunError(" ".join(warnings))

    done = [row for row, run in enumerate(made) if run.evaluation is not None]
    nearest = done[int((space.standardised(points) ** 2).sum(axis=1).argmin())]
    return Result(
        analysis="uncertainty",
        outputs=outputs,
        runs=records.counts(made),
        cost=float(runs),
        warnings=tuple(warnings),
        method=method,
        seed=seed,
        inputs=_input_summaries(space),
        table=records.table(made, space.inputs),
        typical=runner.whole(made[nearest]),
        typical_row=nearest,
    )


def _require_enough(made: Sequence[Run], fewest: int) -> None:
    failed = [run for run in made if run.evaluation is None]
    needed = max(fewest, (len(made) + 1) // 2)
    if len(made) - len(failed) < needed:
        raise RunError(
            f"{len(failed)} of {len(made)} runs failed, and an answer needs {needed} that succeed; "
            f"the first said: {failed[0].error}"
        ) from failed[0].cause


def _estimator(method: str, space: InputSpace, points: Array, seed: int) -> Estimator:
    if method == "monte_carlo":
        return lambda observed: Propagated(
            sampling.estimates(observed),
            histogram=sampling.histogram(observed[:, 0]) if observed.shape[1] == 1 else None,
        )
    rng = np.random.default_rng([seed, 2])
    clouds = [space.coordinates(designs.sobol(space, CLOUD_SIZE, rng)) for _ in range(CLOUDS)]
    is_network = method == "adaptive_network"
    surrogate = partial(AdaptiveNetwork if is_network else GaussianProcess, random_state=int(rng.integers(2**31)))
    coordinates = space.coordinates(points)
    # Each output gets the same random numbers, so that adding one leaves the others' estimates as they were.
    return lambda observed: propagate(
        surrogate, coordinates, observed, clouds, np.random.default_rng([seed, 3]), trust_fit=is_network
    )


def _statistics(given: Sequence[Output], estimator: Estimator) -> tuple[Statistics, float]:
    values = np.array([each.value for each in given])
    is_complex = np.iscomplexobj(values)
    values = (np.abs(values) if is_complex else values).astype(float)
    flat, shape = values.reshape(len(values), -1), values.shape[1:]
    if (np.ptp(flat, axis=0) <= ROUNDING * np.abs(flat[0])).all():
        found = Propagated(np.array([[flat[0], 0 * flat[0], *[flat[0]] * len(LEVELS)]] * 3))
    else:
        found = estimator(flat)
    estimates = found.estimates.clip(0) if is_complex else found.estimates  # a magnitude is never negative
    mean, std, *quantiles = (
        Estimate(*(part.reshape(shape) if shape else part.item() for part in statistic))
        for statistic in estimates.swapaxes(0, 1)
    )
    statistics = Statistics(
        mean,
        std,
        Quantiles(zip(map(str, LEVELS), quantiles, strict=True)),
        unit=given[0].unit,
        axis=given[0].axis,
        axes=given[0].axes,
        magnitude=is_complex,
        histogram=found.histogram,
        observed=values,
        held_out=None if found.held_out is None else found.held_out.reshape(values.shape),
    )
    return statistics, found.left_out


def _method_warnings(method: str, runs: int, inputs: int) -> Iterator[str]:
    if method == "monte_carlo" and runs < sampling.FEWEST_FOR_TAILS:
        yield (
            f"With fewer than {sampling.FEWEST_FOR_TAILS} samples, the outer ends of the intervals for the "
            "5 % and 95 % quantiles assume a normal output."
        )
    if method != "monte_carlo" and runs < inputs:
        yield (
            f"There are fewer runs ({runs}) than inputs ({inputs}), so the answer rests on a few inputs "
            f"mattering most. {inputs + 2} runs or more would measure the effect of each."
        )


def _output_warnings(name: str, output: Statistics, left_out: float) -> Iterator[str]:
    if not np.any(output.std.high):
        yield f"Output '{name}' is the same in every run. If it should vary, check that the inputs reach it."
    elif np.sum(output.std.high) > WIDE * np.sum(output.std.low):
        yield f"These runs say little about the spread of '{name}': its interval is wide. Raise `runs`."
    if left_out > 0.01:
        yield (
            f"Output '{name}' changes shape too much from run to run, as a moving resonance does: "
            f"{100 * left_out:.0f} % of its variance is missing from its statistics and their intervals."
        )


def _input_summaries(space: InputSpace) -> dict[str, InputSummary]:
    return {
        item.name: InputSummary(
            distribution=kind_of(item.distribution),
            mean=float(mean * item.to_si),
            std=float(std * item.to_si),
            unit=item.si_unit or (item.unit if item.to_si == 1 else ""),
            written_unit=item.unit,
            to_si=item.to_si,
        )
        for item, mean, std in zip(space.inputs, space.means, space.stds, strict=True)
    }
