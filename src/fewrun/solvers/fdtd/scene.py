"""Everything that a user says about one FDTD simulation."""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fewrun.errors import InputError, at, suggest
from fewrun.geometry.phantom import Phantom
from fewrun.geometry.shapes import Box, Cylinder, Ellipsoid, Region, Sphere
from fewrun.materials.fitting import Band
from fewrun.materials.material import AIR, Material, Substance
from fewrun.materials.tissues import library, plain_name
from fewrun.model import Array
from fewrun.schema import Count, Described, Distances, Frequency, Number, OneOrMore, Size
from fewrun.solvers.fdtd.grid import Wall
from fewrun.solvers.fdtd.probes import FieldEnergy, OutputRequest
from fewrun.solvers.fdtd.sources import Source
from fewrun.units import formatted

SceneObject = Annotated[Box | Sphere | Ellipsoid | Cylinder | Phantom, Field(discriminator="kind")]
BAND_POINTS = 201
MAX_MATERIALS = 1000


class Boundaries(Described):
    x_low: Wall = "absorber"
    x_high: Wall = "absorber"
    y_low: Wall = "absorber"
    y_high: Wall = "absorber"
    z_low: Wall = "absorber"
    z_high: Wall = "absorber"

    def along(self, axis: int) -> tuple[Wall, Wall]:
        return getattr(self, f"{'xyz'[axis]}_low"), getattr(self, f"{'xyz'[axis]}_high")


class Scene(Described):
    kind: Literal["fdtd"] = "fdtd"
    cell: Size | None = None
    band: tuple[Frequency, Frequency] | None = None
    frequencies: Annotated[OneOrMore[Frequency], Field(max_length=10_000)] = ()
    box: Region | None = None
    margin: Distances | None = None
    boundaries: Boundaries = Field(default_factory=lambda: Boundaries())
    absorber_cells: Annotated[Count, Field(ge=4, le=100)] = 10
    steps: Annotated[Count, Field(le=100_000_000)] | None = None
    tolerance: Annotated[Number, Field(ge=1e-6, le=0.1)] = 3e-4
    materials: dict[str, Material] = {}
    objects: Annotated[tuple[SceneObject, ...], Field(max_length=100_000)] = ()
    sources: Annotated[tuple[Source, ...], Field(min_length=1, max_length=10_000)]
    outputs: Annotated[dict[str, OutputRequest], Field(min_length=1, max_length=10_000)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.band is None and not self.frequencies:
            raise InputError('has no band or frequencies; add one, such as band = ["300 MHz", "900 MHz"]')
        if self.band is not None:
            low, high = (formatted(edge, "Hz") for edge in self.band)
            if self.band[1] < 1.001 * self.band[0]:
                raise InputError(f"band: {low} to {high} is empty; give its low and then its high edge")
            for frequency in self.frequencies:
                if not self.band[0] <= frequency <= self.band[1]:
                    raise InputError(
                        f"frequencies: {formatted(frequency, 'Hz')} is outside the band, {low} to {high}; widen it"
                    )
        _ = self.substances
        return self

    @property
    def output_frequencies(self) -> Array:
        return (
            np.array(self.frequencies)
            if self.frequencies
            else np.linspace(self.pulse_band.low, self.pulse_band.high, BAND_POINTS)
        )

    @property
    def pulse_band(self) -> Band:
        """The `band`, or else one around the frequencies that is wide enough for a short pulse."""
        if self.band is not None:
            return Band(*self.band)
        low, high = min(self.frequencies), max(self.frequencies)
        return Band(min(low, (low + high) / 4), max(high, 3 * (low + high) / 4))

    @property
    def material_band(self) -> Band:
        """Where the outputs need the materials to be right. At a single frequency that takes no pole."""
        if self.band is not None or any(isinstance(output, FieldEnergy) for output in self.outputs.values()):
            return self.pulse_band
        return Band(min(self.frequencies), max(self.frequencies))

    @cached_property
    def material_names(self) -> dict[str, str]:
        """For each name that an object uses, the material meant: the study's own, or else the library's."""
        known = {name: name for name in (AIR, *library())}
        own: dict[str, str] = {}
        for name in self.materials:
            if plain_name(name) == AIR:
                raise InputError(f"materials.{name}: air is built in; choose another name")
            if own.setdefault(plain_name(name), name) != name:
                raise InputError(f"materials: '{name}' and '{own[plain_name(name)]}' are one name; change one")
        known |= own
        names = {AIR: AIR}
        for number, shape in enumerate(self.objects, 1):
            for name in shape.materials:
                if plain_name(name) not in known:
                    place = f"{shape.labels}" if isinstance(shape, Phantom) else f"objects.{number}.material"
                    raise InputError(
                        f"{place}: '{name}' is neither in [model.materials] nor a library tissue; "
                        + suggest(plain_name(name), known.values())
                    )
                names[name] = known[plain_name(name)]
        if len(names) > MAX_MATERIALS:
            raise InputError(f"{len(names)} materials is over the limit of {MAX_MATERIALS}; merge some")
        return names

    @cached_property
    def substances(self) -> tuple[Substance, ...]:
        """The materials in use, air first."""
        materials, prepared = {AIR: Material(eps=1)} | self.materials, {}
        for name in dict.fromkeys([*self.material_names.values(), *self.materials]):
            with at(f"materials.{name}"):
                prepared[name] = (materials.get(name) or Material()).prepared(name, self.material_band)
        return tuple(prepared[name] for name in dict.fromkeys(self.material_names.values()))

    @property
    def material_numbers(self) -> dict[str, int]:
        """For each name that an object uses, its place in `substances`."""
        places = {substance.name: number for number, substance in enumerate(self.substances)}
        return {written: places[name] for written, name in self.material_names.items()}
