"""Passive Debye poles for any medium that is made of relaxations.

Such a medium is ε(s) = ε∞ + ∫ dμ(x) / (s + x) for a positive measure μ, with s = jω. That covers Debye and
Cole-Cole terms, conductivity, and mixtures of them in series or in parallel. The P poles that match ε at
P + 1 frequencies are the nodes of a Gauss rule for μ, so their strengths are positive: the fit is passive
by construction, needs no optimiser, and moves smoothly with the medium.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from fewrun.errors import InputError
from fewrun.materials.dispersion import ConstantLoss, Medium, Relaxation, Spectrum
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


def matched(spectrum: Spectrum, band: Band, count: int) -> Medium:
    """The medium with `count` Debye poles that equals `spectrum` at the band's nodes, as far as ε∞ ≥ 1 allows."""
    nodes = band.nodes(count)
    values = spectrum(nodes)
    # Without most of its constant part, a faint loss is not drowned by the traces that match_poles adds.
    constant = max(values.real.min() - 100 * abs(values.imag).min() - 1e-6, 0)
    found = match_poles(nodes, values[None] - constant)
    poles = tuple(Relaxation(*map(float, p)) for p in zip(found.strengths[0], found.times[0], strict=True))
    eps_inf = (values - Medium(0, 0, poles).permittivity(nodes)).real.mean()
    return Medium(max(float(eps_inf), 1.0), float(found.conductivity[0]), poles)


def fewest_poles(with_poles: Callable[[int], Medium], spectrum: Spectrum, band: Band, least: int = 0) -> Medium:
    """The first of `with_poles(least)`, `with_poles(least + 1)`, … that holds `spectrum` within TOLERANCE."""
    best = np.inf
    for count in range(least, MAX_POLES + 1):
        fitted = with_poles(count)
        if (error := fit_error(spectrum, fitted, band)) <= TOLERANCE:
            return fitted
        best = min(best, error)
        if fitted.eps_inf == 1 and count >= least + 3 and error > best:
            break
    if fitted.eps_inf == 1:
        raise InputError(
            f"its eps is too near 1 for so much loss over this band: a passive medium misses it by {best:.0%}; "
            "narrow the band, or give the loss as sigma"
        )
    raise InputError(f"{MAX_POLES} poles fit it only within {best:.0%} over this band; narrow the band")


def fit_error(spectrum: Spectrum, fitted: Medium, band: Band) -> float:
    """The largest relative error of ε′ or of ε″ in `band`."""
    frequencies = np.geomspace(band.low, band.high, 65)
    exact = spectrum(frequencies)
    error = fitted.permittivity(frequencies) - exact
    return float(np.maximum(abs(error.real) / abs(exact.real).clip(1), abs(error.imag) / (1e-9 - exact.imag)).max())


@lru_cache(maxsize=512)
def fit(medium: Medium, band: Band, least: int = 0) -> Medium:
    """`medium`, which has no resonances, with plain Debye poles: `least`, or more if TOLERANCE needs them."""
    if band.low < band.high and not any(r.broadening for r in medium.relaxations):
        return medium
    return fewest_poles(partial(matched, medium.permittivity, band), medium.permittivity, band, least)


@lru_cache(maxsize=64)
def cole_cole_poles(band: Band) -> int:
    """Enough poles for Cole-Cole terms of any time and breadth, so that varying those never changes the number."""
    times = np.geomspace(0.03 / band.high, 30 / band.low, 13) / (2 * np.pi)
    terms = [Relaxation(100, time, breadth) for time in times.tolist() for breadth in (0.03, 0.1, 0.3, 0.6)]
    pairs = [(term,) for term in terms] + [(term, Relaxation(1000, times[-1], 0.2)) for term in terms]
    return _enough_for([partial(_plain_error, Medium(4, 0, pair), band) for pair in pairs])


def _plain_error(medium: Medium, band: Band, count: int) -> float:
    return fit_error(medium.permittivity, matched(medium.permittivity, band, count), band)


def _enough_for(errors: Sequence[Callable[[int], float]]) -> int:
    """The fewest poles that leave each of the errors, given as functions of that number, a little room."""
    return next((n for n in range(MAX_POLES) if all(error(n) <= 0.95 * TOLERANCE for error in errors)), MAX_POLES)


def fit_constant_loss(model: ConstantLoss, band: Band, exact_at: float) -> Medium:
    """Debye poles for a constant loss tangent. Their number depends on the band and on `exact_at`."""
    least = _constant_loss_poles(band, exact_at)
    return fewest_poles(partial(_pinned, model, band, exact_at), model.permittivity, band, least)


@lru_cache(maxsize=64)
def _constant_loss_poles(band: Band, exact_at: float) -> int:
    def error(model: ConstantLoss, count: int) -> float:
        return fit_error(model.permittivity, _pinned(model, band, exact_at, count), band)

    return _enough_for([partial(error, ConstantLoss(1e4, tangent, exact_at)) for tangent in (1e-4, 0.1, 0.3, 1)])


def _pinned(model: ConstantLoss, band: Band, frequency: float, count: int) -> Medium:
    """The match with `count` poles, with its loss scaled and its ε∞ moved to be exact at `frequency`."""
    lossy = replace(matched(model.permittivity, band, count), eps_inf=0.0)
    wanted, found = complex(model.permittivity(frequency)), complex(lossy.permittivity(frequency))
    scale = wanted.imag / found.imag
    poles = tuple(replace(pole, strength=scale * pole.strength) for pole in lossy.relaxations)
    return Medium(max(wanted.real - scale * found.real, 1.0), scale * lossy.conductivity, poles)
