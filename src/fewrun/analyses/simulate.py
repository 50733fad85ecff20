"""One run at given inputs."""

from collections.abc import Mapping

from fewrun.analyses import records
from fewrun.analyses.result import Result
from fewrun.errors import RunError
from fewrun.inputs import InputSpace
from fewrun.runs import Runner


def simulate(runner: Runner, inputs: Mapping[str, float], space: InputSpace | None = None) -> Result:
    """The model's outputs at `inputs`. With `space`, the table of runs has those inputs in SI units."""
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
        table=records.table(runs, space),
        attachments=evaluation.attachments,
    )
