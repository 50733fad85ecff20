"""A study file, checked and ready to run."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fewrun.analyses import settings
from fewrun.errors import InputError, at
from fewrun.inputs import InputSpace
from fewrun.runs import Observer, Runner, RunStore
from fewrun.schema import Described, Reading
from fewrun.study.binding import StudyModel, bind
from fewrun.study.document import read_document, with_value

if TYPE_CHECKING:
    from fewrun.analyses.result import Result

STORE_NAME = "runs.sqlite"


class Uncertainty(Described):
    """The [analysis] table. Its values are checked by the analysis, which Python callers share."""

    kind: Literal["uncertainty"] = "uncertainty"
    runs: Any
    method: Any = settings.DEFAULT_METHOD
    seed: Any = settings.DEFAULT_SEED


class _Tables(Described):
    model: dict[str, Any]
    inputs: dict[str, Any] = {}
    analysis: dict[str, Any] | None = None


@dataclass(frozen=True)
class Study:
    path: Path
    model: StudyModel
    space: InputSpace
    analysis: Uncertainty | None

    def folder(self, out: str | Path | None = None) -> Path:
        """Where the results go: `out`, or else beside the study, or here if that place is read-only."""
        if out is not None:
            return Path(out)
        beside = self.path.with_suffix(".out")
        return beside if os.access(beside if beside.exists() else beside.parent, os.W_OK) else Path(beside.name)

    def run(self, out: str | Path | None = None, jobs: int | None = None, observer: Observer | None = None) -> "Result":
        """The study's analysis. Runs that `out` already holds are reused."""
        from fewrun.analyses.uncertainty import analyse

        if (chosen := self.analysis) is None:
            raise InputError(f"{self.path}: has no [analysis]; add one, or use `fewrun simulate` for a single run")
        options = {"runs": chosen.runs, "seed": chosen.seed, "method": chosen.method}
        return self._answer(lambda runner: analyse(runner, self.space, **options), out, jobs, observer)

    def simulate(
        self, out: str | Path | None = None, jobs: int | None = None, observer: Observer | None = None
    ) -> "Result":
        """One run at the mean inputs."""
        from fewrun.analyses.simulate import simulate

        return self._answer(lambda runner: simulate(runner, self.space.nominal(), self.space), out, jobs, observer)

    def _answer(
        self,
        analysis: Callable[[Runner], "Result"],
        out: str | Path | None,
        jobs: int | None,
        observer: Observer | None,
    ) -> "Result":
        from fewrun import report

        folder = make_folder(self.folder(out))
        with RunStore(folder / STORE_NAME) as store:
            runner = Runner(self.model, store, jobs, observer)
            result = analysis(runner)
        runner.observer.stage("Writing the report")
        result = replace(result, description=self.model.describe(result.attachments))
        report.write(result, folder, self.path.stem)
        return result


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror}); choose another place") from None
    return folder


def load_study(path: str | Path, changes: Mapping[str, Any] | None = None) -> Study:
    """Read and check a study file. `changes` sets dotted keys, as `--set` does: {"analysis.runs": 20}."""
    path = Path(path)
    document = read_document(path)
    for key, value in (changes or {}).items():
        with at(f"--set {key}"):
            document = with_value(document, key, value)
    with at(path):
        reading = Reading(path.parent, None)
        tables = _Tables.read(document, reading, "")
        analysis = None if tables.analysis is None else Uncertainty.read(tables.analysis, reading, "analysis")
        model, space = bind(tables.model, tables.inputs, path.absolute().parent)
        if analysis is not None:
            with at("analysis"):
                settings.validate(space, analysis.runs, analysis.method, analysis.seed)
    return Study(path, model, space, analysis)
