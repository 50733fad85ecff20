"""Running a model at the points that an analysis asks for, and keeping every run."""

from fewrun.runs.runner import Observer, Run, Runner
from fewrun.runs.store import RunStore

__all__ = ["Observer", "Run", "RunStore", "Runner"]
