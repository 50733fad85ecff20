import numpy as np
import pytest
from scenes import EPS0, FACES, FAT, LIGHT, MUSCLE, cube, debye, dipole_field, history, scene, solve
from scipy import optimize

TWO_POLES = {"eps_inf": 4.0, "delta_eps": [10.0, 6.0], "tau": [300e-12, 40e-12], "sigma": 0.05}
THREE_POLES = {"eps_inf": 3.0, "delta_eps": [5.0, 3.0, 4.0], "tau": [500e-12, 100e-12, 20e-12]}


def filled(medium):
    return {"materials": {"m": medium}, "objects": [{"kind": "box", **cube(9), "material": "m"}]} if medium else {}


def field_at(point, **keys):
    """Shape (frequencies, 3)."""
    outputs = {axis: {"kind": "field", "position": point, "component": axis} for axis in "xyz"}
    return np.column_stack(list(solve(outputs=outputs, **keys).values()))


@pytest.mark.parametrize(
    ("medium", "cell"), [({}, 6e-3), (MUSCLE, 1e-3), (TWO_POLES, 2e-3), (THREE_POLES, 2e-3)], ids=str
)
def test_short_dipole_in_magnitude_and_phase(medium, cell):
    point, frequencies = np.array([14, 9, 11]) * cell, [0.6e9, 1e9, 1.4e9]
    found = field_at(
        point, cell=cell, box=cube(22 * cell), frequencies=frequencies, band=[0.5e9, 1.5e9], **filled(medium)
    )
    for frequency, field in zip(frequencies, found, strict=True):
        exact = dipole_field(point, frequency, debye(frequency, **medium))
        assert np.linalg.norm(field - exact) < 0.012 * np.linalg.norm(exact)


def test_field_energy_is_the_integral_of_the_exact_pulse():
    point, band = np.array([0.06, 0.03, 0.04]), [0.5e9, 1.5e9]
    found = solve(cell=4e-3, box=cube(0.08), band=band, outputs={"w": {"kind": "field_energy", "position": point}})
    times = np.arange(-4096, 4096) * 1e-11
    current = np.exp(-((times * np.pi * 0.5e9) ** 2) / np.log(10)) * np.sin(2 * np.pi * 1e9 * times)
    amplitudes = np.fft.rfft(current / current.max())[1:400] * 1e-11
    frequencies = np.fft.rfftfreq(len(times), 1e-11)[1:400]
    gains = [np.linalg.norm(dipole_field(point, frequency)) for frequency in frequencies]
    assert found["w"] == pytest.approx(2 * np.sum(abs(amplitudes * gains) ** 2) * frequencies[0], rel=0.01)


@pytest.mark.parametrize("medium", [{}, FAT], ids=["vacuum", "debye"])
def test_error_falls_as_the_square_of_the_cell(medium):
    point, cells = np.array([0.032, 0.016, 0.024]), np.array([8e-3, 4e-3, 2e-3])
    exact = dipole_field(point, 2e9, debye(2e9, **medium))
    keys = {"box": cube(0.048), "frequencies": [2e9], "band": [1e9, 3e9], **filled(medium)}
    errors = [np.linalg.norm(field_at(point, cell=cell, **keys)[0] - exact) for cell in cells]
    assert np.polyfit(np.log(cells), np.log(errors), 1)[0] == pytest.approx(2, abs=0.15)


def resonances(described, count, steps=16384):
    fields, interval = history(described, [[0.031, 0.023, 0.017]], steps)
    steps = len(fields)
    signal = fields[:, 0] * np.hanning(steps)[:, None]
    power = (abs(np.fft.rfft(signal, 16 * steps, axis=0)) ** 2).sum(axis=1)
    peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] > power[2:]) & (power[1:-1] > 3e-3 * power.max()))
    return np.fft.rfftfreq(16 * steps, interval)[peaks[:count] + 1]


def cavity(cell=2e-3, **keys):
    size = [0.1, 0.08, 0.06]
    source = {"kind": "point", "position": [0.037, 0.029, 0.013], "direction": "z"}
    keys = {"boundaries": dict.fromkeys(FACES, "metal"), "sources": [source], "band": [1e9, 5e9]} | keys
    return scene(cell=cell, box={"low": [0, 0, 0], "high": size}, **keys), np.array(size)


def test_cavity_frequencies():
    described, size = cavity()
    exact = [LIGHT / 2 * np.linalg.norm(mode / size) for mode in np.array([[1, 1, 0], [1, 1, 1], [2, 1, 0]])]
    assert resonances(described, 3) == pytest.approx(exact, rel=5e-4)


@pytest.mark.parametrize("face", FACES)
def test_a_magnetic_wall_makes_a_quarter_wave_cavity(face):
    described, size = cavity(4e-3, boundaries=dict.fromkeys(FACES, "metal") | {face: "magnetic"})
    mode = np.array([1.0, 1.0, 0.0])
    mode["xyz".index(face[0])] = 0.5
    assert resonances(described, 1) == pytest.approx([LIGHT / 2 * np.linalg.norm(mode / size)], rel=1e-3)


@pytest.mark.parametrize("depth", [0.04, 0.0411])
def test_partly_filled_cavity_wherever_the_interface_lies(depth):
    slab = {"kind": "box", "low": [-1, -1, -1], "high": [depth, 1, 1], "material": "m"}
    described, size = cavity(materials={"m": {"eps": 4}}, objects=[slab], band=[0.5e9, 3e9])

    def mismatch(frequency):
        inner, outer = np.sqrt(np.array([4, 1 + 0j]) * (2 * np.pi * frequency / LIGHT) ** 2 - (np.pi / size[1]) ** 2)
        return (inner / np.tan(inner * depth) + outer / np.tan(outer * (size[0] - depth))).real

    assert resonances(described, 1) == pytest.approx([optimize.brentq(mismatch, 1.2e9, 1.9e9)], rel=1e-3)


@pytest.mark.parametrize(("wall", "sign"), [("metal", 1), ("magnetic", -1)])
@pytest.mark.parametrize("end", [-1, 1])
def test_a_wall_acts_as_an_image(wall, sign, end):
    point, face = np.array([0.05, 0.02, -0.01 * end]), "z_high" if end > 0 else "z_low"
    box = {"low": [-0.06, -0.06, -0.04], "high": [0.06, 0.06, 0.04]}
    found = field_at(point, cell=2.5e-3, box=box, frequencies=[2e9], boundaries={face: wall})[0]
    exact = dipole_field(point, 2e9) + sign * dipole_field(point - [0, 0, 0.08 * end], 2e9)
    assert np.linalg.norm(found - exact) < 0.01 * np.linalg.norm(exact)


def test_a_single_frequency_needs_no_pole_and_gives_the_same_field():
    eps = debye(9e8, **MUSCLE)
    plain = {"eps": eps.real, "sigma": -eps.imag * 2 * np.pi * 9e8 * EPS0}
    keys = {"cell": 3e-3, "box": cube(0.045), "frequencies": [9e8]}
    fields = [
        field_at([0.03, 0.01, 0.02], **keys, **more)
        for more in (filled(MUSCLE), filled(plain), filled(MUSCLE) | {"band": [4e8, 12e8]})
    ]
    assert fields[0] == pytest.approx(fields[1], rel=1e-5)
    assert fields[0] == pytest.approx(fields[2], rel=2e-3)
