"""Turns mypy's types into the dims, shapes and dtypes that the rules work on, and back."""

import functools
from collections.abc import Callable, Iterable

from mypy.nodes import SymbolTableNode, TypeInfo
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor.shapes import dtypes
from typedtensor.shapes.dtype_patterns import DTypePattern, dtype_variable
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.operand import Operand, UnknownDType
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Atom,
    Dim,
    Monomial,
    Polynomial,
    Quotient,
    Rest,
    Shape,
    Symbol,
    from_atom,
    symbols_in,
)
from typedtensor_mypy import memory, names
from typedtensor_mypy.queries import (
    ANY,
    FORMULAS,
    derives_from,
    has_formula,
    is_formula,
    is_tensor,
    members,
)

_DTYPES = {
    names.DTYPES + name: dtype
    for name, dtype in vars(dtypes).items()
    if isinstance(dtype, type) and issubclass(dtype, DType)
}


class NotReady(Exception):
    """A class of the library is not loaded, or not analysed yet."""


@memory.by_identity
def symbol_for(variable: TypeVarLikeType) -> Symbol:
    return Symbol(_key(variable), variable.name, variable)


@memory.by_identity
def rest_for(variable: TypeVarLikeType) -> Rest:
    return Rest(_key(variable), variable.name, variable)


def _key(variable: TypeVarLikeType) -> str:
    # The name comes first, so that formulas are in alphabetical order.
    return f"{variable.name} {variable.id.namespace} {variable.id.raw_id}"


@memory.by_identity
def to_dim(typ: Type) -> Dim:
    typ = get_proper_type(typ)
    if isinstance(typ, TypeVarType):
        return from_atom(symbol_for(typ))
    if isinstance(typ, LiteralType):
        return typ.value if type(typ.value) is int else UNKNOWN
    if not isinstance(typ, Instance):
        return UNKNOWN
    if typ.last_known_value is not None:
        return to_dim(typ.last_known_value)
    if typ.type.is_newtype:
        return from_atom(Symbol(f"{typ.type.name} {typ.type.fullname}", typ.type.name, typ))
    if is_formula(typ):
        try:
            return FORMULAS[typ.type.fullname](*map(to_dim, typ.args))
        except ZeroDivisionError:
            return UNKNOWN
    return UNKNOWN


@memory.by_identity
def to_shape(typ: Type) -> Shape:
    typ = get_proper_type(typ)
    if isinstance(typ, TypeVarType):
        return (rest_for(typ),)
    if not isinstance(typ, TupleType):
        return (UNKNOWN_AXES,)
    return tuple(
        _to_rest(item) if isinstance(item, UnpackType) else to_dim(item) for item in typ.items
    )


def _to_rest(item: UnpackType) -> Rest:
    return rest_for(item.type) if isinstance(item.type, TypeVarTupleType) else UNKNOWN_AXES


class Translator:
    """Does the translations that need to look up classes or to remember types."""

    def __init__(self, lookup: Callable[[str], SymbolTableNode | None]) -> None:
        self.lookup = lookup
        self._dtype_origins: dict[type[DType], ProperType] = {}

    def instance(self, fullname: str, *args: Type) -> Instance:
        bare = self._bare(fullname)
        return Instance(bare.type, args) if args else bare

    def tuple_of(self, items: Iterable[Type]) -> TupleType:
        return TupleType(list(items), self.instance(names.TUPLE, ANY))

    def literal(self, value: int | str) -> LiteralType:
        return LiteralType(value, self.instance(f"builtins.{type(value).__name__}"))

    def tensor(self, shape: Shape, dtype: Type) -> Instance:
        return self.instance(names.TENSOR, self.from_shape(shape), dtype)

    def operand(self, name: str, tensor: Instance) -> Operand:
        return Operand(name, to_shape(tensor.args[0]), self.to_dtype(tensor.args[1]))

    @memory.by_value
    def from_dim(self, dim: Dim) -> Type:
        if isinstance(dim, int):
            return self.literal(dim)
        if not isinstance(dim, Polynomial) or any(s.origin is None for s in symbols_in(dim)):
            return ANY
        (monomial, factor), *others = sorted(dim.terms, key=lambda term: term[1] < 0)
        result = self._from_term(monomial, factor)
        for monomial, factor in others:
            operation = "Add" if factor > 0 else "Sub"
            result = self._formula(operation, result, self._from_term(monomial, abs(factor)))
        return result

    @memory.by_value
    def from_shape(self, shape: Shape) -> ProperType:
        match shape:
            case (Rest(origin=TypeVarType() as whole),):
                return whole
            case (only,) if only == UNKNOWN_AXES:
                return ANY
        return self.tuple_of(
            self._from_rest(dim) if isinstance(dim, Rest) else self.from_dim(dim) for dim in shape
        )

    def to_dtype(self, typ: Type) -> type[DType]:
        typ = get_proper_type(typ)
        if isinstance(typ, Instance):
            return _DTYPES.get(typ.type.fullname, UnknownDType)
        if isinstance(typ, TypeVarType):
            dtype = dtype_variable(typ.name, self.dtype_bound(typ), _key(typ))
        elif isinstance(typ, UnionType):
            options = tuple(map(self.to_dtype, members(typ)))
            if UnknownDType in options:
                return UnknownDType
            dtype = dtype_variable(" | ".join(map(str, options)), options)
        else:
            return UnknownDType
        self._dtype_origins[dtype] = typ
        return dtype

    def dtype_bound(self, variable: TypeVarType) -> DTypePattern:
        bounds = variable.values or members(variable.upper_bound)
        allowed = tuple(map(self.to_dtype, bounds))
        return DType if UnknownDType in allowed else allowed

    def from_dtype(self, dtype: type[DType]) -> ProperType:
        if dtype is UnknownDType:
            return ANY
        return self._dtype_origins.get(dtype) or self.instance(names.DTYPES + dtype.__name__)

    def normalize(self, typ: Type) -> Type:
        """The type with each formula in normal form, which mypy's own substitution spoils."""
        return self.map_formulas(typ, lambda dim: dim)

    def map_formulas(self, typ: Type, change: Callable[[Dim], Dim]) -> Type:
        def visit(part: Type) -> Type:
            if isinstance(part, TypeAliasType) and part.is_recursive:
                return part
            part = get_proper_type(part)
            if is_formula(part):
                return self.from_dim(change(to_dim(part)))
            if is_tensor(part) and has_formula(part.args[0]):
                return self.tensor(tuple(map(change, to_shape(part.args[0]))), part.args[1])
            if is_tensor(part):
                return part
            if isinstance(part, Instance) and part.args:
                return part.copy_modified(args=[visit(arg) for arg in part.args])
            if isinstance(part, TupleType):
                fallback = part.partial_fallback
                return part.copy_modified(
                    items=[visit(item) for item in part.items],
                    fallback=fallback.copy_modified(args=[visit(arg) for arg in fallback.args]),
                )
            if isinstance(part, UnionType):
                return UnionType([visit(item) for item in part.items])
            if isinstance(part, CallableType):
                arguments = [visit(argument) for argument in part.arg_types]
                return part.copy_modified(arg_types=arguments, ret_type=visit(part.ret_type))
            return part

        return visit(typ) if has_formula(typ) else typ

    def merge(self, a: Type, b: Type) -> Type | None:
        """What two tensors, dims, records or containers agree on. None if they differ in kind."""
        a, b = get_proper_type(a), get_proper_type(b)
        if a == b:
            return a
        if is_tensor(a) and is_tensor(b):
            shape = merge_shapes(to_shape(a.args[0]), to_shape(b.args[0]))
            return self.tensor(shape, a.args[1] if a.args[1] == b.args[1] else ANY)
        if isinstance(a, TupleType) and isinstance(b, TupleType) and len(a.items) == len(b.items):
            return a.copy_modified(
                items=[self.merge(*pair) or ANY for pair in zip(a.items, b.items, strict=True)]
            )
        if derives_from(a, names.INT) and derives_from(b, names.INT):
            return self.instance(names.INT)
        if isinstance(a, Instance) and isinstance(b, Instance) and a.type is b.type:
            is_container = names.is_foreign(a.type.fullname)
            pairs = zip(a.args, b.args, strict=False)
            return a.copy_modified(
                args=[
                    (self.merge(p, q) if is_container or p == q else None) or ANY for p, q in pairs
                ]
            )
        return None

    @memory.by_value
    def _bare(self, fullname: str) -> Instance:
        symbol = self.lookup(fullname)
        if symbol is None or not isinstance(symbol.node, TypeInfo):
            raise NotReady(fullname)
        return Instance(symbol.node, ())

    def _formula(self, operation: str, left: Type, right: Type) -> Type:
        return self.instance(names.STATIC + operation, left, right)

    def _from_term(self, monomial: Monomial, factor: int) -> Type:
        factors = [self._from_atom(atom) for atom in monomial]
        if factor != 1 or not factors:
            factors.insert(0, self.literal(factor))
        return functools.reduce(functools.partial(self._formula, "Mul"), factors)

    def _from_atom(self, atom: Atom) -> Type:
        if isinstance(atom, Quotient):
            top, bottom = self.from_dim(atom.numerator), self.from_dim(atom.denominator)
            return self._formula("Div", top, bottom)
        assert isinstance(atom.origin, Type)
        return atom.origin

    def _from_rest(self, rest: Rest) -> UnpackType:
        if isinstance(rest.origin, TypeVarTupleType):
            return UnpackType(rest.origin)
        return UnpackType(self.instance(names.TUPLE, ANY))


def merge_shapes(a: Shape, b: Shape) -> Shape:
    if len(a) != len(b):
        return (UNKNOWN_AXES,)
    pairs = list(zip(a, b, strict=True))
    if any(p != q and (isinstance(p, Rest) or isinstance(q, Rest)) for p, q in pairs):
        return (UNKNOWN_AXES,)
    return tuple(p if p == q else UNKNOWN for p, q in pairs)


def is_any(typ: Type) -> bool:
    return isinstance(get_proper_type(typ), AnyType)
