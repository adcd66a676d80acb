"""Types for lists that keep each item, where mypy has joined them into one.

Such a type is a `TupleType` whose fallback is `list`. It never leaves the plugin.
"""

from collections.abc import Iterator, Sequence

from mypy.checker import TypeChecker
from mypy.nodes import (
    AssignmentStmt,
    Block,
    CallExpr,
    Expression,
    ForStmt,
    IfStmt,
    ListExpr,
    NameExpr,
    SliceExpr,
    StarExpr,
    Statement,
    TupleExpr,
    Var,
    WhileStmt,
    WithStmt,
)
from mypy.server.subexpr import get_subexpressions
from mypy.types import (
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    UnpackType,
    find_unpack_in_list,
    get_proper_type,
)

from typedtensor_mypy import names
from typedtensor_mypy.queries import ANY, is_named

_LIST = "builtins.list"


def itemized(
    checker: TypeChecker, expression: Expression, types: dict[Expression, Type]
) -> ProperType:
    """The type of an expression, item by item where it can be. `types` has mypy's own findings."""
    typ = get_proper_type(types.get(expression) or checker.lookup_type_or_none(expression) or ANY)
    if isinstance(expression, SliceExpr):
        bounds = (expression.begin_index, expression.end_index, expression.stride)
        return Instance(
            checker.lookup_typeinfo("builtins.slice"),
            [NoneType() if bound is None else itemized(checker, bound, types) for bound in bounds],
        )
    if isinstance(expression, ListExpr | TupleExpr):
        items: list[Type] = []
        for item in expression.items:
            if isinstance(item, StarExpr):
                items += _spliced(checker, itemized(checker, item.expr, types))
            else:
                items.append(itemized(checker, item, types))
        if sum(isinstance(item, UnpackType) for item in items) > 1:
            return typ
        container = _LIST if isinstance(expression, ListExpr) else names.TUPLE
        return TupleType(items, checker.named_generic_type(container, [ANY]))
    if (
        isinstance(expression, NameExpr)
        and isinstance(expression.node, Var)
        and is_named(typ, _LIST)
    ):
        return _as_assigned(checker, expression.node) or typ
    return typ


def written_items(expression: Expression | None, count: int) -> Sequence[Expression | None]:
    """The expression for each of `count` items, where they are written out one by one."""
    items = expression.items if isinstance(expression, ListExpr | TupleExpr) else []
    is_written = len(items) == count and not any(isinstance(item, StarExpr) for item in items)
    return items if is_written else [None] * count


def statements_in(statements: Sequence[Statement]) -> Iterator[Statement]:
    """The statements of one scope, those in its branches and loops too."""
    for statement in statements:
        yield statement
        blocks: list[Block | None] = []
        if isinstance(statement, IfStmt):
            blocks = [*statement.body, statement.else_body]
        elif isinstance(statement, ForStmt | WhileStmt | WithStmt):
            blocks = [statement.body]
        for block in filter(None, blocks):
            yield from statements_in(block.body)


def _spliced(checker: TypeChecker, typ: ProperType) -> list[Type]:
    if isinstance(typ, TupleType):
        return typ.items
    is_sequence = is_named(typ, _LIST) or is_named(typ, names.TUPLE)
    element = typ.args[0] if is_sequence and isinstance(typ, Instance) else ANY
    return [UnpackType(checker.named_generic_type(names.TUPLE, [element]))]


def _as_assigned(checker: TypeChecker, variable: Var) -> ProperType | None:
    """The items of `parts = [a, b]` or `*lead, d = x.shape`, if nothing can have changed them."""
    function = checker.scope.top_level_function()
    if function is None or not variable.is_inferred:
        return None

    def is_it(expression: Expression) -> bool:
        return isinstance(expression, NameExpr) and expression.node is variable

    # Each mention but the assignment must only read: be unpacked, or be given to the library.
    mentions = 0
    for expression in get_subexpressions(function.body):
        mentions += is_it(expression)
        if isinstance(expression, ListExpr | TupleExpr):
            mentions -= sum(isinstance(i, StarExpr) and is_it(i.expr) for i in expression.items)
        elif isinstance(expression, CallExpr) and _calls_library(expression):
            mentions -= sum(map(is_it, expression.args))
    found = []
    for statement in statements_in(function.body.body):
        if not isinstance(statement, AssignmentStmt):
            continue
        match statement.lvalues:
            case [target] if is_it(target) and isinstance(statement.rvalue, ListExpr):
                mentions -= 1
                is_recursive = any(map(is_it, get_subexpressions(statement.rvalue)))
                found.append(None if is_recursive else itemized(checker, statement.rvalue, {}))
            case [TupleExpr(items=targets)]:
                for index, target in enumerate(targets):
                    if isinstance(target, StarExpr) and is_it(target.expr):
                        whole = get_proper_type(checker.lookup_type_or_none(statement.rvalue))
                        found.append(_middle(checker, whole, index, len(targets) - index - 1))
    return found[0] if mentions == 0 and len(found) == 1 else None


def _calls_library(call: CallExpr) -> bool:
    return getattr(call.callee, "fullname", "").startswith(names.LIBRARY)


def _middle(
    checker: TypeChecker, whole: ProperType | None, before: int, after: int
) -> TupleType | None:
    if not isinstance(whole, TupleType):
        return None
    stop = len(whole.items) - after
    unpack = find_unpack_in_list(whole.items)
    if unpack is not None and not before <= unpack < stop:
        return None
    return TupleType(whole.items[before:stop], checker.named_generic_type(_LIST, [ANY]))
