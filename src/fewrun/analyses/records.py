"""What every analysis reports about its runs: counts, the table, and warnings."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fewrun.analyses.result import RunCounts, RunRow
from fewrun.inputs import InputSpace
from fewrun.runs import Run

MOST_WARNINGS = 5  # a model's warnings often differ only in a number


def counts(runs: Sequence[Run]) -> RunCounts:
    failed = sum(run.evaluation is None for run in runs)
    return RunCounts(done=len(runs) - failed, reused=sum(run.reused for run in runs), failed=failed)


def table(runs: Sequence[Run], space: InputSpace | None) -> tuple[RunRow, ...]:
    """A row for each run, with the inputs of `space` in SI units."""
    to_si = {} if space is None else {item.name: item.to_si for item in space.inputs}
    rows = []
    for run in runs:
        inputs = {name: value * to_si.get(name, 1.0) for name, value in run.inputs.items()}
        if run.evaluation is None:
            rows.append(RunRow(inputs, {}, run.error))
        else:
            values = {name: np.asarray(output.value) for name, output in run.evaluation.outputs.items()}
            rows.append(RunRow(inputs, {name: value.item() for name, value in values.items() if not value.ndim}))
    return tuple(rows)


def warnings(runs: Sequence[Run]) -> list[str]:
    """The failures, then the model's own warnings with how many runs gave each."""
    found = []
    if failures := [run.error for run in runs if run.evaluation is None]:
        found.append(
            f"{len(failures)} of {len(runs)} runs failed and are left out, so the answer is biased if they "
            f"fail for a reason that the inputs decide. The first said: {failures[0]}"
        )
    given = Counter(text for run in runs if run.evaluation for text in dict.fromkeys(run.evaluation.warnings))
    for text, count in given.most_common(MOST_WARNINGS if len(runs) > 1 else None):
        found.append(text if count == len(runs) else f"In {count} of {len(runs)} runs: {text}")
    if len(runs) > 1 and len(given) > MOST_WARNINGS:
        found.append(f"The runs gave {len(given) - MOST_WARNINGS} more warnings, which the run store keeps.")
    return found
