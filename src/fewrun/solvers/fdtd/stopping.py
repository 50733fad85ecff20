"""When a run has gone on long enough.

Stopping at the first step that passes a test would make each output a staircase in the inputs, and a
surrogate would take the steps for signal. So a run fades out instead. Once the outputs near convergence,
a gate opens smoothly, and the weight of all further signal falls at a rate set by the gate. The run ends
when the weight is zero. Every output is then a smooth function of the inputs, whatever the last step is.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from fewrun.errors import RunError
from fewrun.model import Array

FIELD_DECAY = 1e-4  # of the peak energy: above it, a wave may still be on its way to a probe
_GATE = 4.0  # the gate starts to open this many times above a limit, and is wide open at it
_FADE_SHARE = 0.15  # of the time so far: a slow fade keeps a ringing mode out of other frequencies
_LONGEST = 1000  # times the pulse and its way through the grid


def _smoothstep(x: float) -> float:
    x = min(max(x, 0.0), 1.0)
    return x * x * (3 - 2 * x)


class Fade:
    """Counts in checks, which are equally far apart."""

    def __init__(self, tolerance: float, window: int, driven: int, expected: int) -> None:
        """`window` spans a period or two, `driven` the pulse and `expected` its way through the grid too."""
        self._tolerance, self._driven, self._expected = tolerance, driven, expected
        self._taper = np.hanning(window + 2)[1:-1]
        self._recent: deque[Sequence[Array]] = deque(maxlen=window)
        self._energies: list[float] = []
        self._peak, self._left = 0.0, 1.0
        self._before = 1.0
        self.excess = math.inf  # how many times over its limit the slowest measure is

    @property
    def finished(self) -> bool:
        return self._left <= 0

    def weights(self, steps: int) -> Array:
        """For the signal of each step up to the next check."""
        left = np.linspace(self._before, self._left, steps).clip(0, 1)
        return left * left * (3 - 2 * left)

    def observe(self, increments: Sequence[Array], totals: Sequence[Array], energy: float) -> None:
        """Take what each output gained since the last check, unweighted, and the energy in the grid."""
        self._recent.append(increments)
        self._energies.append(energy)
        self._peak, self._before = max(self._peak, energy), self._left
        checks, window = len(self._energies), len(self._taper)
        self._check_growth()
        if checks < max(self._driven, window):
            return
        self.excess = self._level(checks) / FIELD_DECAY
        for number, total in enumerate(totals):
            gained = sum(weight * past[number] for weight, past in zip(self._taper, self._recent, strict=True))
            size = np.linalg.norm(total, axis=1)
            # What has died away by some ten nepers in the time so far has a tenth of that time to go.
            to_come = np.linalg.norm(gained, axis=1) * 2 * max(1, checks / window / 10)
            self.excess = max(self.excess, (to_come / (size + 0.01 * size.max() + 1e-300)).max() / self._tolerance)
        gate = _smoothstep(1 - math.log(self.excess + 1e-300) / math.log(_GATE))
        self._left -= gate / max(window, _FADE_SHARE * checks)
        self._check_decay()

    def _level(self, checks: int) -> float:
        window = len(self._taper)
        return float(np.average(self._energies[checks - window : checks], weights=self._taper)) / (self._peak or 1)

    def _check_growth(self) -> None:
        energies = self._energies
        if not math.isfinite(energies[-1]) or energies[-1] > 1e3 * max(energies[: self._driven]) > 0:
            raise RunError("the fields grow without bound after the pulse; move objects away from the absorber")

    def _check_decay(self) -> None:
        checks = len(self._energies)
        if checks < 20 * self._expected or checks % self._expected:
            return
        now, half = self._level(checks), self._level(checks // 2)
        needed = math.log(max(now / FIELD_DECAY, 1)) * checks / 2
        if checks >= _LONGEST * self._expected or needed > _LONGEST * self._expected * max(math.log(half / now), 0):
            raise RunError(
                f"the fields do not die away: {now:.2g} of their peak energy is left after {checks // self._expected} "
                "times the usual length of a run, as in a cavity without loss; add loss or an absorbing wall, "
                "or fix model.steps"
            )
