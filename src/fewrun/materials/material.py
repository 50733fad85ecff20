"""A material as a user describes it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Self

from pydantic import Field, model_validator

from fewrun.errors import InputError, suggest
from fewrun.materials import tissues
from fewrun.materials.dispersion import Medium, Relaxation
from fewrun.materials.fitting import MAX_POLES, TOLERANCE, Band, fit, fit_error
from fewrun.schema import Conductivity, Described, Duration, Number, OneOrMore
from fewrun.units import formatted

AIR, METAL = "air", "metal"

Permittivity = Annotated[Number, Field(ge=1)]
Scale = Annotated[Number, Field(gt=0)]


@dataclass(frozen=True)
class Conductor:
    """Metal: a field enters no more than its skin."""

    conductivity: float = math.inf  # S/m
    thickness: float | None = None  # m, of a sheet; otherwise that of the object


@dataclass(frozen=True)
class Substance:
    """A material made ready for one band."""

    name: str
    medium: Medium  # with plain poles only; vacuum for a conductor
    density: float | None  # kg/m³
    origin: str
    fit_error: float
    conductor: Conductor | None = None


class Material(Described):
    """A permittivity with any Debye poles and a conductivity, or else a library tissue."""

    eps: Permittivity | None = None
    eps_inf: Permittivity | None = None
    delta_eps: Annotated[OneOrMore[Annotated[Number, Field(ge=0)]], Field(max_length=MAX_POLES)] = ()
    tau: OneOrMore[Duration] = ()
    sigma: Conductivity | None = None
    density: Scale | None = None  # kg/m³
    tissue: str | None = None  # by default, the tissue of the material's own name
    eps_scale: Scale = 1.0
    sigma_scale: Scale = 1.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.eps is not None and (self.eps_inf is not None or self.delta_eps):
            raise InputError("has both eps and a Debye model; give eps, or eps_inf with delta_eps and tau")
        if len(self.delta_eps) != len(self.tau):
            raise InputError(f"has {len(self.delta_eps)} delta_eps and {len(self.tau)} tau; give one of each per pole")
        if self.from_library and (self.delta_eps or self.sigma is not None):
            raise InputError("has no eps or eps_inf; add one, or change a library tissue by eps_scale and sigma_scale")
        if self.tissue and not self.from_library:
            raise InputError("has both a tissue and its own permittivity; keep one")
        return self

    @property
    def from_library(self) -> bool:
        return self.eps is None and self.eps_inf is None

    def prepared(self, name: str, band: Band) -> Substance:
        density = self.density
        if self.from_library:
            key = tissues.plain_name(self.tissue or name)
            if key not in tissues.library():
                way_out = suggest(key, tissues.library())
                raise InputError(f"has no eps, and '{self.tissue or name}' is not a library tissue; {way_out}")
            if band.high > tissues.VALID_UP_TO:
                raise InputError(f"the library ends at 100 GHz, below {formatted(band.high, 'Hz')}; give its eps")
            tissue = tissues.library()[key]
            exact, density, origin = (
                tissue.medium,
                self.density or tissue.density,
                f"Gabriel's {tissue.like or key}",
            )
        else:
            poles = tuple(map(Relaxation, self.delta_eps, self.tau))
            exact = Medium(self.eps or self.eps_inf or 1.0, self.sigma or 0.0, poles)
            origin = "as given"
        medium, error = _fitted(exact, band)
        return Substance(name, medium.scaled(self.eps_scale, self.sigma_scale, band.centre), density, origin, error)


@lru_cache(maxsize=512)
def _fitted(exact: Medium, band: Band) -> tuple[Medium, float]:
    medium = fit(exact, band)
    if (error := fit_error(exact, medium, band)) > TOLERANCE:
        raise InputError(f"{MAX_POLES} poles fit it only within {error:.0%} over this band; narrow the band")
    return medium, error
