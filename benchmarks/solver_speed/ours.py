import json
import os

from benchmarks.common import fewrun_text
from benchmarks.solver_speed.cases import ABSORBER, BAND, PROBE, Timing


def study_text(case):
    half = case.side / 2 - ABSORBER * case.absorbing
    wall = "absorber" if case.absorbing else "metal"
    lines = [
        '[model]\nkind = "fdtd"\nlength_unit = "mm"\ncell = 1',
        f"band = {json.dumps([f'{edge} Hz' for edge in BAND])}\nsteps = {case.steps}\nabsorber_cells = {ABSORBER}",
        f"box = {{ low = {[-half] * 3}, high = {[half] * 3} }}",
        *(f'boundaries.{axis}_{end} = "{wall}"' for axis in "xyz" for end in ("low", "high")),
        'sources = [{ kind = "point", position = [0, 0, 0], direction = "z" }]',
        f'outputs.energy = {{ kind = "field_energy", position = [{PROBE}, 0, 0] }}',
    ]
    for s in case.shells:
        lines += [
            f"[model.materials.{s.name}]\neps_inf = {s.eps_inf}\ndelta_eps = {s.delta_eps}",
            f'tau = "{s.tau} s"\nsigma = "{s.sigma} S/m"',
            f'[[model.objects]]\nkind = "sphere"\ncenter = [0, 0, 0]\nradius = {s.radius}\nmaterial = "{s.name}"',
        ]
    return "\n".join(lines)


def on_cores(count):
    """Options for a process that may use only so many cores."""
    if not hasattr(os, "sched_setaffinity"):
        return {}
    return {"preexec_fn": lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])}


def run(case, threads):
    result, seconds, peak = fewrun_text("simulate", study_text(case), **on_cores(threads))
    solver = result["solver"]
    return Timing(solver["cells"] * solver["steps"], solver["stepping_seconds"], seconds, peak)
