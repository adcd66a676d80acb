"""The type variables of the ops' signatures. A dtype variable's bound is the op's constraint."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from typing_extensions import TypeVar

from typedtensor.shapes.dtypes import (
    Bool,
    DType,
    Float32,
    Floating,
    Inexact,
    Integer,
    Numeric,
    Real,
)

S = TypeVar("S", bound=tuple[Any, ...])

# The defaults serve a call in which no argument has a known dtype.
D = TypeVar("D", bound=DType, default=Any)
NumericT = TypeVar("NumericT", bound=Numeric, default=Any)
RealT = TypeVar("RealT", bound=Real, default=Any)
InexactT = TypeVar("InexactT", bound=Inexact, default=Any)
FloatingT = TypeVar("FloatingT", bound=Floating, default=Any)
IntegerT = TypeVar("IntegerT", bound=Integer, default=Any)
OrderedT = TypeVar("OrderedT", bound=Real | Bool, default=Any)
BoolT = TypeVar("BoolT", bound=Bool, default=Any)
BitsT = TypeVar("BitsT", bound=Integer | Bool, default=Any)

Chosen = TypeVar("Chosen", bound=DType, default=Any)
"""A dtype that the caller may give. Otherwise the op's rule finds one."""

ChosenOrFloat32 = TypeVar("ChosenOrFloat32", bound=DType, default=Float32)
FloatingOrFloat32 = TypeVar("FloatingOrFloat32", bound=Floating, default=Float32)

Ints: TypeAlias = int | Sequence[int]
"""Sizes or axes, of which a single one may stand alone."""
