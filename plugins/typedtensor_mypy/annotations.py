"""Reads annotations: dim arithmetic, `Tensor[...]`, and generic names that hold arithmetic."""

from mypy.nodes import SymbolNode, TypeAlias, TypeInfo
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal_shared import has_placeholder
from mypy.typeanal import TypeAnalyser, instantiate_type_alias
from mypy.types import TupleType, Type, TypeVarType, UnboundType, get_proper_type

from typedtensor_mypy import jaxtyping_annotations, names
from typedtensor_mypy.queries import (
    ANY,
    OPERATIONS,
    axis_names_in,
    derives_from,
    has_formula,
    is_named,
    is_tensor,
)
from typedtensor_mypy.translation import NotReady, Translator, is_any, to_dim

ARITHMETIC = {names.ARITHMETIC + name: name for name in (*OPERATIONS, "Dim")}


def analyser_of(ctx: AnalyzeTypeContext) -> TypeAnalyser:
    assert isinstance(ctx.api, TypeAnalyser)
    return ctx.api


def analyze_arithmetic(types: Translator, name: str, ctx: AnalyzeTypeContext) -> Type:
    analyser = analyser_of(ctx)
    count = 1 if name == "Dim" else 2
    if len(ctx.type.args) != count:
        return _refuse(ctx, f"{name} takes {'one dim' if count == 1 else 'two dims'}")
    operands = analyser.anal_array(ctx.type.args)
    for operand in operands:
        # It will be read again. Until then it must not be remembered, even as a variable's bound.
        if has_placeholder(operand):
            return operand
        if not is_any(operand) and not _may_be_dim(operand):
            return _refuse(ctx, f"{name} takes dims, such as Literal[3] or a TypeVar bound to int")
    if name == "Dim":
        return operands[0]
    try:
        return types.from_dim(OPERATIONS[name](*map(to_dim, operands)))
    except ZeroDivisionError:
        return _refuse(ctx, "Div has a divisor of 0")
    except NotReady:
        if not analyser.api.final_iteration:
            analyser.api.record_incomplete_ref()
        return ANY


def analyze_tensor(types: Translator, info: TypeInfo, ctx: AnalyzeTypeContext) -> Type:
    """`Tensor[...]`, where `int` is a size that is not known, as `Any` is."""
    written = ctx.type
    if not written.args and (spelt := jaxtyping_annotations.recover(types, ctx)) is not None:
        return spelt
    tensor = analyser_of(ctx).analyze_type_with_type_info(
        info, written.args, written, written.empty_tuple_index
    )
    if not is_tensor(tensor) or not tensor.args:
        return tensor
    shape = tensor.args[0]
    if isinstance(shape, TupleType):
        shape = shape.copy_modified(
            items=[ANY if is_named(d, names.INT) else d for d in shape.items]
        )
    elif is_named(shape, names.TUPLE):
        shape = ANY
    return tensor.copy_modified(args=[shape, *tensor.args[1:]])


def needs_expansion(node: SymbolNode | None) -> bool:
    """Whether this is an alias or a NamedTuple that mypy would expand without due care."""
    if isinstance(node, TypeInfo):
        return node.is_generic() and node.tuple_type is not None and has_formula(node.tuple_type)
    return isinstance(node, TypeAlias) and (
        (bool(node.alias_tvars) and has_formula(node.target))
        or bool(axis_names_in(node.target))
        or _is_jaxtyping_alias(node)
    )


def _is_jaxtyping_alias(alias: TypeAlias) -> bool:
    """mypy takes such an alias for the bare name `Tensor`, since it drops the string."""
    target = get_proper_type(alias.target)
    return alias.no_args and is_tensor(target) and not is_any(target.args[1])


def analyze_expansion(types: Translator, node: SymbolNode, ctx: AnalyzeTypeContext) -> Type:
    analyser, written = analyser_of(ctx), ctx.type
    if isinstance(node, TypeAlias):
        analyser.aliases_used.add(node.fullname)
    if isinstance(node, TypeAlias) and _is_jaxtyping_alias(node):
        expanded = node.target
    elif isinstance(node, TypeAlias):
        expanded, _ = instantiate_type_alias(
            node,
            analyser.anal_array(written.args, allow_unpack=True),
            analyser.fail,
            analyser.note,
            node.no_args,
            written,
            analyser.options,
            unexpanded_type=written,
            disallow_any=analyser.options.disallow_any_generics,
            empty_tuple_index=written.empty_tuple_index,
        )
    else:
        assert isinstance(node, TypeInfo)
        expanded = analyser.analyze_type_with_type_info(
            node, written.args, written, written.empty_tuple_index
        )
    if has_placeholder(expanded):
        return expanded
    return jaxtyping_annotations.settle_names(types, types.normalize(expanded), ctx)


def _may_be_dim(typ: Type) -> bool:
    """An unbounded TypeVar passes, and so does a name that mypy has yet to bind."""
    return isinstance(get_proper_type(typ), TypeVarType | UnboundType) or derives_from(
        typ, names.INT
    )


def _refuse(ctx: AnalyzeTypeContext, message: str) -> Type:
    ctx.api.fail(message, ctx.context, code=names.SHAPE_CODE)
    return ANY
