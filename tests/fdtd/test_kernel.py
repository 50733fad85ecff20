import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding, ir
from scenes import EPS0, FAT, LIGHT, MUSCLE, scene, stepper

from fewrun.solvers.fdtd import processor
from fewrun.solvers.fdtd.budget import make_mesh
from fewrun.solvers.fdtd.cpml import axis_factors
from fewrun.solvers.fdtd.grid import Grid, GridAxis, stable_time_step
from fewrun.solvers.fdtd.pulse import Pulse
from fewrun.solvers.fdtd.solver import Solver
from fewrun.solvers.fdtd.tiling import Tiling

PLASMA = {
    "eps_inf": 2,
    "lorentz": {"delta_eps": 1, "frequency": 9e9, "damping": 1e9},
    "drude": {"plasma_frequency": 5e9, "damping": 1e9},
}
THREE_POLES = {"eps_inf": 3.0, "delta_eps": [5.0, 3.0, 4.0], "tau": [500e-12, 100e-12, 20e-12]}
BODY = scene(
    band=[2e9, 8e9],
    box={"low": [-0.01] * 3, "high": [0.01] * 3},
    materials={"muscle": MUSCLE, "fat": FAT, "gel": THREE_POLES, "glass": {"eps": 4}, "plasma": PLASMA},
    objects=[
        {"kind": "box", "low": [-1, -1, -1], "high": [1, -0.0023, 1], "material": "fat"},
        {"kind": "box", "low": [-0.004, 0.001, -1], "high": [-0.002, 0.003, 0], "material": "glass"},
        {"kind": "sphere", "center": [0, 0, 0], "radius": 0.0021, "material": "muscle"},
        {"kind": "sphere", "center": [0.002, 0.001, 0], "radius": 0.0017, "material": "gel"},
        {"kind": "sphere", "center": [0, -0.001, 0.0012], "radius": 0.0015, "material": "plasma"},
        {
            "kind": "cylinder",
            "start": [-1, 0.003, 0.003],
            "end": [1, 0.003, 0.003],
            "radius": 0.0013,
            "material": "metal",
        },
    ],
    sources=[{"kind": "point", "position": [0.0007, 0.0002, 0.0004], "direction": "y"}],
)


@st.composite
def grids(draw):
    """Unequal cells, any walls, and sizes that turn the storage axes every way."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    axes, periodic = [], draw(st.sets(st.integers(0, 2), max_size=2))
    for a in range(3):
        walls = draw(st.tuples(*[st.sampled_from(["absorber", "metal", "magnetic"])] * 2))
        walls = ("periodic",) * 2 if a in periodic else walls
        lines = np.r_[0, np.cumsum(rng.uniform(0.7e-3, 1.2e-3, draw(st.sampled_from([13, 16, 23, 32]))))]
        axes.append(GridAxis(lines - lines.mean(), walls, tuple(4 * (wall == "absorber") for wall in walls)))
    return Grid(tuple(axes), 0.7 * stable_time_step(axes))


def plain_fields(grid, steps):
    """The same scheme in NumPy and double precision, with each pole as its own differential equation."""
    dt, shape = grid.time_step, tuple(axis.places for axis in grid.axes)
    factors = [axis_factors(axis, dt, BODY.pulse_band.low) for axis in grid.axes]
    edges = Solver(make_mesh(BODY)).edges(BODY, grid)
    kinds = np.array([edges.kinds(c, np.ix_(*map(np.arange, shape))) for c in range(3)])
    eps, sigma, strength, tau = (values[kinds] for values in vars(edges.media.poles).values())
    weight, spring, damping, inertia = np.moveaxis(edges.media.resonances[kinds], -1, 0)
    stiffness, memory = np.ones((3, *shape)), np.zeros((2, 3, 3, *shape))
    stiffness[edges.stiffness.components - 3, *edges.stiffness.indices.T] = edges.stiffness.weights

    def curl(field, half):
        def derivative(axis, component):
            widths = [(half, 1 - half) if a == axis else (0, 0) for a in range(3)]
            padded = np.pad(field[component], widths, "wrap" if grid.axes[axis].periodic else "constant")
            scale, decay, gain = factors[axis][:, 3 * half : 3 * half + 3].T.reshape(3, *np.roll([-1, 1, 1], axis))
            difference = np.diff(padded, axis=axis)
            memory[half, axis, component] = decay * memory[half, axis, component] + gain * difference
            return scale * (difference + memory[half, axis, component])

        return np.array([derivative((c + 1) % 3, (c + 2) % 3) - derivative((c + 2) % 3, (c + 1) % 3) for c in range(3)])

    electric, magnetic, relaxed, swung, speed = (np.zeros(own.shape) for own in (eps, eps, tau, weight, weight))
    keep, take, loss = (2 * tau - dt) / (2 * tau + dt), strength * dt / (2 * tau + dt), sigma * dt / (2 * EPS0)
    mass = 2 * inertia / dt**2 + damping / dt + spring / 2
    (drive,) = BODY.sources[0].drives(edges, Pulse(BODY.pulse_band, dt))
    for step in range(steps):
        magnetic -= stiffness * curl(electric, 0)
        change = curl(magnetic, 1)
        np.add.at(change, (1, *drive.taps.indices.T), -drive.taps.weights * drive.waveforms[0, step] * dt / EPS0)
        held = keep * relaxed + take * electric[..., None]
        free = (2 * inertia * speed / dt - spring * swung + weight * electric[..., None] / 2) / mass
        known = (eps - loss) * electric + change * edges.openness[kinds] - (held - relaxed).sum(-1) - free.sum(-1)
        electric = known / (eps + loss + take.sum(-1) + (weight / mass).sum(-1) / 2)
        relaxed, moved = held + take * electric[..., None], free + weight / mass * electric[..., None] / 2
        swung, speed = swung + moved, 2 * moved / dt - speed
    return np.r_[electric, magnetic * LIGHT * EPS0]


def kernel_fields(grid, calls, **options):
    with stepper(BODY, grid=grid, **options) as fields:
        for steps in calls:
            fields.advance(steps)
    everywhere = np.ix_(*(np.arange(axis.places) for axis in grid.axes))
    return np.array([fields.state[fields.layout.offsets(c, everywhere)] * fields.unit(c) for c in range(6)])


@settings(max_examples=12)
@given(grids())
def test_kernel_matches_plain_numpy(grid):
    found, plain = kernel_fields(grid, [150]), plain_fields(grid, 150)
    for part in (slice(0, 3), slice(3, 6)):
        assert abs(found[part] - plain[part]).max() < 2e-5 * abs(plain[part]).max()


@given(grids(), st.integers(1, 30), st.integers(1, 40), st.integers(1, 7), st.integers(1, 59))
def test_fields_are_the_same_for_any_threads_and_tiles(grid, depth, width, threads, first):
    depth = 1 if any(axis.periodic for axis in grid.axes) else depth
    plain = kernel_fields(grid, [1] * 60, tiling=Tiling(1, 100, 1))
    assert plain.any()
    assert np.array_equal(kernel_fields(grid, [first, 60 - first], tiling=Tiling(depth, width, threads)), plain)


def test_a_second_process_compiles_nothing():
    program = (
        "from scenes import *; from fewrun.solvers.fdtd.sweep import sweep;"
        "solve(cell=0.01, band=[1e9, 2e9], steps=2); print(sum(sweep.stats.cache_misses.values()))"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    runs = [
        subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True) for _ in "12"
    ]
    assert int(runs[1].stdout) == 0


@pytest.mark.parametrize(
    ("family", "triple", "instruction"),
    [("arm", "aarch64-unknown-linux-gnu", "fpcr"), ("x86", "x86_64-pc-windows-msvc", "ldmxcsr")],
)
def test_flushing_denormals_compiles_for_each_processor(family, triple, instruction):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        machine = binding.Target.from_triple(triple).create_target_machine()
    except RuntimeError:
        pytest.skip(f"this llvmlite was built without {triple}")
    module = ir.Module()
    builder = ir.IRBuilder(ir.Function(module, ir.FunctionType(ir.VoidType(), []), "f").append_basic_block())
    processor.emit_write_mode(builder, family, processor.emit_read_mode(builder, family))
    builder.ret_void()
    assert instruction in machine.emit_assembly(binding.parse_assembly(str(module))).lower()


def test_walls_hold_tangential_fields_at_zero():
    lines = np.linspace(-0.008, 0.008, 17)
    fields = kernel_fields(Grid((GridAxis(lines, ("metal", "metal"), (0, 0)),) * 3, 1e-12), [200])
    assert fields[0, 0].any()
    assert not (fields[1:3, 0].any() or fields[[0, 2], :, 0].any() or fields[:2, :, :, 0].any())
