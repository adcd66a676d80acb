"""Turns an op's arguments into the values that its rule takes.

Where a type leaves a value open, as `bool` or `list[Tensor[...]]` does, there are several guesses.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from mypy.nodes import (
    Expression,
    FloatExpr,
    RefExpr,
    UnaryExpr,
    Var,
)
from mypy.types import (
    AnyType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor.shapes import dtypes
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.operand import UNKNOWN_COMPLEX, UNKNOWN_FLOAT, Operand, UnknownDType
from typedtensor.shapes.symbolic import UNKNOWN, UNKNOWN_AXES, Symbolic, Undecidable
from typedtensor_mypy import names
from typedtensor_mypy.displays import written_items
from typedtensor_mypy.matching import class_of, element_of
from typedtensor_mypy.queries import (
    ancestors,
    derives_from,
    is_named,
    is_tensor,
    literal_of,
    members,
    walk,
)
from typedtensor_mypy.sites import Argument
from typedtensor_mypy.translation import Translator, to_dim, to_shape

Guesses = list[object]

_SEQUENCES = ("builtins.list", names.TUPLE, "typing.Sequence")
_ELLIPSES = ("builtins.ellipsis", "types.EllipsisType")
_NUMPY_DTYPES = {dtype.__name__.lower(): dtype for dtype in dtypes.DATA_DTYPES}
_NUMPY_KINDS = {"floating": "float", "signedinteger": "int", "unsignedinteger": "uint"}
_MOST_GUESSES = 16


class Reader(NamedTuple):
    """Reads the arguments given for one parameter."""

    types: Translator
    parameter: str
    declared: Type

    def read(self, argument: Argument) -> Guesses:
        name, _, typ, expression, is_repeated = argument
        if is_repeated:
            raise Undecidable
        if is_tensor(typ):
            return [self.types.operand(name, typ)]
        if (literal := literal_of(typ)) is not None:
            return [literal.value]
        if self.parameter.endswith("shape") and (shape := self._shape(typ)) is not None:
            return [shape]
        if isinstance(typ, AnyType) and not all(map(self._is_single, members(self.declared))):
            raise Undecidable
        guesses = self._read(name, typ, expression)
        if self.parameter == "index" and derives_from(typ, "builtins.list"):
            return [(guess,) for guess in guesses]
        return guesses

    def _shape(self, typ: ProperType) -> object:
        is_open = isinstance(typ, AnyType) or any(is_named(typ, name) for name in _SEQUENCES)
        if is_open or (
            isinstance(typ, TupleType | TypeVarType) and not derives_from(typ, names.INT)
        ):
            return to_shape(typ)
        return None

    def _is_single(self, declared: ProperType) -> bool:
        return not any(derives_from(declared, name) for name in _SEQUENCES)

    def _read(self, name: str, typ: Type, expression: Expression | None) -> Guesses:
        typ = get_proper_type(typ)
        if is_tensor(typ):
            return [self.types.operand(name, typ)]
        if (scalar := scalar_of(typ, expression)) is not None:
            if is_numpy_scalar(typ) and not any(map(is_tensor, members(self.declared))):
                return [Operand(name, (), _numpy_dtype(typ))]
            is_open_bool = isinstance(scalar, bool) and literal_of(typ) is None
            return [False, True] if is_open_bool else [scalar]
        if isinstance(typ, NoneType):
            return [None]
        if (literal := literal_of(typ)) is not None:
            return [literal.value]
        if isinstance(typ, TupleType):
            return self._read_items(name, typ.items, expression)
        if isinstance(typ, UnionType):
            return [guess for item in typ.items for guess in self._read(name, item, None)]
        if (dtype := class_of(typ)) is not None:
            return [self.types.to_dtype(dtype)]
        if isinstance(typ, AnyType):
            return [self._unknown(name)]
        if isinstance(typ, Instance):
            return self._read_instance(name, typ)
        raise Undecidable

    def _read_instance(self, name: str, typ: Instance) -> Guesses:
        fullname = typ.type.fullname
        if fullname in _ELLIPSES:
            return [...]
        if fullname == "builtins.slice":
            bounds = self._replace(declared=self.types.instance(names.INT))
            return [
                slice(*parts) for parts in combine([bounds._read(name, t, None) for t in typ.args])
            ]
        if fullname == "numpy.ndarray":
            return [array_operand(name, typ)]
        if fullname in _SEQUENCES:
            return self._read_items(
                name, [UnpackType(self.types.instance(names.TUPLE, *typ.args))], None
            )
        raise Undecidable

    def _read_items(
        self, name: str, items: Sequence[Type], expression: Expression | None
    ) -> Guesses:
        written = written_items(expression, len(items))
        guesses: Guesses = []
        for count in (2, 3) if any(isinstance(item, UnpackType) for item in items) else (1,):
            pairs = [
                (element_of(item), source)
                for item, source in zip(items, written, strict=True)
                for _ in range(count if isinstance(item, UnpackType) else 1)
            ]
            guesses += combine([self._read(f"{name}[{i}]", *pair) for i, pair in enumerate(pairs)])
        return guesses

    def _unknown(self, name: str) -> object:
        """What an `Any` stands for, if the parameter leaves no doubt of its kind."""
        parts = list(walk(self.declared))
        if any(is_named(part, "builtins.slice") for part in parts):
            raise Undecidable
        if any(map(is_tensor, parts)):
            return Operand(name, (UNKNOWN_AXES,), UnknownDType)
        if any(is_named(part, "builtins.float") for part in parts):
            return UNKNOWN_FLOAT
        if any(is_named(part, names.INT) for part in parts):
            return UNKNOWN
        raise Undecidable


def combine(guesses: Sequence[Guesses]) -> list[tuple[object, ...]]:
    combinations = list(itertools.islice(itertools.product(*guesses), _MOST_GUESSES + 1))
    if len(combinations) > _MOST_GUESSES:
        raise Undecidable
    return combinations


def scalar_of(typ: ProperType, expression: Expression | None) -> complex | Symbolic | None:
    """The number that a value is, as far as it is known, or None if it is no number."""
    kinds = ancestors(typ)
    if "builtins.bool" in kinds or "numpy.bool" in kinds:
        literal = literal_of(typ)
        return bool(literal and literal.value)
    if names.INT in kinds:
        return to_dim(typ)
    if "builtins.float" in kinds or "numpy.floating" in kinds:
        written = _float_value(expression)
        return UNKNOWN_FLOAT if written is None else written
    if "builtins.complex" in kinds or "numpy.complexfloating" in kinds:
        return UNKNOWN_COMPLEX
    return UNKNOWN if "numpy.integer" in kinds else None


def is_numpy_scalar(typ: ProperType) -> bool:
    return derives_from(typ, "numpy.generic")


def array_operand(name: str, array: Instance) -> Operand:
    shape, dtype = array.args[0], get_proper_type(array.args[1])
    element = dtype.args[0] if is_named(dtype, "numpy.dtype") else dtype
    return Operand(name, to_shape(shape), _numpy_dtype(get_proper_type(element)))


def _numpy_dtype(scalar: ProperType) -> type[DType]:
    """NumPy's stubs spell most scalar types by kind and width, as in `floating[_32Bit]`."""
    if not isinstance(scalar, Instance):
        return UnknownDType
    name = scalar.type.name
    if name in _NUMPY_KINDS and isinstance(width := get_proper_type(scalar.args[0]), Instance):
        name = _NUMPY_KINDS[name] + width.type.name.strip("_Bit")
    return _NUMPY_DTYPES.get(name, UnknownDType)


def _float_value(expression: Expression | None) -> float | None:
    match expression:
        case FloatExpr(value=value) | RefExpr(node=Var(final_value=float(value))):
            return value
        case UnaryExpr(op="-", expr=operand) if (magnitude := _float_value(operand)) is not None:
            return -magnitude
    return None
