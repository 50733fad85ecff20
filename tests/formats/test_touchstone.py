import numpy as np
import pytest
import skrf

from fewrun.formats.touchstone import as_touchstone, suffix
from fewrun.model import Network


@pytest.mark.parametrize("ports", [1, 2, 3, 5])
@pytest.mark.parametrize(("by_port", "by_frequency"), [(0, 0), (25, 0), (25, 100)])
def test_scikit_rf_reads_the_same_network(tmp_path, ports, by_port, by_frequency):
    rng = np.random.default_rng(ports)
    s = rng.normal(size=(3, ports, ports)) + 1j * rng.normal(size=(3, ports, ports))
    impedances = 75.0 + by_port * np.arange(ports) + by_frequency * np.arange(3)[:, None]
    network = Network(np.array([2e9, 1e9, 3.000000001e9]), s, impedances)
    path = tmp_path / f"network{suffix(network)}"
    path.write_text(as_touchstone(network))
    (found := skrf.Network()).read_touchstone(path)
    assert found.f.tolist() == [1e9, 2e9, 3.000000001e9]
    assert found.s == pytest.approx(s[[1, 0, 2]], rel=1e-10)
    assert found.z0 == pytest.approx(impedances[[1, 0, 2]])
