"""Answers that owe nothing to FDTD. Time goes as exp(+jωt), and lengths are in metres."""

import numpy as np
from scipy import special

LIGHT, IMPEDANCE = 299792458.0, 376.730313412


def permittivity(eps, sigma, frequency):
    return eps - 1j * sigma * IMPEDANCE * LIGHT / (2 * np.pi * frequency)


def _riccati(orders, x):
    """Rows: the function and its slope. Columns: the regular and the outgoing wave."""
    j, y = (np.array([f(orders, x), f(orders, x, True)]) for f in (special.spherical_jn, special.spherical_yn))
    waves = np.stack([j, j - 1j * y], axis=1)
    return np.moveaxis([x * waves[0], waves[0] + x * waves[1]], -1, 0)


def mie(radii, permittivities, frequency):
    """Concentric spheres, innermost first, in 1 V/m: absorbed power, |E| at the centre, and the backscatter in m²."""
    k, indices = 2 * np.pi * frequency / LIGHT, np.sqrt(np.r_[permittivities, 1 + 0j])
    orders = np.arange(1, int(k * radii[-1]) + 9)
    scattered = []
    for electric in (False, True):
        amplitudes = np.tile([1, 0j], (len(orders), 1))[..., None]
        for radius, inner, outer in zip(radii, indices[:-1], indices[1:], strict=True):
            inside, outside = (
                _riccati(orders, k * n * radius) / ([[1], [n]] if electric else [[n], [1]]) for n in (inner, outer)
            )
            amplitudes = np.linalg.solve(outside, inside @ amplitudes)
        scattered.append(-amplitudes[:, 1, 0] / amplitudes[:, 0, 0])
    (b, a), weights = scattered, 2 * orders + 1
    absorbed = 2 * np.pi / k**2 * weights @ ((a + b).real - abs(a) ** 2 - abs(b) ** 2)
    back = np.pi / k**2 * abs((weights * (-1.0) ** orders) @ (a - b)) ** 2
    return absorbed / (2 * IMPEDANCE), 1 / abs(amplitudes[0, 0, 0]), back


def slab(eps, thickness, frequencies):
    """Reflection at the front face, and transmission from it to the back face, at normal incidence."""
    index = np.sqrt(eps + 0j)
    index = np.where(index.imag > 0, -index, index)
    face, crossing = (1 - index) / (1 + index), np.exp(-2j * np.pi * frequencies / LIGHT * index * thickness)
    echoes = 1 - (face * crossing) ** 2
    return face * (1 - crossing**2) / echoes, (1 - face**2) * crossing / echoes


def dipole(length, radius, gap, frequency, segments=120):
    """Impedance and broadside directivity of a thin tube with a uniform field in its gap, by Hallén's equation."""
    k, step = 2 * np.pi * frequency / LIGHT, length / segments
    nodes = np.linspace(-length / 2, length / 2, segments + 1)
    fine = (np.arange(-40, 40) + 0.5) / 40  # across one triangle of current
    chords = 2 * radius * np.sin((np.arange(24) + 0.5) * np.pi / 48)
    distances = np.hypot(step * (np.arange(segments + 1)[:, None, None] - fine[:, None]), chords)
    kernel = (np.exp(-1j * k * distances) / distances).mean(axis=2) @ (1 - abs(fine)) * step / 40 / (4 * np.pi)
    matrix = kernel[abs(np.arange(segments + 1)[:, None] - np.arange(1, segments))]
    drive = -0.5j / IMPEDANCE * np.sin(k * abs(nodes[:, None] - gap / 2 * fine)).mean(axis=1)
    currents = np.linalg.solve(np.c_[matrix, np.cos(k * nodes), np.sin(k * nodes)], drive)[:-2]
    feed = np.interp(gap / 2 * fine, nodes[1:-1], currents).mean()
    intensity = IMPEDANCE * abs(k * currents.sum() * step) ** 2 / (32 * np.pi**2)
    return 1 / feed, 4 * np.pi * intensity / (feed.real / 2)


def microstrip(width, height, eps):
    """Static impedance and effective permittivity of a strip without thickness (Hammerstad and Jensen 1980)."""
    u = width / height
    a = 1 + np.log((u**4 + (u / 52) ** 2) / (u**4 + 0.432)) / 49 + np.log(1 + (u / 18.1) ** 3) / 18.7
    effective = (eps + 1) / 2 + (eps - 1) / 2 * (1 + 10 / u) ** (-a * 0.564 * ((eps - 0.9) / (eps + 3)) ** 0.053)
    shape = 6 + (2 * np.pi - 6) * np.exp(-((30.666 / u) ** 0.7528))
    return IMPEDANCE / (2 * np.pi) * np.log(shape / u + np.sqrt(1 + 4 / u**2)) / np.sqrt(effective), effective
