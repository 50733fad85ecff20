import threading

import numpy as np
import pytest
from scenes import FACES, MUSCLE, cube, evaluate, scene, solve

from fewrun.errors import Cancelled, RunError
from fewrun.model import RunContext
from fewrun.solvers.fdtd.budget import make_mesh
from fewrun.solvers.fdtd.grid import Grid
from fewrun.solvers.fdtd.solver import Solver


def ringing_ball(eps, **keys):
    outputs = {kind: {"kind": kind, "position": [0.012, 0, 0.002]} for kind in ("field_energy", "field_magnitude")}
    return scene(
        cell=3e-3, box=cube(0.027), band=[1e9, 2e9], frequencies=[1.5e9], outputs=outputs,
        materials={"m": {"eps": eps, "sigma": 0.25}},
        objects=[{"kind": "sphere", "center": [0.006, 0, 0], "radius": 0.018, "material": "m"}], **keys,
    )  # fmt: skip


def values(evaluation):
    return np.array([output.value for output in evaluation.outputs.values()])


def test_outputs_are_within_the_tolerance_of_a_long_run():
    stopped = evaluate(ringing_ball(40))
    long = evaluate(ringing_ball(40, steps=3 * stopped.details["solver"]["steps"]))
    assert values(stopped) == pytest.approx(values(long), rel=3e-4)
    assert not long.warnings


def test_stopping_adds_no_noise_between_neighbouring_runs():
    """Runs that end at different steps still lie on one smooth curve."""
    permittivities = np.linspace(39.5, 40.5, 11)
    runs = [evaluate(ringing_ball(eps)) for eps in permittivities]
    assert len({run.details["solver"]["steps"] for run in runs}) > 1
    for curve in np.log([values(run) for run in runs]).T:
        residual = curve - np.polynomial.Chebyshev.fit(permittivities, curve, 5)(permittivities)
        assert residual.std() < 1e-6


def test_waits_for_a_late_echo():
    """In a long guide the pulse has left the probe for good before its echo is on the way back."""
    walls = {"x_low": "absorber", "x_high": "metal", "y_low": "magnetic", "y_high": "magnetic"}
    keys = {
        "cell": 4e-3, "band": [1e9, 4e9], "boundaries": dict.fromkeys(FACES, "metal") | walls,
        "box": {"low": [-0.1, -0.004, -0.004], "high": [3, 0.004, 0.004]},
    }  # fmt: skip
    outputs = {"w": {"kind": "field_energy", "position": [0.1, 0, 0]}}
    one_way = solve(outputs=outputs, **keys | {"boundaries": keys["boundaries"] | {"x_high": "absorber"}})
    assert solve(outputs=outputs, **keys)["w"] == pytest.approx(2 * one_way["w"], rel=1e-3)


@pytest.mark.parametrize("band", [[3e9, 9e9], [2e9, 5e9]], ids=["in the band", "on its skirt"])
@pytest.mark.parametrize("kind", ["field_energy", "field_magnitude"])
def test_a_cavity_without_loss_fails_with_the_cause(kind, band):
    outputs = {"e": {"kind": kind, "position": [0.01, 0, 0]}}
    with pytest.raises(RunError, match="do not die away"):
        solve(cell=4e-3, band=band, box=cube(0.02), boundaries=dict.fromkeys(FACES, "metal"), outputs=outputs)


def test_fixed_steps_are_marked_as_cut_short():
    evaluation = evaluate(ringing_ball(40, steps=500))
    assert evaluation.details["solver"]["steps"] == 500
    assert "cut short" in evaluation.warnings[0]


def test_outputs_are_the_same_for_any_thread_count():
    described = ringing_ball(40)
    assert np.array_equal(values(evaluate(described, 1)), values(evaluate(described, 3)))


def test_a_run_stops_when_asked():
    described, stop = scene(cell=2e-3, band=[1e9, 2e9], materials={"m": MUSCLE}), threading.Event()
    with pytest.raises(Cancelled):
        Solver(make_mesh(described)).run(described, RunContext(progress=lambda _: stop.set(), stop=stop))


@pytest.mark.parametrize("steps", [None, 5000])
@pytest.mark.parametrize("excess", [1.02, 1.5])
def test_fields_that_grow_fail_with_the_cause(steps, excess):
    described = ringing_ball(40, steps=steps)
    mesh = make_mesh(described)
    unstable = Grid(mesh.grid.axes, excess * mesh.grid.time_step)
    with pytest.raises(RunError, match="grow without bound"):
        Solver(mesh).set_up(described, unstable).run(RunContext())
