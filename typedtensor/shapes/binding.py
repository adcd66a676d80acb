"""Matches what a signature declares against what a call passes.

mypy runs this on symbols and the run time on ints, so that both say the same words. A declared
shape is an ordinary `Shape`: its symbols and its `Rest` are the variables, `UNKNOWN` is `Any`, and
`(UNKNOWN_AXES,)` is any shape.

    bindings = Bindings()
    bindings.expect_tensor(Operand("x", (8, 20), Float32), (symbol("B"), 4 * symbol("H")), Floating)
    bindings.solve()  # raises ShapeError or DTypeError; the caller puts "<function>: " in front
    bindings.dim(symbol("H"))  # 5

A name is a path from the parameter, such as `model.layers[0].weight`. More may be expected after
`solve`, and solved in turn, as for a function's result.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple, TypeAlias

from typedtensor.shapes.dtype_patterns import (
    DTypePattern,
    DTypeVariable,
    choices,
    common_dtype,
    satisfies,
)
from typedtensor.shapes.dtypes import Bool, DType, Integer
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.operand import Operand, UnknownDType, count_axes
from typedtensor.shapes.scalars import check_scalar
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Polynomial,
    Rest,
    Shape,
    Symbol,
    Symbolic,
    as_atom,
    format_shape,
    from_atom,
    is_known,
    may_equal,
    rest_index,
    substitute,
    symbols_in,
    terms_of,
)

Variable: TypeAlias = Symbol | Rest | type[DTypeVariable]


class _Axes(NamedTuple):
    """A shape and its declaration. An int argument is a shape of one axis that has no number."""

    name: str
    actual: Shape
    declared: Shape
    is_int: bool = False


class Bindings:
    """The values that the variables of one signature take in one call."""

    def __init__(self, variables: Container[Variable] | None = None) -> None:
        """Only `variables` may bind, and other names stand for themselves. None lets all bind."""
        self._variables = variables
        self.dims: dict[Symbol, Dim] = {}
        self.rests: dict[Rest, Shape] = {}
        self.dtypes: dict[type[DTypeVariable], type[DType]] = {}
        self._sources: dict[Variable, str] = {}
        self._shapes: list[_Axes] = []
        self._dtypes: list[tuple[str, type[DType], DTypePattern]] = []
        self._scalars: list[tuple[str, complex | Symbolic, DTypePattern]] = []

    def expect_tensor(self, actual: Operand, shape: Shape, dtype: DTypePattern) -> None:
        self.expect_shape(actual.name, actual.shape, shape)
        self.expect_dtype(actual.name, actual.dtype, dtype)

    def expect_shape(self, name: str, actual: Shape, declared: Shape) -> None:
        if declared != (UNKNOWN_AXES,):
            self._expect(_Axes(name, actual, declared))

    def expect_size(self, name: str, actual: Dim, declared: Dim) -> None:
        """An int that is annotated as a dim."""
        self._expect(_Axes(name, (actual,), (declared,), is_int=True))

    def expect_dtype(self, name: str, actual: type[DType], declared: DTypePattern) -> None:
        self._dtypes.append((name, actual, declared))
        variable = self._dtype_variable(declared)
        if variable is not None and satisfies(actual, variable.allowed):
            earlier = self.dtypes.get(variable, UnknownDType)
            self.dtypes[variable] = common_dtype(earlier, actual) or earlier
            if earlier is UnknownDType:
                self._sources[variable] = name

    def expect_scalar(self, name: str, value: complex | Symbolic, declared: DTypePattern) -> None:
        """A Python scalar that stands where a tensor of the dtype `declared` could."""
        self._scalars.append((name, value, declared))

    def solve(self) -> None:
        """Binds what arithmetic determines, then raises for the first thing that does not fit."""
        while any(self._solve_arithmetic(axes) for axes in self._shapes):
            pass
        for axes in self._shapes:
            self._check_shape(axes)
        for name, actual, declared in self._dtypes:
            self._check_dtype(name, actual, declared)
        for name, value, declared in self._scalars:
            self._check_scalar(name, value, declared)

    def dim(self, declared: Dim) -> Dim:
        """The value of a declared dim, which is `UNKNOWN` if it needs a variable left unbound."""
        return substitute(declared, self._value_of)

    def shape(self, declared: Shape) -> Shape:
        resolved: list[Dim] = []
        for dim in declared:
            if isinstance(dim, Rest) and self._binds(dim):
                resolved += self.rests.get(dim, (UNKNOWN_AXES,))
            else:
                resolved.append(self.dim(dim))
        return tuple(resolved)

    def dtype(self, declared: DTypePattern) -> type[DType]:
        if (variable := self._dtype_variable(declared)) is not None:
            return self.dtypes.get(variable, UnknownDType)
        return UnknownDType if isinstance(declared, tuple) else declared

    def _binds(self, variable: Variable) -> bool:
        return variable != UNKNOWN_AXES and (self._variables is None or variable in self._variables)

    def _dtype_variable(self, declared: DTypePattern) -> type[DTypeVariable] | None:
        if isinstance(declared, tuple) or not issubclass(declared, DTypeVariable):
            return None
        return declared if self._binds(declared) else None

    def _value_of(self, name: Symbol) -> Dim:
        return self.dims.get(name, UNKNOWN) if self._binds(name) else from_atom(name)

    def _expect(self, axes: _Axes) -> None:
        """Notes a shape, and binds the variables that it gives directly. The first value wins."""
        self._shapes.append(axes)
        for _, declared, actual in _align(axes.declared, axes.actual):
            if isinstance(declared, Rest):
                if self._binds(declared):
                    self._bind_rest(declared, actual, axes.name)
            elif isinstance(name := as_atom(declared), Symbol) and self._binds(name):
                self._bind(name, actual[0], axes.name)

    def _bind(self, name: Symbol, value: Dim, source: str) -> None:
        if self.dims.get(name, UNKNOWN) is UNKNOWN:
            self.dims[name] = value
            self._sources[name] = source

    def _bind_rest(self, rest: Rest, value: Shape, source: str) -> None:
        earlier = self.rests.get(rest)
        if earlier is None or UNKNOWN_AXES in earlier:
            self.rests[rest] = value
            self._sources[rest] = source
        elif len(earlier) == len(value) and rest_index(earlier) == rest_index(value):
            pairs = zip(earlier, value, strict=True)
            self.rests[rest] = tuple(new if old is UNKNOWN else old for old, new in pairs)

    def _solve_arithmetic(self, axes: _Axes) -> bool:
        """Binds a variable that is the only one left in a linear formula, as H in `4*H == 20`."""
        if all(as_atom(dim) or not isinstance(dim, Polynomial) for dim in axes.declared):
            return False
        for _, declared, actual in _align(axes.declared, axes.actual):
            unbound = [name for name in symbols_in(declared) if self._value_of(name) is UNKNOWN]
            if len(unbound) != 1 or not is_known(actual[0]):
                continue
            name = unbound[0]
            terms = terms_of(declared)
            if any(name in symbols_in(from_atom(a)) and a != name for m in terms for a in m):
                continue
            if any(monomial.count(name) > 1 for monomial in terms):
                continue
            offset, at_one = (self._dim_with(declared, name, value) for value in (0, 1))
            if at_one != offset and is_known(at_one - offset):
                value = (actual[0] - offset) // (at_one - offset)
                self._bind(name, max(value, 0) if isinstance(value, int) else value, axes.name)
                return True
        return False

    def _dim_with(self, declared: Dim, name: Symbol, value: Dim) -> Dim:
        return substitute(declared, lambda other: value if other == name else self._value_of(other))

    def _check_shape(self, axes: _Axes) -> None:
        name, actual, declared = axes.name, axes.actual, axes.declared
        if self.shape(declared) == actual and UNKNOWN_AXES not in actual:
            return
        if not _ranks_agree(declared, actual):
            least = "" if rest_index(declared) is None else "at least "
            raise ShapeError(
                f"{name} has shape {format_shape(actual)}, but {format_shape(declared)} has "
                f"{least}{count_axes(len(declared) - bool(least))}{self._repair(axes)}"
            )
        for axis, dim, sizes in _align(declared, actual):
            expected = self.shape((dim,))
            if shapes_match(expected, sizes):
                continue
            if isinstance(dim, Rest):
                found = f"{name} has {format_shape(sizes)} for {dim}"
                wanted = f"{dim} is {format_shape(expected)}{self._source(dim, name)}"
            else:
                found = (
                    f"{name} is {sizes[0]}" if axes.is_int else f"{name}, axis {axis} is {sizes[0]}"
                )
                wanted = f"{dim} is {expected[0]}{self._source(dim, name)}"
            if str(expected) == str((dim,)):
                wanted = f"must be {dim}{self._source(dim, name)}"
            elif self._was_solved_from(dim, axes):
                wanted = f"must be of the form {dim}"
            raise ShapeError(f"{found}, but {wanted}{self._repair(axes)}")

    def _was_solved_from(self, dim: Dim, axes: _Axes) -> bool:
        names = symbols_in(dim)
        if len(names) != 1 or from_atom(names[0]) in axes.declared:
            return False
        return self._sources.get(names[0]) == axes.name

    def _source(self, declared: Dim, name: str) -> str:
        """Where the variables of `declared` got their values.

        Only the parameter is named, since mypy reads a record's type and the run time its fields.
        """
        variables: list[Variable] = [declared] if isinstance(declared, Rest) else []
        variables += symbols_in(declared)
        roots = (_root(self._sources[v]) for v in variables if v in self._sources)
        sources = " and ".join(dict.fromkeys(roots))
        return f" (from {sources})" if sources else ""

    def _repair(self, axes: _Axes) -> str:
        expected, actual = self.shape(axes.declared), axes.actual
        if axes.is_int or not all(is_known(dim) or isinstance(dim, Rest) for dim in expected):
            return ""
        if any(self._was_solved_from(dim, axes) for dim in axes.declared):
            return ""
        order = _reordering(actual, expected)
        if order is not None:
            return f". Its axes are in another order: use .transpose({order})"
        return f". Give it the shape {format_shape(expected)}"

    def _check_scalar(self, name: str, value: complex | Symbolic, declared: DTypePattern) -> None:
        variable = self._dtype_variable(declared)
        if variable is None or variable in self.dtypes:
            check_scalar(name, value, self.dtype(declared))
        elif all(issubclass(allowed, Integer | Bool) for allowed in variable.allowed):
            check_scalar(name, value, variable.allowed[0])

    def _check_dtype(self, name: str, actual: type[DType], declared: DTypePattern) -> None:
        variable = self._dtype_variable(declared)
        allowed = choices(declared) if variable is None else variable.allowed
        if UnknownDType not in allowed and not satisfies(actual, allowed):
            target = "" if len(allowed) > 1 or allowed[0].is_abstract else f"({allowed[0]})"
            repair = "" if name == "dtype" else f". Convert it with .astype{target}"
            raise DTypeError(
                f"{name} is {actual}, but must be {' or '.join(map(str, allowed))}{repair}"
            )
        if variable is not None and common_dtype(self.dtypes[variable], actual) is None:
            raise DTypeError(
                f"{name} is {actual}, but {_root(self._sources[variable])} is "
                f"{self.dtypes[variable]}. Dtypes never mix: convert one with .astype"
            )


def _root(path: str) -> str:
    return re.split(r"[.\[]", path, maxsplit=1)[0]


def _ranks_agree(declared: Shape, actual: Shape) -> bool:
    declared_rest, actual_rest = rest_index(declared), rest_index(actual)
    if actual_rest is None:
        return (
            len(actual) == len(declared)
            if declared_rest is None
            else (len(actual) >= len(declared) - 1)
        )
    if actual[actual_rest] == UNKNOWN_AXES:
        return declared_rest is not None or len(actual) - 1 <= len(declared)
    # A named run of axes may be empty, so it cannot supply an axis that is asked for by itself.
    return (
        declared_rest is not None
        and declared_rest <= actual_rest
        and len(declared) - declared_rest <= len(actual) - actual_rest
    )


def _align(declared: Shape, actual: Shape) -> Iterator[tuple[int, Dim, Shape]]:
    """Each declared dim, with the number of its axis and the actual dims that it covers."""
    if not _ranks_agree(declared, actual):
        return
    rest = rest_index(declared)
    if UNKNOWN_AXES in actual:
        at = actual.index(UNKNOWN_AXES)
        before, after = actual[:at], actual[at + 1 :]
        if rest is None:
            filler: Shape = (UNKNOWN,) * (len(declared) - len(actual) + 1)
        else:
            leading, trailing = rest - len(before), len(declared) - rest - 1 - len(after)
            filler = (UNKNOWN,) * leading + (UNKNOWN_AXES,) + (UNKNOWN,) * trailing
        actual = before + filler + after
    for index, dim in enumerate(declared):
        from_end = index - len(declared)
        if rest is None or index < rest:
            yield index, dim, (actual[index],)
        elif index > rest:
            yield from_end, dim, (actual[from_end],)
        else:
            yield index, dim, actual[index : len(actual) + from_end + 1]


def shapes_match(a: Shape, b: Shape) -> bool:
    """Whether two shapes can be the same, given what is unknown in them."""
    if UNKNOWN_AXES not in a:
        a, b = b, a
    if UNKNOWN_AXES not in a:
        return len(a) == len(b) and all(map(may_equal, a, b))
    before = a.index(UNKNOWN_AXES)
    after = len(a) - before - 1
    if rest_index(b) is not None:
        return True
    return len(b) >= before + after and all(
        map(may_equal, a[:before] + a[before + 1 :], b[:before] + b[len(b) - after :])
    )


def _reordering(actual: Shape, expected: Shape) -> tuple[int, ...] | None:
    """The transpose that turns one shape into the other, if there is one."""
    if len(actual) != len(expected) or rest_index(actual) is not None:
        return None
    order: list[int] = []
    for dim in expected:
        unused = [axis for axis, size in enumerate(actual) if size == dim and axis not in order]
        if not unused:
            return None
        order.append(unused[0])
    return tuple(order)
