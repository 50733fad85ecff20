import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import FACES, LIGHT, cube, evaluate, solve

import fewrun
from benchmarks.validation import exact, spheres
from fewrun import InputError, RunError, fdtd
from fewrun.solvers.fdtd import forecast
from fewrun.solvers.fdtd.budget import make_mesh
from fewrun.solvers.fdtd.solver import Solver
from fewrun.study.examples import example_path


def patch(length=0.016, height=8e-4, copper=0.0, top=None, **keys):
    top = top or fdtd.Box(low=(0, 0, height), high=(0.012, length, height + copper), material="metal")
    usual = {
        "cell": 1.5e-3, "band": (4e9, 8e9), "margin": 0.004, "absorber_cells": 6, "boundaries": {"z_low": "metal"},
        "materials": {"board": {"eps": 2.2}},
        "objects": [fdtd.Box(low=(-0.004, -0.004, 0), high=(0.016, 0.021, height), material="board"), top],
        "sources": [fdtd.LumpedPort(low=(0.006, 0.005, 0), high=(0.006, 0.005, height), direction="z")],
        "outputs": {"s11": fdtd.SParameter(), "f": fdtd.ResonantFrequency(of="s11", within=(5e9, 7.5e9))},
    }  # fmt: skip
    return fdtd.Scene(**usual | keys)


def resonance(described):
    return evaluate(described).outputs["f"].value


@given(st.floats(0.008, 0.02), st.floats(3e-4, 3e-3))
def test_a_mesh_resolves_the_substrate_and_grades_gently(length, height):
    x, y, z = make_mesh(patch(length, height)).grid.axes
    assert abs(y.drawn - length).min() < 1e-9 and z.nearest(height) >= 3 and abs(z.lines - height).min() < 1e-9
    for axis in (x, y, z):
        cells = np.diff(axis.lines)
        assert cells.max() < 1.5e-3 * 1.15 and abs(np.log(cells[1:] / cells[:-1])).max() < np.log(2.3)


def test_the_resonance_is_smooth_over_a_cell_on_one_topology():
    lengths = np.linspace(0.0155, 0.017, 7)
    result = fewrun.sweep(lambda length: patch(length), {"length": lengths}, grid_error=False)
    found = result.outputs["f"].value
    assert (np.diff(found) < 0).all() and not result.warnings
    assert abs(found - np.polynomial.Polynomial.fit(lengths, found, 2)(lengths)).max() < 2e-3 * np.ptp(found)
    assert found[0] / found[-1] == pytest.approx((0.017 + 8e-4) / (0.0155 + 8e-4), rel=5e-3)


def test_thin_copper_and_a_polygon_are_the_same_sheet():
    corners = [(0, 0), (0.012, 0), (0.012, 0.016), (0, 0.016)]
    others = patch(copper=35e-6), patch(top=fdtd.Polygon(points=corners, elevation=8e-4, material="metal"))
    assert [resonance(other) for other in others] == pytest.approx([resonance(patch())] * 2, rel=3e-4)


def test_a_disc_resonates_where_the_cavity_model_says():
    radius, height = 9e-3, 8e-4
    disc = fdtd.Cylinder(start=(0.006, 0.008, height), direction="z", radius=radius, material="metal")
    effective = radius * np.sqrt(
        1 + 2 * height / (np.pi * radius * 2.2) * (np.log(np.pi * radius / (2 * height)) + 1.7726)
    )
    assert resonance(patch(top=disc)) == pytest.approx(1.8412 * LIGHT / (2 * np.pi * effective * 2.2**0.5), rel=0.025)


def test_extrapolating_the_ring_down_ends_early_with_the_same_answer():
    early = evaluate(patch())
    energy = {"energy": fdtd.FieldEnergy(position=(0.002, 0.002, 4e-4))}  # which no recurrence can sum
    late = evaluate(patch(outputs=patch().outputs | energy, tolerance=3e-5))
    assert early.details["solver"]["steps"] < 0.45 * late.details["solver"]["steps"]
    assert abs(early.outputs["s11"].value - late.outputs["s11"].value).max() < 1.5e-3


def test_cut_metal_stays_stable_in_a_lossless_cavity():
    rng = np.random.default_rng(5)
    balls = [fdtd.Sphere(center=0.012 + rng.uniform(-4e-3, 4e-3, 3), radius=5e-3, material="metal") for _ in range(2)]
    rod = fdtd.Cylinder(start=(-0.02, -0.011, -0.013), end=(0.003, -0.02, 0.009), radius=4e-3, material="metal")
    bent = [(-0.01, 0.01, -0.01), (-0.01, 0.01, 0.008), (0.001, 0.01, 0.008)]
    wires = [fdtd.Wire(start=bent[n], end=bent[n + 1], radius=radius) for n, radius in enumerate((2e-5, 6e-4))]
    with pytest.raises(RunError, match="do not die away"):
        solve(
            cell=2e-3,
            band=[3e9, 9e9],
            box=cube(0.02),
            boundaries=dict.fromkeys(FACES, "metal"),
            objects=[*balls, rod, *wires],
        )


def test_a_solid_from_triangles_absorbs_as_the_sphere_does(tmp_path):
    import trimesh

    trimesh.creation.icosphere(4, radius=20).export(tmp_path / "ball.stl")
    keys = {
        "cell": 2.5e-3,
        "frequencies": [2e9],
        "margin": 0.005,
        "sources": [fdtd.PlaneWave(direction="x", polarization="y")],
    }
    ball = fdtd.Surface(file=tmp_path / "ball.stl", unit="mm", material="m")
    found = solve(
        **keys, materials={"m": {"eps": 12, "sigma": 0.6}}, objects=[ball], outputs={"heat": fdtd.AbsorbedPower()}
    )
    assert found["heat"] == pytest.approx(exact.mie([0.02], [exact.permittivity(12, 0.6, 2e9)], 2e9)[0], rel=0.02)


def test_the_grid_error_is_of_the_size_of_the_true_error():
    errors, estimates, _ = spheres.ours([(35, 45.0, 0.8)], 4)
    assert (abs(errors) < 2.5 * estimates).all() and (estimates < 0.08).all()


def test_all_kinds_of_output_reach_the_report(tmp_path):
    plane = {"low": (0, 0, 4e-4), "high": (0.012, 0.016, 4e-4)}
    outputs = {
        "z": fdtd.Impedance(),
        "all": fdtd.SMatrix(),
        "pattern": fdtd.Pattern(),
        "map": fdtd.FieldMap(**plane),
        "movie": fdtd.FieldMovie(**plane, duration=1e-9),
        "signal": fdtd.FieldHistory(position=(0, 0, 4e-4), component="z"),
    }
    result = fewrun.simulate(patch(outputs=outputs, tolerance=0.01), out=tmp_path)
    assert set(result.grid_error) == set(outputs) - {"movie"}
    assert {"network.s1p", "map.pvd", "movie.pvd", "report.html"} <= {path.name for path in tmp_path.rglob("*")}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outputs": {"s": fdtd.SParameter(ports=(2, 1))}}, "outputs.s: there is no port 2"),
        ({"outputs": {"f": fdtd.ResonantFrequency(of="s")}}, "outputs.f: of: 's' is no output"),
        ({"outputs": {"a": fdtd.AbsorbedPower(material="bord")}}, "did you mean 'board'"),
        ({"objects": [fdtd.Box(low=(0, 0, 1e-3), high=(0.01, 0.01, 1e-3), material="board")]}, "has no thickness"),
        ({"objects": [fdtd.Box(low=(0, 0, 1e-3), high=(0.01, 0, 1e-3), material="metal")]}, "has no area"),
        ({"outputs": {"a": fdtd.RadarCrossSection()}}, "needs a plane wave"),
        ({"sources": [fdtd.PointSource(position=(0.005, 0.005, 8e-4), direction="x")]}, "metal shorts it"),
        ({"sources": [fdtd.PlaneWave(direction="z", polarization="x")]}, "z_low cannot carry this wave"),
        ({"sources": [fdtd.PlaneWave(direction="-z", polarization="x")], "margin": (0, 0, 0.01)}, "air all round"),
        (
            {"sources": [fdtd.Line(position=(0.006, 0.002, 8e-4), direction="y")]},
            "has to run on to the scene's boundary",
        ),
        ({"sources": [fdtd.Line(position=(0.006, -0.003, 8e-4), direction="y")]}, "no conductor at its position"),
        ({"sources": [fdtd.LumpedPort(low=(0, 0, 0), high=(0.001, 0, 0), direction="x")]}, "lies in a metal wall"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_is_refused_before_any_run(keys, message):
    with pytest.raises(InputError, match=message):
        fewrun.simulate(patch(**keys))


def test_a_resonance_outside_its_window_is_an_error():
    outputs = {"s11": fdtd.SParameter(), "f": fdtd.ResonantFrequency(of="s11", within=(4e9, 4.5e9))}
    with pytest.raises(RunError, match=r"no dip between 4 GHz and 4\.5 GHz"):
        fewrun.simulate(patch(outputs=outputs))


def test_the_shipped_patch_is_the_reference_one(shared):
    grids = [
        fewrun.load_study(path).model.grid for path in (shared / "studies/microstrip_patch.toml", example_path("patch"))
    ]
    assert all(np.allclose(a.lines, b.lines) for a, b in zip(*(grid.axes for grid in grids), strict=True))


def test_objects_outside_the_box_change_nothing():
    keys = {"cell": 4e-3, "frequencies": [2e9], "box": cube(0.02)}
    keys["outputs"] = {"e": fdtd.FieldMagnitude(position=(0.01, 0, 0)), "heat": fdtd.AbsorbedPower()}
    outside = [
        fdtd.Box(low=(-1, -1, 0.022), high=(1, 1, 0.022), material="metal"),
        fdtd.Sphere(center=(0.05, 0, 0), radius=0.02, material="metal"),
        fdtd.Wire(start=(0, 0.03, -0.01), end=(0, 0.03, 0.01), radius=1e-4),
    ]
    assert solve(**keys, objects=outside) == pytest.approx(solve(**keys), rel=0.01)


def test_a_forecast_needs_no_outputs_of_its_short_trial():
    described = patch(outputs={"s11": fdtd.SParameter(), "f": fdtd.ResonantFrequency(of="s11", within=(4e9, 4.5e9))})
    assert forecast.seconds(Solver(make_mesh(described)), described, threads=1) > 0


def test_wires_whose_ends_share_a_line_each_feel_their_own_length():
    def pair(left, right):
        wires = [
            fdtd.Wire(start=(x, 0, -own / 2), end=(x, 0, own / 2), radius=5e-4)
            for x, own in ((-0.05, left), (0.05, right))
        ]
        source, probe = fdtd.PointSource(position=(0, 0, 0), direction="z"), fdtd.FieldMagnitude(position=(0, 0.04, 0))
        return fdtd.Scene(
            cell=0.01, frequencies=[1e9], box=cube(0.1), objects=wires, sources=[source], outputs={"e": probe}
        )

    found = (
        fewrun.sweep(pair, dict.fromkeys(("left", "right"), (0.129, 0.13, 0.131)), grid_error=False).outputs["e"].value
    )
    each = (found[2, 2] - found[0, 0]) / 2  # with equal lengths, the line follows both
    assert [found[2, 1] - found[0, 1], found[1, 2] - found[1, 0]] == pytest.approx([each] * 2, rel=0.2)
