"""Types that keep each item of a list, tuple or slice, where mypy has joined or widened them.

Such a list is a `TupleType` whose fallback is `list`. It never leaves the plugin.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mypy.checker import TypeChecker
from mypy.literals import literal_hash
from mypy.nodes import (
    AssignmentStmt,
    Block,
    CallExpr,
    Expression,
    ForStmt,
    GeneratorExpr,
    IfStmt,
    ListComprehension,
    ListExpr,
    MemberExpr,
    NameExpr,
    OpExpr,
    RefExpr,
    SliceExpr,
    StarExpr,
    Statement,
    StrExpr,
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

from typedtensor.shapes.symbolic import UNKNOWN, Dim, symbol
from typedtensor_mypy import names
from typedtensor_mypy.catalogue import tensor_members
from typedtensor_mypy.queries import ANY, OPERATIONS, derives_from, is_named, is_plain_tuple
from typedtensor_mypy.translation import Translator, is_any, to_dim

_LIST = "builtins.list"
_MOST_ITEMS = 64
_OPERATORS = {"+": OPERATIONS["Add"], "-": OPERATIONS["Sub"], "*": OPERATIONS["Mul"]}


@dataclass
class Itemizer:
    checker: TypeChecker
    types: Translator
    found: dict[Expression, Type]
    """What mypy has just inferred for the parts of the expression."""

    def type_of(self, expression: Expression, typ: ProperType | None = None) -> ProperType:
        typ = self._inferred(expression) if typ is None else typ
        if isinstance(expression, SliceExpr):
            return self._slice(expression)
        if isinstance(expression, ListExpr | TupleExpr):
            return self._display(expression) or typ
        if isinstance(expression, NameExpr) and isinstance(expression.node, Var):
            has_ints = is_plain_tuple(typ) and any(is_named(item, names.INT) for item in typ.items)
            if has_ints or is_named(typ, _LIST) or is_named(typ, "builtins.str"):
                return self._as_assigned(expression.node) or typ
        if is_named(typ, _LIST) and (count := self._length(expression)) is not None:
            return TupleType([typ.args[0]] * count, typ)
        return typ

    def _length(self, expression: Expression) -> int | None:
        """How many items `[x] * 3` or `[f(i) for i in range(3)]` has."""
        count: Dim = UNKNOWN
        match expression:
            case OpExpr(op="*", left=ListExpr(items=[item])) if not isinstance(item, StarExpr):
                count = to_dim(self._inferred(expression.right))
            case ListComprehension(generator=GeneratorExpr(sequences=[source], condlists=[[]])):
                items = self._inferred(source)
                if isinstance(items, TupleType) and find_unpack_in_list(items.items) is None:
                    count = len(items.items)
                elif is_named(items, "builtins.range") and isinstance(source, CallExpr):
                    count = (
                        to_dim(self._inferred(source.args[0])) if len(source.args) == 1 else UNKNOWN
                    )
        return count if isinstance(count, int) and 0 < count <= _MOST_ITEMS else None

    def _inferred(self, expression: Expression) -> ProperType:
        typ = self.found.get(expression) or self.checker.lookup_type_or_none(expression)
        return get_proper_type(typ or ANY)

    def _display(self, display: ListExpr | TupleExpr) -> TupleType | None:
        items: list[Type] = []
        for item in display.items:
            if isinstance(item, StarExpr):
                items += self._spliced(self.type_of(item.expr))
            else:
                items.append(self.type_of(item))
        if sum(isinstance(item, UnpackType) for item in items) > 1:
            return None
        container = _LIST if isinstance(display, ListExpr) else names.TUPLE
        return TupleType(items, self.types.instance(container, ANY))

    def _spliced(self, typ: ProperType) -> list[Type]:
        if isinstance(typ, TupleType):
            return typ.items
        element = typ.args[0] if is_named(typ, _LIST) or is_named(typ, names.TUPLE) else ANY
        return [UnpackType(self.types.instance(names.TUPLE, element))]

    def _slice(self, written: SliceExpr) -> Instance:
        start, stop, step = written.begin_index, written.end_index, written.stride
        bounds: list[Type] = [
            NoneType() if b is None else self._inferred(b) for b in (start, stop, step)
        ]
        are_ints = derives_from(bounds[0], names.INT) and derives_from(bounds[1], names.INT)
        if start and stop and are_ints and to_dim(bounds[0]) is UNKNOWN:
            # `x[i : i + n]` is as long as `x[:n]`, whatever `i` is.
            length = self.types.from_dim(self._formula(stop) - self._formula(start))
            if not is_any(length):
                bounds[:2] = NoneType(), length
        return self.types.instance("builtins.slice", *bounds)

    def _formula(self, expression: Expression) -> Dim:
        """An int expression, in which each variable of unknown value has a symbol of its own."""
        if (dim := to_dim(self._inferred(expression))) is not UNKNOWN:
            return dim
        if isinstance(expression, OpExpr) and expression.op in _OPERATORS:
            left, right = self._formula(expression.left), self._formula(expression.right)
            return _OPERATORS[expression.op](left, right)
        key = literal_hash(expression) if isinstance(expression, RefExpr) else None
        return UNKNOWN if key is None else symbol(repr(key))

    def _as_assigned(self, variable: Var) -> ProperType | None:
        """The items of `parts = [a, b]` or `*lead, d = x.shape`, if nothing can change them."""
        function = self.checker.scope.top_level_function()
        if function is None or not variable.is_inferred:
            return None
        earlier = replace(self, found={})
        found: list[ProperType | None] = []
        for statement in statements_in(function.body.body):
            match statement:
                case AssignmentStmt(lvalues=[NameExpr(node=target)], rvalue=value) if (
                    target is variable
                ):
                    is_display = isinstance(
                        value, ListExpr | TupleExpr | ListComprehension | StrExpr
                    )
                    is_recursive = _mentions(variable, get_subexpressions(value))
                    found.append(
                        earlier.type_of(value) if is_display and not is_recursive else None
                    )
                case AssignmentStmt(lvalues=[TupleExpr(items=targets)], rvalue=value):
                    for index, item in enumerate(targets):
                        if isinstance(item, StarExpr) and _mentions(variable, [item.expr]):
                            after = len(targets) - index - 1
                            found.append(self._middle(earlier._inferred(value), index, after))
        is_settled = len(found) == 1 and _changing_uses(variable, function.body) <= 1
        return found[0] if is_settled else None

    def _middle(self, whole: ProperType, before: int, after: int) -> TupleType | None:
        if not isinstance(whole, TupleType):
            return None
        stop = len(whole.items) - after
        unpack = find_unpack_in_list(whole.items)
        if unpack is not None and not before <= unpack < stop:
            return None
        return TupleType(whole.items[before:stop], self.types.instance(_LIST, ANY))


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


def _mentions(variable: Var, expressions: Sequence[Expression]) -> int:
    return sum(isinstance(each, NameExpr) and each.node is variable for each in expressions)


def _changing_uses(variable: Var, body: Block) -> int:
    """How often a variable is named, other than to be unpacked or passed on to the library."""
    expressions = get_subexpressions(body)
    reading: list[Expression] = []
    for expression in expressions:
        if isinstance(expression, StarExpr):
            reading.append(expression.expr)
        elif isinstance(expression, CallExpr) and _cannot_change_arguments(expression):
            reading += expression.args
    return _mentions(variable, expressions) - _mentions(variable, reading)


def _cannot_change_arguments(call: CallExpr) -> bool:
    if isinstance(call.callee, MemberExpr) and call.callee.name in tensor_members():
        return True
    return isinstance(call.callee, RefExpr) and call.callee.fullname.startswith(names.LIBRARY)
