"""Reads `Float32[Tensor, "b d"]`, which mypy takes for `Annotated[Tensor, ...]`.

Each axis name becomes a type variable that no signature declares. It is fixed inside a function's
body, and the plugin solves it at each call.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

from mypy.expandtype import expand_type
from mypy.nodes import (
    AssignmentStmt,
    ExpressionStmt,
    FuncDef,
    ImportFrom,
    IndexExpr,
    MemberExpr,
    MypyFile,
    NameExpr,
    ReturnStmt,
    StrExpr,
    TupleExpr,
    TypeAlias,
    TypeAliasStmt,
    TypeVarLikeExpr,
    get_member_expr_fullname,
)
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal import SemanticAnalyzer
from mypy.server.subexpr import get_subexpressions
from mypy.typeanal import TypeAnalyser
from mypy.types import (
    AnyType,
    CallableArgument,
    CallableType,
    Instance,
    NoneType,
    RawExpressionType,
    Type,
    TypeList,
    TypeOfAny,
    TypeVarId,
    TypeVarTupleType,
    TypeVarType,
    UnboundType,
    UnionType,
    get_proper_type,
)
from mypy.util import correct_relative_import

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.jaxtyping_syntax import JAXTYPING_DTYPES, parse_axes
from typedtensor.shapes.symbolic import Dim, Rest, symbols_in
from typedtensor_mypy import names
from typedtensor_mypy.queries import ANY, axis_names_in, fields_of, is_axis_name, is_tensor, walk
from typedtensor_mypy.translation import Translator, rest_for, to_dim

ANNOTATED = ("typing.Annotated", "typing_extensions.Annotated")

_GRADUAL = "__typedtensor_gradual"
_NO_DEFAULT = AnyType(TypeOfAny.from_omitted_generics)


def is_gradual(dtype: Type) -> bool:
    """Whether this is a family in jaxtyping's spelling. Its `Float` may be passed for `Float32`."""
    marks = dtype.extra_attrs if isinstance(dtype, Instance) else None
    return marks is not None and _GRADUAL in marks.attrs


def analyze_annotated(types: Translator, fullname: str, ctx: AnalyzeTypeContext) -> Type:
    assert isinstance(ctx.api, TypeAnalyser)
    base = ctx.api.try_analyze_special_unbound_type(ctx.type, fullname) or ANY
    axes = _axes_text(ctx.type)
    if axes is None or not is_tensor(get_proper_type(base)):
        return base
    return _tensor(types, ctx.type.name, axes, ctx) or base


def recover(types: Translator, ctx: AnalyzeTypeContext) -> Type | None:
    """The type around a bare `Tensor` in an expression, as in an alias. mypy drops the string."""
    semantics = _semantics(ctx)
    statement = semantics and semantics.statement
    if not isinstance(statement, AssignmentStmt | TypeAliasStmt | ReturnStmt | ExpressionStmt):
        return None
    for expression in get_subexpressions(statement):
        match expression:
            case IndexExpr(index=TupleExpr(items=[array, StrExpr(value=axes)])) if (
                array.line,
                array.column,
            ) == (ctx.type.line, ctx.type.column):
                if isinstance(expression.base, NameExpr):
                    return _tensor(types, expression.base.name, axes, ctx)
                if isinstance(expression.base, MemberExpr):
                    return _tensor(
                        types, get_member_expr_fullname(expression.base) or "", axes, ctx
                    )
    return None


def settle_names(types: Translator, typ: Type, ctx: AnalyzeTypeContext) -> Type:
    """Gives each axis name its meaning at this place.

    It is the TypeVar of that name if one is in scope, and unknown if nothing can bind it.
    """
    semantics = _semantics(ctx)
    variables = axis_names_in(typ)
    if semantics is None or not variables:
        return typ
    assert isinstance(ctx.api, TypeAnalyser)
    functions = [
        f for f in (*semantics.function_stack, semantics.statement) if isinstance(f, FuncDef)
    ]
    is_template = ctx.api.defining_alias or (not functions and semantics.is_class_scope())
    bound = {name for function in functions for name in _parameter_names(function, semantics)}
    if functions and semantics.type is not None:
        declared = [field.type for field in fields_of(semantics.type).values() if field.type]
        bound |= {part.name for field in declared for part in walk(field) if is_axis_name(part)}
    meanings: dict[TypeVarId, Type] = {}
    for variable in variables:
        native = semantics.lookup_qualified(variable.name, ctx.context, suppress_errors=True)
        is_variable = native is not None and isinstance(native.node, TypeVarLikeExpr)
        binding = ctx.api.tvar_scope.get_binding(native) if native and is_variable else None
        if type(binding) is type(variable) and binding is not None:
            meanings[variable.id] = binding
        elif not is_template and variable.name not in bound:
            meanings[variable.id] = ANY
    return types.normalize(expand_type(typ, meanings)) if meanings else typ


def _semantics(ctx: AnalyzeTypeContext) -> SemanticAnalyzer | None:
    """None when an expression is read as a type during checking, where no scope is at hand."""
    assert isinstance(ctx.api, TypeAnalyser)
    return ctx.api.api if isinstance(ctx.api.api, SemanticAnalyzer) else None


def _tensor(types: Translator, head: str, axes: str, ctx: AnalyzeTypeContext) -> Type | None:
    semantics = _semantics(ctx)
    dtype = JAXTYPING_DTYPES.get(_jaxtyping_name(head, semantics, ctx)) if semantics else None
    if dtype is None:
        return None
    integer = types.instance(names.INT)
    anything = types.instance(names.TUPLE, types.instance("builtins.object"))

    def named(name: str) -> Dim:
        identity = TypeVarId(-1, namespace=names.JAXTYPING_NAMESPACE + name)
        return to_dim(TypeVarType(name, name, identity, [], integer, _NO_DEFAULT))

    def variadic(name: str) -> Rest:
        identity = TypeVarId(-1, namespace=f"{names.JAXTYPING_NAMESPACE}*{name}")
        return rest_for(TypeVarTupleType(name, name, identity, anything, anything, _NO_DEFAULT))

    try:
        shape = parse_axes(axes, named, variadic)
    except ShapeError as error:
        ctx.api.fail(str(error), ctx.context, code=names.SHAPE_CODE)
        return None
    element = types.instance(names.DTYPES + dtype.__name__)
    if dtype.is_abstract:
        element = element.copy_with_extra_attr(_GRADUAL, NoneType())
    return settle_names(types, types.tensor(shape, element), ctx)


def _axes_text(written: UnboundType) -> str | None:
    if len(written.args) != 2:
        return None
    axes = written.args[1]
    if isinstance(axes, RawExpressionType):
        return axes.literal_value if isinstance(axes.literal_value, str) else None
    return axes.original_str_expr if isinstance(axes, UnboundType | UnionType) else None


def _parameter_names(function: FuncDef, semantics: SemanticAnalyzer) -> Iterator[str]:
    """The axis names in a function's parameters, read from the annotations as they were written."""
    signature = function.unanalyzed_type
    pending = list(signature.arg_types) if isinstance(signature, CallableType) else []
    while pending:
        written = pending.pop()
        if isinstance(written, UnionType | TypeList):
            pending += written.items
        elif isinstance(written, CallableArgument):
            pending.append(written.typ)
        elif isinstance(written, UnboundType):
            pending += written.args
            yield from _names_in(_axes_text(written) or "")
            symbol = semantics.lookup_qualified(written.name, written, suppress_errors=True)
            if symbol is not None and isinstance(symbol.node, TypeAlias):
                yield from (part.name for part in walk(symbol.node.target) if is_axis_name(part))


def _names_in(axes: str) -> list[str]:
    try:
        shape = parse_axes(axes)
    except ShapeError:
        return []
    rests = [dim.name for dim in shape if isinstance(dim, Rest)]
    return rests + [name.name for dim in shape for name in symbols_in(dim)]


def _jaxtyping_name(written: str, semantics: SemanticAnalyzer, ctx: AnalyzeTypeContext) -> str:
    """What jaxtyping itself calls the name `written`, or "" if it does not come from there."""
    qualifier, _, name = written.rpartition(".")
    module: object = semantics.cur_mod_node
    if qualifier:
        symbol = semantics.lookup_qualified(qualifier, ctx.context, suppress_errors=True)
        module = symbol and symbol.node
    seen = set()
    while isinstance(module, MypyFile) and (module.fullname, name) not in seen:
        if module.fullname.partition(".")[0] == "jaxtyping":
            return name
        seen.add((module.fullname, name))
        if names.is_foreign(module.fullname):
            break
        source, name = _imports(module).get(name) or (_imports(module).get("*", ("", ""))[0], name)
        module = semantics.modules.get(source)
    return ""


def _imports(module: MypyFile) -> dict[str, tuple[str, str]]:
    """For each name that a module takes from another: that module, and the name there."""
    if module.is_cache_skeleton:
        statements = [
            (node.module or "", node.level, [(alias.name, alias.asname) for alias in node.names])
            for node in ast.walk(ast.parse(Path(module.path).read_bytes()))
            if isinstance(node, ast.ImportFrom)
        ]
    else:
        statements = [
            (i.id, i.relative, i.names) for i in module.imports if isinstance(i, ImportFrom)
        ]
    found: dict[str, tuple[str, str]] = {}
    for target, level, imported in statements:
        source, _ = correct_relative_import(
            module.fullname, level, target, module.is_package_init_file()
        )
        found |= {alias or name: (source, name) for name, alias in imported}
    return found
