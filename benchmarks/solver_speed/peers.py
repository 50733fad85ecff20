"""The other solvers, in single precision where they offer it and with nothing written while they step."""

import json
import os
import re
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks import openems
from benchmarks.common import measured
from benchmarks.solver_speed.cases import ABSORBER, BAND, PROBE, Timing


def run_openems(case, threads):
    lines = range(-case.side // 2, case.side // 2)  # it stores a cell per line
    model = openems.Model([lines] * 3, BAND, [f"PML_{ABSORBER}" if case.absorbing else "PEC"] * 6, case.steps)
    for s in case.shells:
        pole = {"Epsilon": s.eps_inf, "Kappa": s.sigma, "EpsilonDelta_1": s.delta_eps, "EpsilonRelaxTime_1": s.tau}
        model.add("DebyeMaterial", s.name, radius=s.radius, material=pole)
    model.add("Excitation", "source", (0, 0, 0), (0, 0, 1), Type=0, Excite="0,0,1")
    model.add("ProbeBox", "probe", (PROBE, 0, 0), (PROBE, 0, 1), Type=0, Weight=1)
    with tempfile.TemporaryDirectory() as folder:
        return Timing(*model.run(folder, threads))


def _in_its_python(script, case, command, threads):
    described = json.dumps(asdict(case) | {"absorber": ABSORBER * case.absorbing, "band": BAND, "probe": PROBE})
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "ACTIVE"}
    with tempfile.TemporaryDirectory() as folder:
        command = [*command, Path(__file__).with_name(script), described]
        printed, seconds, peak = measured(command, cwd=folder, env=environment)
    return Timing(case.cells * case.steps, float(re.search(r"STEPPING (\S+)", printed)[1]), seconds, peak)


def run_gprmax(case, threads):
    return _in_its_python("in_gprmax.py", case, [os.environ["GPRMAX_PYTHON"]], threads)


def run_meep(case, threads):
    python = Path(os.environ["MEEP_PYTHON"])
    return _in_its_python("in_meep.py", case, [python.with_name("mpirun"), "-np", threads, python], 1)


def installed():
    peers = {
        "openEMS": openems.INSTALLED and run_openems,
        "gprMax": os.environ.get("GPRMAX_PYTHON") and run_gprmax,
        "Meep": os.environ.get("MEEP_PYTHON") and run_meep,
    }
    return {name: run for name, run in peers.items() if run}
