"""One run at given inputs."""

from collections.abc import Iterable, Mapping
from typing import Any

from fewrun.analyses import records
from fewrun.analyses.result import Result
from fewrun.errors import RunError
from fewrun.runs import Runner


def simulate(runner: Runner, inputs: Mapping[str, float], varied: Iterable[Any] = ()) -> Result:
    """The model's outputs at `inputs`. The table of runs has those of `varied` in SI units."""
    runs = runner.run([inputs])
    evaluation = runs[0].evaluation
    if evaluation is None:
        raise RunError(runs[0].error)
    return Result(
        analysis="simulate",
        outputs=evaluation.outputs,
        runs=records.counts(runs),
        cost=1.0,
        warnings=tuple(records.warnings(runs)),
        solver=evaluation.details.get("solver", {}),
        table=records.table(runs, varied),
        typical=runs[0],
    )
