"""The signal that drives every source: a sine under a Gaussian, 20 dB down at the edges of its band."""

from dataclasses import dataclass

import numpy as np

from fewrun.materials.fitting import Band
from fewrun.model import Array

_HALF_LENGTH = 3.3  # in units of `width`: the envelope starts and ends at 2e-5 of its peak


@dataclass(frozen=True)
class Pulse:
    band: Band

    @property
    def width(self) -> float:
        """The envelope is exp(−(t / width)²)."""
        return float(np.sqrt(np.log(10)) / (np.pi * (self.band.high - self.band.low) / 2))

    @property
    def duration(self) -> float:
        return 2 * _HALF_LENGTH * self.width

    def samples(self, time_step: float) -> Array:
        """The signal at each half step, with a peak of 1. It is odd about its middle, so it leaves no charge."""
        count = int(np.ceil(self.duration / time_step))
        peak = self._shape(np.linspace(0, 0.25 / self.band.centre, 2001)).max()
        return self._shape((np.arange(count) - (count - 1) / 2) * time_step) / peak

    def _shape(self, time: Array) -> Array:
        envelope = (np.exp(-((time / self.width) ** 2)) - np.exp(-(_HALF_LENGTH**2))).clip(0)
        return envelope * np.sin(2 * np.pi * self.band.centre * time)


def spectrum(samples: Array, times: Array, frequencies: Array) -> Array:
    """Σ samples · exp(−jωt) along the first axis, which becomes that of the frequencies."""
    return np.einsum("ft,t...->f...", np.exp(-2j * np.pi * np.outer(frequencies, times)), samples)
