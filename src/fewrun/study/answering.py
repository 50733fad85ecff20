"""From a model and an analysis to a result and its files: the one path of study files and of Python callers."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from fewrun.analyses.grid_error import with_grid_error
from fewrun.analyses.result import Result
from fewrun.errors import InputError
from fewrun.runs import Observer, Runner, RunStore
from fewrun.study.binding import StudyModel
from fewrun.study.progress import showing_long_work

STORE_NAME = "runs.sqlite"


@dataclass(frozen=True)
class Destination:
    folder: Path
    title: str  # of the report
    keeps_runs: bool = True  # not where the model's fingerprint may miss a change


def answer(
    model: StudyModel,
    analysis: Callable[[Runner], Result],
    destination: Destination | None,
    jobs: int | None = None,
    observer: Observer | None = None,
    grid_error: bool = True,
) -> Result:
    """With no destination, nothing goes on disk. With no observer, long work shows its progress in a terminal."""
    store_path = None
    if destination is not None:
        make_folder(destination.folder)
        store_path = destination.folder / STORE_NAME if destination.keeps_runs else None
    with ExitStack() as stack:
        observer = observer or stack.enter_context(showing_long_work())
        with RunStore(store_path) as store:
            runner = Runner(model, store, jobs, observer)
            result = analysis(runner)
            if grid_error:
                result = with_grid_error(result, model, runner)
        result = replace(result, description=model.describe(result.attachments))
        if destination is not None:
            from fewrun import report

            runner.observer.stage("Writing the report")
            report.write(result, destination.folder, destination.title)
    return result


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror}); choose another place") from None
    return folder
