import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import debye

from fewrun.materials.averaging import Blend, average
from fewrun.materials.fitting import Band, match_poles
from fewrun.materials.material import Material
from fewrun.materials.tissues import library


def permittivity(poles, frequency):
    return debye(frequency, poles.eps_inf[0], poles.strengths[0], poles.times[0], poles.conductivity[0])


def test_known_poles_are_found_again():
    nodes, medium = Band(1e8, 1e10).nodes(3), {"eps_inf": 3, "delta_eps": [40, 9, 20], "tau": [1e-9, 2e-10, 2e-11]}
    found = match_poles(nodes, debye(nodes, **medium, sigma=0.3)[None])
    assert found.times[0] == pytest.approx(medium["tau"], rel=2e-3)
    assert found.strengths[0] == pytest.approx(medium["delta_eps"], rel=2e-3)
    assert (found.eps_inf[0], found.conductivity[0]) == pytest.approx((3, 0.3), rel=2e-3)


@given(
    st.lists(st.sampled_from(sorted(library())), min_size=2, max_size=2),
    st.floats(1e-3, 0.999),
    st.booleans(),
    st.floats(0.1, 2),
)
def test_layers_add_in_parallel_and_in_series(names, share, series, decades):
    band = Band(3e9 / 10**decades, 3e9)
    media = [Material().prepared(name, band).medium for name in names]
    shares = np.array([[share, 1 - share]])
    poles = average(media, Blend(shares, shares, np.array([float(series)])), band).poles
    frequencies = np.geomspace(band.low, band.high, 20)
    first, second = (medium.permittivity(frequencies) for medium in media)
    exact = 1 / (share / first + (1 - share) / second) if series else share * first + (1 - share) * second
    assert permittivity(poles, frequencies) == pytest.approx(exact, rel=0.05)
    assert poles.strengths.min(initial=0) >= 0 and poles.times.min(initial=1) > 0
