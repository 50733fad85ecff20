"""What a study will take, found without running it."""

from dataclasses import replace
from pathlib import Path

from fewrun import report
from fewrun.errors import InputError
from fewrun.model import Description
from fewrun.runs import machine
from fewrun.study.answering import make_folder
from fewrun.study.study import Study
from fewrun.units import formatted, spoken_duration

_PROGRAM_BYTES = 210e6  # Python with its libraries and the compiled kernel
_STATISTICS_BYTES = 170e6  # scikit-learn, and the draws of a surrogate


def preview(
    study: Study, out: Path | None, jobs: int | None, grid_error: bool = True, overhead: float = 0.0
) -> Description:
    """The model's description with the study's cost added. Draws the scene into the study's folder.

    `overhead` is the seconds that a command spends outside its runs.
    """
    description = study.model.describe({})
    runs, (extra, note) = study.runs, _coarse_run(study) if grid_error else (0.0, "")
    seconds = study.model.seconds_per_run(machine.cores())
    at_once = min(runs, jobs or machine.runs_at_once(study.model.demand))
    statistics = study.analysis is not None and not study.variables
    memory = _PROGRAM_BYTES + statistics * _STATISTICS_BYTES + at_once * study.model.demand.memory
    whole = overhead + (runs + extra) * seconds
    facts = {
        **description.facts,
        "Inputs": f"{len(study.space)} uncertain"
        + (", at their means" if study.variables and len(study.space) else ""),
        **{
            f"Sweep of {v.name}": f"{len(v.values)} values, {min(v.values):g} to {max(v.values):g} {v.unit}".rstrip()
            for v in study.variables
        },
        "Runs": f"{runs}, {at_once} at once{note}",
        "Memory": f"about {formatted(memory, 'B', 2)}",
        "Time": f"about {spoken_duration(whole)} on {machine.cores()} cores",
    }
    if description.slices:
        picture = make_folder(study.folder(out)) / "scene.png"
        report.draw_scene(description, picture)
        facts["Scene"] = str(picture)
    return replace(description, facts=facts)


def _coarse_run(study: Study) -> tuple[float, str]:
    """What the grid error costs in full-size runs, and the words for it."""
    try:
        coarser = study.model.coarser()
    except InputError as error:
        return 0.0, f"; no grid error, because on a coarser grid {error}"
    if coarser is None:
        return 0.0, ""
    return coarser.demand.work / study.model.demand.work, ", and one on a coarser grid for the grid error"
