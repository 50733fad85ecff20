"""From the [model] and [inputs] tables to a model and the inputs that it takes."""

import importlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from fewrun import units
from fewrun.errors import InputError, at, suggest
from fewrun.inputs import Input, InputSpace
from fewrun.model import Array, Description, Evaluation, Model
from fewrun.schema import Reading
from fewrun.study import input_tables
from fewrun.study.template import Template

# Imported when a study asks for one, so that no study pays for another kind's libraries.
MODEL_KINDS = {
    "fdtd": "fewrun.applications.full_wave:FullWaveModel",
    "layered": "fewrun.applications.layered:LayeredModel",
}


class StudyModel(Model, Protocol):
    """What a model kind offers a study. Its class also has `description_type` and `implied_values`.

    It is built as `kind(description_at, nominal, recipe, ranges)`: the description as a function of the inputs,
    their nominal values, a text that changes whenever that function does, and each input's lowest and highest value.
    """

    def check(self, inputs: Mapping[str, float]) -> object:
        """Raise InputError where no run is possible at `inputs`."""

    def describe(self, attachments: Mapping[str, Array]) -> Description: ...

    def seconds_per_run(self, threads: int) -> float: ...

    def coarser(self) -> "StudyModel | None":
        """The same model on a coarser grid, where it has a grid."""

    def grid_error(self, fine: Evaluation, coarse: Evaluation) -> Mapping[str, float | Array]:
        """The absolute error of `fine` by output, in the output's shape, given the coarser model's run."""


def bind(table: Mapping[str, Any], input_table: Mapping[str, Any], folder: Path) -> tuple[StudyModel, InputSpace]:
    kind, table = _kind(table), dict(table)
    reading = Reading(folder, _length_unit(table.pop("length_unit", None)))

    def describe(template: Template, values: Mapping[str, float]) -> Any:
        return kind.description_type.read(template.filled(values), reading, "model")

    template, named = input_tables.named_inputs(Template(table, reading.length_unit), input_table)
    means = InputSpace(named).nominal()
    nominal = describe(template, means)
    template = replace(template, table=_over(kind.implied_values(nominal), table))
    template, paths = input_tables.path_inputs(template, input_table, template.filled(means))
    means = InputSpace([*named, *paths]).nominal()
    nominal = describe(template, means)

    def with_length_unit(variable: Input) -> Input:
        """A bare number is a length if the model reads it just the same with the length unit behind it."""
        if variable.unit or not reading.length_unit:
            return variable
        try:
            same = describe(replace(template, units={**template.units, variable.name: reading.length_unit}), means)
        except InputError:
            return variable
        return input_tables.measured_in(variable, reading.length_unit) if same == nominal else variable

    space = InputSpace(map(with_length_unit, [*named, *paths]))
    recipe = json.dumps(vars(replace(template)), default=str)
    model: StudyModel = kind(lambda values: describe(template, values), means, recipe, space.extremes())
    _refuse_impossible_values(model, space)
    return model, space


def _kind(table: Mapping[str, Any]) -> Any:
    name = str(table.get("kind", ""))
    if name not in MODEL_KINDS:
        problem = f"unknown kind '{name}'" if name else "is missing"
        raise InputError(f"model.kind: {problem}; {suggest(name, MODEL_KINDS)}")
    module, attribute = MODEL_KINDS[name].split(":")
    return getattr(importlib.import_module(module), attribute)


def _length_unit(written: Any) -> str | None:
    if written is None:
        return None
    with at("model.length_unit"):
        units.factor(str(written), "m")
    return str(written)


def _over(base: Any, top: Any) -> Any:
    """Tables merged at every depth, where `top` wins."""
    if isinstance(base, dict) and isinstance(top, dict):
        return {key: _over(base.get(key), top[key]) if key in top else base[key] for key in top | base}
    return top


def _refuse_impossible_values(model: StudyModel, space: InputSpace) -> None:
    nominal = space.nominal()
    for variable, extremes in zip(space.inputs, space.extremes().values(), strict=True):
        for value in extremes:
            try:
                model.check(nominal | {variable.name: value})
            except InputError as error:
                raise InputError(
                    f"inputs.{variable.name}: reaches {value:.4g} {variable.unit}".rstrip()
                    + f" with a probability over 1e-9, and there {error}. Narrow it, or use a distribution "
                    "that stays clear of such values: lognormal, uniform or truncated_normal"
                ) from None
