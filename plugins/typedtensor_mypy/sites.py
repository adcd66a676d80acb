"""A place in the checked program: what the hooks ask of mypy's checker, and tell it."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from typing import NamedTuple

from mypy.argmap import ArgTypeExpander
from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.nodes import (
    ARG_POS,
    ARG_STAR,
    GDEF,
    ArgKind,
    CallExpr,
    ComparisonExpr,
    Context,
    Expression,
    FloatExpr,
    Import,
    ImportAll,
    ImportFrom,
    IndexExpr,
    IntExpr,
    LambdaExpr,
    MemberExpr,
    MypyFile,
    NameExpr,
    OpExpr,
    StrExpr,
    TempNode,
    UnaryExpr,
    Var,
)
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeVarLikeType,
    UnionType,
    get_proper_type,
)

from typedtensor.shapes.errors import DTypeError
from typedtensor.shapes.symbolic import Undecidable
from typedtensor_mypy import containers, memory, names
from typedtensor_mypy.displays import Itemizer
from typedtensor_mypy.queries import ANY, is_tensor, members, mentions_tensor, walk
from typedtensor_mypy.translation import Translator

_Inferred = tuple[ProperType, dict[Expression, Type]]
"""The type of an expression, and those of its parts."""

_ATOMS = (NameExpr, IntExpr, FloatExpr, StrExpr)

_inferred_in_lambdas: dict[tuple[object, ...], _Inferred] = {}
memory.on_forgetting(_inferred_in_lambdas.clear)


class Argument(NamedTuple):
    """One value given for a parameter."""

    name: str
    position: int
    """The index of the parameter in the signature."""
    type: ProperType
    expression: Expression | None = None
    is_repeated: bool = False
    """Whether it stands for each item of a `*sequence` of unknown length."""


class Given:
    """The arguments of a call to the library, by the position or the name of their parameter."""

    def __init__(self, parameters: Sequence[str | None], arguments: list[Argument]) -> None:
        self._parameters = parameters
        self.arguments = arguments

    def at(self, position: int) -> Argument | None:
        return next((a for a in self.arguments if a.position == position), None)

    def named(self, name: str) -> Argument | None:
        return self.at(self._parameters.index(name)) if name in self._parameters else None

    def all_at(self, position: int) -> list[Argument]:
        """Those that a `*args` takes. How many there are must be known."""
        found = [argument for argument in self.arguments if argument.position == position]
        if any(argument.is_repeated for argument in found):
            raise Undecidable
        return found

    def __getitem__(self, position: int) -> Argument:
        argument = self.at(position)
        if argument is None:
            raise Undecidable
        return argument


class Site:
    def __init__(self, checker: TypeChecker, context: Context, types: Translator) -> None:
        self.checker = checker
        self.context = context
        self.types = types
        self.function: Context = checker.scope.top_level_function() or checker.tree
        """The outermost function around this place, or else the module."""

    @property
    def anything(self) -> Instance:
        return self.types.instance("builtins.object")

    @property
    def is_checked(self) -> bool:
        """False in the library, which is written for plain mypy, and where mypy checks nothing."""
        in_library = self.checker.tree.fullname.startswith(names.LIBRARY)
        return not in_library and self.checker.in_checked_function()

    @property
    def is_callee(self) -> bool:
        """Whether the result is called on the spot, in a call that mypy shows no plugin."""
        return self.checker.expr_checker.is_callee

    @property
    def is_one_of_several_layers(self) -> bool:
        """Whether this is `layer(x)` in a loop over a tuple, where each feeds the next."""
        match self.context:
            case CallExpr(callee=NameExpr(node=Var(is_index_var=True)) as layer):
                return isinstance(self.infer(layer), UnionType)
        return False

    @property
    def in_tensor_module(self) -> bool:
        """Whether the module imports typedtensor. Elsewhere plain ints are left alone."""
        return _imports_library(self.checker.tree)

    def infer(self, expression: Expression) -> ProperType:
        """The type of an expression. Its errors are left for mypy's own pass to report."""
        return self._infer(expression)[0]

    def infer_items(self, expression: Expression) -> ProperType:
        """Like `infer`, but a list, tuple or slice is typed item by item."""
        typ, found = self._infer(expression)
        if is_tensor(typ) or isinstance(expression, IntExpr | FloatExpr):
            return typ
        return Itemizer(self.checker, self.types, found).type_of(expression, typ)

    def _infer(self, expression: Expression) -> _Inferred:
        if isinstance(expression, TempNode):
            return get_proper_type(expression.type), {}
        if isinstance(expression, _ATOMS):
            # These have no parts and no errors to keep apart.
            typ = get_proper_type(self.checker.get_expression_type(expression))
            if not containers.is_joined(typ):
                return typ, {}
        if not self.checker.expr_checker.in_lambda_expr or self.checker.current_node_deferred:
            return self._infer_quietly(expression)
        # mypy caches nothing in a lambda, so each level of nested calls would double the work.
        lambdas = [scope for scope in self.checker.scope.stack if isinstance(scope, LambdaExpr)]
        given = [parameter.variable.type for each in lambdas for parameter in each.arguments]
        key = (expression, self.checker.binder.version, *given)
        if key not in _inferred_in_lambdas:
            _inferred_in_lambdas[key] = self._infer_quietly(expression)
        return _inferred_in_lambdas[key]

    def _infer_quietly(self, expression: Expression) -> _Inferred:
        quiet = self.checker.msg.filter_errors(filter_revealed_type=True)
        with quiet, self.checker.local_type_map as found:
            # `accepting` gives the same context, so that mypy's pass is served from its cache.
            typ = get_proper_type(self.checker.get_expression_type(expression, self.anything))
            if containers.is_joined(typ):
                typ = containers.mend(self.checker, self.types, expression) or typ
        return typ, found

    def known_type(self, expression: Expression) -> ProperType | None:
        """The type that mypy has already found for an expression."""
        return get_proper_type(self.checker.lookup_type_or_none(expression))

    def whole_receiver(self, receiver: ProperType) -> ProperType:
        """The union of which `receiver` is one item, as mypy checks a method on each in turn."""
        match self.context:
            case CallExpr(callee=MemberExpr() as member) | (MemberExpr() as member):
                typ = self.known_type(member.expr)
            case (
                IndexExpr(base=operand)
                | UnaryExpr(expr=operand)
                | OpExpr(left=operand)
                | ComparisonExpr(operands=[operand, _])
            ):
                typ = self.known_type(operand)
            case _:
                return receiver
        if (
            isinstance(typ, UnionType)
            and receiver in members(typ)
            and all(map(is_tensor, members(typ)))
        ):
            return typ
        return receiver

    def arguments(
        self,
        signature: CallableType,
        actuals: list[list[Expression]],
        parameters: Sequence[str] = (),
    ) -> list[Argument]:
        """The arguments of this call. A lambda has no type until it is called.

        `parameters` gives the names that mypy drops, those before a `/`.
        """
        call = self.context if isinstance(self.context, CallExpr) else None
        if (
            call is not None
            and len(call.args) > sum(map(len, actuals))
            and not signature.is_var_arg
        ):
            raise Undecidable  # mypy reports the extra argument, and the others may be out of place
        expander = None
        found = []
        for position, expressions in enumerate(actuals):
            for index, expression in enumerate(expressions):
                parameter = (parameters or signature.arg_names)[position]
                parameter_kind = signature.arg_kinds[position]
                kind, keyword = _how_passed(call, expression)
                name = keyword or parameter or f"argument {position + 1}"
                name += f"[{index}]" if parameter_kind == ARG_STAR else ""
                typ = ANY if isinstance(expression, LambdaExpr) else self.infer_items(expression)
                if kind.is_star():
                    expander = expander or ArgTypeExpander(
                        self.checker.expr_checker.argument_infer_context()
                    )
                    item = expander.expand_actual_type(typ, kind, parameter, parameter_kind)
                    is_repeated = not isinstance(typ, TupleType)
                    found.append(Argument(name, position, get_proper_type(item), None, is_repeated))
                else:
                    found.append(Argument(name, position, typ, expression))
        return found

    def accepting(
        self, signature: CallableType, result: Type, everything: bool = False
    ) -> CallableType:
        """A signature for a call whose tensors and functions, or `everything`, are checked."""
        parameters = [
            self.anything
            if everything or any(map(_is_for_the_plugin, walk(declared)))
            else declared
            for declared in signature.arg_types
        ]
        return signature.copy_modified(arg_types=parameters, ret_type=result, variables=[])

    def value(self, typ: Type) -> Expression:
        """An expression that has this type."""
        return TempNode(typ, context=self.context)

    def source(self, argument: Argument) -> Expression:
        return argument.expression or self.value(argument.type)

    def reference(self, fullname: str) -> Expression:
        """An expression that names something in the library."""
        symbol = self.types.lookup(fullname)
        if symbol is None or symbol.node is None:
            raise Undecidable
        name = NameExpr(symbol.node.name)
        name.node, name.fullname, name.kind = symbol.node, symbol.node.fullname, GDEF
        name.set_line(self.context)
        return name

    def call(
        self,
        function: Expression,
        arguments: Sequence[Expression],
        kinds: Sequence[ArgKind] | None = None,
        keywords: Sequence[str | None] | None = None,
    ) -> ProperType:
        """Checks a call that is not written out, as though it stood here, and gives its type."""
        call = CallExpr(
            function,
            list(arguments),
            list(kinds or [ARG_POS] * len(arguments)),
            list(keywords or [None] * len(arguments)),
        )
        call.set_line(self.context)
        expressions = self.checker.expr_checker
        with self.checker.local_type_map:
            if isinstance(function, LambdaExpr) and (
                context := self._lambda_context(function, call)
            ):
                inferred = get_proper_type(expressions.accept(function, context))
                result = inferred.ret_type if isinstance(inferred, CallableType) else ANY
            elif isinstance(function, TempNode):
                # mypy offers a call to the plugin only if the callee has a name.
                result = expressions.check_call_expr_with_callee_type(
                    function.type, call, "f", None
                )
            else:
                result = expressions.accept(call, allow_none_return=True)
        return get_proper_type(result)

    def call_with(self, function: Expression, arguments: Sequence[Type]) -> ProperType:
        return self.call(function, [self.value(argument) for argument in arguments])

    def fail(self, message: str, code: ErrorCode = names.SHAPE_CODE) -> None:
        with ExitStack() as restore:
            if isinstance(self.context, OpExpr | ComparisonExpr):
                # mypy catches an operator's errors twice over, to try the reflected method and then
                # to give up with `Any`. The verdict is final, so it is reported past both.
                for watcher in list(islice(self.checker.msg.errors.get_watchers(), 2)):
                    watcher.__exit__(None, None, None)
                    restore.callback(watcher.__enter__)
            self.checker.fail(message, self.context, code=code)

    @property
    def failed(self) -> Type:
        """The result of a call that was reported. Unlike `Any`, returning it is no second error."""
        return self.types.instance(names.STACKED, ANY, ANY)

    def report(self, function: str, error: Exception) -> None:
        code = names.DTYPE_CODE if isinstance(error, DTypeError) else names.SHAPE_CODE
        self.fail(f"{function}: {error}", code)

    def _lambda_context(self, function: LambdaExpr, call: CallExpr) -> CallableType | None:
        given = len(call.args)
        defaults = [parameter.initializer for parameter in function.arguments[given:]]
        is_simple = all(kind.is_positional() for kind in (*function.arg_kinds, *call.arg_kinds))
        if not is_simple or given > len(function.arguments) or None in defaults:
            return None
        return CallableType(
            [self.infer(value) for value in (*call.args, *defaults) if value is not None],
            function.arg_kinds,
            function.arg_names,
            self.anything,
            self.checker.named_type("builtins.function"),
        )


def _how_passed(call: CallExpr | None, argument: Expression) -> tuple[ArgKind, str | None]:
    if call is None or argument not in call.args:
        return ARG_POS, None
    index = call.args.index(argument)
    return call.arg_kinds[index], call.arg_names[index]


@memory.by_value
def _imports_library(module: MypyFile) -> bool:
    imported = [name for each in module.imports if isinstance(each, Import) for name, _ in each.ids]
    imported += [each.id for each in module.imports if isinstance(each, ImportFrom | ImportAll)]
    return any(name.partition(".")[0] == "typedtensor" for name in imported)


def _is_for_the_plugin(typ: ProperType) -> bool:
    return isinstance(typ, TypeVarLikeType | CallableType) or mentions_tensor(typ)
