"""Permittivity against frequency. Time goes as exp(+jωt), so loss is a negative imaginary part."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from fewrun.errors import InputError
from fewrun.model import Array
from fewrun.units import VACUUM_PERMITTIVITY

Spectrum = Callable[[Array], Array]  # complex relative permittivity at frequencies in Hz


@dataclass(frozen=True)
class Relaxation:
    """The term strength / (1 + (jω·time)^(1 − broadening)): Debye's without broadening, else Cole-Cole."""

    strength: float
    time: float  # s
    broadening: float = 0.0


@dataclass(frozen=True)
class Resonance:
    """The term 1 / (stiffness + damping·jω + inertia·(jω)²): Lorentz's, or without stiffness Drude's."""

    stiffness: float
    damping: float  # s
    inertia: float  # s²

    @classmethod
    def of(cls, weight: float, frequency: float, width: float) -> "Resonance":
        """The term weight / (frequency² − f² + j·f·width), all in Hz."""
        return cls(frequency**2 / weight, width / (2 * np.pi * weight), 1 / (4 * np.pi**2 * weight))

    def permittivity(self, frequency: Array | float) -> Array:
        s = 2j * np.pi * np.asarray(frequency, float)
        return 1 / (self.stiffness + s * (self.damping + s * self.inertia))

    def scaled(self, eps_scale: float, sigma_scale: float, frequency: float) -> "Resonance":
        """Resonant at the same frequency, with its real and imaginary parts at `frequency` scaled apart."""
        term = complex(self.permittivity(frequency))
        common = abs(term / complex(eps_scale * term.real, sigma_scale * term.imag)) ** 2
        reactive = common * eps_scale
        return Resonance(reactive * self.stiffness, common * sigma_scale * self.damping, reactive * self.inertia)


@dataclass(frozen=True)
class Medium:
    eps_inf: float = 1.0
    conductivity: float = 0.0  # S/m
    relaxations: tuple[Relaxation, ...] = ()
    resonances: tuple[Resonance, ...] = ()

    def permittivity(self, frequency: Array | float) -> Array:
        """Complex and relative, with the conductivity's share, at frequencies in Hz."""
        s = 2j * np.pi * np.asarray(frequency, float)
        terms = [r.strength / (1 + (s * r.time) ** (1 - r.broadening)) for r in self.relaxations]
        terms += [r.permittivity(frequency) for r in self.resonances]
        return np.asarray(self.eps_inf + self.conductivity / (s * VACUUM_PERMITTIVITY) + sum(terms))

    def scaled(self, eps_scale: float, sigma_scale: float, frequency: float) -> "Medium":
        """The medium whose ε′ and effective conductivity at `frequency` are so many times this one's.

        A pole adds to both, so it takes a scale between the two, nearer to that of the one which it
        dominates; ε∞ and the static conductivity make up the rest. Each resonance takes both scales by itself.
        """
        if eps_scale == sigma_scale == 1:
            return self
        whole = complex(replace(self, resonances=()).permittivity(frequency))
        poles = complex(Medium(0, 0, self.relaxations).permittivity(frequency))
        free_real = (self.eps_inf - 1) / whole.real + 1e-12
        free_loss = 1 - poles.imag / whole.imag if whole.imag else 1.0
        scale = (eps_scale * free_loss + sigma_scale * free_real) / (free_loss + free_real)
        eps_inf = eps_scale * whole.real - scale * poles.real
        loss = scale * poles.imag - sigma_scale * whole.imag
        if eps_inf < 1 - 1e-9 or loss < 1e-9 * whole.imag:
            raise InputError(
                f"no passive medium has eps_scale {eps_scale:.3g} with sigma_scale {sigma_scale:.3g} "
                "over this band; bring them nearer to 1"
            )
        return Medium(
            max(eps_inf, 1.0),
            max(loss, 0.0) * 2 * np.pi * frequency * VACUUM_PERMITTIVITY,
            tuple(replace(r, strength=scale * r.strength) for r in self.relaxations),
            tuple(r.scaled(eps_scale, sigma_scale, frequency) for r in self.resonances),
        )


@dataclass(frozen=True)
class Unfitted(Medium):
    """Any permittivity, for solvers that work one frequency at a time. Only its methods have a meaning."""

    spectrum: Spectrum = field(kw_only=True)

    def permittivity(self, frequency: Array | float) -> Array:
        return np.asarray(self.spectrum(np.asarray(frequency, float)))

    def scaled(self, eps_scale: float, sigma_scale: float, frequency: float) -> "Unfitted":
        """With no poles to keep, the scales hold at every frequency."""

        def spectrum(frequencies: Array) -> Array:
            values = self.spectrum(frequencies)
            return eps_scale * values.real + 1j * sigma_scale * values.imag

        return Unfitted(spectrum=spectrum)


@dataclass(frozen=True)
class ConstantLoss:
    """The power law |ε|·(jf / frequency)^(−2δ/π): causal, with one loss angle δ at all frequencies."""

    eps: float  # ε′ at `frequency`
    tangent: float
    frequency: float  # Hz

    def permittivity(self, frequency: Array | float) -> Array:
        fall = (np.asarray(frequency, float) / self.frequency) ** (-2 / np.pi * np.arctan(self.tangent))
        return np.asarray(self.eps * (1 - 1j * self.tangent) * fall)

    def scaled(self, eps_scale: float, sigma_scale: float, frequency: float) -> "ConstantLoss":
        eps = eps_scale * float(self.permittivity(frequency).real)
        return ConstantLoss(eps, self.tangent * sigma_scale / eps_scale, frequency)
