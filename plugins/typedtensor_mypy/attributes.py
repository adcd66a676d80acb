"""The types of `x.shape`, `x.size` and the fields of records."""

from mypy.expandtype import expand_type
from mypy.nodes import MemberExpr, NameExpr, Var
from mypy.plugin import AttributeContext, MethodContext
from mypy.types import (
    AnyType,
    Instance,
    TupleType,
    Type,
    TypeVarTupleType,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from typedtensor.shapes.symbolic import product
from typedtensor_mypy import integers, names, trees
from typedtensor_mypy.queries import ANY, axis_names_in, field_types, is_named, is_tensor, walk
from typedtensor_mypy.sites import Site
from typedtensor_mypy.translation import to_dim, to_shape


def shape(site: Site, ctx: AttributeContext) -> Type:
    """An unknown dim reads as `int`, so that `Any` does not spread to what is computed from it."""
    sizes = get_proper_type(site.types.normalize(ctx.default_attr_type))
    integer = site.types.instance(names.INT)
    ints = site.types.instance(names.TUPLE, integer)

    def readable(item: Type) -> Type:
        if not isinstance(item, UnpackType):
            return integer if isinstance(get_proper_type(item), AnyType) else item
        run = item.type
        return UnpackType(
            run.copy_modified(upper_bound=ints) if isinstance(run, TypeVarTupleType) else ints
        )

    if isinstance(sizes, TupleType):
        return sizes.copy_modified(items=[readable(item) for item in sizes.items])
    return sizes.copy_modified(upper_bound=ints) if isinstance(sizes, TypeVarType) else ints


def size(site: Site, ctx: AttributeContext) -> Type:
    if not is_tensor(ctx.type):
        return ctx.default_attr_type
    return integers.sized(site, product(to_shape(ctx.type.args[0])))


def rows(site: Site, ctx: MethodContext) -> Type:
    """What iterating over a tensor gives."""
    iterator = get_proper_type(ctx.default_return_type)
    if not is_tensor(ctx.type) or not isinstance(iterator, Instance):
        return iterator
    if not to_shape(ctx.type.args[0]):
        site.fail("iter: a tensor of shape () has no rows")
        return iterator
    return iterator.copy_modified(args=[trees.unstack(site.types, "x", ctx.type, 0, [])])


def field(site: Site, ctx: AttributeContext) -> Type:
    """A field's formulas in normal form, and its jaxtyping names as the reader can know them.

    Those names mean something only to a method of the record that uses them as well.
    """
    declared = ctx.default_attr_type
    if not axis_names_in(declared):
        return site.types.normalize(declared)
    kept = set(walk(ctx.type))
    function = site.checker.scope.top_level_function()
    match site.context:
        case MemberExpr(expr=NameExpr(node=Var(is_self=True))) if function and function.type:
            kept |= set(walk(function.type))
    unknown = {name.id: ANY for name in axis_names_in(declared) - kept}
    return site.types.normalize(expand_type(declared, unknown))


def stacked_field(site: Site, name: str, ctx: AttributeContext) -> Type:
    if not is_named(ctx.type, names.STACKED):
        return ANY
    record = get_proper_type(ctx.type.args[1])
    record = record.partial_fallback if isinstance(record, TupleType) else record
    declared = field_types(record).get(name) if isinstance(record, Instance) else None
    if declared is None:
        return ANY
    return trees.stack(site.types, site.types.normalize(declared), to_dim(ctx.type.args[0]))
