"""One run of a scene, from its description to its outputs."""

import math
import threading
import time
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewrun.errors import Cancelled, RunError
from fewrun.model import Array, Evaluation, RunContext
from fewrun.solvers.fdtd.filling import Filling, fill_grid
from fewrun.solvers.fdtd.grid import Grid, Taps
from fewrun.solvers.fdtd.layout import Layout
from fewrun.solvers.fdtd.meshing import check_placement, shortest_wavelength
from fewrun.solvers.fdtd.probes import Sampling
from fewrun.solvers.fdtd.pulse import Pulse, spectrum
from fewrun.solvers.fdtd.scene import Scene
from fewrun.solvers.fdtd.sections import sections
from fewrun.solvers.fdtd.stepper import Stepper
from fewrun.solvers.fdtd.stopping import Fade
from fewrun.solvers.fdtd.tables import Tables, build_tables
from fewrun.units import SPEED_OF_LIGHT

VERSION = 1  # raise it with any change that alters results, so that stored runs are not reused
_LONGEST_STRIDE = 96  # steps between checks


@dataclass(frozen=True)
class Schedule:
    """In steps. It depends on the band and the grid alone, so all runs of a study check at the same steps."""

    stride: int  # between checks
    period: int  # of the band's centre
    driven: int

    @staticmethod
    def of(scene: Scene, grid: Grid) -> "Schedule":
        band = scene.pulse_band
        period = math.ceil(1 / band.centre / grid.time_step)
        stride = min(max(round(0.33 / band.with_skirts().high / grid.time_step), 1), _LONGEST_STRIDE)
        return Schedule(stride, period, math.ceil(Pulse(band).duration / grid.time_step))


def expected_steps(scene: Scene, grid: Grid) -> int:
    """A guess for progress: the pulse, and its way through the grid at a speed between air's and the slowest."""
    low, high = grid.bounds()
    index = SPEED_OF_LIGHT / scene.material_band.high / shortest_wavelength(scene)[0]
    crossing = np.linalg.norm(high - low) * math.sqrt(index) / SPEED_OF_LIGHT
    schedule = Schedule.of(scene, grid)
    return scene.steps or schedule.driven + schedule.period + math.ceil(crossing / grid.time_step)


class Solver:
    """Runs scenes on one grid, from any number of threads, and keeps what they have in common."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.layout = grid, Layout.of(grid)
        self._lock = threading.Lock()
        self._filled: tuple[object, Filling] | None = None
        self._last_steps: int | None = None  # for progress alone

    def tables(self, scene: Scene) -> Tables:
        geometry = scene.objects, scene.material_numbers
        with self._lock:
            if self._filled is None or self._filled[0] != geometry:
                self._filled = geometry, fill_grid(*geometry, self.layout)
            filling = self._filled[1]
        media = [substance.medium for substance in scene.substances]
        return build_tables(self.layout, filling, media, scene.material_band, scene.pulse_band.low)

    def run(self, scene: Scene, context: RunContext) -> Evaluation:
        started = time.perf_counter()
        check_placement(scene, self.grid)
        try:
            recording = _Recording(scene, self.grid)
            drives = [source.drive(self.grid, recording.waveform) for source in scene.sources]
            stepper = Stepper(self.tables(scene), drives, recording.taps, context.threads)
        except MemoryError:
            raise RunError("the grid does not fit in memory; use larger cells or fewer --jobs") from None
        stepping = time.perf_counter()
        guess = expected_steps(scene, self.grid)
        with stepper:
            while not recording.finished(stepper.steps):
                if context.stop.is_set():
                    raise Cancelled("the run was stopped")
                recording.advance(stepper)
                share = stepper.steps / (self._last_steps or guess)
                context.progress(share if share < 0.9 or scene.steps else 1 - 0.01 / (share - 0.8))
        self._last_steps = stepper.steps
        details = {
            "cells": self.grid.cells,
            "steps": stepper.steps,
            "setup_seconds": stepping - started,
            "stepping_seconds": time.perf_counter() - stepping,
        }
        return recording.evaluation({"solver": details})


class _Recording:
    """The outputs of a run as they build up."""

    def __init__(self, scene: Scene, grid: Grid) -> None:
        self._scene, self._schedule = scene, Schedule.of(scene, grid)
        self.waveform = Pulse(scene.pulse_band).samples(grid.time_step)
        half_steps, frequencies = (
            (np.arange(len(self.waveform)) + 0.5) * grid.time_step,
            scene.output_frequencies,
        )
        self._sampling = Sampling(grid.time_step, frequencies, spectrum(self.waveform, half_steps, frequencies))
        channels = [output.channels(grid) for output in scene.outputs.values()]
        flat = [taps for own in channels for taps in own]
        self.taps = Taps.joined(flat)
        self._channel_ends = np.cumsum([0, *map(len, flat)])
        self._columns = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, channels)]))]
        self._totals = self._increments(np.zeros((1, len(flat))), np.zeros(1))
        self._sections = sections(scene, grid)
        self._pictures: list[Array] = [np.zeros(1)] * len(self._sections)
        stride, period = self._schedule.stride, self._schedule.period
        self._fade = Fade(
            scene.tolerance,
            window=max(math.ceil(period / stride), 4),
            driven=math.ceil(self._schedule.driven / stride),
            expected=math.ceil(expected_steps(scene, grid) / stride),
        )

    def finished(self, steps: int) -> bool:
        return steps >= self._scene.steps if self._scene.steps else self._fade.finished

    def advance(self, stepper: Stepper) -> None:
        fixed, stride = self._scene.steps, self._schedule.stride
        steps = min(stride, fixed - stepper.steps) if fixed else stride
        times = (stepper.steps + 1 + np.arange(steps)) * self._sampling.time_step
        record = stepper.advance(steps)
        signals = np.stack([record[:, a:b].sum(axis=1) for a, b in pairwise(self._channel_ends)], axis=1)
        weighted = plain = self._increments(signals, times)
        if not fixed and (weights := self._fade.weights(steps)).min() < 1:
            weighted = self._increments(signals * weights[:, None], times)
        self._totals = [total + gain for total, gain in zip(self._totals, weighted, strict=True)]
        self._fade.observe(plain, self._totals, stepper.magnetic_energy())
        duration = steps * self._sampling.time_step
        self._pictures = [
            p + s.intensity(stepper) * duration for p, s in zip(self._pictures, self._sections, strict=True)
        ]

    def evaluation(self, details: dict[str, object]) -> Evaluation:
        requests = zip(self._scene.outputs.items(), self._totals, strict=True)
        outputs = {name: request.finish(total, self._sampling) for (name, request), total in requests}
        pictures = {s.name: np.sqrt(p).astype(np.float32) for s, p in zip(self._sections, self._pictures, strict=True)}
        warnings = []
        if self._scene.steps and self._fade.excess > 1:
            warnings.append(
                f"The outputs are cut short: the fields had not died away after model.steps = {self._scene.steps}. "
                "Remove steps to run until they have."
            )
        return Evaluation(outputs, details, pictures, tuple(warnings))

    def _increments(self, signals: Array, times: Array) -> list[Array]:
        requests = zip(self._scene.outputs.values(), self._columns, strict=True)
        return [request.increment(signals[:, columns], times, self._sampling) for request, columns in requests]
