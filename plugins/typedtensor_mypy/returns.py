"""Gives a returned variable the type that it would have as the argument of a call.

That mends a list of unequal shapes, and a tensor that a loop over such layers has changed. mypy
shows a plugin no `return`, so `return x` is rewritten to a call with `x` as its argument.
"""

from mypy.nodes import (
    ARG_POS,
    AssignmentStmt,
    CallExpr,
    DictExpr,
    Expression,
    ForStmt,
    FuncItem,
    ListExpr,
    NameExpr,
    ReturnStmt,
    Statement,
    SymbolNode,
    TempNode,
    TupleExpr,
    WhileStmt,
)
from mypy.plugin import FunctionContext
from mypy.types import CallableType, Type

from typedtensor_mypy import memory, unions
from typedtensor_mypy.displays import statements_in
from typedtensor_mypy.queries import mentions_tensor
from typedtensor_mypy.sites import Site

NAME = "<returned>"

_exposed: set[FuncItem] = set()
memory.on_forgetting(_exposed.clear)


def expose(site: Site) -> None:
    """Rewrites the returns of the function that is being checked."""
    function = site.checker.scope.current_function()
    if function is None or function in _exposed:
        return
    _exposed.add(function)
    if not isinstance(function.type, CallableType) or not mentions_tensor(function.type.ret_type):
        return
    statements = list(statements_in(function.body.body))
    variables = {variable for statement in statements for variable in _blurred_by(statement)}
    for statement in statements if variables else ():
        if isinstance(statement, ReturnStmt) and statement.expr is not None:
            statement.expr = _as_call(site, statement.expr, variables)


def returned(site: Site, ctx: FunctionContext) -> Type:
    typ = site.infer(ctx.args[0][0])
    return unions.vaguest(site.types, typ) or typ


def _blurred_by(statement: Statement) -> list[SymbolNode | None]:
    match statement:
        case AssignmentStmt(lvalues=[NameExpr(node=variable)], rvalue=ListExpr() | DictExpr()):
            return [variable]
        case ForStmt(body=body) | WhileStmt(body=body):
            assignments = (s for s in statements_in(body.body) if isinstance(s, AssignmentStmt))
            return [
                name.node for s in assignments for name in s.lvalues if isinstance(name, NameExpr)
            ]
    return []


def _as_call(site: Site, value: Expression, variables: set[SymbolNode | None]) -> Expression:
    if isinstance(value, TupleExpr):
        value.items = [_as_call(site, item, variables) for item in value.items]
    if not isinstance(value, NameExpr) or value.node not in variables:
        return value
    function = site.types.instance("builtins.function")
    identity = CallableType([site.anything], [ARG_POS], [None], site.anything, function, NAME)
    call = CallExpr(TempNode(identity, context=value), [value], [ARG_POS], [None])
    call.set_line(value)
    return call
