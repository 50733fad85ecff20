"""Passive Debye poles for any medium that is made of relaxations.

Such a medium is ε(s) = ε∞ + ∫ dμ(x) / (s + x) for a positive measure μ, with s = jω. That covers Debye and
Cole-Cole terms, conductivity, and mixtures of them in series or in parallel. The P poles that match ε at
P + 1 frequencies are the nodes of a Gauss rule for μ, so their strengths are positive: the fit is passive
by construction, needs no optimiser, and moves smoothly with the medium.
"""

from dataclasses import dataclass

import numpy as np

from fewrun.materials.dispersion import Medium, Relaxation
from fewrun.model import Array
from fewrun.units import VACUUM_PERMITTIVITY

MAX_POLES = 10
TOLERANCE = 0.02  # of ε′ and of ε″, each, in the band


@dataclass(frozen=True)
class Band:
    """The frequencies, in Hz, at which materials have to be right. Equal ends mean a single frequency."""

    low: float
    high: float

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    def with_skirts(self) -> "Band":
        """Out to where a pulse that is 20 dB down at the edges is 40 dB down, or an octave at most."""
        extra = (np.sqrt(2) - 1) * (self.high - self.low) / 2
        return Band(max(self.low - extra, self.low / 2), self.high + extra)

    def nodes(self, poles: int) -> Array:
        """Where a fit with that many poles is exact: Chebyshev points in log frequency, evened out in a wide band."""
        if poles == 0:
            return np.array([self.centre])
        wide = self.with_skirts()
        half_span = max(np.log(wide.high / wide.low) / 2, 0.05)
        chebyshev = np.polynomial.chebyshev.chebpts1(poles + 1)
        points = (chebyshev + half_span / 2 * np.linspace(-1, 1, poles + 1) * chebyshev[-1]) / (1 + half_span / 2)
        return np.sqrt(wide.low * wide.high) * np.exp(half_span * points)


@dataclass(frozen=True)
class Poles:
    """Many Debye media with the same number of poles."""

    eps_inf: Array  # (n,)
    conductivity: Array  # (n,) S/m
    strengths: Array  # (n, poles)
    times: Array  # (n, poles) s


def match_poles(frequencies: Array, permittivities: Array) -> Poles:
    """The media with P poles that have `permittivities`, shape (n, P + 1), at the P + 1 `frequencies`."""
    count, unit = len(frequencies) - 1, np.exp(np.log(frequencies).mean())
    omega = frequencies / unit
    if count:  # a trace of every pole keeps a medium with fewer real ones from being singular
        trace = 1 / (1 + 1j * omega / np.sqrt(omega[1:] * omega[:-1])[:, None])
        permittivities = permittivities + (1e-6 * permittivities.real[:, 1:]) @ trace
    real, loss = permittivities.real, -omega * permittivities.imag
    rates = _gauss_nodes(omega**2, real, loss) if count else np.empty((len(real), 0))
    shapes = rates[:, None] ** 2 / (rates[:, None] ** 2 + omega[:, None] ** 2)  # each pole's ε′ per strength
    strengths = np.linalg.solve(np.diff(shapes, axis=1), np.diff(real)[..., None])[..., 0].clip(0)
    eps_inf = (real - (shapes * strengths[:, None]).sum(axis=2)).mean(axis=1)
    static = (loss - ((1 - shapes) * (strengths * rates)[:, None]).sum(axis=2))[:, 0]
    angular = 2 * np.pi * unit
    return Poles(eps_inf.clip(1), static.clip(0) * angular * VACUUM_PERMITTIVITY, strengths, 1 / (rates * angular))


def _gauss_nodes(squares: Array, real: Array, loss: Array) -> Array:
    """Divided differences in ω² of ε′ and ωε″ are the even and odd moments of x·dμ / Π(ωᵢ² + x²)."""
    count = len(squares) - 1
    weights = 1 / (squares - squares[:, None] + np.eye(count + 1)).prod(axis=1)
    powers = weights[:, None] * (-squares[:, None]) ** np.arange(count)
    moments = np.stack([real @ powers, -loss @ powers], axis=2).reshape(len(real), 2 * count)
    if count == 1:
        return moments[:, 1:] / moments[:, :1]
    hankel = np.add.outer(np.arange(count), np.arange(count))
    whiten = np.linalg.inv(np.linalg.cholesky(moments[:, hankel]))
    return np.linalg.eigvalsh(whiten @ moments[:, hankel + 1] @ whiten.transpose(0, 2, 1))


def fit(medium: Medium, band: Band) -> Medium:
    """`medium` with plain Debye poles: the fewest that hold it within TOLERANCE over `band`."""
    if band.low < band.high and not any(r.broadening for r in medium.relaxations):
        return medium
    for count in range(MAX_POLES + 1):
        nodes = band.nodes(count)
        found = match_poles(nodes, medium.permittivity(nodes)[None])
        poles = (Relaxation(*map(float, p)) for p in zip(found.strengths[0], found.times[0], strict=True))
        fitted = Medium(float(found.eps_inf[0]), float(found.conductivity[0]), tuple(poles))
        if fit_error(medium, fitted, band) <= TOLERANCE:
            break
    return fitted


def fit_error(medium: Medium, fitted: Medium, band: Band) -> float:
    """The largest relative error of ε′ or of ε″ in `band`."""
    frequencies = np.geomspace(band.low, band.high, 65)
    exact = medium.permittivity(frequencies)
    error = fitted.permittivity(frequencies) - exact
    return float(np.maximum(abs(error.real) / exact.real, abs(error.imag) / (1e-9 - exact.imag)).max())
