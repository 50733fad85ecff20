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

from fewrun.geometry.mixing import fill
from fewrun.materials.averaging import average
from fewrun.solvers.fdtd import processor
from fewrun.solvers.fdtd.cpml import axis_factors
from fewrun.solvers.fdtd.grid import Grid, GridAxis
from fewrun.solvers.fdtd.pulse import Pulse
from fewrun.solvers.fdtd.tiling import Tiling

THREE_POLES = {"eps_inf": 3.0, "delta_eps": [5.0, 3.0, 4.0], "tau": [500e-12, 100e-12, 20e-12]}
BODY = scene(
    band=[2e9, 8e9],
    materials={"muscle": MUSCLE, "fat": FAT, "gel": THREE_POLES, "glass": {"eps": 4}},
    objects=[
        {"kind": "box", "low": [-1, -1, -1], "high": [1, -0.0023, 1], "material": "fat"},
        {"kind": "box", "low": [-0.004, 0.001, -1], "high": [-0.002, 0.003, 0], "material": "glass"},
        {"kind": "sphere", "center": [0, 0, 0], "radius": 0.0021, "material": "muscle"},
        {"kind": "sphere", "center": [0.002, 0.001, 0], "radius": 0.0017, "material": "gel"},
    ],
    sources=[{"kind": "point", "position": [0.0007, 0.0002, 0.0004], "direction": "y"}],
)


@st.composite
def grids(draw):
    """Unequal cells, any walls, and sizes that turn the storage axes every way."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    axes = []
    for _ in range(3):
        walls = draw(st.tuples(*[st.sampled_from(["absorber", "metal", "magnetic"])] * 2))
        lines = np.r_[0, np.cumsum(rng.uniform(0.7e-3, 1.2e-3, draw(st.sampled_from([13, 16, 23, 32]))))]
        axes.append(GridAxis(lines - lines.mean(), walls, tuple(4 * (wall == "absorber") for wall in walls)))
    return Grid(tuple(axes))


def plain_fields(grid, steps):
    """The same scheme in NumPy, in double precision, with polarisations in place of scaled currents."""
    dt, shape = grid.time_step, tuple(axis.places for axis in grid.axes)
    factors = [axis_factors(axis, dt, BODY.pulse_band.low) for axis in grid.axes]
    media, poles = [substance.medium for substance in BODY.substances], []
    for component in range(3):
        boxes, used = grid.material_boxes(component)
        content, mixtures = fill(BODY.objects, BODY.material_numbers, boxes, component)
        shares, across = np.r_[np.eye(len(media)), mixtures.shares], np.r_[np.zeros(len(media)), mixtures.across]
        found, _ = average(media, shares, across, BODY.material_band)
        poles.append([values[content[np.ix_(*used)]] for values in vars(found).values()])
    memory = np.zeros((2, 3, 3, *shape))

    def curl(field, half):
        def derivative(axis, component):
            padded = np.pad(field[component], [(half, 1 - half) if a == axis else (0, 0) for a in range(3)])
            scale, decay, gain = factors[axis][:, 3 * half : 3 * half + 3].T.reshape(3, *np.roll([-1, 1, 1], axis))
            difference = np.diff(padded, axis=axis)
            memory[half, axis, component] = decay * memory[half, axis, component] + gain * difference
            return scale * (difference + memory[half, axis, component])

        return np.array([derivative((c + 1) % 3, (c + 2) % 3) - derivative((c + 2) % 3, (c + 1) % 3) for c in range(3)])

    electric, magnetic, polarisation = np.zeros((3, *shape)), np.zeros((3, *shape)), np.zeros((3, *shape, 3))
    drive = BODY.sources[0].drive(grid, Pulse(BODY.pulse_band).samples(dt))
    for step in range(steps):
        magnetic -= curl(electric, 0)
        change = curl(magnetic, 1)
        np.add.at(change, (1, *drive.taps.indices.T), -drive.taps.weights * drive.waveform[step] * dt / EPS0)
        for c, (eps, sigma, strength, tau) in enumerate(poles):
            keep, take, loss = (2 * tau - dt) / (2 * tau + dt), strength * dt / (2 * tau + dt), sigma * dt / (2 * EPS0)
            held = keep * polarisation[c] + take * electric[c][..., None]
            new = ((eps - loss) * electric[c] + change[c] - (held - polarisation[c]).sum(-1)) / (
                eps + loss + take.sum(-1)
            )
            electric[c], polarisation[c] = new, held + take * new[..., None]
    return np.r_[electric, magnetic * LIGHT * EPS0]


def kernel_fields(grid, calls, **options):
    fields, _ = stepper(BODY, grid=grid, **options)
    with fields:
        for steps in calls:
            fields.advance(steps)
        return np.array([fields.field(component) for component in range(6)])


@settings(max_examples=12)
@given(grids())
def test_kernel_matches_plain_numpy(grid):
    found, plain = kernel_fields(grid, [150]), plain_fields(grid, 150)
    for part in (slice(0, 3), slice(3, 6)):
        assert abs(found[part] - plain[part]).max() < 2e-5 * abs(plain[part]).max()


@given(grids(), st.integers(1, 30), st.integers(1, 40), st.integers(1, 7), st.integers(1, 59))
def test_fields_are_the_same_for_any_threads_and_tiles(grid, depth, width, threads, first):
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
    fields = kernel_fields(Grid((GridAxis(lines, ("metal", "metal"), (0, 0)),) * 3), [200])
    assert fields[0, 0].any()
    assert not (fields[1:3, 0].any() or fields[[0, 2], :, 0].any() or fields[:2, :, :, 0].any())
