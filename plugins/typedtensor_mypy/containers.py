"""Keeps a list or dict of tensors usable when their shapes differ.

mypy joins two tensors of different shapes into `object`, and asks no plugin. So the variable's type
is mended where it is first used, to one that keeps what its items agree on.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import TypeGuard

from mypy.checker import TypeChecker
from mypy.nodes import (
    AssignmentStmt,
    DictExpr,
    Expression,
    FuncItem,
    ListExpr,
    MemberExpr,
    NameExpr,
    RefExpr,
    StarExpr,
    TupleExpr,
    TypeInfo,
    Var,
)
from mypy.subtypes import is_subtype
from mypy.types import CallableType, Instance, ProperType, Type, get_proper_type

from typedtensor_mypy import names
from typedtensor_mypy.displays import statements_in
from typedtensor_mypy.queries import (
    ANY,
    derives_from,
    has_dim_variable,
    is_named,
    is_tensor,
    members,
    mentions_tensor,
    walk,
)
from typedtensor_mypy.translation import Translator

NAMES = ("builtins.list", "builtins.dict")
_JOINS = ("builtins.object", "builtins.function")


def is_joined(typ: ProperType) -> bool:
    is_container = isinstance(typ, Instance) and typ.type.fullname in NAMES
    return is_container and any(is_named(part, name) for part in walk(typ) for name in _JOINS)


def holds_ours(container: Instance) -> bool:
    return bool(container.args) and _is_ours(container.args[-1])


def mend(checker: TypeChecker, types: Translator, expression: Expression) -> Instance | None:
    """The better type of a display, or of a variable that was assigned one, if it has one."""
    variable = _inferred_variable(checker, expression)
    display = expression if variable is None else _first_value(checker, variable)
    if not isinstance(display, ListExpr | DictExpr):
        return None
    mended = _display_type(checker, types, display)
    items = [checker.lookup_type_or_none(leaf) or ANY for leaf in _leaves(display)]
    if not isinstance(mended, Instance) or not any(map(_is_ours, items)):
        return None
    if variable is not None:
        _retype(checker, expression, variable, mended)
    return mended


def make_room(
    checker: TypeChecker, types: Translator, expression: Expression, items: Instance, added: Type
) -> Instance | None:
    """Widens a list or dict that has no annotation, to take a tensor of another shape."""
    variable, item = _inferred_variable(checker, expression), items.args[-1]
    if variable is None or is_subtype(added, item):
        return None
    merged: Type | None = item
    for option in members(added):
        merged = merged and types.merge(merged, option)
    if merged is None:
        return None
    widened = items.copy_modified(args=[*items.args[:-1], merged])
    _retype(checker, expression, variable, widened)
    return widened


def _is_activation(typ: ProperType) -> TypeGuard[CallableType]:
    if not isinstance(typ, CallableType) or typ.min_args != 1:
        return False
    result = get_proper_type(typ.ret_type)
    return is_tensor(result) and result.args[0] in typ.variables and result == typ.arg_types[0]


def _is_ours(typ: Type) -> bool:
    return mentions_tensor(typ) or has_dim_variable(typ)


def _inferred_variable(checker: TypeChecker, expression: Expression) -> Var | None:
    """The variable or attribute of `self` that is named, if this module has inferred its type."""
    node = None
    match expression:
        case NameExpr():
            node = expression.node
        case MemberExpr(expr=NameExpr(node=Var(is_self=True)), name=name):
            owner = _enclosing_class(checker)
            node = owner.names[name].node if owner and name in owner.names else None
    if not isinstance(node, Var) or not node.is_inferred or node.is_argument:
        return None
    return (
        node
        if "." not in node.fullname or node.fullname.startswith(checker.tree.fullname + ".")
        else None
    )


def _enclosing_class(checker: TypeChecker) -> TypeInfo | None:
    return checker.scope.enclosing_class() if checker.scope.current_function() else None


def _retype(checker: TypeChecker, name: Expression, variable: Var, typ: Instance) -> None:
    variable.type = typ
    checker.binder.cleanse(name)
    checker.expr_checker.expr_cache.clear()


def _first_value(checker: TypeChecker, variable: Var) -> Expression | None:
    owner = _enclosing_class(checker)
    functions = [checker.scope.top_level_function(), owner and owner.get_method("__init__")]
    bodies = [function.body.body for function in functions if isinstance(function, FuncItem)]
    for statement in statements_in([*itertools.chain(*bodies), *checker.tree.defs]):
        match statement:
            case AssignmentStmt(lvalues=[RefExpr(node=target)]) if target is variable:
                return statement.rvalue
    return None


def _items(display: ListExpr | TupleExpr | DictExpr) -> list[Expression] | None:
    """None if some are unpacked from elsewhere."""
    if isinstance(display, DictExpr):
        is_written = all(key is not None for key, _ in display.items)
        return [value for _, value in display.items] if is_written else None
    return None if any(isinstance(item, StarExpr) for item in display.items) else display.items


def _leaves(expression: Expression) -> list[Expression]:
    items = _items(expression) if isinstance(expression, ListExpr | TupleExpr | DictExpr) else None
    return [expression] if items is None else [leaf for item in items for leaf in _leaves(item)]


def _display_type(checker: TypeChecker, types: Translator, expression: Expression) -> ProperType:
    typ = get_proper_type(checker.lookup_type_or_none(expression) or ANY)
    items = _items(expression) if isinstance(expression, ListExpr | TupleExpr | DictExpr) else None
    if not items:
        return typ
    parts: list[Type] = [_display_type(checker, types, item) for item in items]
    if isinstance(expression, TupleExpr):
        return types.tuple_of(parts)
    merged = _common_type(types, parts)
    return typ.copy_modified(args=[*typ.args[:-1], merged]) if isinstance(typ, Instance) else typ


def _common_type(types: Translator, items: Sequence[Type]) -> Type:
    """What all the items agree on. For activations, that is to keep the type of one tensor."""
    functions = [item for item in map(get_proper_type, items) if _is_activation(item)]
    if len(functions) == len(items):
        first = functions[0]
        return first.copy_modified(first.arg_types[:1], first.arg_kinds[:1], [None])
    merged = get_proper_type(functools.reduce(lambda a, b: types.merge(a, b) or ANY, items))
    if isinstance(merged, Instance) and merged.type.get("__call__") and merged != items[0]:
        # Layers are called in turn, and mypy allows for a loop that stops after any of them.
        sizes = [ANY if derives_from(arg, names.INT) else arg for arg in merged.args]
        return merged.copy_modified(args=sizes)
    return merged
