"""Run by Meep's own Python, with a case as JSON. Meep's unit of length is one cell here."""

import json
import math
import sys
import time

import meep

case = json.loads(sys.argv[1])
second = 299792458e3  # in Meep's unit of time


def debye(shell):
    """Meep has no Debye pole. A Lorentz pole far above the band, overdamped, acts as one."""
    damping = shell["tau"] * second
    pole = meep.LorentzianSusceptibility(frequency=1 / math.tau, gamma=damping / math.tau, sigma=shell["delta_eps"])
    conduction = shell["sigma"] / 8.8541878188e-12 / second / shell["eps_inf"]
    return meep.Medium(epsilon=shell["eps_inf"], D_conductivity=conduction, E_susceptibilities=[pole])


meep.verbosity(0)
centre = sum(case["band"]) / 2 / second
simulation = meep.Simulation(
    cell_size=[case["side"]] * 3,
    resolution=1,
    eps_averaging=False,
    boundary_layers=[meep.PML(case["absorber"])] if case["absorber"] else [],
    geometry=[meep.Sphere(shell["radius"], material=debye(shell)) for shell in case["shells"]],
    sources=[meep.Source(meep.GaussianSource(centre, fwidth=4 * centre), meep.Ez, center=meep.Vector3(z=0.5))],
)
simulation.init_sim()
simulation.fields.step()  # allocates, so it is set-up
meep.all_wait()
started = time.perf_counter()
for _ in range(case["steps"]):
    simulation.fields.step()
meep.all_wait()
if meep.am_master():
    print("STEPPING", time.perf_counter() - started)
