"""Questions about mypy's types."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import TypeInfo, Var
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    Overloaded,
    PartialType,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypedDictType,
    TypeOfAny,
    TypeType,
    TypeVarLikeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor.shapes.symbolic import Dim
from typedtensor_mypy import memory, names

ANY = AnyType(TypeOfAny.special_form)

_WITHOUT_PARTS = (TypeVarLikeType, LiteralType, AnyType)

OPERATIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.floordiv,
}
FORMULAS = {names.STATIC + name: operation for name, operation in OPERATIONS.items()}


def is_named(typ: Type | None, fullname: str) -> TypeGuard[Instance]:
    return isinstance(typ, Instance) and typ.type.fullname == fullname


def is_tensor(typ: Type | None) -> TypeGuard[Instance]:
    return isinstance(typ, Instance) and typ.type.fullname == names.TENSOR


def is_formula(typ: Type | None) -> TypeGuard[Instance]:
    return isinstance(typ, Instance) and typ.type.fullname in FORMULAS


def is_axis_name(typ: Type) -> TypeGuard[TypeVarLikeType]:
    """Whether this is the variable for a name in a jaxtyping string."""
    return isinstance(typ, TypeVarLikeType) and typ.id.namespace.startswith(
        names.JAXTYPING_NAMESPACE
    )


def is_plain_tuple(typ: Type) -> TypeGuard[TupleType]:
    return isinstance(typ, TupleType) and typ.partial_fallback.type.fullname == names.TUPLE


def derives_from(typ: Type, fullname: str) -> bool:
    return fullname in ancestors(typ)


def ancestors(typ: Type) -> frozenset[str]:
    """The classes of which every value of the type is an instance."""
    typ = get_proper_type(typ)
    if isinstance(typ, Instance):
        return _bases(typ.type) if typ.type.mro else frozenset()
    if isinstance(typ, LiteralType):
        return ancestors(typ.fallback)
    if isinstance(typ, TupleType):
        return ancestors(typ.partial_fallback)
    if isinstance(typ, TypeVarType):
        return ancestors(UnionType(typ.values) if typ.values else typ.upper_bound)
    if isinstance(typ, UnionType) and typ.items:
        return frozenset.intersection(*map(ancestors, typ.items))
    return frozenset()


@memory.by_value
def _bases(info: TypeInfo) -> frozenset[str]:
    return frozenset(base.fullname for base in info.mro)


def literal_of(typ: Type) -> LiteralType | None:
    """The literal type of a value that is annotated as one or written as one."""
    typ = get_proper_type(typ)
    if isinstance(typ, Instance):
        return typ.last_known_value
    return typ if isinstance(typ, LiteralType) else None


def members(typ: Type) -> list[ProperType]:
    """The items of a union, or else the type alone."""
    typ = get_proper_type(typ)
    if isinstance(typ, UnionType):
        return [member for item in typ.items for member in members(item)]
    return [typ]


def walk(typ: Type) -> Iterator[ProperType]:
    """The type and all that it is built of. A recursive alias is left closed."""
    pending = [typ]
    while pending:
        current = pending.pop()
        if isinstance(current, _WITHOUT_PARTS):
            yield current
        elif isinstance(current, TypeAliasType) and current.is_recursive:
            pending += current.args
        else:
            proper = get_proper_type(current)
            yield proper
            pending += _parts(proper)


def _parts(typ: ProperType) -> Sequence[Type]:
    if isinstance(typ, Instance):
        return typ.args
    if isinstance(typ, TupleType):
        return typ.items if is_plain_tuple(typ) else (*typ.items, typ.partial_fallback)
    if isinstance(typ, UnionType | Overloaded):
        return typ.items
    if isinstance(typ, CallableType):
        return (*typ.arg_types, typ.ret_type)
    if isinstance(typ, UnpackType):
        return (typ.type,)
    if isinstance(typ, TypeType):
        return (typ.item,)
    return list(typ.items.values()) if isinstance(typ, TypedDictType) else ()


@memory.by_value
def has_formula(typ: Type) -> bool:
    return any(map(is_formula, walk(typ)))


@memory.by_identity
def variables_in(typ: Type) -> list[TypeVarLikeType]:
    return [part for part in walk(typ) if isinstance(part, TypeVarLikeType)]


@memory.by_value
def axis_names_in(typ: Type) -> frozenset[TypeVarLikeType]:
    return frozenset(filter(is_axis_name, walk(typ)))


@memory.by_value
def mentions_tensor(typ: Type) -> bool:
    """Whether a tensor or a dim formula is part of the type, or of a generic record in it."""
    return any(isinstance(part, Instance) and _is_about_tensors(part.type) for part in walk(typ))


@memory.by_value
def has_dim_variable(typ: Type) -> bool:
    return any(isinstance(p, TypeVarType) and derives_from(p, names.INT) for p in walk(typ))


def fields_of(info: TypeInfo) -> dict[str, Var]:
    """The attributes of a class's instances: a record's in their order, and others by name."""
    # The cache keeps a class's symbols sorted, so their own order cannot be relied on.
    if "namedtuple" in info.metadata:
        ordered = info.metadata["namedtuple"]["fields"]
    elif "dataclass" in info.metadata:
        ordered = [attribute["name"] for attribute in info.metadata["dataclass"]["attributes"]]
    else:
        own = [base for base in info.mro if not names.is_foreign(base.fullname)]
        ordered = sorted(name for base in own for name in base.names if name.isidentifier())
    symbols = {name: info.get(name) for name in ordered if not name.startswith("__")}
    return {
        name: symbol.node
        for name, symbol in symbols.items()
        if symbol and isinstance(symbol.node, Var) and not symbol.node.is_classvar
    }


def field_types(record: Instance) -> dict[str, Type]:
    """The type of each field, with the record's type arguments filled in."""
    return {
        name: expand_type_by_instance(field.type, map_instance_to_supertype(record, field.info))
        for name, field in fields_of(record.type).items()
        if field.type is not None and not isinstance(field.type, PartialType)
    }


def holds_tensors(info: TypeInfo, seen: frozenset[TypeInfo] = frozenset()) -> bool:
    """Whether a tensor can be reached through the fields of a class."""
    if info.fullname == names.TENSOR:
        return True
    return any(
        isinstance(part, Instance)
        and part.type not in seen
        and holds_tensors(part.type, seen | {part.type})
        for field in fields_of(info).values()
        if field.type is not None
        for part in walk(field.type)
    )


@memory.by_value
def _is_about_tensors(info: TypeInfo) -> bool:
    return info.fullname in FORMULAS or (info.is_generic() and holds_tensors(info))
