"""Reads jaxtyping's spelling of a tensor type, as in `Float32[Tensor, "*b h*k"]`."""

import ast
import operator
from collections.abc import Callable

from typedtensor.shapes import dtypes
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.symbolic import UNKNOWN, UNKNOWN_AXES, Dim, Rest, Shape, symbol

JAXTYPING_DTYPES: dict[str, type[DType]] = {
    **{dtype.__name__: dtype for dtype in dtypes.DATA_DTYPES},
    "Shaped": DType,
    "Num": dtypes.Numeric,
    "Real": dtypes.Real,
    "Inexact": dtypes.Inexact,
    "Integer": dtypes.Integer,
    "Int": dtypes.SignedInteger,
    "UInt": dtypes.UnsignedInteger,
    "Float": dtypes.Floating,
    "Complex": dtypes.Complex,
    "Key": dtypes.KeyBits,
}

_OPERATORS: dict[type[ast.operator], Callable[[Dim, Dim], Dim]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def parse_axes(
    text: str,
    named: Callable[[str], Dim] = symbol,
    variadic: Callable[[str], Rest] = lambda name: Rest(name, name),
) -> Shape:
    """The declared shape for a jaxtyping string.

    What a declared shape cannot say (`#b`, `?b`, `{n}`, calls) is left unknown.
    """
    shape: list[Dim] = []
    for word in text.split():
        if "," in word and "(" not in word:
            raise ShapeError(f'the axes in "{text}" must be separated by spaces, not commas')
        body = word.lstrip("#*_?")
        modifiers = set(word.removesuffix(body))
        body = body.rpartition("=")[2]
        if word == "...":
            shape.append(UNKNOWN_AXES)
        elif "*" in modifiers:
            shape.append(variadic(body) if modifiers == {"*"} and body else UNKNOWN_AXES)
        else:
            shape.append(UNKNOWN if modifiers else _parse_size(body, named))
    if sum(isinstance(dim, Rest) for dim in shape) > 1:
        raise ShapeError(f'"{text}" may have only one "*name" or "..."')
    return tuple(shape)


def _parse_size(text: str, named: Callable[[str], Dim]) -> Dim:
    def evaluate(node: ast.expr) -> Dim:
        match node:
            case ast.Constant(value=int(size)):
                return size
            case ast.Name(id=name):
                return named(name)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](evaluate(left), evaluate(right))
        return UNKNOWN

    if text.isidentifier():  # keywords too: "in out" is a fine pair of axes
        return named(text)
    try:
        return evaluate(ast.parse(text, mode="eval").body)
    except (SyntaxError, ZeroDivisionError):
        return UNKNOWN
