"""Carries dims through arithmetic on ints, as in `b * t` and `d // h`."""

import operator
from collections.abc import Callable

from mypy.nodes import AssignmentStmt, NameExpr, OpExpr, RefExpr
from mypy.plugin import MethodContext
from mypy.types import Instance, ProperType, Type

from typedtensor.shapes.symbolic import UNKNOWN, Dim, Polynomial, is_known, product
from typedtensor_mypy import exactness, names
from typedtensor_mypy.displays import statements_in
from typedtensor_mypy.queries import derives_from
from typedtensor_mypy.sites import Site
from typedtensor_mypy.translation import is_any, to_dim


def _power(base: Dim, exponent: Dim) -> Dim:
    return (
        product([base] * exponent) if isinstance(exponent, int) and 0 <= exponent <= 8 else UNKNOWN
    )


_OPERATORS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "**": _power,
}
METHODS = frozenset(
    f"__{side}{name}__" for side in ("", "r") for name in ("add", "sub", "mul", "floordiv", "pow")
)


def arithmetic(site: Site, ctx: MethodContext) -> Type:
    expression, default = site.context, ctx.default_return_type
    if not isinstance(expression, OpExpr) or expression.op not in _OPERATORS:
        return default
    left, right = site.known_type(expression.left), site.known_type(expression.right)
    if left is None or right is None or not site.in_tensor_module:
        return default
    are_ints = derives_from(left, names.INT) and derives_from(right, names.INT)
    if is_any(default):
        # A power may be complex, so typeshed gives up on it, and `x * d**-0.5` would lose its type.
        default = site.types.instance(names.INT if are_ints else "builtins.float")
    if not are_ints or not derives_from(default, names.INT):
        return default
    try:
        dim = _OPERATORS[expression.op](to_dim(left), to_dim(right))
    except ZeroDivisionError:
        return default
    if not is_known(dim):
        return default
    if isinstance(dim, int) and all(map(_is_constant, (left, right))) and not _names_local(site):
        return constant(site, dim)
    return exactness.simplify(site, site.types.from_dim(dim))


def negation(site: Site, ctx: MethodContext) -> Type:
    dim = to_dim(ctx.type)
    is_symbolic = isinstance(dim, Polynomial) and site.in_tensor_module
    return sized(site, -dim) if is_symbolic else ctx.default_return_type


def sized(site: Site, dim: Dim) -> Type:
    """The type of an int that holds this dim."""
    typ = site.types.from_dim(dim)
    return site.types.instance(names.INT) if is_any(typ) else typ


def constant(site: Site, value: int) -> Type:
    """The type of a written number. A variable that takes it is a plain `int`."""
    return site.types.instance(names.INT).copy_modified(last_known_value=site.types.literal(value))


def _is_constant(typ: ProperType) -> bool:
    return isinstance(typ, Instance) and typ.last_known_value is not None


def _names_local(site: Site) -> bool:
    """Whether this is `width = D_MODEL // HEADS` in a function, where `width` may be rebound."""
    function, expression = site.checker.scope.current_function(), site.context
    assert isinstance(expression, OpExpr)
    if function is None or not site.checker.options.allow_redefinition:
        return False
    return any(isinstance(side, RefExpr) for side in (expression.left, expression.right)) and any(
        isinstance(statement, AssignmentStmt)
        and statement.rvalue is expression
        and isinstance(statement.lvalues[0], NameExpr)
        for statement in statements_in(function.body.body)
    )
