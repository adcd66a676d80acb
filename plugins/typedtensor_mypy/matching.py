"""Walks a declared type beside an actual one, and hands their shapes and dtypes to the solver."""

from collections.abc import Iterable, Mapping, Sequence

from mypy.expandtype import expand_type
from mypy.maptype import map_instance_to_supertype
from mypy.subtypes import is_subtype
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeType,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
    split_with_prefix_and_suffix,
)

from typedtensor.shapes.binding import Bindings, Variable
from typedtensor.shapes.dtype_patterns import (
    DTypePattern,
    DTypeVariable,
    choices,
    dtype_variable,
)
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import TypedTensorError
from typedtensor_mypy import names
from typedtensor_mypy.jaxtyping_annotations import is_gradual
from typedtensor_mypy.queries import (
    ANY,
    derives_from,
    field_types,
    holds_tensors,
    is_formula,
    is_named,
    is_plain_tuple,
    is_tensor,
    literal_of,
    members,
    mentions_tensor,
    variables_in,
    walk,
)
from typedtensor_mypy.translation import Translator, is_any, rest_for, symbol_for, to_dim, to_shape


class Matcher:
    """Solves the type variables of one call.

    mypy's own solver would join two sizes into `int`, and knows no arithmetic. Variables that are
    not about tensors are left to it.
    """

    def __init__(
        self, types: Translator, variables: Iterable[TypeVarLikeType] = (), by_field: bool = False
    ) -> None:
        """`by_field` matches records as the run time does: slower, but with better messages."""
        self.types = types
        self.free = {variable.id: variable for variable in variables}
        self._by_field = by_field
        self._solvable: set[Variable] = {
            kind(variable) for variable in self.free.values() for kind in (symbol_for, rest_for)
        }
        self.bindings = Bindings(self._solvable)
        self._dtype_variables: dict[TypeVarId, type[DTypeVariable]] = {}
        self._met: set[TypeVarId] = set()
        self._whole_values: dict[TypeVarId, list[ProperType]] = {}
        self._gradual: dict[type[DType], Type] = {}
        self._open_records: set[Instance] = set()

    def match(self, name: str, declared: Type, actual: Type) -> bool:
        """Notes what must hold. True if that is all, so that mypy need not check the value."""
        declared, actual = get_proper_type(declared), get_proper_type(actual)
        if is_tensor(declared) and is_tensor(actual):
            self._match_shape(name, declared.args[0], actual.args[0])
            self._match_dtype(name, declared.args[1], actual.args[1])
            return True
        if isinstance(actual, AnyType) or is_named(actual, names.STACKED):
            self._meet(declared, only_ours=True)
            return False
        if isinstance(declared, TypeVarType) and declared.id in self.free:
            return self._match_variable(name, declared, actual)
        if isinstance(actual, UnionType):
            return self._match_each((name, declared, member) for member in members(actual))
        if isinstance(declared, UnionType):
            return self._match_union(name, members(declared), actual)
        if is_formula(declared) or (isinstance(declared, TypeVarType) and _is_size(declared)):
            return _is_size(actual) and self._match_size(name, declared, actual)
        if isinstance(declared, TypeType):
            return self._match_class(name, declared, actual)
        if isinstance(actual, TypeVarType) and declared != actual:
            return self.match(name, declared, actual.upper_bound)
        if isinstance(declared, TupleType) and isinstance(actual, TupleType):
            return self._match_tuple(name, declared, actual)
        if isinstance(declared, TypedDictType) and isinstance(actual, TypedDictType):
            for key in [key for key in declared.items if key in actual.items]:
                self.match(f"{name}[{key!r}]", declared.items[key], actual.items[key])
            return False
        if isinstance(declared, Instance) and declared.args:
            return self._match_instance(name, declared, actual)
        return declared == actual

    def dtype_pattern(self, declared: Type) -> DTypePattern:
        declared = get_proper_type(declared)
        if isinstance(declared, UnionType):
            return tuple(map(self.types.to_dtype, members(declared)))
        if not (isinstance(declared, TypeVarType) and declared.id in self.free):
            return self.types.to_dtype(declared)
        if declared.id not in self._dtype_variables:
            variable = dtype_variable(declared.name, self.types.dtype_bound(declared), "free")
            self._dtype_variables[declared.id] = variable
            self._solvable.add(variable)
        return self._dtype_variables[declared.id]

    def solution(self) -> dict[TypeVarId, Type]:
        """The variables that are settled. One that was met and not determined is `Any`."""
        solution: dict[TypeVarId, Type] = dict.fromkeys(self._met, ANY)
        for identity, values in self._whole_values.items():
            if all(value == values[0] for value in values) and not isinstance(values[0], NoneType):
                solution[identity] = values[0]
        for size, dim in self.bindings.dims.items():
            assert isinstance(size.origin, TypeVarLikeType)
            solution[size.origin.id] = self.types.from_dim(dim)
        for rest, shape in self.bindings.rests.items():
            assert isinstance(rest.origin, TypeVarLikeType)
            axes = self.types.from_shape(shape)
            is_spliced = isinstance(rest.origin, TypeVarTupleType)
            solution[rest.origin.id] = ANY if is_spliced and not is_plain_tuple(axes) else axes
        for identity, variable in self._dtype_variables.items():
            if variable in self.bindings.dtypes:
                dtype = self.bindings.dtypes[variable]
                solution[identity] = self._gradual.get(dtype) or self.types.from_dtype(dtype)
        return solution

    def apply(self, declared: Type, solution: Mapping[TypeVarId, Type]) -> Type:
        return self.types.normalize(expand_type(declared, solution))

    def unsolved_in(self, declared: Type, solution: dict[TypeVarId, Type]) -> list[TypeVarLikeType]:
        return [v for v in variables_in(declared) if v.id in self.free and v.id not in solution]

    def _meet(self, declared: Type, only_ours: bool = False) -> None:
        for variable in variables_in(declared) if self.free else ():
            if variable.id in self.free and (not only_ours or _is_ours(variable)):
                self._met.add(variable.id)

    def _match_shape(self, name: str, declared: Type, actual: Type) -> bool:
        self._meet(declared)
        self.bindings.expect_shape(name, to_shape(actual), to_shape(declared))
        return True

    def _match_size(self, name: str, declared: Type, actual: Type) -> bool:
        self._meet(declared)
        self.bindings.expect_size(name, to_dim(actual), to_dim(declared))
        return True

    def _match_dtype(self, name: str, declared: Type, actual: Type) -> bool:
        self._meet(declared)
        pattern, dtype = self.dtype_pattern(declared), self.types.to_dtype(actual)
        if is_gradual(actual):
            self._gradual[dtype] = actual
            wanted = [each for each in choices(pattern) if each not in self._solvable]
            dtype = next((each for each in wanted if issubclass(each, dtype)), dtype)
        self.bindings.expect_dtype(name, dtype, pattern)
        return True

    def _match_variable(self, name: str, declared: TypeVarType, actual: ProperType) -> bool:
        if _is_size(declared):
            return _is_size(actual) and self._match_size(name, declared, actual)
        if derives_from(declared, names.TUPLE) and is_sizes(actual):
            return self._match_shape(name, declared, actual)
        value: ProperType = actual if _holds_tensors(actual) else NoneType()
        if not is_named(get_proper_type(declared.upper_bound), "builtins.object"):
            # An option that decides a shape, such as a padding, keeps its literal as a dim does.
            if _is_size(actual):
                value = get_proper_type(self.types.from_dim(to_dim(actual)))
            elif derives_from(actual, "builtins.str"):
                value = literal_of(actual) or value
        if declared.values or not is_subtype(value, declared.upper_bound):
            value = NoneType()
        earlier = self._whole_values.setdefault(declared.id, [])
        if earlier and declared.fullname.startswith(names.LIBRARY) and _holds_tensors(earlier[0]):
            # Gradients must be like their parameters, where mypy would look for a common base.
            return self.match(name, earlier[0], actual)
        earlier.append(value)
        return False

    def _match_union(self, name: str, options: list[ProperType], actual: ProperType) -> bool:
        if actual in options and not self.unsolved_in(actual, {}):
            return True
        similar = [option for option in options if _is_same_kind(option, actual)]
        if len(similar) > 1:
            similar = [option for option in similar if self._could_match(option, actual)] or similar
        return bool(similar) and self.match(name, similar[0], actual)

    def _could_match(self, declared: Type, actual: Type) -> bool:
        trial = Matcher(self.types, self.free.values())
        try:
            is_covered = trial.match("", declared, actual)
            trial.bindings.solve()
        except TypedTensorError:
            return False
        return is_covered

    def _match_class(self, name: str, declared: TypeType, actual: ProperType) -> bool:
        dtype = class_of(actual)
        if declared.is_type_form or dtype is None or not derives_from(declared.item, names.DTYPE):
            return False
        is_dtype = isinstance(dtype, AnyType) or derives_from(dtype, names.DTYPE)
        return is_dtype and self._match_dtype(name, declared.item, dtype)

    def _match_tuple(self, name: str, declared: TupleType, actual: TupleType) -> bool:
        if not is_plain_tuple(declared):
            return self._match_instance(name, declared.partial_fallback, actual.partial_fallback)
        if not derives_from(actual, names.TUPLE):
            return False
        if is_sizes(actual) and _is_pattern_of_sizes(declared):
            return self._match_shape(name, declared, actual)
        items = (*declared.items, *actual.items)
        if len(declared.items) != len(actual.items) or any(
            isinstance(i, UnpackType) for i in items
        ):
            return False
        return self._match_items(name, declared.items, actual.items)

    def _match_items(self, name: str, declared: Sequence[Type], actual: Sequence[Type]) -> bool:
        pairs = enumerate(zip(declared, actual, strict=True))
        return self._match_each((f"{name}[{index}]", *pair) for index, pair in pairs)

    def _match_each(self, triples: Iterable[tuple[str, Type, Type]]) -> bool:
        # No short cut: a part that mypy has to check must not hide the others from the solver.
        return False not in [self.match(*triple) for triple in triples]

    def _match_instance(self, name: str, declared: Instance, actual: ProperType) -> bool:
        info = declared.type
        if isinstance(actual, TupleType):
            if not actual.partial_fallback.type.has_base(info.fullname):
                return False
            if not names.is_foreign(info.fullname):
                return self._match_instance(name, declared, actual.partial_fallback)
            items = [element_of(item) for item in actual.items]
            return len(declared.args) == 1 and self._match_items(
                name, declared.args * len(items), items
            )
        if not isinstance(actual, Instance) or not actual.type.has_base(info.fullname):
            return False
        actual = map_instance_to_supertype(actual, info)
        if names.is_foreign(info.fullname):
            pairs = zip(declared.args, actual.args, strict=False)
            return self._match_each((f"{name}[0]", *pair) for pair in pairs)
        if self._by_field and declared not in self._open_records and len(self._open_records) < 64:
            self._open_records.add(declared)
            actual_fields = field_types(actual)
            for field, typ in field_types(declared).items():
                self.match(f"{name}.{field}", typ, actual_fields[field])
            self._open_records.remove(declared)
        parameters = zip(
            info.defn.type_vars, self._grouped(declared), self._grouped(actual), strict=False
        )
        return False not in [
            self._match_parameter(f"{name}[{p.name}]", p, *pair) for p, *pair in parameters
        ]

    def _grouped(self, record: Instance) -> Sequence[Type]:
        """The type arguments, with those that a `*Batch` takes gathered into one tuple."""
        prefix, suffix = record.type.type_var_tuple_prefix, record.type.type_var_tuple_suffix
        if prefix is None or suffix is None:
            return record.args
        before, middle, after = split_with_prefix_and_suffix(record.args, prefix, suffix)
        return (*before, self.types.tuple_of(middle), *after)

    def _match_parameter(
        self, name: str, parameter: TypeVarLikeType, declared: Type, actual: Type
    ) -> bool:
        if derives_from(parameter, names.DTYPE):
            return self._match_dtype(name, declared, actual)
        if _is_size(parameter) or (_is_size(actual) and not is_named(actual, names.INT)):
            if isinstance(get_proper_type(declared), UnionType):
                return False
            return self._match_size(name, declared, actual)
        is_shape = isinstance(parameter, TypeVarTupleType) or derives_from(parameter, names.TUPLE)
        if is_shape and (is_any(actual) or is_sizes(get_proper_type(actual))):
            return self._match_shape(name, declared, actual)
        return self.match(name, declared, actual)


def class_of(typ: ProperType) -> ProperType | None:
    """The class that a value of this type is, if it is one."""
    if isinstance(typ, TypeType):
        return typ.item
    if isinstance(typ, CallableType) and typ.is_type_obj():
        return get_proper_type(typ.ret_type)
    return None


def element_of(item: Type) -> Type:
    """The type of a tuple's item, or of each of those that a `*` stands for."""
    if not isinstance(item, UnpackType):
        return item
    return item.type.args[0] if is_named(item.type, names.TUPLE) else ANY


def _is_size(typ: Type) -> bool:
    """An int, but not a bool or an enum's member."""
    typ = get_proper_type(typ)
    if isinstance(typ, UnionType):
        return all(map(_is_size, typ.items))
    if isinstance(typ, TypeVarType):
        return not typ.values and _is_size(typ.upper_bound)
    typ = typ.fallback if isinstance(typ, LiteralType) else typ
    if not isinstance(typ, Instance):
        return False
    is_new_int = typ.type.is_newtype and typ.type.has_base(names.INT)
    return is_new_int or typ.type.fullname == names.INT or is_formula(typ)


def is_sizes(typ: ProperType) -> bool:
    if isinstance(typ, TupleType):
        return is_plain_tuple(typ) and all(
            isinstance(item, AnyType) or _is_size(item) for item in map(element_of, typ.items)
        )
    if is_named(typ, names.TUPLE):
        return _is_size(typ.args[0])
    return isinstance(typ, TypeVarType) and derives_from(typ, names.TUPLE)


def _is_pattern_of_sizes(typ: TupleType) -> bool:
    return is_sizes(typ) and any(isinstance(p, TypeVarLikeType) for p in walk(typ))


def _is_ours(variable: TypeVarLikeType) -> bool:
    """Whether a variable can be told, by its bound alone, to be a dim, a shape or a dtype."""
    bounds = (names.INT, names.DTYPE, names.TUPLE)
    return isinstance(variable, TypeVarTupleType) or any(derives_from(variable, b) for b in bounds)


def _holds_tensors(typ: ProperType) -> bool:
    if isinstance(typ, Instance) and not names.is_foreign(typ.type.fullname):
        return holds_tensors(typ.type)
    return isinstance(typ, TupleType) and derives_from(typ, names.TUPLE) and mentions_tensor(typ)


def _is_same_kind(declared: ProperType, actual: ProperType) -> bool:
    if isinstance(declared, TypeType):
        return class_of(actual) is not None
    if _is_size(declared):
        return _is_size(actual) and isinstance(declared, TypeVarType | Instance)
    if isinstance(declared, TupleType):
        return isinstance(actual, TupleType)
    if isinstance(declared, TypeVarType):
        return is_subtype(actual, declared.upper_bound)
    return isinstance(declared, Instance) and derives_from(actual, declared.type.fullname)
