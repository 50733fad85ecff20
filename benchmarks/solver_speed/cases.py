"""The cases that every solver runs: a cube of 1 mm cells, absorber included, around a point source."""

from dataclasses import dataclass

ABSORBER = 10  # cells
BAND = (1e9, 3e9)
PROBE = 5  # mm from the source


@dataclass(frozen=True)
class Shell:
    name: str
    radius: float  # mm
    eps_inf: float
    delta_eps: float
    tau: float
    sigma: float


@dataclass(frozen=True)
class Case:
    side: int  # cells
    steps: int
    absorbing: bool = True
    shells: tuple[Shell, ...] = ()

    @property
    def cells(self):
        return self.side**3


@dataclass(frozen=True)
class Timing:
    updates: float  # cells × steps
    stepping: float  # s
    whole: float  # s, the whole command
    memory: float  # peak resident bytes

    @property
    def speed(self):
        return self.updates / self.stepping / 1e6


BODY = (
    Shell("skin", 80, 29.85, 18.08, 43.63e-12, 0.541),
    Shell("fat", 74, 3.998, 1.533, 23.63e-12, 0.0371),
    Shell("muscle", 60, 28.00, 28.93, 18.67e-12, 0.747),
)
CASES = {
    "tissue": Case(200, 600, shells=BODY),
    "absorber": Case(200, 400),
    "vacuum": Case(200, 400, absorbing=False),
    "small": Case(60, 2000),
}
