"""Small scenes and closed forms that several tests share. Lengths are in metres."""

import numpy as np

from fewrun.model import RunContext
from fewrun.solvers.fdtd.grid import Taps
from fewrun.solvers.fdtd.meshing import make_grid
from fewrun.solvers.fdtd.pulse import Pulse
from fewrun.solvers.fdtd.scene import Scene
from fewrun.solvers.fdtd.simulation import Solver
from fewrun.solvers.fdtd.stepper import Stepper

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
    return Solver(make_grid(described)).run(described, RunContext(threads))


def solve(**keys):
    return {name: output.value for name, output in evaluate(scene(**keys)).outputs.items()}


def stepper(described, points=(), grid=None, **options):
    """A stepper that records E at `points`, and the matrix that turns its record into their components."""
    grid = grid or make_grid(described)
    waveform = Pulse(described.pulse_band).samples(grid.time_step)
    drives = [source.drive(grid, waveform) for source in described.sources]
    channels = [grid.at_point(component, point) for point in points for component in range(3)]
    sums = np.repeat(np.eye(len(channels)), [len(taps) for taps in channels], axis=0)
    return Stepper(Solver(grid).tables(described), drives, Taps.joined(channels), **options), sums


def history(described, points, steps):
    """Shape (steps, points, 3)."""
    fields, sums = stepper(described, points)
    with fields:
        return (fields.advance(steps) @ sums).reshape(steps, len(points), 3)
