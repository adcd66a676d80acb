"""Checks a call to an op: its annotations first, and then its rule, as the run time does."""

import functools

from mypy.nodes import ARG_STAR, ARG_STAR2, Expression
from mypy.typeops import make_simplified_union
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    get_proper_type,
)

from typedtensor.shapes.operand import Operand, Outcome, Result
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Shape,
    Undecidable,
    format_shape,
)
from typedtensor_mypy import exactness, memory, names
from typedtensor_mypy.catalogue import Op, find_op
from typedtensor_mypy.op_annotations import Signature, Verdict
from typedtensor_mypy.queries import (
    ANY,
    derives_from,
    field_types,
    is_named,
    is_plain_tuple,
    is_tensor,
    walk,
)
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.translation import Translator, is_any, to_shape
from typedtensor_mypy.trees import rebuild
from typedtensor_mypy.unions import MISFITS, for_each_case
from typedtensor_mypy.values import Guesses, Reader, combine

ensured: set[Expression] = set()
"""The expressions given to `ensure`, which is where a lost shape is meant to be recovered."""
_verdicts: dict[tuple[object, ...], Verdict] = {}
memory.on_forgetting(ensured.clear)
memory.on_forgetting(_verdicts.clear)


@memory.by_value
def signature_of(types: Translator, fullname: str) -> Signature:
    op, symbol = find_op(fullname), types.lookup(fullname)
    declared = get_proper_type(symbol.type) if symbol else None
    if op is None or not isinstance(declared, CallableType):
        raise Undecidable
    return Signature(types, op, declared)


def check_op(site: Site, signature: Signature, arguments: list[Argument]) -> Verdict:
    """A method's receiver is the first of `arguments`."""
    try:
        verdicts = for_each_case(site, arguments, functools.partial(_check, site, signature))
    except MISFITS as error:
        site.report(signature.op.name, error)
        return Verdict(signature.unknown_result(), [site.anything] * len(signature.op.parameters))
    if len(verdicts) == 1:
        return verdicts[0]
    parameters = zip(*(verdict.parameters for verdict in verdicts), strict=True)
    return Verdict(
        make_simplified_union([verdict.result for verdict in verdicts]),
        [make_simplified_union(options) for options in parameters],
    )


def _check(site: Site, signature: Signature, arguments: list[Argument]) -> Verdict:
    op = signature.op
    # A function repeats its ops, and mypy goes over loops and rebindings more than once.
    key = (site.function, signature, *map(_essence, arguments))
    if (verdict := _verdicts.get(key)) is None:
        verdict = signature.check(arguments)
        if op.rule is not None:
            verdict = _apply_rule(site, signature, arguments, verdict)
        _verdicts[key] = verdict
    if verdict.axis_order is not None:
        site.fail(f"{op.name}: {verdict.axis_order}", names.AXIS_ORDER_CODE)
    if op.rule is not None and names.UNKNOWN_CODE in site.checker.options.enabled_error_codes:
        _report_loss(site, op, arguments, verdict.result)
    result = exactness.simplify(site, verdict.result, op.name in exactness.MERGING_OPS)
    return verdict if result is verdict.result else Verdict(result, verdict.parameters)


def _essence(argument: Argument) -> tuple[object, ...]:
    """What a verdict turns on. The value of a float is in its expression, and not in its type."""
    name, position, typ, expression, is_repeated = argument
    is_told = is_tensor(typ) or not _holds_floats(typ)
    return name, position, typ, None if is_told else expression, is_repeated


@memory.by_value
def _holds_floats(typ: Type) -> bool:
    return any(derives_from(part, "builtins.float") for part in walk(typ))


def _apply_rule(
    site: Site, signature: Signature, arguments: list[Argument], annotated: Verdict
) -> Verdict:
    op, declared = signature.op, get_proper_type(annotated.result)
    assert op.rule is not None
    try:
        guesses = combine(
            [_read(site, op, signature.declared, arguments, name) for name in op.rule_parameters]
        )
    except Undecidable:
        return annotated
    results, errors, axis_order = [], [], None
    for values in guesses:
        try:
            outcome = op.rule(*values)
        except Undecidable:
            return annotated._replace(result=_with_dtype_alone(site, op, values, declared))
        except MISFITS as error:
            errors.append(error)
        except (TypeError, ValueError, AttributeError, ArithmeticError):
            return annotated  # an argument of the wrong type, which mypy reports by itself
        else:
            results.append(_result_type(site, op, values, outcome, declared))
            axis_order = axis_order or (outcome.axis_order if isinstance(outcome, Result) else None)
    if errors:
        is_count_open = any(argument.is_repeated for argument in arguments)
        if results or is_count_open or (len(guesses) > 1 and not _has_open_tensors(arguments)):
            return annotated
        raise errors[0]
    result = functools.reduce(lambda a, b: site.types.merge(a, b) or declared, results)
    return Verdict(result, annotated.parameters, axis_order)


def _read(
    site: Site, op: Op, signature: CallableType, arguments: list[Argument], name: str
) -> Guesses:
    position = op.parameters.index(name)
    given = [argument for argument in arguments if argument.position == position]
    if not given and name in op.defaults:
        return [op.defaults[name]]
    reader = Reader(site.types, name, signature.arg_types[position])
    guesses = [reader.read(argument) for argument in given]
    if signature.arg_kinds[position] == ARG_STAR:
        return list(combine(guesses))
    if signature.arg_kinds[position] == ARG_STAR2:
        keywords = [argument.name for argument in given]
        return [dict(zip(keywords, values, strict=True)) for values in combine(guesses)]
    if not given:
        raise Undecidable
    return guesses[0]


def _has_open_tensors(arguments: list[Argument]) -> bool:
    """Whether the guesses are about how many tensors there are, which no error turns on."""
    return any(not is_tensor(a.type) and any(map(is_tensor, walk(a.type))) for a in arguments)


def _result_type(
    site: Site, op: Op, values: tuple[object, ...], outcome: Outcome, declared: ProperType
) -> Type:
    if outcome is None:
        return declared
    each = outcome if isinstance(outcome, list) else [outcome]
    results = [item if isinstance(item, Result) else Result(item) for item in each]
    exactness.learn(site, op.name, values[0], [result.shape for result in results])
    if not isinstance(outcome, list):
        return _tensor_type(site, results[0], declared)
    if isinstance(declared, TupleType):
        items = [_tensor_type(site, *pair) for pair in zip(results, declared.items, strict=True)]
        if is_plain_tuple(declared):
            return site.types.tuple_of(items)
        record = declared.partial_fallback
        return (
            rebuild(site.types, record, dict(zip(field_types(record), items, strict=True)))
            or declared
        )
    item = declared.args[0] if is_named(declared, names.TUPLE) else ANY
    items = [_tensor_type(site, result, item) for result in results]
    is_repeated = any(result.is_repeated for result in results)
    return site.types.instance(names.TUPLE, items[0]) if is_repeated else site.types.tuple_of(items)


def _tensor_type(site: Site, result: Result, declared: Type) -> Instance:
    declared = get_proper_type(declared)
    if result.dtype is not None:
        return site.types.tensor(result.shape, site.types.from_dtype(result.dtype))
    return site.types.tensor(result.shape, declared.args[1] if is_tensor(declared) else ANY)


def _with_dtype_alone(site: Site, op: Op, values: tuple[object, ...], declared: ProperType) -> Type:
    """A rule that cannot tell the shape may still tell the dtype, for operands of any one rank."""
    if op.rule is None or not is_tensor(declared) or not is_any(declared.args[1]):
        return declared
    ranked = [v._replace(shape=(UNKNOWN,) * 4) if isinstance(v, Operand) else v for v in values]
    try:
        outcome = op.rule(*ranked)
    except (Undecidable, *MISFITS):
        return declared
    dtype = outcome.dtype if isinstance(outcome, Result) else None
    return _tensor_type(site, Result((UNKNOWN_AXES,), dtype), declared)


def _report_loss(site: Site, op: Op, arguments: list[Argument], result: Type) -> None:
    if site.context in ensured or any(is_any(argument.type) for argument in arguments):
        return
    before = [shape for argument in arguments for shape in _shapes_in(argument.type)]
    lost = [shape for shape in _shapes_in(result) if not _is_whole(shape)]
    if lost and any(before) and all(map(_is_whole, before)):
        site.fail(
            f"{op.name}: the shape {format_shape(max(before, key=len))} is known, but the result's "
            f"is only {format_shape(lost[0])}. Pass sizes and axes as literals or dims, or state "
            "the shape with tt.ensure",
            names.UNKNOWN_CODE,
        )


def _shapes_in(typ: Type) -> list[Shape]:
    return [to_shape(part.args[0]) for part in walk(typ) if is_tensor(part)]


def _is_whole(shape: Shape) -> bool:
    return UNKNOWN not in shape and UNKNOWN_AXES not in shape
