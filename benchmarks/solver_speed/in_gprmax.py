"""Run by gprMax's own Python, with a case as JSON."""

import json
import os
import sys
import time
from pathlib import Path

import gprMax
from gprMax.solvers import Solver

case = json.loads(sys.argv[1])
side, middle = case["side"] / 1e3, case["side"] // 2 / 1e3
centre = f"{middle} {middle} {middle}"
model = f"""#domain: {side} {side} {side}
#dx_dy_dz: 0.001 0.001 0.001
#time_window: {case["steps"]}
#pml_cells: {case["absorber"]}
#omp_threads: {os.environ["OMP_NUM_THREADS"]}
#waveform: ricker 1 {sum(case["band"]) / 2} drive
#hertzian_dipole: z {centre} drive
#rx: {middle + case["probe"] / 1e3} {middle} {middle} probe Ez
"""
for shell in case["shells"]:
    model += "#material: {eps_inf} {sigma} 1 0 {name}\n#add_dispersion_debye: 1 {delta_eps} {tau} {name}\n".format(
        **shell
    )
    model += f"#sphere: {centre} {shell['radius'] / 1e3} {shell['name']} n\n"
Path("case.in").write_text(model)
untimed = Solver.solve


def timed(*arguments):
    started = time.perf_counter()
    untimed(*arguments)
    print("STEPPING", time.perf_counter() - started)


Solver.solve = timed
gprMax.run(inputfile="case.in", cpu_precision="single", hide_progress_bars=True, log_level=30, allow_underresolved=True)
