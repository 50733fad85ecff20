import subprocess
import sys
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewrun import load_study
from fewrun.applications.layered import Layers
from fewrun.errors import InputError
from fewrun.study.examples import example_path

C, EPS0, ETA0 = 299_792_458.0, 8.8541878188e-12, 376.730313412
OUTPUTS = {"r": {"kind": "reflection"}, "t": {"kind": "transmission"}, "a": {"kind": "absorbed"}}
POLARIZATIONS = st.sampled_from(["TE", "TM"])


def solve(*layers, outputs=OUTPUTS, **keys):
    """Each layer is a material's keys, or "metal", and a thickness."""
    materials = {f"m{n}": material for n, (material, _) in enumerate(layers) if material != "metal"}
    listed = [{"material": m if m == "metal" else f"m{n}", "thickness": d} for n, (m, d) in enumerate(layers)]
    model = Layers(**{"frequencies": 1e9} | keys, layers=listed, materials=materials, outputs=outputs)
    return {name: output.value for name, output in model.solve().items()}


def fields(*depths):
    return {f"{n}": {"kind": "field_magnitude", "depth": depth} for n, depth in enumerate(depths)}


def test_the_body_study_equals_a_direct_solution_of_the_boundary_conditions(shared, tmp_path):
    path = shared / "studies/layered.toml"
    model, s = tomllib.loads(path.read_text("utf-8"))["model"], 2j * np.pi * 9e8
    index = [1.0]
    for layer in model["layers"]:
        m = model["materials"][layer["material"]]
        tau, sigma = float(m["tau"].split()[0]) * 1e-12, float(m["sigma"].split()[0])
        index.append(np.sqrt(m["eps_inf"] + m["delta_eps"] / (1 + s * tau) + sigma / (s * EPS0)))
    matrix = np.zeros((12, 12), complex)  # a forward and a backward wave in each of six media
    for n, z in enumerate([0, 2e-3, 17e-3, 42e-3, 57e-3]):
        for medium, sign in ((n, 1), (n + 1, -1)):
            waves = sign * np.exp(np.array([-1, 1]) * s / C * index[medium] * z)
            matrix[2 * n : 2 * n + 2, 2 * medium : 2 * medium + 2] = [waves, waves * [1, -1] * index[medium]]
    matrix[10, 0] = matrix[11, 11] = 1
    expected = abs(np.linalg.solve(matrix, np.eye(12)[10])[10] * np.exp(-s / C * index[-1] * 67e-3))
    assert load_study(path).simulate(tmp_path).outputs["field"].value == pytest.approx(expected, rel=1e-9)


@given(st.floats(1, 80), st.sampled_from([0, 0.01, 2]), st.just(0) | st.floats(1e-3, 1.5), POLARIZATIONS)
def test_fresnel(eps, sigma, angle, polarization):
    complex_eps = eps - 1j * sigma / (2e9 * np.pi * EPS0)
    outside, inside = (
        np.cos(angle) * (complex_eps if polarization == "TM" else 1),
        np.sqrt(complex_eps - np.sin(angle) ** 2),
    )
    reflection = (outside - inside) / (outside + inside) * (-1 if polarization == "TM" else 1)
    found = solve(({"eps": eps, "sigma": sigma}, None), angle=angle, polarization=polarization)
    assert [found["r"], found["t"]] == pytest.approx([reflection, 1 + reflection], abs=1e-9)
    assert found["a"] == pytest.approx(1 - abs(reflection) ** 2 if sigma else 0, abs=1e-9)


def test_at_brewsters_angle_nothing_returns_and_the_field_falls_by_the_index():
    found = solve(({"eps": 4}, None), angle=np.arctan(2), polarization="TM", outputs=OUTPUTS | fields(-0.1, 0, 0.1))
    assert [found[key] for key in "r012"] == pytest.approx([0, 1, 0.5, 0.5], abs=1e-12)


def test_a_quarter_wave_layer_matches():
    found = solve(({"eps": 3}, C / 4e9 / 3**0.5), ({"eps": 9}, None))
    assert [found["r"], found["t"]] == pytest.approx([0, -1j / 3**0.5], abs=1e-12)


def test_a_salisbury_screen_absorbs_all_in_its_sheet_and_nothing_at_twice_the_frequency():
    layers = ({"sheet_resistance": ETA0}, None), ({"eps": 1}, C / 4e9), ("metal", None)
    outputs = {f"a{n}": {"kind": "absorbed", "layer": n} for n in (1, 2, 3)} | OUTPUTS | fields(C / 8e9, 1)
    found = solve(*layers, frequencies=[1e9, 2e9], outputs=outputs)
    expected = {"r": [0, -1], "t": [0, 0], "a1": [1, 0], "a2": [0, 0], "a3": [0, 0], "0": [0.5**0.5, 2], "1": [0, 0]}
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, abs=1e-6), name


@given(
    st.lists(st.tuples(st.floats(1, 60), st.floats(1e-3, 1), st.floats(1e-4, 0.02)), min_size=1, max_size=4),
    st.floats(1e-3, 1.4),
    POLARIZATIONS,
)
def test_power_is_conserved_and_is_the_integral_of_the_heat(slabs, angle, polarization):
    nodes, weights = np.polynomial.legendre.leggauss(24)
    _, sigma, thickness = slabs[-1]
    depths = sum(d for *_, d in slabs[:-1]) + thickness * (nodes + 1) / 2
    outputs = OUTPUTS | fields(*depths) | {"last": {"kind": "absorbed", "layer": len(slabs)}}
    layers = [({"eps": eps, "sigma": conductivity}, d) for eps, conductivity, d in slabs]
    found = solve(*layers, angle=angle, polarization=polarization, outputs=outputs)
    assert abs(found["r"]) ** 2 + abs(found["t"]) ** 2 + found["a"] == pytest.approx(1)
    heat = sigma * thickness / 2 * sum(weight * found[f"{n}"] ** 2 for n, weight in enumerate(weights))
    assert found["last"] == pytest.approx(heat * ETA0 / np.cos(angle))


@pytest.mark.parametrize("material", [{"tissue": "muscle"}, {"sigma": 5.8e7}])
def test_a_very_thick_layer_is_a_half_space(material):
    outputs = OUTPUTS | fields(1e-6, 500)
    thick = solve((material, 1000), ({"eps": 2}, 1), outputs=outputs)
    assert thick == pytest.approx(solve((material, None), outputs=outputs) | {"t": 0}, rel=1e-9)


@pytest.mark.parametrize(
    ("layers", "keys", "message"),
    [
        ([({"eps": 2}, None), ({"eps": 3}, None)], {}, "layers.1: has no thickness"),
        ([({"sheet_resistance": 50}, 1)], {}, "brings its own thickness"),
        ([({"eps": 2}, 1)], {"angle": "90 deg"}, "under 90 deg"),
        ([({"eps": 2}, 1)], {"frequencies": []}, "no band or frequencies"),
        ([({"eps": 2}, 1)], {"band": [2e9, 3e9]}, "outside the band"),
        ([({"eps": 2}, 1)], {"outputs": {"a": {"kind": "absorbed", "layer": 2}}}, "no layer 2"),
    ],
)
def test_mistakes(layers, keys, message):
    with pytest.raises(InputError, match=message):
        solve(*layers, **keys)


def test_an_edited_table_changes_the_fingerprint_and_the_spectrum(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[model]\nkind = "layered"\nband = ["1 GHz", "2 GHz"]\nlayers = [{ material = "m" }]\n'
        'materials.m.table = "m.csv"\noutputs.r.kind = "reflection"\n'
    )
    fingerprints = set()
    for eps, reflection in ((4, -1 / 3), (16, -0.6)):
        (tmp_path / "m.csv").write_text(f"f (GHz),eps',eps''\n1,{eps},0\n2,{eps},0\n")
        study = load_study(tmp_path / "study.toml")
        fingerprints.add(study.model.fingerprint)
        assert study.simulate().outputs["r"].value == pytest.approx([reflection] * 201)
    assert len(fingerprints) == 2


def test_the_example_needs_no_numba(tmp_path):
    code = "import sys, fewrun; r = fewrun.load_study(sys.argv[1]).simulate(); print('numba' in sys.modules)"
    (study := tmp_path / "study.toml").write_bytes(example_path("layered").read_bytes())
    assert subprocess.run([sys.executable, "-c", code, study], capture_output=True, text=True).stdout == "False\n"
