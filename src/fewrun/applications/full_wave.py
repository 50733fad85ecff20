"""An FDTD scene as a model: each run fills the same grid with the scene at that run's inputs."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fewrun.errors import InputError, RunError
from fewrun.formats.files import digest
from fewrun.geometry.phantom import Phantom
from fewrun.materials.material import Substance
from fewrun.model import Array, Demand, Description, Evaluation, RunContext
from fewrun.solvers.fdtd import meshing, simulation
from fewrun.solvers.fdtd.scene import Scene
from fewrun.solvers.fdtd.sections import slices
from fewrun.units import VACUUM_PERMITTIVITY, formatted

_GRID_KEYS = ("cell", "box", "margin", "absorber_cells", "steps", "tolerance")


class FullWaveModel:
    description_type = Scene

    def __init__(
        self, scene_at: Callable[[Mapping[str, float]], Scene], nominal: Mapping[str, float], recipe: str
    ) -> None:
        """`recipe` is a text that changes whenever `scene_at` does."""
        self._scene_at, self._recipe = scene_at, recipe
        self.scene = scene_at(nominal)
        self.grid = meshing.make_grid(self.scene)
        meshing.check_placement(self.scene, self.grid)
        self._solver = simulation.Solver(self.grid)

    @staticmethod
    def implied_values(scene: Scene) -> dict[str, Any]:
        """What a study can vary without having written it."""
        names = [substance.name for substance in scene.substances[1:]]
        return {"materials": {name: {"eps_scale": 1.0, "sigma_scale": 1.0} for name in names}}

    @cached_property
    def fingerprint(self) -> str:
        phantoms = [shape.voxels.digest for shape in self.scene.objects if isinstance(shape, Phantom)]
        lines = [[f"{line:.9e}" for line in axis.lines] for axis in self.grid.axes]
        return digest(json.dumps([simulation.VERSION, self._recipe, phantoms, lines]).encode())

    @cached_property
    def demand(self) -> Demand:
        cell = max(np.diff(axis.lines).max() for axis in self.grid.axes)
        return Demand(memory=int(meshing.estimate_memory(self.scene, cell)), concurrent=True)

    def check(self, inputs: Mapping[str, float]) -> Scene:
        """Raises InputError where no run is possible at `inputs`."""
        scene = self._scene_at(inputs)
        for key in _GRID_KEYS:
            if getattr(scene, key) != getattr(self.scene, key):
                raise InputError(f"model.{key} cannot vary, since all runs share one grid; give it a fixed value")
        meshing.check_placement(scene, self.grid)
        return scene

    def evaluate(self, inputs: Mapping[str, float], context: RunContext) -> Evaluation:
        try:
            scene = self.check(inputs)
        except InputError as error:
            raise RunError(str(error)) from None
        return self._solver.run(scene, context)

    def seconds_per_run(self, threads: int) -> float:
        """From a few steps on the real grid."""
        trial = self.scene.model_copy(update={"steps": min(max(int(5e8 // self.grid.cells), 24), 2000)})
        timing = self._solver.run(trial, RunContext(threads)).details["solver"]
        per_step = timing["stepping_seconds"] / timing["steps"]
        return per_step * simulation.expected_steps(self.scene, self.grid)

    def describe(self, attachments: Mapping[str, Array]) -> Description:
        scene, grid = self.scene, self.grid
        sizes = np.concatenate([np.diff(axis.lines) for axis in grid.axes])
        cell = " to ".join(dict.fromkeys(formatted(size, "m") for size in (sizes.min(), sizes.max())))
        wavelength, where = meshing.shortest_wavelength(scene)
        band = scene.pulse_band
        facts = {
            "Solver": "FDTD on a Yee grid, with averaged interfaces",
            "Grid": f"{' × '.join(map(str, grid.shape))} = {grid.cells:,} cells of {cell}, with the absorber",
            "Resolution": f"{wavelength / sizes.max():.1f} cells per wavelength {where}",
            "Pulse": f"{formatted(band.low, 'Hz')} to {formatted(band.high, 'Hz')}, 20 dB down at the edges",
            "Time step": formatted(grid.time_step, "s"),
            "Stop": f"after {scene.steps} steps" if scene.steps else f"once outputs are within {scene.tolerance:g}",
            "Memory": f"{formatted(self.demand.memory, 'B', 2)} per run",
        }
        centre = scene.material_band.centre
        header = ["Material", "Source", "ε′", "σ (S/m)", "Poles", "Fit error"]
        rows = [_material_row(substance, centre) for substance in scene.substances[1:]]
        tables = {f"Materials at {formatted(centre, 'Hz')}": [header, *rows]} if rows else {}
        return Description(facts, tables, slices(scene, grid, attachments))


def _material_row(substance: Substance, frequency: float) -> list[str]:
    eps = complex(substance.medium.permittivity(frequency))
    conductivity = abs(eps.imag) * 2 * np.pi * frequency * VACUUM_PERMITTIVITY
    error = f"{100 * substance.fit_error:.1f} %" if substance.fit_error > 1e-9 else "exact"
    poles = str(len(substance.medium.relaxations))
    return [substance.name, substance.origin, f"{eps.real:.4g}", f"{conductivity:.4g}", poles, error]
