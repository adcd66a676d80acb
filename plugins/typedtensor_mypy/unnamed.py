"""Checks the calls that mypy shows a plugin only after it has judged them itself.

Their callee has no full name: `super().f`, a method of `Self`, `Layer[L[3]]`, `functions[0]`. mypy
knows no arithmetic and lets dtypes mix, so its verdict is withdrawn and the call is checked anew.
"""

from mypy import errorcodes
from mypy.errors import ErrorInfo
from mypy.nodes import CallExpr, Expression, IndexExpr, MemberExpr, SuperExpr
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import CallableType, Type, TypeVarType, get_proper_type

from typedtensor_mypy import calls, names
from typedtensor_mypy.queries import ANY, is_tensor
from typedtensor_mypy.sites import Site

_ABOUT_ARGUMENTS = (errorcodes.ARG_TYPE, errorcodes.MISC)


def check_again(site: Site, ctx: FunctionContext | MethodContext) -> Type:
    call = site.context
    if not isinstance(call, CallExpr):
        return ctx.default_return_type
    if site.is_one_of_several_layers and is_tensor(get_proper_type(ctx.default_return_type)):
        _withdraw_errors(site, call)
        return site.types.instance(names.TENSOR, ANY, ANY)
    if not _is_unnamed(site, call.callee):
        return ctx.default_return_type
    signature = site.infer(call.callee)
    if not isinstance(signature, CallableType) or not calls.is_relevant(site, signature):
        return site.types.normalize(ctx.default_return_type)
    _withdraw_errors(site, call)
    function = site.value(site.types.normalize(signature))
    return site.call(function, call.args, call.arg_kinds, call.arg_names)


def _is_unnamed(site: Site, callee: Expression) -> bool:
    if isinstance(callee, MemberExpr):
        return isinstance(site.known_type(callee.expr), TypeVarType)
    return isinstance(callee, SuperExpr | IndexExpr)


def _withdraw_errors(site: Site, call: CallExpr) -> None:
    places = {(e.line, e.column, e.end_line, e.end_column) for e in (call, *call.args)}

    def stands(error: ErrorInfo) -> bool:
        place = (error.line, error.column, error.end_line, error.end_column)
        return error.code not in _ABOUT_ARGUMENTS or place not in places

    errors = site.checker.msg.errors
    held = [watcher._filtered for watcher in errors.get_watchers()]
    for reported in filter(None, (*held, errors.error_info_map.get(errors.file))):
        reported[:] = filter(stands, reported)
    if not errors.error_info_map.get(errors.file):
        errors.error_info_map.pop(errors.file, None)  # mypy takes the key alone for a failure
