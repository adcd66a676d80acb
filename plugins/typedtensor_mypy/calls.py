"""Checks a call to any function, method or record whose signature speaks of tensors or dims."""

from typing import NamedTuple

from mypy.nodes import ARG_POS, CallExpr, LambdaExpr
from mypy.subtypes import is_subtype
from mypy.typeops import make_simplified_union
from mypy.types import (
    CallableType,
    Instance,
    Overloaded,
    ProperType,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarType,
    get_proper_type,
)
from mypy.typevars import fill_typevars

from typedtensor.shapes.errors import TypedTensorError
from typedtensor_mypy import exactness, names
from typedtensor_mypy.matching import Matcher, class_of
from typedtensor_mypy.queries import (
    ANY,
    axis_names_in,
    has_dim_variable,
    is_axis_name,
    is_formula,
    is_tensor,
    members,
    mentions_tensor,
    walk,
)
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.unions import for_each_case


class Method(NamedTuple):
    """A method as its class declares it, and the value that it is called on."""

    receiver: Instance
    name: str

    @property
    def declared(self) -> ProperType | None:
        symbol = self.receiver.type.get(self.name)
        return get_proper_type(symbol.type) if symbol else None


def check_call(
    site: Site, signature: CallableType, arguments: list[Argument], method: Method | None = None
) -> CallableType:
    """The signature with its dims and dtypes solved, for mypy to check what remains."""
    variables = _variables(signature, method.receiver if method else None)
    try:
        cases = for_each_case(
            site, arguments, lambda case: _solve(site, signature, variables, case)
        )
    except TypedTensorError as error:
        if not mentions_tensor(signature) or _is_overload(site, method):
            return signature
        unknown = dict.fromkeys((variable.id for variable in variables), ANY)
        site.report(display_name(signature), _reworded(site, signature, arguments, method) or error)
        return site.accepting(signature, Matcher(site.types).apply(signature.ret_type, unknown))
    if len(cases) == 1:
        return cases[0]
    if any(case.variables for case in cases):
        return signature
    parameters = zip(*(case.arg_types for case in cases), strict=True)
    return cases[0].copy_modified(
        arg_types=[make_simplified_union(options) for options in parameters],
        ret_type=make_simplified_union([case.ret_type for case in cases]),
    )


def is_relevant(site: Site, signature: CallableType) -> bool:
    return mentions_tensor(signature) or (has_dim_variable(signature) and site.in_tensor_module)


def any_result(site: Site, signature: CallableType) -> Type:
    """The result of a call that is not checked."""
    if is_tensor(get_proper_type(signature.ret_type)):
        return site.types.instance(names.TENSOR, ANY, ANY)
    return ANY


def display_name(signature: CallableType) -> str:
    """The function's `__qualname__`, as far as mypy knows it."""
    name, _, owner = (signature.name or "the function").partition(" of ")
    return f"{owner.partition('[')[0]}.{name}" if owner else name


def _variables(signature: CallableType, receiver: Type | None) -> list[TypeVarLikeType]:
    """Those that the signature declares, and the jaxtyping names that are not the caller's own."""
    callers = axis_names_in(receiver) if receiver is not None else frozenset()
    return [*signature.variables, *(axis_names_in(signature) - callers)]


def _solve(
    site: Site, signature: CallableType, variables: list[TypeVarLikeType], arguments: list[Argument]
) -> CallableType:
    matcher = Matcher(site.types, variables)
    unchecked = set()
    callbacks = []
    for argument in arguments:
        declared = signature.arg_types[argument.position]
        if (callback := _callback_type(declared, argument)) is not None:
            callbacks.append((argument, callback))
        elif not matcher.match(argument.name, declared, argument.type):
            unchecked.add(argument.position)
    matcher.bindings.solve()
    for argument, callback in callbacks:
        if not _check_callback(site, matcher, argument, callback):
            unchecked.add(argument.position)

    solution = _omitted_defaults(signature, arguments) | matcher.solution()
    # mypy can solve the others from the context, but no jaxtyping name and nothing in a formula.
    for part in walk(signature) if len(solution) < len(variables) else ():
        if is_axis_name(part) or is_formula(part):
            solution |= {variable.id: ANY for variable in matcher.unsolved_in(part, solution)}
    for value in list(solution.values()) if len(solution) < len(variables) else ():
        # In a recursive call, mypy would take the caller's variable for the callee's.
        solution |= {variable.id: ANY for variable in matcher.unsolved_in(value, solution)}
    checked = {argument.position for argument in arguments} - unchecked
    parameters = [site.anything if i in checked else t for i, t in enumerate(signature.arg_types)]
    solved = _instantiate(matcher, signature.copy_modified(arg_types=parameters), solution)
    result = exactness.simplify(site, solved.ret_type, merges_axes=True)
    return solved.copy_modified(ret_type=result)


def _omitted_defaults(signature: CallableType, arguments: list[Argument]) -> dict[TypeVarId, Type]:
    """An omitted `stride: Stride = 1` gives `Stride` its default, whatever the context wants."""
    given = {argument.position for argument in arguments}
    omitted = (get_proper_type(t) for i, t in enumerate(signature.arg_types) if i not in given)
    variables = (class_of(typ) or typ for typ in omitted)
    return {
        variable.id: variable.default
        for variable in variables
        if isinstance(variable, TypeVarType)
        and variable.has_default()
        and variable in signature.variables
    }


def _instantiate(
    matcher: Matcher, signature: CallableType, solution: dict[TypeVarId, Type]
) -> CallableType:
    unsolved = [variable for variable in signature.variables if variable.id not in solution]
    solved = get_proper_type(matcher.apply(signature.copy_modified(variables=[]), solution))
    assert isinstance(solved, CallableType)
    return solved.copy_modified(variables=unsolved)


def _callback_type(declared: Type, argument: Argument) -> CallableType | None:
    """The declared `Callable`, if the argument is a function that the plugin can try out."""
    callables = [option for option in members(declared) if isinstance(option, CallableType)]
    if len(callables) != 1 or not mentions_tensor(callables[0]):
        return None
    is_function = (
        isinstance(argument.expression, LambdaExpr)
        or isinstance(argument.type, CallableType)
        or (isinstance(argument.type, Instance) and argument.type.type.get("__call__") is not None)
    )
    is_positional = all(kind == ARG_POS for kind in callables[0].arg_kinds)
    return callables[0] if is_function and is_positional else None


def _check_callback(
    site: Site, matcher: Matcher, argument: Argument, declared: CallableType
) -> bool:
    """Calls a function argument with what it will be given. False if that is not known yet."""
    solution = matcher.solution()
    for parameter in declared.arg_types:
        unsolved = matcher.unsolved_in(parameter, solution)
        if not all(map(is_axis_name, unsolved)):
            return False
        solution |= {variable.id: ANY for variable in unsolved}
    given = [matcher.apply(parameter, solution) for parameter in declared.arg_types]
    result = site.call_with(site.source(argument), given)
    is_covered = matcher.match(f"the result of {argument.name}", declared.ret_type, result)
    matcher.bindings.solve()
    solution = matcher.solution()
    return is_covered or (
        not matcher.unsolved_in(declared.ret_type, solution)
        and is_subtype(result, matcher.apply(declared.ret_type, solution))
    )


def _reworded(
    site: Site, signature: CallableType, arguments: list[Argument], method: Method | None
) -> TypedTensorError | None:
    """The error as the run time finds it: in the fields of records, `self` among them."""
    variables = _variables(signature, method.receiver if method else None)
    pairs: list[tuple[str, Type, Type]] = []
    parameters = signature.arg_types
    declared = method.declared if method else None
    if (
        method
        and isinstance(declared, CallableType)
        and len(declared.arg_types) == len(parameters) + 1
    ):
        owner = method.receiver.type.get_containing_type_info(method.name) or method.receiver.type
        variables = [*owner.defn.type_vars, *_variables(declared, None)]
        pairs.append(("self", fill_typevars(owner), method.receiver))
        parameters = declared.arg_types[1:]
    pairs += [
        (a.name, parameters[a.position], a.type) for a in arguments if len(members(a.type)) == 1
    ]
    matcher = Matcher(site.types, variables, by_field=True)
    try:
        for pair in pairs:
            matcher.match(*pair)
        matcher.bindings.solve()
    except TypedTensorError as error:
        return error
    return None


def _is_overload(site: Site, method: Method | None) -> bool:
    if method is not None and isinstance(method.declared, Overloaded):
        return True
    call = site.context
    return isinstance(call, CallExpr) and isinstance(site.known_type(call.callee), Overloaded)
