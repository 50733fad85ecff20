"""A plane wave from air on flat layers, exact by transfer matrices.

The state at any depth is the tangential (E, η₀H). Each layer's matrix is applied without its growing factor
exp(+jkd) and the state is normalised, so nothing overflows in a layer of any thickness and loss.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fewrun.model import Array
from fewrun.units import SPEED_OF_LIGHT

VERSION = 1  # raise it when results change

Polarization = Literal["TE", "TM"]


class _Wave:
    """The plane wave in one medium, at every frequency."""

    def __init__(self, frequencies: Array, permittivity: Array, angle: float, polarization: Polarization) -> None:
        self.permittivity = np.where(permittivity == 0, 1e-30, permittivity)
        index = np.sqrt(self.permittivity - 1 + math.cos(angle) ** 2 + 0j)  # along the normal
        index = np.where(index.imag > 0, -index, index)  # the root that decays
        index = np.where(index == 0, 1e-30, index)
        self.wavenumber = 2 * np.pi * frequencies / SPEED_OF_LIGHT * index
        self.admittance = index if polarization == "TE" else self.permittivity / index

    def advance(self, distance: float) -> Array:
        return np.exp(-1j * self.wavenumber * distance)

    def before(self, state: Array, distance: float) -> Array:
        """The state at `distance` in front of `state`, times `advance(distance)`."""
        odd = -np.expm1(-2j * self.wavenumber * distance) / 2
        return (1 - odd) * state + odd * np.array([state[1] / self.admittance, state[0] * self.admittance])


class Stack:
    """The field in a stack for 1 V/m incident. Every result has one value per frequency."""

    def __init__(
        self,
        frequencies: Array,
        permittivities: Sequence[Array],
        thicknesses: Sequence[float],
        backing: Array | None,
        angle: float = 0.0,
        polarization: Polarization = "TE",
    ) -> None:
        """`backing` is the permittivity of the space behind the layers, or None for a perfect metal."""
        one = np.ones(len(frequencies), complex)
        self._air, *self._waves = (_Wave(frequencies, eps, angle, polarization) for eps in (one, *permittivities))
        self._backing = None if backing is None else _Wave(frequencies, backing, angle, polarization)
        self._depths = np.concatenate([[0.0], np.cumsum(thicknesses)])
        self._cosine = math.cos(angle)
        self._incident, self._normal = (1.0, 0.0) if polarization == "TE" else (self._cosine, math.sin(angle))

        shapes = [np.array([0 * one, one] if self._backing is None else [one, self._backing.admittance])]
        norms = []
        for wave, thickness in zip(reversed(self._waves), reversed(thicknesses), strict=True):
            front = wave.before(shapes[-1], thickness)
            norms.append(abs(front).max(axis=0))
            shapes.append(front / norms[-1])
        amplitude = 2 * self._incident / (shapes[-1][0] + shapes[-1][1] / self._air.admittance)
        self._states = [amplitude * shapes.pop()]  # at each interface
        self._backs = []  # each layer's state at its back, without the advance through it
        for wave, thickness in zip(self._waves, thicknesses, strict=True):
            amplitude = amplitude / norms.pop()
            self._backs.append(amplitude * shapes.pop())
            self._states.append(self._backs[-1] * wave.advance(thickness))
            amplitude = amplitude * wave.advance(thickness)

    @property
    def reflection(self) -> Array:
        """Of the tangential E at the front face: −1 for a metal, in both polarizations."""
        return self._states[0][0] / self._incident - 1

    @property
    def transmission(self) -> Array:
        """The tangential E at the last interface, over the incident one at the front face."""
        return self._states[-1][0] / self._incident

    def field_magnitude(self, depth: float) -> Array:
        """|E| in V/m. A negative depth is in front; one on an interface belongs to the layer behind it."""
        layer = int(np.searchsorted(self._depths, depth + 1e-12 * abs(depth), side="right")) - 1
        if layer < 0:
            wave, state = self._air, self._air.before(self._states[0], -depth)
        elif layer < len(self._waves):
            wave = self._waves[layer]
            state = wave.before(self._backs[layer], self._depths[layer + 1] - depth)
            state = state * wave.advance(depth - self._depths[layer])
        elif self._backing is None:
            return np.zeros(len(self.reflection))
        else:
            wave, state = self._backing, self._states[-1] * self._backing.advance(depth - self._depths[-1])
        return np.hypot(abs(state[0]), self._normal * abs(state[1] / wave.permittivity))

    @property
    def absorbed(self) -> Array:
        """The share of the incident power in each layer and then in the backing, which keeps it if it is lossy."""
        entering = np.array([(electric * magnetic.conj()).real for electric, magnetic in self._states]) / self._cosine
        kept = 0 * entering[-1] if self._backing is None else entering[-1] * (self._backing.permittivity.imag < 0)
        return np.vstack([-np.diff(entering, axis=0), kept]).clip(0)
