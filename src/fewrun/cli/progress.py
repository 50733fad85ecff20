"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from fewrun.units import spoken_duration

_LOG_SECONDS = 15


class Display:
    """The runner's observer."""

    def __init__(self, bar: Progress, logging: bool) -> None:
        self._bar, self._logging = bar, logging
        self._task = bar.add_task("Reading the study", total=None)
        self._total = self._reused = 0
        self._began = self._logged = time.monotonic()
        self._first_share: float | None = None

    def planned(self, total: int, reused: int) -> None:
        self._total, self._reused, self._first_share = total, reused, None
        self.stage(f"Starting {total - reused} of {total} runs" if total > 1 else "Starting the run")

    def advanced(self, done: float) -> None:
        now, text = time.monotonic(), f"{int(self._reused + done + 1e-9)} of {self._total} runs"
        if self._total == 1:
            text = f"{done:.0%} of the run"
        if self._first_share is None and done > 0:  # set-up and compiling say nothing about the pace
            self._first_share, self._began = done, now
        elif self._first_share is not None and done > self._first_share and now > self._began + 1:
            left = (self._total - self._reused - done) * (now - self._began) / (done - self._first_share)
            text += f", {spoken_duration(left)} left"
        self._bar.update(self._task, description=text, total=self._total, completed=self._reused + done)
        if now > self._logged + _LOG_SECONDS:
            self._log(text)

    def stage(self, text: str) -> None:
        self._bar.update(self._task, description=text)
        self._log(text)

    def _log(self, text: str) -> None:
        self._logged = time.monotonic()
        if self._logging:
            print(text, file=sys.stderr, flush=True)


@contextmanager
def showing_progress(quiet: bool) -> Iterator[Display]:
    console = Console(stderr=True)
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}", markup=False)
    hidden = quiet or not console.is_terminal
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
    if not hidden:
        bar.start()
    try:
        yield Display(bar, logging=hidden and not quiet)
    finally:
        if not hidden:
            bar.stop()
