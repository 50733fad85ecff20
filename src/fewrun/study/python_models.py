"""What a Python caller gives as a model: a function, a description, or a function that returns one."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewrun.errors import Cancelled, InputError, RunError, at
from fewrun.model import Array, Demand, Description, Evaluation, Output, RunContext
from fewrun.schema import Described
from fewrun.study import paths
from fewrun.study.binding import StudyModel, build, model_kind, nominal_values, over
from fewrun.study.document import Keys
from fewrun.study.input_tables import Varied, measured_in

_SI_UNITS = ("m", "Hz", "s", "S/m", "ohm", "F", "H")


class ReturnsDescriptions(Cancelled):
    """A function turned out to describe a model, in place of being one."""


@dataclass(frozen=True)
class FunctionModel:
    function: Callable[..., Any]
    fingerprint: str = "function"  # code cannot be fingerprinted, so its store lasts for one analysis
    demand: Demand = Demand()  # noqa: RUF009 (frozen)

    def evaluate(self, inputs: Mapping[str, float], context: RunContext) -> Evaluation:
        returned = self.function(**inputs)
        if isinstance(returned, Described):
            raise ReturnsDescriptions
        named = returned if isinstance(returned, Mapping) else {"y": returned}
        return Evaluation({str(name): _output(name, value) for name, value in named.items()})

    def check(self, inputs: Mapping[str, float]) -> None:
        check_signature(self.function, inputs)

    def describe(self, attachments: Mapping[str, Array]) -> Description:
        return Description()

    def seconds_per_run(self, threads: int) -> float:
        return float("nan")  # unknown without a call

    def coarser(self) -> None:
        return None

    def grid_error(self, fine: Evaluation, coarse: Evaluation) -> dict[str, float | Array]:
        return {}


def _output(name: object, value: object) -> Output:
    array = np.array(value)  # a copy, since the function may fill the same buffer again
    if array.dtype.kind not in "biufc":
        raise RunError(f"output '{name}' is {value!r:.60}; return numbers, arrays of numbers, or a mapping of them")
    array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    return Output(array if array.ndim else array.item())


def check_signature(model: object, names: Iterable[str]) -> None:
    if not callable(model):
        raise InputError(f"model is {model!r:.60}; give a function that takes the inputs by keyword, or a description")
    try:
        signature = inspect.signature(model)
    except (TypeError, ValueError):  # compiled functions may not say what they take
        return
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        raise InputError(
            f"model{signature} cannot be called with the inputs ({', '.join(names)}) by keyword: {error}"
        ) from None


def bind_function(function: Callable[..., Any], varied: Sequence[Varied]) -> StudyModel:
    """The model of a function that returns descriptions. Its fingerprint misses changes to the code."""
    kind = _kind_of(function(**nominal_values(varied)))
    return build(kind, lambda values: function(**values), "function", varied)


def bind_description(description: Described, varied: Sequence[Varied]) -> tuple[StudyModel, list[Varied]]:
    """The model, and its inputs with each `*` spelt out. A path that is spelt out wins over one with `*`."""
    kind, own = _kind_of(description), paths.as_table(description)
    table = over(kind.implied_values(description), own)
    chosen: dict[Keys, tuple[int, Varied]] = {}
    for item in varied:
        with at(f"input '{item.name}'"):
            for name, keys in paths.targets(table, item.name).items():
                if keys not in chosen or item.name.count("*") < chosen[keys][0]:
                    chosen[keys] = item.name.count("*"), replace(item, name=name)
    places = {item.name: keys for keys, (_, item) in chosen.items()}
    inputs = [item for _, item in chosen.values()]

    def description_at(values: Mapping[str, Any]) -> Any:
        return paths.changed(description, {places[name]: value for name, value in values.items()})

    nominal = nominal_values(inputs)
    inputs = [_with_si_unit(item, description_at, nominal) for item in inputs]
    return build(kind, description_at, json.dumps([own, places], default=str), inputs), inputs


def _kind_of(description: Any) -> Any:
    if not isinstance(description, Described):
        raise InputError(f"the model is {description!r:.60}; give a description, such as fewrun.fdtd.Scene")
    with at(f"{type(description).__name__} is not a whole model"):
        return model_kind({"kind": getattr(description, "kind", "")})


def _with_si_unit(
    item: Varied, description_at: Callable[[Mapping[str, Any]], Any], nominal: dict[str, float]
) -> Varied:
    """An input's unit is the one that the description accepts behind its number."""
    description_at(nominal)
    for unit in (item.unit,) if item.unit else _SI_UNITS:
        try:
            description_at(nominal | {item.name: f"{nominal[item.name]!r} {unit}"})
        except InputError as error:
            if item.unit:
                raise InputError(f"input '{item.name}': {error}") from None
        else:
            return measured_in(item, unit)
    return item
