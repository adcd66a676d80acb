"""Works on the tensors inside the type of a tree: tuples, lists, dicts and records."""

from collections.abc import Callable, Mapping

from mypy.types import (
    AnyType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    UnpackType,
    get_proper_type,
)
from mypy.typevars import fill_typevars

from typedtensor.shapes.errors import ShapeError, TypedTensorError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.rules.axes import exposed, inserted, replaced
from typedtensor.shapes.rules.result_dtypes import dtype_of_scalars
from typedtensor.shapes.symbolic import UNKNOWN_AXES, Dim, Undecidable
from typedtensor.shapes.transform_checks import axis_label, check_alike, check_mapped_axis
from typedtensor_mypy import names
from typedtensor_mypy.matching import Matcher
from typedtensor_mypy.queries import (
    ANY,
    field_types,
    holds_tensors,
    is_named,
    is_plain_tuple,
    is_tensor,
    members,
    mentions_tensor,
    walk,
)
from typedtensor_mypy.translation import Translator, is_any, to_dim
from typedtensor_mypy.values import is_numpy_scalar, scalar_of

LeafFunction = Callable[[str, Instance], Type]
"""Takes a tensor's path and type."""

_CONTAINERS = {"builtins.list", "builtins.dict", names.TUPLE, "typing.Sequence", "typing.Mapping"}


def map_leaves(
    types: Translator,
    path: str,
    tree: Type,
    change: LeafFunction,
    otherwise: Callable[[ProperType], Type] = lambda record: ANY,
    enclosing: frozenset[str] = frozenset(),
) -> Type:
    """The tree with each tensor changed.

    A record gets the type arguments that fit its new fields. If none do, `otherwise` decides.
    """

    def visit(step: str, part: Type) -> Type:
        return map_leaves(types, path + step, part, change, otherwise, enclosing)

    tree = get_proper_type(tree)
    if is_tensor(tree):
        return change(path, tree)
    if is_named(tree, names.STACKED):
        return _map_stacked(types, path, tree, change)
    if isinstance(tree, UnionType):
        return UnionType.make_union([visit("", item) for item in tree.items])
    if isinstance(tree, TypedDictType):
        return tree.copy_modified(item_types=[visit(f"[{k!r}]", v) for k, v in tree.items.items()])
    if is_plain_tuple(tree):
        return tree.copy_modified(
            items=[visit(f"[{i}]", item) for i, item in enumerate(tree.items)]
        )
    if isinstance(tree, UnpackType):
        return UnpackType(visit("", tree.type))
    if isinstance(tree, Instance) and tree.type.fullname in _CONTAINERS:
        return tree.copy_modified(args=[*tree.args[:-1], visit("[0]", tree.args[-1])])
    record = tree.partial_fallback if isinstance(tree, TupleType) else tree
    if (
        isinstance(record, Instance)
        and record.type.fullname not in enclosing
        and _is_record(record)
    ):
        inside = enclosing | {record.type.fullname}
        fields = {name: get_proper_type(typ) for name, typ in field_types(record).items()}
        changed = {
            name: map_leaves(
                types, f"{path}.{name}", typ, change, lambda _: UninhabitedType(), inside
            )
            for name, typ in fields.items()
        }
        return tree if changed == fields else rebuild(types, record, changed) or otherwise(tree)
    if isinstance(tree, TypeVarType) and scalar_of(tree, None) is None:
        return otherwise(tree)
    return tree


def leaves(types: Translator, path: str, tree: Type) -> dict[str, Instance]:
    found: dict[str, Instance] = {}
    map_leaves(types, path, tree, found.setdefault)
    return found


def expect_alike(types: Translator, path: str, tree: Type, model_path: str, model: Type) -> None:
    """Raises if a tree differs from its model. A Python scalar takes the dtype that it meets."""
    expected = leaves(types, "", model)
    for option in members(tree):
        found = leaves(types, "", option)
        for place in filter(expected.__contains__, found):
            value, like = types.operand(path + place, found[place]), expected[place]
            check_alike(value, types.operand(model_path + place, like))
        if found.keys() != expected.keys() and _is_spelt_out(option) and _is_spelt_out(model):
            raise ShapeError(f"{path} must have the structure of {model_path}")


def _is_spelt_out(tree: Type) -> bool:
    return is_tensor(tree := get_proper_type(tree)) or (
        is_plain_tuple(tree) and all(map(_is_spelt_out, tree.items))
    )


def with_tensors(types: Translator, tree: Type) -> Type:
    """The tree with its Python scalars made tensors, as a carry or a differentiated argument is."""
    tree = get_proper_type(tree)
    if is_plain_tuple(tree):
        return tree.copy_modified(items=[with_tensors(types, item) for item in tree.items])
    if isinstance(tree, Instance) and tree.type.fullname in _CONTAINERS:
        return tree.copy_modified(args=[*tree.args[:-1], with_tensors(types, tree.args[-1])])
    if (scalar := scalar_of(tree, None)) is None:
        return tree
    return types.tensor(
        (), ANY if is_numpy_scalar(tree) else types.from_dtype(dtype_of_scalars(scalar))
    )


def stack(types: Translator, tree: Type, size: Dim, axis: Dim = 0) -> Type:
    """The tree with a new axis in each tensor."""

    def add_axis(path: str, tensor: Instance) -> Type:
        try:
            return types.tensor(inserted(types.operand(path, tensor), axis, size), tensor.args[1])
        except Undecidable:
            return types.tensor((UNKNOWN_AXES,), tensor.args[1])

    def stacked(record: ProperType) -> Type:
        return types.instance(names.STACKED, types.from_dim(size), record) if axis == 0 else ANY

    tree = get_proper_type(tree)
    if is_named(tree, names.STACKED):
        return stacked(tree)
    return map_leaves(types, "the result", tree, add_axis, stacked)


def unstack(
    types: Translator, path: str, tree: Type, axis: int, sizes: list[tuple[str, Dim]]
) -> Type:
    """The tree without one axis of each tensor. The sizes of those axes are added to `sizes`."""
    found: list[tuple[str, Dim]] = []
    records: list[ProperType] = []

    def remove_axis(leaf_path: str, tensor: Instance) -> Type:
        try:
            operand = _with_axis(types.operand(leaf_path, tensor), axis)
            shape = replaced(operand.shape, operand.position(axis))
        except Undecidable:
            return types.tensor((UNKNOWN_AXES,), tensor.args[1])
        found.append((axis_label(leaf_path, operand.position(axis)), operand.size(axis)))
        return types.tensor(shape, tensor.args[1])

    def unknown(record: ProperType) -> Type:
        records.append(record)
        return ANY

    # A record's annotations may describe one item or the whole stack, so they prove nothing.
    try:
        result = map_leaves(types, path, tree, remove_axis, unknown)
    except TypedTensorError:
        if is_tensor(get_proper_type(tree)):
            raise
        return ANY
    sizes += [] if records else found
    return result


def _with_axis(operand: Operand, axis: int) -> Operand:
    check_mapped_axis(operand, axis)
    return exposed(operand, leading=axis + 1) if axis >= 0 else exposed(operand, trailing=-axis)


def _is_record(instance: Instance) -> bool:
    is_data = "dataclass" in instance.type.metadata or instance.type.is_named_tuple
    return is_data and (holds_tensors(instance.type) or any(map(mentions_tensor, instance.args)))


def rebuild(types: Translator, record: Instance, fields: Mapping[str, Type]) -> Type | None:
    """The record with the type arguments that fit these fields, if any do."""
    if any(isinstance(part, UninhabitedType) for typ in fields.values() for part in walk(typ)):
        return None
    generic = fill_typevars(record.type)
    variables = record.type.defn.type_vars
    matcher = Matcher(types, variables)
    try:
        declared = generic.partial_fallback if isinstance(generic, TupleType) else generic
        for name, typ in field_types(declared).items():
            is_covered = matcher.match(name, typ, fields[name])
            if is_tensor(get_proper_type(typ)) and not is_covered and not is_any(fields[name]):
                return None
        matcher.bindings.solve()
    except TypedTensorError:
        return None
    old = {
        variable.id: argument for variable, argument in zip(variables, record.args, strict=False)
    }
    return matcher.apply(generic, old | matcher.solution())


def _map_stacked(types: Translator, path: str, tree: Instance, change: LeafFunction) -> Type:
    """The result is a plain record if the extra axis goes, and a stacked one if it stays."""
    size, record = to_dim(tree.args[0]), tree.args[1]
    sizes: list[tuple[str, Dim]] = []

    def whole(leaf_path: str, tensor: Instance) -> Type:
        stacked = get_proper_type(stack(types, tensor, size))
        return change(leaf_path, stacked) if is_tensor(stacked) else ANY

    def item(leaf_path: str, tensor: Instance) -> Type:
        return unstack(types, leaf_path, whole(leaf_path, tensor), 0, sizes)

    plain = get_proper_type(map_leaves(types, path, record, whole))
    if not isinstance(plain, AnyType):
        return plain
    try:
        inner = get_proper_type(map_leaves(types, path, record, item))
    except TypedTensorError:
        return ANY
    if isinstance(inner, AnyType) or len({size for _, size in sizes}) != 1:
        return ANY
    return types.instance(names.STACKED, types.from_dim(sizes[0][1]), inner)
