"""The signature hooks. Each works a call out, and hands mypy a signature that is solved."""

from collections.abc import Callable

from mypy.argmap import map_actuals_to_formals
from mypy.errorcodes import OPERATOR
from mypy.nodes import (
    ARG_POS,
    ARG_STAR,
    ARG_STAR2,
    CallExpr,
    ComparisonExpr,
    Expression,
    IndexExpr,
    MemberExpr,
    OpExpr,
)
from mypy.plugin import FunctionSigContext, MethodSigContext
from mypy.plugins.dataclasses import replace_function_sig_callback
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    find_unpack_in_list,
    get_proper_type,
)

from typedtensor.shapes.symbolic import UNKNOWN_AXES, Undecidable
from typedtensor_mypy import calls, names, ops, recipes, transforms
from typedtensor_mypy.queries import ANY, field_types, is_tensor
from typedtensor_mypy.sites import Argument, Given, Site
from typedtensor_mypy.transforms import Passed
from typedtensor_mypy.unions import MISFITS

SignatureContext = FunctionSigContext | MethodSigContext


def function(site: Site, ctx: SignatureContext, member: str = "") -> CallableType:
    return _solved(site, ctx.default_signature, ctx, member)


def replace(site: Site, ctx: FunctionSigContext) -> CallableType:
    signature = replace_function_sig_callback(ctx)
    return _solved(site, signature, ctx) if site.is_checked else signature


def op_function(site: Site, fullname: str, ctx: FunctionSigContext) -> CallableType:
    signature = ops.signature_of(site.types, fullname)
    arguments = site.arguments(signature.declared, ctx.args, signature.op.parameters)
    result, parameters, _ = ops.check_op(site, signature, arguments)
    return ctx.default_signature.copy_modified(arg_types=parameters, ret_type=result, variables=[])


def op_method(site: Site, fullname: str, ctx: MethodSigContext) -> CallableType:
    signature, bound = ops.signature_of(site.types, fullname), ctx.default_signature
    labels = signature.op.parameters
    if not is_tensor(ctx.type) or len(labels) != len(bound.arg_types) + 1:
        return bound
    receiver = Argument(labels[0], 0, site.whole_receiver(ctx.type))
    arguments = site.arguments(signature.declared, [[], *ctx.args], labels)
    result, parameters, _ = ops.check_op(site, signature, [receiver, *arguments])
    return bound.copy_modified(arg_types=parameters[1:], ret_type=result, variables=[])


def op_property(site: Site, fullname: str, tensor: ProperType) -> Type:
    signature = ops.signature_of(site.types, fullname)
    return ops.check_op(site, signature, [Argument(signature.op.parameters[0], 0, tensor)]).result


def update(site: Site, fullname: str, ctx: MethodSigContext) -> CallableType:
    """`x.at[index].set(values)`, which is the op `set(x, index, values)`."""
    match site.context, ctx.type:
        case CallExpr(callee=MemberExpr(expr=IndexExpr(index=index)), args=[values]), Instance(
            args=args
        ):
            tensor = site.value(site.types.instance(names.TENSOR, *args))
            result = site.call(site.reference(fullname), [tensor, index, values])
            return site.accepting(ctx.default_signature, result, everything=True)
    return ctx.default_signature


def convolution_layer(site: Site, ctx: MethodSigContext) -> CallableType:
    if not isinstance(ctx.type, Instance) or len(ctx.args[0]) != 1:
        return ctx.default_signature
    if site.is_one_of_several_layers:
        return function(site, ctx)
    fields = field_types(ctx.type)
    options = [
        site.types.normalize(fields[n])
        for n in ("weight", "stride", "padding", "dilation", "groups")
    ]
    result = site.call(
        site.reference("typedtensor.nn.conv2d"), [ctx.args[0][0], *map(site.value, options)]
    )
    return site.accepting(ctx.default_signature, result)


def pipe(site: Site, ctx: SignatureContext) -> CallableType:
    receiver = [site.value(ctx.type)] if isinstance(ctx, MethodSigContext) else []
    try:
        passed = _passed(site, ctx)
    except Undecidable:
        return ctx.default_signature
    positional = receiver + passed.positional
    if len(positional) < 2:
        return ctx.default_signature
    result = Passed([positional[0], *positional[2:]], passed.keywords).to(site, positional[1])
    return site.accepting(ctx.default_signature, result, everything=True)


def transformed(site: Site, ctx: MethodSigContext) -> CallableType:
    try:
        passed = _passed(site, ctx)
    except Undecidable:
        return ctx.default_signature
    result = transforms.apply(site, ctx.type, passed) if isinstance(ctx.type, Instance) else ANY
    return site.accepting(ctx.default_signature, result, everything=True)


def higher_order(
    site: Site, name: str, result_of: Callable[[Site, Given], Type], ctx: FunctionSigContext
) -> CallableType:
    signature = ctx.default_signature
    try:
        result = result_of(site, Given(signature.arg_names, site.arguments(signature, ctx.args)))
    except Undecidable:
        return signature
    except MISFITS as error:
        site.report(name, error)
        return site.accepting(signature, site.failed)
    return site.accepting(signature, result)


def array_operator(site: Site, ctx: MethodSigContext) -> CallableType:
    """NumPy's stubs take a tensor for an array, but `array + tensor` raises."""
    operands = [site.infer(value) for values in ctx.args for value in values]
    if not isinstance(site.context, OpExpr | ComparisonExpr) or not any(map(is_tensor, operands)):
        return ctx.default_signature
    site.fail("an ndarray is no operand for a tensor. Convert it with tt.asarray", OPERATOR)
    result = site.types.tensor((UNKNOWN_AXES,), ANY)
    return site.accepting(ctx.default_signature, result, everything=True)


def ensure(site: Site, ctx: FunctionSigContext) -> CallableType:
    ops.ensured.update(ctx.args[0])
    return ctx.default_signature


def _solved(
    site: Site, signature: CallableType, ctx: SignatureContext, member: str = ""
) -> CallableType:
    if not calls.is_relevant(site, signature):
        return signature
    if site.is_one_of_several_layers:
        return site.accepting(signature, calls.any_result(site, signature))
    if _spreads_lambda_parameter(site):
        return CallableType(
            [ANY, ANY], [ARG_STAR, ARG_STAR2], [None, None], ANY, signature.fallback
        )
    receiver = ctx.type if isinstance(ctx, MethodSigContext) else None
    receiver = receiver.partial_fallback if isinstance(receiver, TupleType) else receiver
    method = calls.Method(receiver, member) if isinstance(receiver, Instance) else None
    arguments = site.arguments(signature, _mapped(site, signature, ctx))
    solved = calls.check_call(site, signature, arguments, method)
    result = get_proper_type(solved.ret_type)
    if site.is_callee and isinstance(result, CallableType) and not solved.variables:
        wrapped = recipes.record(site, "compose", [Argument("", 0, result)], {})
        return solved.copy_modified(ret_type=wrapped)
    return solved


def _spreads_lambda_parameter(site: Site) -> bool:
    """Whether this is `f(*pair, x)` in a lambda, while nothing is known of `pair` yet.

    mypy would let `pair` fill every parameter, and find `x` one too many.
    """
    call = site.context
    if not site.checker.expr_checker.in_lambda_expr or not isinstance(call, CallExpr):
        return False
    return any(
        kind == ARG_STAR and not isinstance(site.infer(value), TupleType)
        for value, kind in zip(call.args[:-1], call.arg_kinds, strict=False)
    )


def _mapped(site: Site, signature: CallableType, ctx: SignatureContext) -> list[list[Expression]]:
    """The arguments for each parameter of `signature`, which another hook may have rewritten."""
    call = site.context
    if signature is ctx.default_signature or not isinstance(call, CallExpr):
        return ctx.args
    positions = map_actuals_to_formals(
        call.arg_kinds,
        call.arg_names,
        signature.arg_kinds,
        signature.arg_names,
        lambda index: site.infer(call.args[index]),
    )
    return [[call.args[index] for index in indices] for indices in positions]


def _passed(site: Site, ctx: SignatureContext) -> Passed:
    """The arguments in the order written, with each `*tuple` spread."""
    call, given = site.context, [value for values in ctx.args for value in values]
    if not isinstance(call, CallExpr) or not set(given) <= set(call.args):
        return Passed(given, {})  # a decorator
    passed = Passed([], {})
    for value, kind, keyword in zip(call.args, call.arg_kinds, call.arg_names, strict=True):
        if keyword is not None:
            passed.keywords[keyword] = value
        elif kind == ARG_POS:
            passed.positional.append(value)
        elif (
            isinstance(items := site.infer(value), TupleType)
            and find_unpack_in_list(items.items) is None
        ):
            passed.positional.extend(map(site.value, items.items))
        else:
            raise Undecidable
    return passed
