"""Checks a call to an op: its annotations first, and then its rule, as the run time does."""

import functools
from typing import NamedTuple

from mypy.nodes import ARG_STAR, ARG_STAR2, Expression
from mypy.typeops import make_simplified_union
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeType,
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
from typedtensor_mypy import exactness, names
from typedtensor_mypy.catalogue import Op
from typedtensor_mypy.matching import Matcher
from typedtensor_mypy.queries import (
    ANY,
    field_types,
    is_named,
    is_plain_tuple,
    is_tensor,
    members,
    walk,
)
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.translation import is_any, to_shape
from typedtensor_mypy.trees import rebuild
from typedtensor_mypy.unions import MISFITS, for_each_case
from typedtensor_mypy.values import Guesses, Reader, combine, scalar_of

ensured: set[Expression] = set()
"""The expressions given to `ensure`, which is where a lost shape is meant to be recovered."""


class Verdict(NamedTuple):
    result: Type
    parameters: list[Type]
    """What mypy still has to check each argument against."""


def check_op(site: Site, op: Op, signature: CallableType, arguments: list[Argument]) -> Verdict:
    """`signature` is the op's own, so a method's receiver is the first of `arguments`."""
    try:
        verdicts = for_each_case(site, arguments, functools.partial(_check, site, op, signature))
    except MISFITS as error:
        site.report(op.name, error)
        unknown = dict.fromkeys((variable.id for variable in signature.variables), ANY)
        result = Matcher(site.types).apply(signature.ret_type, unknown)
        return Verdict(result, [site.anything] * len(signature.arg_types))
    if len(verdicts) == 1:
        return verdicts[0]
    parameters = zip(*(verdict.parameters for verdict in verdicts), strict=True)
    return Verdict(
        make_simplified_union([verdict.result for verdict in verdicts]),
        [make_simplified_union(options) for options in parameters],
    )


def _check(site: Site, op: Op, signature: CallableType, arguments: list[Argument]) -> Verdict:
    matcher = Matcher(site.types, signature.variables)
    unchecked = set()
    for argument in arguments:
        declared = signature.arg_types[argument.position]
        if not matcher.match(argument.name, declared, argument.type):
            unchecked.add(argument.position)
            _expect_scalar(matcher, declared, argument)
    given = {argument.position for argument in arguments}
    for position, name in enumerate(op.parameters):
        if position not in given and isinstance(dtype := op.defaults.get(name), type):
            dtype_class = TypeType(site.types.from_dtype(dtype))
            matcher.match(name, signature.arg_types[position], dtype_class)
    matcher.bindings.solve()

    solution = matcher.solution()
    solution |= {
        variable.id: ANY for variable in signature.variables if variable.id not in solution
    }
    result = matcher.apply(signature.ret_type, solution)
    if op.rule is not None:
        result = _apply_rule(site, op, signature, arguments, get_proper_type(result))
        _report_loss(site, op, arguments, result)
    parameters = [
        matcher.apply(declared, solution) if position in unchecked else site.anything
        for position, declared in enumerate(signature.arg_types)
    ]
    return Verdict(exactness.simplify(site, result, op.name in exactness.MERGING_OPS), parameters)


def _expect_scalar(matcher: Matcher, declared: Type, argument: Argument) -> None:
    tensors = [option for option in members(declared) if is_tensor(option)]
    if tensors and (value := scalar_of(argument.type, argument.expression)) is not None:
        matcher.bindings.expect_scalar(
            argument.name, value, matcher.dtype_pattern(tensors[0].args[1])
        )


def _apply_rule(
    site: Site, op: Op, signature: CallableType, arguments: list[Argument], declared: ProperType
) -> Type:
    assert op.rule is not None
    try:
        guesses = combine(
            [_read(site, op, signature, arguments, name) for name in op.rule_parameters]
        )
    except Undecidable:
        return declared
    results, errors = [], []
    for values in guesses:
        try:
            outcome = op.rule(*values)
        except Undecidable:
            return _with_dtype_alone(site, op, values, declared)
        except MISFITS as error:
            errors.append(error)
        except (TypeError, ValueError, AttributeError, ArithmeticError):
            return declared  # an argument of the wrong type, which mypy reports by itself
        else:
            results.append(_result_type(site, op, values, outcome, declared))
    if errors:
        is_count_open = any(argument.is_repeated for argument in arguments)
        if results or is_count_open or (len(guesses) > 1 and not _has_open_tensors(arguments)):
            return declared
        raise errors[0]
    return functools.reduce(lambda a, b: site.types.merge(a, b) or declared, results)


def _read(
    site: Site, op: Op, signature: CallableType, arguments: list[Argument], name: str
) -> Guesses:
    position = op.parameters.index(name)
    reader = Reader(site.types, name, signature.arg_types[position])
    given = [argument for argument in arguments if argument.position == position]
    if any(argument.is_repeated for argument in given):
        raise Undecidable
    guesses = [reader.read(argument.name, argument.type, argument.expression) for argument in given]
    if signature.arg_kinds[position] == ARG_STAR:
        return list(combine(guesses))
    if signature.arg_kinds[position] == ARG_STAR2:
        keywords = [argument.name for argument in given]
        return [dict(zip(keywords, values, strict=True)) for values in combine(guesses)]
    if not given and name not in op.defaults:
        raise Undecidable
    return guesses[0] if given else [op.defaults[name]]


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
    for result in results:
        if result.axis_order is not None:
            site.fail(f"{op.name}: {result.axis_order}", names.AXIS_ORDER_CODE)
    if op.name in exactness.DIVIDING_OPS and isinstance(values[0], Operand) and results:
        exactness.learn(site, values[0].shape, [result.shape for result in results])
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
    if (
        names.UNKNOWN_CODE not in site.checker.options.enabled_error_codes
        or site.context in ensured
    ):
        return
    before = [shape for argument in arguments for shape in _shapes_in(argument.type)]
    lost = [shape for shape in _shapes_in(result) if not _is_whole(shape)]
    if (
        lost
        and before
        and all(map(_is_whole, before))
        and not any(is_any(a.type) for a in arguments)
    ):
        site.fail(
            f"{op.name}: the shape {format_shape(before[0])} is known, but the result's is only "
            f"{format_shape(lost[0])}. Pass sizes and axes as literals or dims, or state the "
            "shape with tt.ensure",
            names.UNKNOWN_CODE,
        )


def _shapes_in(typ: Type) -> list[Shape]:
    return [to_shape(part.args[0]) for part in walk(typ) if is_tensor(part)]


def _is_whole(shape: Shape) -> bool:
    return UNKNOWN not in shape and UNKNOWN_AXES not in shape
