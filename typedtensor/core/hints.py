"""Reads type hints into patterns."""

from __future__ import annotations

import collections.abc
import dataclasses
import operator
import sys
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, ForwardRef, NewType, TypeVar, TypeVarTuple, get_args, get_origin

import typing_extensions
from typing_extensions import Format, get_annotations, is_protocol, is_typeddict

from typedtensor.core import nested_patterns as nested, patterns
from typedtensor.core.patterns import ANYTHING, InstanceOf, Pattern, TensorOf
from typedtensor.core.tensor import Tensor
from typedtensor.core.tensor_alias import TensorOrigin
from typedtensor.core.variable import Variable
from typedtensor.shapes import arithmetic
from typedtensor.shapes.dtype_patterns import DTypePattern, choices, dtype_variable
from typedtensor.shapes.dtypes import DType, DTypeMeta
from typedtensor.shapes.jaxtyping_syntax import JAXTYPING_DTYPES, parse_axes
from typedtensor.shapes.symbolic import UNKNOWN, UNKNOWN_AXES, Dim, Rest, Shape, symbol

_FORMULAS: dict[object, Callable[[Dim, Dim], Dim]] = {
    arithmetic.Add: operator.add,
    arithmetic.Sub: operator.sub,
    arithmetic.Mul: operator.mul,
    arithmetic.Div: operator.floordiv,
}
_UNIONS = (typing.Union, types.UnionType)
_UNPACKS = (typing.Unpack, typing_extensions.Unpack)
_QUALIFIERS = (typing.Final, typing.Required, typing.NotRequired, typing_extensions.ReadOnly)
_UNCHECKED = (Any, object, typing.Self, typing.NoReturn, typing.Never, typing.Final)
_NUMBERS = (InstanceOf(bool), InstanceOf(int), InstanceOf(float), InstanceOf(complex))

_Argument = tuple[Any, "HintReader"]
"""A hint, with the reader that knows what its names mean."""


@dataclass(frozen=True)
class HintReader:
    """Reads the hints that were written in one place."""

    module_names: dict[str, Any] = field(default_factory=dict)
    local_names: Mapping[str, Any] = field(default_factory=dict)
    arguments: Mapping[object, list[_Argument]] = field(default_factory=dict)
    """What the parameters of the enclosing record or alias stand for. A variadic takes several."""

    prefix: str = ""
    """Sets these variables apart from others of the same name."""

    on_unreadable: Callable[[Exception], None] = lambda error: None
    """Hears of each string that only a type checker can read. Such a hint matches anything."""

    expanding: frozenset[object] = frozenset()
    """The strings and aliases being read. One that turns up inside itself is put off."""

    def pattern(self, hint: Any) -> Pattern:
        reader, name = self, get_origin(hint) or hint
        if isinstance(name, str | ForwardRef) or _is_alias(name):
            if name in self.expanding:
                return nested.Deferred(partial(replace(self, expanding=frozenset()).pattern, hint))
            reader = replace(self, expanding=self.expanding | {name})
        hint, reader = reader._resolve(hint)
        return reader._pattern(hint)

    def tensor(self, shape: Any = Any, dtype: Any = Any) -> TensorOf:
        return TensorOf(self.shape(shape), self.dtype(dtype))

    def shape(self, hint: Any) -> Shape:
        hint, reader = self._resolve(hint)
        if isinstance(hint, TypeVar):
            return (Rest(reader.prefix + hint.__name__, hint.__name__),)
        if hint in (Any, tuple) or get_origin(hint) in _UNIONS or ... in get_args(hint):
            return (UNKNOWN_AXES,)
        if get_origin(hint) is not tuple:
            raise TypeError(f"{hint!r} is no shape. Write a tuple, as in tuple[B, Literal[3]]")
        return tuple([source.dim(each) for each, source in reader._spread(get_args(hint))])

    def dim(self, hint: Any) -> Dim:
        hint, reader = self._resolve(hint)
        origin, arguments = get_origin(hint), get_args(hint)
        if isinstance(hint, TypeVar):
            return symbol(hint.__name__, reader.prefix + hint.__name__)
        if isinstance(hint, NewType):
            return symbol(_name(hint), f"{_name(hint)}@{id(hint)}", origin=hint)
        if _is_unpacked(hint):
            name = _name(arguments[0]) if isinstance(arguments[0], TypeVarTuple) else ""
            return Rest(reader.prefix + name, name) if name else UNKNOWN_AXES
        if origin is arithmetic.Dim:
            return reader.dim(arguments[0])
        if origin in _FORMULAS:
            return reduce(_FORMULAS[origin], map(reader.dim, arguments))
        if origin is typing.Literal and len(arguments) == 1 and isinstance(arguments[0], int):
            return arguments[0]
        return hint if isinstance(hint, int) else UNKNOWN

    def dtype(self, hint: Any) -> DTypePattern:
        hint, reader = self._resolve(hint)
        if isinstance(hint, TypeVar):
            allowed = reader._any_dtype_of(hint.__constraints__ or [hint.__bound__ or Any])
            return dtype_variable(hint.__name__, allowed, reader.prefix + hint.__name__)
        if get_origin(hint) in _UNIONS:
            return reader._any_dtype_of(get_args(hint))
        dtype = DType if hint is Any else hint
        if not (isinstance(dtype, type) and issubclass(dtype, DType)):
            raise TypeError(f"{hint!r} is no dtype. Use one of typedtensor's, such as tt.Float32")
        return dtype

    def record(self, cls: type, arguments: tuple[Any, ...]) -> nested.RecordOf:
        fields = partial(self._enter(cls, arguments)._fields, cls)
        if is_typeddict(cls):
            return nested.TypedDictOf(cls, fields, vars(cls)["__required_keys__"])
        return nested.RecordOf(cls, fields)

    def _any_dtype_of(self, hints: collections.abc.Iterable[Any]) -> DTypePattern:
        allowed = tuple([dtype for hint in hints for dtype in choices(self.dtype(hint))])
        return allowed[0] if len(allowed) == 1 else allowed

    def _resolve(self, hint: Any) -> _Argument:
        """Sees through strings, aliases, and variables that stand for something."""
        if isinstance(hint, str | ForwardRef):
            text = hint if isinstance(hint, str) else hint.__forward_arg__
            try:
                # The brackets allow a line break, and the star of `*args: *Batch`.
                evaluated = eval(f"[{text}]", self.module_names, self.local_names)[0]
            except Exception as error:
                self.on_unreadable(error)
                return Any, self
            return self._resolve(evaluated)
        if isinstance(hint, TypeVar) and hint in self.arguments:
            given, reader = self.arguments[hint][0]
            return reader._resolve(given)
        if _is_alias(alias := get_origin(hint) or hint):
            return self._enter(alias, get_args(hint))._resolve(alias.__value__)
        return hint, self

    def _enter(self, generic: Any, given: tuple[Any, ...]) -> HintReader:
        """The reader for the inside of a class or an alias that has been given arguments."""
        parameters = type_parameters(generic)
        module = sys.modules.get(generic.__module__)
        outer = self
        if module is not None and module.__name__ != self.module_names.get("__name__"):
            outer = replace(self, module_names=vars(module), local_names={})
        return replace(
            outer,
            local_names={**outer.local_names, **{_name(each): each for each in parameters}},
            arguments=_assign(parameters, list(self._spread(given))),
        )

    def _spread(self, hints: tuple[Any, ...]) -> Iterator[_Argument]:
        """The items of a subscript, with each `*Batch` whose axes are known replaced by them."""
        for hint in hints:
            inner = get_args(hint)[0] if get_origin(hint) in _UNPACKS else hint
            if not _is_unpacked(hint):
                yield hint, self
            elif isinstance(inner, TypeVarTuple):
                yield from self.arguments.get(inner, [(hint, self)])
            else:
                inner, reader = self._resolve(inner)
                is_fixed = get_origin(inner) is tuple and ... not in get_args(inner)
                yield from reader._spread(get_args(inner)) if is_fixed else [(_ANY_RUN, self)]

    def _fields(self, cls: type) -> dict[str, Pattern]:
        fields: dict[str, Pattern] = {}
        for base in reversed(vars(cls).get("__orig_bases__", cls.__bases__)):
            if is_record(parent := get_origin(base) or base):
                fields |= self.record(parent, get_args(base)).fields
        own = get_annotations(cls, format=Format.FORWARDREF)
        if dataclasses.is_dataclass(cls):  # which leaves out ClassVars and InitVars
            own = {
                each.name: own[each.name] for each in dataclasses.fields(cls) if each.name in own
            }
        return fields | {name: self.pattern(hint) for name, hint in own.items()}

    def _pattern(self, hint: Any) -> Pattern:
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if hint is Tensor or isinstance(origin, TensorOrigin):
            return self.tensor(*arguments)
        if type(hint).__module__.startswith("jaxtyping") and hasattr(hint, "dim_str"):
            return self._jaxtyping(hint)
        if isinstance(hint, TypeVar):
            return self._variable(hint)
        if isinstance(hint, NewType):
            base = self.pattern(hint.__supertype__)
            return patterns.SizeOf(self.dim(hint)) if base == InstanceOf(int) else base
        if hint is None:
            return InstanceOf(type(None))
        if any(origin is each for each in _UNCHECKED) and not arguments:
            return ANYTHING
        if origin is arithmetic.Dim or any(origin is each for each in _FORMULAS):
            return patterns.SizeOf(self.dim(hint))
        if origin is typing.Literal:
            is_size = len(arguments) == 1 and type(arguments[0]) is int
            return patterns.SizeOf(arguments[0]) if is_size else patterns.LiteralOf(arguments)
        if origin in _UNIONS:
            return _union([self.pattern(member) for member in arguments])
        if origin in _QUALIFIERS:
            return self.pattern(arguments[0])
        if origin is typing.Annotated:
            inner = self.pattern(arguments[0])
            validators = [each for each in arguments[1:] if "beartype" in type(each).__module__]
            validated = typing.Annotated[object, *validators] if validators else None
            return inner if validated is None else patterns.Beartyped(validated, inner)
        if origin in (typing.TypeGuard, typing_extensions.TypeIs):
            return InstanceOf(bool)
        if isinstance(origin, type):
            return self._class(hint, origin, arguments)
        return InstanceOf(str) if hint is typing.LiteralString else ANYTHING

    def _class(self, hint: Any, cls: type, arguments: tuple[Any, ...]) -> Pattern:
        if is_record(cls):
            return self.record(cls, arguments)
        if cls is Variable:
            return nested.RecordOf(cls, lambda: {"value": self.tensor(*arguments)})
        if cls is tuple and hint not in (tuple, typing.Tuple):  # noqa: UP006
            return self._tuple(hint, arguments)
        if cls is type and arguments:
            return self._type(arguments[0])
        if is_protocol(cls):
            is_testable = getattr(cls, "_is_runtime_protocol", False)
            return patterns.Beartyped(cls) if is_testable else ANYTHING
        if cls.__module__ == "typing":  # IO and its kin, from which real files do not derive
            return ANYTHING
        if len(arguments) == 2 and issubclass(cls, Mapping) and _is_standard(cls):
            return nested.MappingOf(cls, *map(self.pattern, arguments))
        if len(arguments) == 1 and issubclass(cls, collections.abc.Iterable) and _is_standard(cls):
            return nested.ItemsOf(cls, self.pattern(arguments[0]))
        if type(cls).__instancecheck__ not in _TESTS_BY_CLASS:
            return patterns.Beartyped(cls)
        return InstanceOf(cls)

    def _tuple(self, hint: Any, arguments: tuple[Any, ...]) -> Pattern:
        if ... in arguments:
            return nested.ItemsOf(tuple, self.pattern(arguments[0]))
        items = list(self._spread(arguments))
        fixed = [reader.pattern(each) for each, reader in items if not _is_unpacked(each)]
        if len(fixed) == len(items):
            return nested.TupleOf(tuple(fixed))
        if all(isinstance(item, patterns.SizeOf) for item in fixed):
            return _union([patterns.ShapeOf(self.shape(hint)), *[InstanceOf(tuple)] * (not fixed)])
        return InstanceOf(tuple)

    def _type(self, hint: Any) -> Pattern:
        hint, reader = self._resolve(hint)
        named = hint
        while isinstance(named, TypeVar) or get_origin(named) in _UNIONS:
            options = get_args(named) or named.__constraints__ or (named.__bound__,)
            named = reader._resolve(options[0])[0]
        if isinstance(named, DTypeMeta):
            return patterns.DTypeOf(reader.dtype(hint))
        is_plain = isinstance(hint, type) and hint is not Any and not is_protocol(hint)
        return patterns.Beartyped(types.GenericAlias(type, hint)) if is_plain else InstanceOf(type)

    def _variable(self, variable: TypeVar) -> Pattern:
        if variable.__constraints__:
            return _union([self.pattern(each) for each in variable.__constraints__])
        bound = self.pattern(variable.__bound__ or Any)
        if bound == InstanceOf(int):
            return patterns.SizeOf(self.dim(variable))
        if bound in (nested.ItemsOf(tuple, ANYTHING), nested.ItemsOf(tuple, InstanceOf(int))):
            return patterns.ShapeOf(self.shape(variable))
        return bound

    def _jaxtyping(self, hint: Any) -> Pattern:
        if hint.array_type is not Tensor:
            return patterns.JaxtypedArray(hint)
        variables = {_name(parameter): parameter for parameter in self.arguments}

        def shape_within(record: str) -> Shape:
            def named(name: str) -> Dim:
                if name in variables:
                    return self.dim(variables[name])
                return symbol(name, self.prefix + record + name)

            return parse_axes(hint.dim_str, named, lambda n: Rest(self.prefix + record + n, n))

        dtype = JAXTYPING_DTYPES.get(hint.dtype.__name__)
        says_more = dtype is None or any(
            sign in hint.dim_str for sign in ("#", "{", "(", "%", "**")
        )
        shape = shape_within("")
        return patterns.JaxtypedTensor(shape, dtype or DType, hint, says_more, shape_within)


_ANY_RUN: Any = typing.Unpack[tuple[Any, ...]]
_TESTS_BY_CLASS = (type.__instancecheck__, type(collections.abc.Sized).__instancecheck__)


def read_hint(hint: object) -> Pattern:
    """The pattern of a hint that holds no strings."""
    return HintReader().pattern(hint)


def is_record(cls: object) -> bool:
    if not isinstance(cls, type):
        return False
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return is_named_tuple or dataclasses.is_dataclass(cls) or is_typeddict(cls)


def type_parameters(generic: object) -> tuple[Any, ...]:
    if isinstance(generic, type):
        return tuple(vars(generic).get("__parameters__", ()))
    return tuple(getattr(generic, "__type_params__", ()))


def own_alias(cls: type) -> object:
    """A class subscripted with its own type parameters, which is the type of `self`."""
    variables = [
        typing.Unpack[each] if isinstance(each, TypeVarTuple) else each
        for each in type_parameters(cls)
    ]
    return types.GenericAlias(cls, tuple(variables)) if variables else cls


def _is_standard(cls: type) -> bool:
    return cls.__module__ in ("builtins", "collections", "collections.abc")


def _is_alias(hint: object) -> bool:
    """Whether it comes from a `type` statement, or from that statement's older spelling."""
    is_arithmetic = getattr(hint, "__module__", None) == arithmetic.__name__
    return type(hint).__name__ == "TypeAliasType" and not is_arithmetic


def _is_unpacked(hint: object) -> bool:
    return get_origin(hint) in _UNPACKS or getattr(hint, "__unpacked__", False) is True


def _name(variable: Any) -> str:
    return str(variable.__name__)


def _assign(parameters: tuple[Any, ...], given: list[_Argument]) -> dict[object, list[_Argument]]:
    """Pairs type parameters with arguments. One that is left out takes its default, or `Any`."""
    assigned: dict[object, list[_Argument]] = {}
    is_bare = not given
    for index, parameter in enumerate(parameters):
        if isinstance(parameter, TypeVarTuple):
            count = max(len(given) - (len(parameters) - index - 1), 0)
            missing = [_ANY_RUN] if is_bare else []
        else:
            count = 1
            default = getattr(parameter, "__default__", typing_extensions.NoDefault)
            missing = [Any if is_bare or default is typing_extensions.NoDefault else default]
        earlier = HintReader(arguments=dict(assigned))
        assigned[parameter] = given[:count] or [(hint, earlier) for hint in missing]
        given = given[count:]
    return assigned


def _union(members: list[Pattern]) -> Pattern:
    groups = [each.members if isinstance(each, patterns.OneOf) else [each] for each in members]
    flat = tuple([member for group in groups for member in group])
    tensors = [member for member in flat if isinstance(member, TensorOf)]
    if len(tensors) == 1 and any(member in _NUMBERS for member in flat):
        return patterns.TensorOrScalar(flat, tensors[0].dtype)
    if ANYTHING in flat:
        return ANYTHING
    return flat[0] if len(flat) == 1 else patterns.OneOf(flat)
