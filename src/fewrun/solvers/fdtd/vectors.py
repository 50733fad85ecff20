"""A vector of float32 lanes for Numba, with ordinary arithmetic, and raw pointers to load it from.

LLVM maps the vector to whatever the processor has. Spelling it out keeps the update loops free of the
alias checks and remainder loops that automatic vectorisation would add to every short row.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import codegen, config
from numba.core.typing.templates import ConcreteTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

_FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else codegen.get_host_cpu_features()
LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8

_INDEX = ir.IntType(32)
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @infer_global(operation)
    class Typing(ConcreteTemplate):
        cases = (signature(vector, vector, vector),)

    @lower_builtin(operation, VectorType, VectorType)
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, LANES), lanes))


def _vector_address(builder: Any, base: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(base, [offset]), _LLVM_VECTOR.as_pointer())


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """The address of a contiguous array's data. The caller keeps the array alive."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def moved(typing: Any, base: Any, offset: Any) -> Any:
    """The pointer `offset` elements further on."""
    return base(base, types.int64), lambda context, builder, _, values: builder.gep(values[0], [values[1]])


@intrinsic
def load(typing: Any, base: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_vector_address(builder, *values), align=4)

    return vector(base, types.int64), emit


@intrinsic
def store(typing: Any, base: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _vector_address(builder, *values[:2]), align=4)

    return types.void(base, types.int64, vector), emit


@intrinsic
def spread(typing: Any, scalar: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_LLVM_VECTOR, None), values[0], _INDEX(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return vector(types.float32), emit


@intrinsic
def rotated(typing: Any, value: Any) -> Any:
    """Every lane moved up by one, and the last to the front."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], values[0], [LANES - 1, *range(LANES - 1)])

    return vector(vector), emit


def _splice(count: int) -> Any:
    @intrinsic
    def spliced(typing: Any, front: Any, back: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return _shuffle(builder, values[0], values[1], [lane + LANES * (lane >= count) for lane in range(LANES)])

        return vector(vector, vector), emit

    return spliced


# The first lane, or all lanes but the last, from one vector, and the rest from another.
first_lane_from, all_but_last_from = _splice(1), _splice(LANES - 1)
