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

D = TypeVar("D", bound=DType)
NumericT = TypeVar("NumericT", bound=Numeric)
RealT = TypeVar("RealT", bound=Real)
InexactT = TypeVar("InexactT", bound=Inexact)
FloatingT = TypeVar("FloatingT", bound=Floating)
IntegerT = TypeVar("IntegerT", bound=Integer)
OrderedT = TypeVar("OrderedT", bound=Real | Bool)
BitsT = TypeVar("BitsT", bound=Integer | Bool)

Chosen = TypeVar("Chosen", bound=DType, default=Any)
"""A dtype that the caller may give. Otherwise the op's rule finds one."""

ChosenOrFloat32 = TypeVar("ChosenOrFloat32", bound=DType, default=Float32)
FloatingOrFloat32 = TypeVar("FloatingOrFloat32", bound=Floating, default=Float32)

Ints: TypeAlias = int | Sequence[int]
"""Sizes or axes, of which a single one may stand alone."""
