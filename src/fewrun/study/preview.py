"""What a study will take, found without running it."""

from dataclasses import replace
from pathlib import Path

from fewrun import report
from fewrun.model import Description
from fewrun.runs import machine
from fewrun.study.study import Study, make_folder
from fewrun.units import spoken_duration


def preview(study: Study, out: Path | None, jobs: int | None) -> Description:
    """The model's description with the study's cost added. Draws the scene into the study's folder."""
    description = study.model.describe({})
    runs = 1 if study.analysis is None else study.analysis.runs
    seconds = study.model.seconds_per_run(machine.cores())
    facts = {
        **description.facts,
        "Inputs": f"{len(study.space)} uncertain",
        "Runs": f"{runs}, {min(runs, jobs or machine.runs_at_once(study.model.demand))} at once",
        "Time": f"about {spoken_duration(runs * seconds)} on {machine.cores()} cores",
    }
    if description.slices:
        picture = make_folder(study.folder(out)) / "scene.png"
        report.draw_scene(description, picture)
        facts["Scene"] = str(picture)
    return replace(description, facts=facts)
