"""Small scenes and closed forms that several tests share. Lengths are in metres."""

import numpy as np

from fewrun.model import RunContext
from fewrun.solvers.fdtd.budget import make_mesh
from fewrun.solvers.fdtd.pulse import Pulse
from fewrun.solvers.fdtd.scene import Scene
from fewrun.solvers.fdtd.solver import Solver
from fewrun.solvers.fdtd.stepper import Stepper
from fewrun.solvers.fdtd.tables import build_tables

LIGHT = 299792458.0
EPS0 = 8.8541878188e-12
MUSCLE = {"eps_inf": 28.0, "delta_eps": 28.93, "tau": 18.67e-12, "sigma": 0.747}
FAT = {"eps_inf": 3.998, "delta_eps": 1.533, "tau": 23.63e-12, "sigma": 0.0371}
FACES = [f"{axis}_{end}" for axis in "xyz" for end in ("low", "high")]


def debye(frequency, eps_inf=1.0, delta_eps=(), tau=(), sigma=0.0):
    omega = 2 * np.pi * np.asarray(frequency)
    poles = zip(np.atleast_1d(delta_eps), np.atleast_1d(tau), strict=True)
    return eps_inf + sum(d / (1 + 1j * omega * t) for d, t in poles) + sigma / (1j * omega * EPS0)


def dipole_field(offset, frequency, eps=1.0, moment=1e-3):
    """E of a z-directed current element in a uniform medium (Jackson 9.18, for exp(+jωt))."""
    omega, r = 2 * np.pi * frequency, np.linalg.norm(offset)
    k, n = omega / LIGHT * np.sqrt(eps + 0j), np.asarray(offset) / r
    p = np.array([0, 0, moment / (1j * omega)])
    far, near = k**2 * np.cross(np.cross(n, p), n) / r, (3 * n * (n @ p) - p) * (1 / r**3 + 1j * k / r**2)
    return (far + near) * np.exp(-1j * k * r) / (4 * np.pi * EPS0 * eps)


def cube(half):
    return {"low": [-half] * 3, "high": [half] * 3}


def scene(**keys):
    source = {"kind": "point", "position": [0, 0, 0], "direction": "z"}
    output = {"kind": "field_energy", "position": [0, 0, 0]}
    return Scene(**{"sources": [source], "outputs": {"energy": output}} | keys)


def evaluate(described, threads=1):
    return Solver(make_mesh(described)).run(described, RunContext(threads))


def solve(**keys):
    return {name: output.value for name, output in evaluate(scene(**keys)).outputs.items()}


def stepper(described, grid=None, **options):
    edges = Solver(make_mesh(described)).edges(described, grid)
    pulse = Pulse(described.pulse_band, edges.layout.grid.time_step)
    drives = [drive for source in described.sources for drive in source.drives(edges, pulse)]
    return Stepper(build_tables(edges, described.pulse_band.low), drives, **options)


def history(described, points, steps, stride=4):
    """E every `stride` steps, shape (samples, points, 3), and the time between samples."""
    with stepper(described) as fields:
        layout, samples = fields.layout, []
        channels = [layout.grid.at_point(component, point) for point in points for component in range(3)]
        offsets = np.concatenate([layout.offsets(taps.components, taps.indices.T) for taps in channels])
        for _ in range(steps // stride):
            fields.advance(stride)
            samples.append(fields.state[offsets])
    weights = np.concatenate([taps.weights for taps in channels]) * fields.unit(0)
    sums = np.add.reduceat(samples * weights, np.cumsum([0, *map(len, channels)])[:-1], axis=1)
    return sums.reshape(-1, len(points), 3), stride * layout.grid.time_step
