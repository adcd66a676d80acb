"""The types of `len`, `abs`, `sum`, `min`, `math.prod`, lists and dicts where they meet tensors."""

from mypy.checkmember import analyze_member_access
from mypy.nodes import (
    ARG_POS,
    CallExpr,
    Expression,
    IndexExpr,
    LambdaExpr,
    MemberExpr,
    OperatorAssignmentStmt,
)
from mypy.plugin import FunctionContext, FunctionSigContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    Overloaded,
    ProperType,
    TupleType,
    Type,
    UnionType,
    get_proper_type,
)

from typedtensor.shapes.symbolic import UNKNOWN, Polynomial, is_known, product
from typedtensor_mypy import containers, integers, trees
from typedtensor_mypy.matching import is_sizes
from typedtensor_mypy.queries import ANY, is_named, is_tensor, literal_of, members, mentions_tensor
from typedtensor_mypy.sites import Site
from typedtensor_mypy.translation import to_shape

_ADDING_MANY = ("extend", "__iadd__")
_ADDING = ("append", "insert", "__setitem__", *_ADDING_MANY)


def length(site: Site, ctx: FunctionContext) -> Type:
    value = _first_argument(ctx)
    if not is_tensor(value):
        return ctx.default_return_type
    shape = to_shape(value.args[0])
    if not shape:
        site.fail("len: a tensor of shape () has no length")
    return integers.sized(site, shape[0] if shape and is_known(shape[0]) else UNKNOWN)


def as_op(name: str, site: Site, ctx: FunctionContext) -> Type:
    """A builtin that, given a tensor, is the op of the same name."""
    if not is_tensor(_first_argument(ctx)):
        return ctx.default_return_type
    given = [typ for types in ctx.arg_types for typ in types]
    return site.call_with(site.reference(f"typedtensor.ops.{name}"), given)


def total(site: Site, ctx: FunctionContext) -> Type:
    """`sum` of tensors is a tensor. That it is 0 for none at all is not worth an error."""
    options = members(ctx.default_return_type)
    if not any(map(is_tensor, options)):
        return ctx.default_return_type
    return UnionType.make_union([option for option in options if literal_of(option) is None])


def extreme(site: Site, ctx: FunctionSigContext) -> CallableType:
    """`min` or `max` of dims is an `int`, where mypy would find them nothing in common."""
    signature = ctx.default_signature
    call = site.context
    if not isinstance(call, CallExpr) or len(call.args) < 2 or not site.in_tensor_module:
        return signature
    if not all(kind.is_positional() for kind in call.arg_kinds):
        return signature
    sizes = site.types.tuple_of(map(site.infer, call.args))
    dims = to_shape(sizes)
    if not is_sizes(sizes) or not any(isinstance(dim, Polynomial) for dim in dims):
        return signature
    result = integers.sized(site, dims[0] if len(set(dims)) == 1 else UNKNOWN)
    return site.accepting(signature, result, everything=True)


def product_of(site: Site, ctx: FunctionSigContext) -> CallableType:
    signature = ctx.default_signature
    if not ctx.args[0] or any(ctx.args[1:]) or not site.in_tensor_module:
        return signature
    sizes = site.infer_items(ctx.args[0][0])
    if not isinstance(sizes, TupleType) or not is_sizes(site.types.tuple_of(sizes.items)):
        return signature
    result = integers.sized(site, product(to_shape(sizes)))
    return site.accepting(signature, result, everything=True)


def iteration(site: Site, ctx: FunctionSigContext) -> CallableType:
    """`enumerate`, `zip` and the like. Looking at the arguments mends those that are joined."""
    if site.in_tensor_module:
        for value in (value for values in ctx.args for value in values):
            site.infer(value)
    return ctx.default_signature


def over_rows(site: Site, ctx: FunctionContext) -> Type:
    """What `zip`, `enumerate` and the like yield for a tensor: its rows, with their shape."""
    result = get_proper_type(ctx.default_return_type)
    given = [get_proper_type(typ) for types in ctx.arg_types for typ in types]
    if not isinstance(result, Instance) or not result.args or not any(map(is_tensor, given)):
        return result

    def row(source: ProperType, item: Type) -> Type:
        has_rows = is_tensor(source) and bool(to_shape(source.args[0]))
        return trees.unstack(site.types, "x", source, 0, []) if has_rows else item

    item = get_proper_type(result.args[0])
    if isinstance(item, TupleType):
        return result.copy_modified(args=[site.types.tuple_of(map(row, given, item.items))])
    return result.copy_modified(args=[row(given[0], item)])


def mapping(site: Site, ctx: FunctionSigContext) -> CallableType:
    """`map`, whose function is called as the plugin calls any other."""
    signature = ctx.default_signature
    result = get_proper_type(signature.ret_type)
    if not isinstance(site.context, CallExpr) or not isinstance(result, Instance):
        return signature
    if not site.in_tensor_module or set(site.context.arg_kinds) != {ARG_POS}:
        return signature
    function, *sources = site.context.args
    if isinstance(function, LambdaExpr) or not mentions_tensor(site.infer(function)):
        return signature
    items = [site.checker.analyze_iterable_item_type(source)[1] for source in sources]
    result = result.copy_modified(args=[site.call_with(function, items)])
    return site.accepting(signature, result, everything=True)


def container_method(site: Site, member: str, ctx: MethodSigContext) -> CallableType:
    signature, container = ctx.default_signature, ctx.type
    if not site.in_tensor_module or not isinstance(container, Instance):
        return signature
    if (receiver := _receiver(site)) is None:
        return signature
    if member in _ADDING and ctx.args[-1] and containers.holds_ours(container):
        added: Type = site.infer(ctx.args[-1][0])
        if member in _ADDING_MANY:
            added = added.args[0] if is_named(added, "builtins.list") else ANY
        if widened := containers.make_room(site.checker, site.types, receiver, container, added):
            return _same_method(site, member, container, widened, signature)
    if not containers.is_joined(container):
        return signature
    mended = containers.mend(site.checker, site.types, receiver)
    return signature if mended is None else _same_method(site, member, container, mended, signature)


def _first_argument(ctx: FunctionContext) -> ProperType:
    return get_proper_type(ctx.arg_types[0][0]) if ctx.arg_types and ctx.arg_types[0] else ANY


def _receiver(site: Site) -> Expression | None:
    match site.context:
        case CallExpr(callee=MemberExpr(expr=receiver)) | IndexExpr(base=receiver):
            return receiver
        case OperatorAssignmentStmt(lvalue=receiver):
            return receiver
    return site.context if isinstance(site.context, Expression) else None  # what a `for` runs over


def _same_method(
    site: Site, member: str, old: Instance, new: Instance, signature: CallableType
) -> CallableType:
    """The overload of a method of `new` that stands where `signature` does in `old`."""

    def overloads(owner: Instance) -> list[CallableType]:
        method = get_proper_type(
            analyze_member_access(
                member,
                owner,
                site.context,
                is_lvalue=False,
                is_super=False,
                is_operator=False,
                original_type=owner,
                chk=site.checker,
                in_literal_context=False,
            )
        )
        return method.items if isinstance(method, CallableType | Overloaded) else []

    pairs = zip(overloads(old), overloads(new), strict=False)
    return next((mended for joined, mended in pairs if str(joined) == str(signature)), signature)
