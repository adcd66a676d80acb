"""Matches an op's arguments against its annotations.

Most ops leave shapes to their rule, or hand one through. What their annotations say then turns on
dtypes alone, and is worked out once for all calls with those dtypes.
"""

from collections import Counter
from typing import NamedTuple

from mypy.expandtype import expand_type
from mypy.types import (
    CallableType,
    ProperType,
    TupleType,
    Type,
    TypeType,
    TypeVarId,
    TypeVarLikeType,
    TypeVarType,
    get_proper_type,
)

from typedtensor.shapes.symbolic import Symbolic
from typedtensor_mypy import memory
from typedtensor_mypy.catalogue import Op
from typedtensor_mypy.matching import Matcher
from typedtensor_mypy.queries import ANY, is_tensor, members, walk
from typedtensor_mypy.sites import Argument
from typedtensor_mypy.translation import Translator, is_any
from typedtensor_mypy.values import scalar_of


class Verdict(NamedTuple):
    result: Type
    parameters: list[Type]
    """What mypy still has to check each argument against."""
    axis_order: str | None = None


class _Passed(NamedTuple):
    name: str
    position: int
    type: ProperType
    scalar: complex | Symbolic | None


class Signature:
    """An op and its declared type."""

    def __init__(self, types: Translator, op: Op, declared: CallableType) -> None:
        self.op = op
        self.declared = declared
        self._types = types
        parts = [list(walk(parameter)) for parameter in declared.arg_types]
        self._matched = [
            any(is_tensor(p) or isinstance(p, TypeVarLikeType) for p in each) for each in parts
        ]
        self._tensors = [next(filter(is_tensor, members(p)), None) for p in declared.arg_types]
        uses = Counter(p.id for each in parts for p in each if isinstance(p, TypeVarLikeType))

        def stand_in(parameter: list[ProperType]) -> Type | None:
            """What can stand for this parameter's shapes, if nothing is asked of them."""
            shapes = [part.args[0] for part in parameter if is_tensor(part)]
            if all(map(is_any, shapes)):
                return ANY
            is_handed_through = isinstance(shapes[0], TypeVarType) and uses[shapes[0].id] == 1
            return shapes[0] if is_handed_through and len(shapes) == 1 else None

        self._stand_ins = list(map(stand_in, parts))
        self._verdict = memory.by_value(self._solve)

    def check(self, arguments: list[Argument]) -> Verdict:
        passed = []
        shapes: dict[TypeVarId, Type] = {}
        for name, position, typ, expression, _ in arguments:
            if not self._matched[position]:
                continue
            stand_in, scalar = self._stand_ins[position], None
            if not is_tensor(typ):
                scalar = scalar_of(typ, expression) if self._tensors[position] else None
                typ = _without_shapes(typ) if stand_in is ANY else typ
            elif stand_in is not None:
                if isinstance(stand_in, TypeVarType):
                    shapes[stand_in.id] = typ.args[0]
                typ = typ.copy_modified(args=[stand_in, typ.args[1]])
            passed.append(_Passed(name, position, typ, scalar))
        verdict = self._verdict(tuple(passed))
        return verdict._replace(result=expand_type(verdict.result, shapes)) if shapes else verdict

    def unknown_result(self) -> Type:
        return expand_type(self.declared.ret_type, {v.id: ANY for v in self.declared.variables})

    def _solve(self, passed: tuple[_Passed, ...]) -> Verdict:
        parameters = self.declared.arg_types
        matcher = Matcher(self._types, self.declared.variables)
        checked = {argument.position for argument in passed}
        for name, position, typ, scalar in passed:
            tensor = self._tensors[position]
            if tensor is not None and scalar is not None:
                matcher.bindings.expect_scalar(name, scalar, matcher.dtype_pattern(tensor.args[1]))
            if not matcher.match(name, parameters[position], typ):
                checked.discard(position)
        given = {argument.position for argument in passed}
        for position, name in enumerate(self.op.parameters):
            if position not in given and isinstance(dtype := self.op.defaults.get(name), type):
                matcher.match(name, parameters[position], TypeType(self._types.from_dtype(dtype)))
        matcher.bindings.solve()

        solution = {variable.id: ANY for variable in self.declared.variables} | matcher.solution()
        anything = self._types.instance("builtins.object")
        return Verdict(
            matcher.apply(self.declared.ret_type, solution),
            [
                anything if position in checked else matcher.apply(declared, solution)
                for position, declared in enumerate(parameters)
            ],
        )


def _without_shapes(typ: ProperType) -> ProperType:
    if is_tensor(typ):
        return typ.copy_modified(args=[ANY, typ.args[1]])
    if isinstance(typ, TupleType):
        return typ.copy_modified(
            items=[_without_shapes(get_proper_type(item)) for item in typ.items]
        )
    return typ
