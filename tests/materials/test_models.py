import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewrun.errors import InputError
from fewrun.materials import catalogue
from fewrun.materials.dispersion import Medium
from fewrun.materials.fitting import Band
from fewrun.materials.material import Conductor, Material
from fewrun.materials.sheets import sheet_admittance

EPS0, MU0 = 8.8541878188e-12, 1.25663706127e-6
RATIOS = st.sampled_from([1, 1.02, 1.2, 1.5, 1.7, 2, 3, 6, 10, 100, 1000])
BANDS = st.builds(lambda low, ratio: Band(low, low * ratio), st.sampled_from([1e7, 1e9]), RATIOS)
DRUDE, LORENTZ = {"plasma_frequency": 5e9, "damping": 2e8}, {"delta_eps": 2, "frequency": 1.4e9, "damping": 1e8}


def assert_passive(medium):
    assert medium.eps_inf >= 1 and medium.conductivity >= 0
    assert all(pole.strength >= 0 and pole.time > 0 and not pole.broadening for pole in medium.relaxations)
    assert all(term.stiffness >= 0 and term.damping >= 0 and term.inertia > 0 for term in medium.resonances)


def assert_smooth(media, band):
    """Over steps of 1 % in some value."""
    assert len({len(medium.relaxations) for medium in media}) == 1
    values = np.array([medium.permittivity(np.geomspace(band.low, band.high, 9)) for medium in media])
    assert abs(np.diff(np.log([values.real, -values.imag]), 2, axis=1)).max() < 1e-3


def largest_error(found, exact):
    return max(abs(found.real / exact.real - 1).max(), abs(found.imag / exact.imag - 1).max())


@given(BANDS, st.floats(2, 10), st.floats(0, 3), st.floats(-13, -7), st.floats(0.01, 0.6))
def test_cole_cole_fits_are_passive_smooth_and_as_good_as_they_report(band, eps_inf, strength, time, alpha):
    keys = {"eps_inf": eps_inf, "delta_eps": 10**strength, "alpha": alpha}
    material, f = Material(**keys, tau=10**time), np.geomspace(band.low, band.high, 300)
    exact = eps_inf + 10**strength / (1 + (2j * np.pi * f * 10**time) ** (1 - alpha))
    substance = material.prepared("m", band)
    assert_passive(substance.medium)
    assert largest_error(substance.medium.permittivity(f), exact) == pytest.approx(substance.fit_error, abs=3e-4)
    assert substance.fit_error <= 0.02
    assert material.prepared("m", band, exact=True).medium.permittivity(f) == pytest.approx(exact)
    assert_smooth([Material(**keys, tau=10**time * 1.01**n).prepared("m", band).medium for n in range(15)], band)


@given(BANDS, st.sampled_from([(1.03, 1e-5), (1.03, 1e-3), (2.2, 9e-4), (4.4, 0.02), (30, 0.2)]), st.floats(0, 1))
def test_a_loss_tangent_is_exact_where_given_and_constant_over_the_band(band, values, place):
    (eps, tangent), at = values, band.low + round(place, 1) * (band.high - band.low)
    media = [Material(eps=eps, loss_tangent=tangent * 1.01**n, at=at).prepared("m", band).medium for n in range(15)]
    assert_passive(media[0])
    assert_smooth(media, band)
    assert largest_error(media[0].permittivity(at), eps * (1 - 1j * tangent)) < 1e-9
    found = media[0].permittivity(np.geomspace(band.low, band.high, 100))
    assert -found.imag / found.real == pytest.approx(tangent, rel=0.021)


def test_a_tangent_given_below_the_band_lowers_eps_as_causality_demands():
    medium = Material(eps=4.7, loss_tangent=0.02, at="1 MHz").prepared("m", Band(1e9, 1e9)).medium
    assert medium.permittivity(1e9) == pytest.approx(4.7 * np.exp(-0.04 / np.pi * np.log(1e3)) * (1 - 0.02j), rel=1e-4)


@pytest.mark.parametrize("band", [Band(1e9, 1e9), Band(1e9, 2e9)])
def test_resonances_are_kept_exactly(band):
    medium = Material(eps_inf=2, drude=DRUDE, lorentz=[LORENTZ, LORENTZ]).prepared("m", band).medium
    f = np.geomspace(1e8, 1e10, 20)
    assert medium.permittivity(f) == pytest.approx(
        2 - 25e18 / (f**2 - 2e8j * f) + 7.84e18 / (1.96e18 - f**2 + 1e8j * f)
    )


@given(
    st.sampled_from(
        [
            {"eps_inf": 2, "drude": DRUDE, "lorentz": LORENTZ, "sigma": 0.1},
            {"eps": 4.4, "loss_tangent": 0.02, "sigma": 1e-3},
            {"eps_inf": 4, "delta_eps": 50, "tau": 8e-12, "alpha": 0.1, "sigma": 0.7},
        ]
    ),
    st.floats(0.8, 1.2),
    st.floats(0.8, 1.2),
    st.booleans(),
)
def test_scales_are_exact_at_the_centre(keys, eps_scale, sigma_scale, exact):
    band = Band(1e9, 2e9)
    plain = Material(**keys).prepared("m", band, exact).medium.permittivity(1.5e9)
    scaled = Material(**keys, eps_scale=eps_scale, sigma_scale=sigma_scale).prepared("m", band, exact).medium
    assert_passive(scaled)
    assert largest_error(scaled.permittivity(1.5e9), eps_scale * plain.real + 1j * sigma_scale * plain.imag) < 1e-9


def table(folder, frequencies, values):
    columns = np.transpose([frequencies, values.real, -values.imag])
    np.savetxt(path := folder / "table.csv", columns, delimiter=",", header="f (Hz),eps',eps''")
    return Material(table=path)


MEASURED = {  # each with the resonances that it needs
    "saline": (lambda f: 5 + 72 / (1 + 1j * f / 19e9) - 1.5j / (2 * np.pi * f * EPS0), 0),
    "laminate": (lambda f: 3.6 * (1 - 0.004j) * (f / 1e9) ** (-0.008 / np.pi), 0),
    "line": (lambda f: 3 + 2 / (1 + 1j * f / 1e9) + 4.5e18 / (9e18 - f**2 + 3e8j * f), 1),
    "two lines": (lambda f: 2 + 2e18 / (4e18 - f**2 + 2e8j * f) + 9e18 / (16e18 - f**2 + 5e8j * f), 2),
    "plasma": (lambda f: 1 - 16e18 / (f**2 - 5e8j * f), 1),
}


@given(st.sampled_from(sorted(MEASURED)), st.sampled_from([0, 0.005, 0.02]), st.integers(0, 1000))
def test_tables_are_fitted_through_their_noise(tmp_path_factory, name, noise, seed):
    (truth, resonances), f = MEASURED[name], np.linspace(5e8, 8e9, 251)
    factors = 1 + noise * np.random.default_rng(seed).normal(size=(2, len(f)))
    values = truth(f).real * factors[0] + 1j * truth(f).imag * factors[1]
    substance = table(tmp_path_factory.mktemp("table"), f, values).prepared("m", Band(1e9, 6e9))
    assert_passive(substance.medium)
    assert len(substance.medium.resonances) == resonances and len(substance.medium.relaxations) <= 3
    inside = (f >= 1e9) & (f <= 6e9)
    found = substance.medium.permittivity(f[inside])
    assert (abs(found - truth(f[inside])) / abs(found).clip(1)).max() < 0.03
    loss_error = np.sqrt(np.mean((found.imag / values.imag[inside] - 1) ** 2))
    assert 0.95 * loss_error <= substance.fit_error + 1e-6 and substance.fit_error < 0.015 + 1.5 * noise


@pytest.mark.parametrize("name", MEASURED)
def test_a_table_at_one_frequency_is_its_value(tmp_path, name):
    f, truth = np.geomspace(5e8, 8e9, 200), MEASURED[name][0]
    for exact in (False, True):
        medium = table(tmp_path, f, truth(f)).prepared("m", Band(2.45e9, 2.45e9), exact).medium
        assert_passive(medium)
        assert medium.permittivity(2.45e9) == pytest.approx(truth(2.45e9), rel=1e-3)


def test_a_data_sheet_of_three_rows_is_enough(tmp_path):
    f, values = np.array([1e9, 3e9, 1e10]), np.array([4.35, 4.3, 4.2]) * (1 - 1j * np.array([0.018, 0.02, 0.021]))
    medium = table(tmp_path, f, values).prepared("m", Band(1e9, 1e10)).medium
    assert largest_error(medium.permittivity(f), values) < 0.03 and not medium.resonances


def test_a_real_probe_measurement(shared):
    substance = Material(table=shared / "data/probe/keysight_85070/h02v01.csv").prepared("m", Band(2e8, 2e10))
    assert substance.fit_error < 0.02 and len(substance.medium.relaxations) <= 3 and not substance.medium.resonances


def test_tables_that_cannot_serve_are_refused(tmp_path):
    material = table(tmp_path, np.geomspace(1e9, 1e10, 40), np.full(40, 20 - 15j))
    with pytest.raises(InputError, match="covers 1 GHz to 10 GHz, but the model needs 500 MHz to 2 GHz"):
        material.prepared("m", Band(5e8, 2e9))
    with pytest.raises(InputError, match="no passive medium fits"):
        material.prepared("m", Band(1e9, 1e10))


@given(BANDS, st.floats(3, 8), st.floats(-8, -2) | st.just(np.inf))
def test_sheet_networks_are_passive_accurate_and_smooth(band, decade, size):
    s, thickness, curves = 2j * np.pi * np.geomspace(band.low, band.high, 50), 10**size, []
    for sigma in 10**decade * 1.02 ** np.arange(30):
        conductance, branches = sheet_admittance(Conductor(sigma), thickness, band)
        assert conductance > 0 and all(0 <= r < np.inf and 0 < inductance < np.inf for r, inductance in branches)
        curves.append(conductance + 0 * s + sum(1 / (r + s * inductance) for r, inductance in branches))
        exact = np.sqrt(sigma / (s * MU0)) * np.tanh(np.sqrt(s * MU0 * sigma) * min(thickness, 1e3))
        assert abs(curves[-1] / exact - 1).max() < 0.03
    assert abs(np.diff(np.log(curves), 2, axis=0)).max() < 1e-3


def test_the_catalogue_resolves_names_and_conductors():
    materials = {
        "Copper": Material(sigma="5.8e7 S/m", sigma_scale=0.5),
        "ink": Material(sigma="1.5e4 S/cm", thickness="30 um"),
        "film": Material(sheet_resistance="50 ohm"),
        "unused": Material(eps=2),
    }
    used = dict.fromkeys(["Metal", "copper", "COPPER", "ink", "film", "Skin (dry)"], "here")
    substances, numbers = catalogue.prepare(materials, used, Band(1e9, 2e9))
    assert numbers == {"air": 0, "Metal": 1, "copper": 2, "COPPER": 2, "ink": 3, "film": 4, "Skin (dry)": 5}
    air, metal, copper, ink, film, skin = (substance.conductor for substance in substances)
    assert (air, metal, copper, skin) == (None, Conductor(), Conductor(2.9e7), None)
    assert [ink.conductivity, ink.thickness] == pytest.approx([1.5e6, 3e-5])
    assert sheet_admittance(film, film.thickness, Band(1e9, 2e9)) == (pytest.approx(0.02), [])
    assert all(substance.medium == Medium() for substance in substances[:5])
    assert list(catalogue.implied_values(substances)["materials"]) == ["Copper", "ink", "film", "skin_dry"]
    assert [row[3] for row in catalogue.table(substances, 1e9)[1:5:3]] == ["perfect", "50 Ω per square"]
    with pytest.raises(InputError, match=r"there: 'coper' is neither .* did you mean 'Copper'"):
        catalogue.prepare(materials, {"coper": "there"}, Band(1e9, 2e9))
    with pytest.raises(InputError, match="metal is built in"):
        catalogue.prepare({"metal": Material(eps=2)}, {}, Band(1e9, 2e9))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"eps_inf": 4, "delta_eps": [1, 2], "tau": [1e-11, 1e-9], "alpha": 0.1}, "2 delta_eps and 1 alpha"),
        ({"eps": 2, "drude": DRUDE}, "write eps_inf"),
        ({"loss_tangent": 0.01}, "no eps"),
        ({"eps": 2, "at": 1e9}, "loss_tangent"),
        ({"eps": 1, "loss_tangent": 0.2}, "too near 1"),
        ({"eps": 2, "table": "a.csv"}, "keep one"),
        ({"table": "absent.csv"}, "table: absent.csv: no such file"),
        ({"eps": 2, "thickness": 1e-3}, "conducting sheet"),
        ({"thickness": 1e-3}, "does not conduct"),
        ({"sigma": 1e6, "sheet_resistance": 1}, "keep one"),
    ],
)
def test_mistakes(keys, message):
    with pytest.raises(InputError, match=message):
        Material(**keys).prepared("m", Band(1e9, 2e9))
