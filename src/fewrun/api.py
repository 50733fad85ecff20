"""The analyses, for any Python function."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewrun.analyses.result import Result
from fewrun.analyses.settings import DEFAULT_METHOD, DEFAULT_SEED
from fewrun.analyses.uncertainty import analyse
from fewrun.errors import InputError, RunError
from fewrun.inputs import Input, InputSpace
from fewrun.model import Demand, Evaluation, Output, RunContext
from fewrun.runs import Runner, RunStore


def uncertainty(
    model: Callable[..., Any],
    inputs: Mapping[str, Any],
    *,
    runs: int = 20,
    seed: int = DEFAULT_SEED,
    method: str = DEFAULT_METHOD,
    jobs: int | None = None,
) -> Result:
    """The mean, standard deviation and quantiles of a function's outputs, from `runs` calls of it.

    `model` takes the inputs by keyword and returns a number or an array (named `y`), or a mapping of
    named ones. `inputs` maps each name to a frozen continuous distribution of `scipy.stats`; they are
    independent. `method` is "gaussian_process", "adaptive_network" or "monte_carlo". With `jobs` above 1,
    that many threads call the function at once. Nothing is kept on disk.
    """
    if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
        raise InputError("inputs must map names to distributions, as in {'h': scipy.stats.norm(1.6, 0.05)}")
    space = InputSpace(Input(name, distribution) for name, distribution in inputs.items())
    _check_signature(model, space.names)
    with RunStore(None) as store:
        return analyse(Runner(_Function(model), store, jobs), space, runs=runs, seed=seed, method=method)


@dataclass(frozen=True)
class _Function:
    function: Callable[..., Any]
    fingerprint: str = "function"  # code cannot be fingerprinted, so its store lasts for one analysis
    demand: Demand = Demand()  # noqa: RUF009 (frozen)

    def evaluate(self, inputs: Mapping[str, float], context: RunContext) -> Evaluation:
        returned = self.function(**inputs)
        named = returned if isinstance(returned, Mapping) else {"y": returned}
        return Evaluation({str(name): _output(name, value) for name, value in named.items()})


def _output(name: object, value: object) -> Output:
    array = np.array(value)  # a copy, since the function may fill the same buffer again
    if array.dtype.kind not in "biufc":
        raise RunError(f"output '{name}' is {value!r:.60}; return numbers, arrays of numbers, or a mapping of them")
    array = array.astype(complex if array.dtype.kind == "c" else float)
    return Output(array if array.ndim else array.item())


def _check_signature(model: object, names: Iterable[str]) -> None:
    if not callable(model):
        raise InputError(f"model is {model!r:.60}; give a function that takes the inputs by keyword")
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
