"""Permittivity against frequency. Time goes as exp(+jωt), so loss is a negative imaginary part."""

from dataclasses import dataclass, replace

import numpy as np

from fewrun.errors import InputError
from fewrun.model import Array
from fewrun.units import VACUUM_PERMITTIVITY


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
        terms += [1 / (r.stiffness + s * (r.damping + s * r.inertia)) for r in self.resonances]
        return np.asarray(self.eps_inf + self.conductivity / (s * VACUUM_PERMITTIVITY) + sum(terms))

    def scaled(self, eps_scale: float, sigma_scale: float, frequency: float) -> "Medium":
        """The medium whose ε′ and effective conductivity at `frequency` are so many times this one's.

        A pole adds to both, so it takes a scale between the two, nearer to that of the one which it
        dominates; ε∞ and the static conductivity make up the rest.
        """
        if eps_scale == sigma_scale == 1:
            return self
        whole = complex(self.permittivity(frequency))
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
        )
