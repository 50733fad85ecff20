"""Arithmetic on named values, such as "$length / 2 + 1 mm". Parsed and walked; never handed to Python."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from fewrun import units
from fewrun.errors import InputError, suggest

MAX_LENGTH = 500  # characters

_NAME = r"\$([^\W\d]\w*)"
_OPERAND = re.compile(rf"(?:{_NAME}\b|(?<![\w.])((?>{units.NUMBER})))(?:\s*({units.UNIT}))?")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": lambda value: value**0.5,
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "exp": math.exp,
    "log": math.log,
}
_LIKE_WITH_LIKE = (operator.add, operator.sub, min, max)


def names_in(text: str) -> list[str]:
    """The names that `text` uses as `$name`."""
    return re.findall(_NAME, text)


def evaluate(text: str, values: Mapping[str, Any], length_unit: str | None = None) -> Any:
    """The value of `text`: a float, or a pint quantity. A bare number beside a length is in `length_unit`."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"an expression of {len(text)} characters is over the limit of {MAX_LENGTH}")
    operands: dict[str, Any] = {"pi": math.pi}

    def set_aside(match: re.Match[str]) -> str:
        name, number, unit = match.groups()
        if name and name not in values:
            raise InputError(f"${name} is unknown; {suggest(name, values)}")
        value = values[name] if name else float(number)
        key = f"_{len(operands)}"
        operands[key] = value * units.parse_unit(unit) if unit else value
        return key

    source = _OPERAND.sub(set_aside, text).replace("^", "**").strip()
    try:
        result = _walk(ast.parse(source, mode="eval").body, operands, length_unit)
    except (SyntaxError, LookupError, RecursionError, MemoryError):
        allowed = ", ".join(_FUNCTIONS)
        raise InputError(f"cannot read '{text}'; use numbers, $names, + - * / ^, pi, {allowed}") from None
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"cannot work out '{text}': {error}") from None
    if isinstance(getattr(result, "magnitude", result), complex):
        raise InputError(f"'{text}' is not a real number")
    return result


def _walk(node: ast.expr, operands: Mapping[str, Any], length_unit: str | None) -> Any:
    match node:
        case ast.Name(name):
            return operands[name]
        case ast.BinOp(left, operation, right):
            function, arguments = _OPERATORS[type(operation)], [left, right]
        case ast.UnaryOp(operation, operand):
            function, arguments = _OPERATORS[type(operation)], [operand]
        case ast.Call(ast.Name(name), arguments, []):
            function = _FUNCTIONS[name]
        case _:
            raise SyntaxError
    values = [_walk(argument, operands, length_unit) for argument in arguments]
    if length_unit and function in _LIKE_WITH_LIKE and any(hasattr(v, "check") and v.check("m") for v in values):
        values = [v * units.parse_unit(length_unit) if isinstance(v, float) else v for v in values]
    return function(*values)
