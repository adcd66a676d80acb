"""Gives a type to `grad(f)`, `compose(f, g)` and the like, and checks what it can before a call."""

from mypy.expandtype import expand_type
from mypy.nodes import LambdaExpr, RefExpr
from mypy.plugin import FunctionContext
from mypy.plugins.functools import partial_new_callback
from mypy.types import (
    CallableType,
    ErasedType,
    Instance,
    ProperType,
    Type,
    TypeVarLikeType,
    get_proper_type,
)

from typedtensor.shapes.symbolic import Undecidable
from typedtensor_mypy import names, recipes, transforms
from typedtensor_mypy.queries import ANY, is_axis_name, is_named, mentions_tensor, walk
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.transforms import Passed
from typedtensor_mypy.unions import MISFITS

KEEPING_TYPE = frozenset({"jit", "checked", "checkpoint"})


def wrap(site: Site, transform: str, ctx: FunctionContext) -> Type:
    functions = _arguments(site, ctx, 0)
    if not functions or any(kind.is_star() for kinds in ctx.arg_kinds for kind in kinds):
        return ctx.default_return_type
    if transform in KEEPING_TYPE:
        # These keep their argument's type. That is too little for a lambda, an op or a callee.
        is_needed = site.is_callee or _is_more_than_its_type(functions[0])
        return (
            recipes.record(site, transform, functions, {}) if is_needed else ctx.default_return_type
        )
    options: dict[str, Type] = {}
    for position, parameter in enumerate(ctx.callee_arg_names[1:], start=1):
        if transform == "compose":
            functions += _arguments(site, ctx, position)
        elif ctx.args[position] and parameter:
            options[parameter] = site.infer_items(ctx.args[position][0])
    transformed = recipes.record(site, transform, functions, options)
    _check_early(site, transformed, functions[0].type)
    return _as_expected(site, transformed)


def wrap_partial(site: Site, ctx: FunctionContext) -> Type:
    functions = _arguments(site, ctx, 0) if site.is_checked and len(ctx.args) == 3 else []
    is_starred = any(kind.is_star() for kinds in ctx.arg_kinds for kind in kinds)
    if is_starred or not functions or not _is_about_tensors(functions[0]):
        return partial_new_callback(ctx)
    options = {str(index): site.infer(value) for index, value in enumerate(ctx.args[1])}
    options |= {
        str(n): site.infer(value) for n, value in zip(ctx.arg_names[2], ctx.args[2], strict=True)
    }
    return _as_expected(site, recipes.record(site, "partial", functions, {**options}))


def _arguments(site: Site, ctx: FunctionContext, position: int) -> list[Argument]:
    return [
        Argument("", position, ANY if isinstance(value, LambdaExpr) else site.infer(value), value)
        for values in ctx.args[position : position + 1]
        for value in values
    ]


def _is_more_than_its_type(function: Argument) -> bool:
    expression = function.expression
    is_library = isinstance(expression, RefExpr) and expression.fullname.startswith(names.LIBRARY)
    return is_library or isinstance(expression, LambdaExpr)


def _is_about_tensors(function: Argument) -> bool:
    if isinstance(function.expression, LambdaExpr):
        return False
    typ = function.type
    return (
        _is_more_than_its_type(function) or is_named(typ, names.TRANSFORMED) or mentions_tensor(typ)
    )


def _check_early(site: Site, transformed: Instance, first: ProperType) -> None:
    """Reports what is wrong whatever the arguments, unless the call that would do so is at hand."""
    if site.is_callee or not isinstance(first, CallableType):
        return
    # The function's own variables could be anything, so they are not held against it.
    unknown = {
        part.id: ANY
        for part in walk(first)
        if isinstance(part, TypeVarLikeType) and (part in first.variables or is_axis_name(part))
    }
    result = site.types.normalize(expand_type(first.ret_type, unknown))
    try:
        recipe = recipes.read(site, transformed)
        if recipe.transform in ("grad", "value_and_grad"):
            transforms.check_loss(site, result, recipe.constant("has_aux", False))
        elif recipe.transform == "compose":
            for function in recipe.functions[1:]:
                result = site.call_with(function, [result])
    except Undecidable:
        pass
    except MISFITS as error:
        site.report(recipe.transform, error)


def _as_expected(site: Site, transformed: Instance) -> Type:
    """A plain signature, where the function is returned or assigned as a `Callable`."""
    expected = get_proper_type(site.checker.type_context[-1])
    if not isinstance(expected, CallableType) or not mentions_tensor(expected):
        return transformed
    is_open = any(
        isinstance(part, ErasedType)
        or (isinstance(part, TypeVarLikeType) and part.id.is_meta_var())
        for part in walk(expected)
    )
    if (
        is_open
        or expected.variables
        or not all(kind.is_positional() for kind in expected.arg_kinds)
    ):
        return transformed
    passed = Passed([site.value(parameter) for parameter in expected.arg_types], {})
    return expected.copy_modified(ret_type=transforms.apply(site, transformed, passed))
