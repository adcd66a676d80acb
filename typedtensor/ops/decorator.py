"""`op`, which makes a function of tensors a checked public op that runs as one program."""

import functools
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar, cast

from typedtensor.core.program import program_for
from typedtensor.core.tensor import Tensor, make_tensor
from typedtensor.core.tracing import layouts_of, open_trace, trace
from typedtensor.ir.structural import Number
from typedtensor.ops import raw
from typedtensor.ops.arguments import key_of, plain, rebuilt
from typedtensor.ops.contract import Contract, Rule, Slot
from typedtensor.ops.scalar_operands import SCALAR_TYPES, ScalarOperand
from typedtensor.shapes.dtypes import HALF_FLOATS, Float32

C = TypeVar("C", bound=Callable[..., Any])

_MOST_REMEMBERED = 2048
"""Of one op's verdicts, and of its plans."""


def op(
    rule: Rule | None = None,
    *,
    fuses: Callable[..., bool] | None = None,
    is_constant: Callable[[Number], bool] | None = None,
    checks: bool = True,
) -> Callable[[C], C]:
    """Makes an op of a function. `shapes.operand` says how its annotations and `rule` are checked.

    In a trace the body joins the graph. Otherwise it is traced and compiled, once for each set of
    layouts and plain arguments. A scalar that stands for a tensor reaches the body as one of rank
    0, so that its value needs no plan of its own.

    Args:
        rule: The shape rule, unless the signature says it all.
        fuses: Given the arguments, whether an eager call should be one program. If not, the body
            runs on the tensors themselves, which suits one that reads data or only makes views.
        is_constant: Whether the body gains from seeing this scalar as a constant in eager calls.
        checks: False leaves the function as it is, and the rule to mypy.
    """

    def decorate(body: C) -> C:
        if not checks:
            return body
        state = _Op(body, Contract(body, rule), fuses, is_constant)
        find_plan, call, current_trace = state.plans.get, state.call, open_trace.get

        @functools.wraps(body)
        def public(*arguments: Any, **keywords: Any) -> Any:
            try:
                # The commonest calls find their plan without a walk over the arguments.
                if 0 < len(arguments) < 3 and not keywords and current_trace() is None:
                    x, y = arguments[0], arguments[-1]
                    if type(x) is Tensor and type(y) is Tensor and x._address and y._address:
                        key = (x._layout,) if len(arguments) == 1 else (x._layout, y._layout)
                        if (plan := find_plan(key)) is not None:
                            return plan.package(plan.run(arguments))
                return call(arguments, keywords)
            except Exception as error:
                if state.is_users_mistake(error):
                    error.__traceback__ = None
                raise

        return cast(C, public)

    return decorate


def rounds_once(body: C) -> C:
    """Has a composite compute half floats in `Float32`, and round only its results."""

    @functools.wraps(body)
    def widened(*arguments: Any, **keywords: Any) -> Any:
        halves = []

        def widen(x: Tensor) -> Tensor:
            if x.dtype not in HALF_FLOATS:
                return x
            halves.append(x.dtype)
            return raw.cast(x, Float32)

        result = body(
            *rebuilt(arguments, widen),
            **{name: rebuilt(value, widen) for name, value in keywords.items()},
        )
        if not halves:
            return result
        return rebuilt(result, lambda x: raw.cast(x, halves[0]) if x.dtype is Float32 else x)

    return cast(C, widened)


class _Plan(NamedTuple):
    """How to run one kind of eager call, given its operands in the order of its key."""

    run: Callable[[Sequence[Tensor]], list[Tensor]]
    package: Callable[[list[Tensor]], Any]
    """Gives the results the form in which the body returns them."""
    scalars: tuple[tuple[int, ScalarOperand], ...] = ()
    """The positions of the operands that are scalars."""


class _Op:
    """What one op remembers, and its calls."""

    def __init__(
        self,
        body: Callable[..., Any],
        contract: Contract,
        fuses: Callable[..., bool] | None,
        is_constant: Callable[[Number], bool] | None,
    ) -> None:
        self.body = body
        self.contract = contract
        self.fuses = fuses
        self.is_constant = is_constant
        self.verdicts: dict[Hashable, dict[Slot, ScalarOperand]] = {}
        self.plans: dict[Hashable, _Plan] = {}

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        operands: list[Any] = []
        parts: list[object] = []
        scalar_slots = self.contract.scalar_slots
        slots = (*enumerate(arguments), *keywords.items()) if keywords else enumerate(arguments)
        for slot, value in slots:
            if slot in scalar_slots and self._is_variable_scalar(value):
                operands.append(value)
                parts.append(type(value))
            else:
                parts.append(key_of(value, operands))
        key = (tuple(keywords), *parts, ...) if keywords else tuple(parts)

        plan = self.plans.get(key) if open_trace.get() is None else None
        if plan is None:
            return self._call_without_plan(key, dict(enumerate(arguments)) | keywords)
        for position, scalar in plan.scalars:
            operands[position] = scalar.stored(operands[position])
        for x in operands:
            if not x._address:
                layouts_of([x])
        return plan.package(plan.run(operands))

    def is_users_mistake(self, error: Exception) -> bool:
        """Whether the error speaks in this op's name, so that the frames below it say nothing."""
        return str(error).startswith(f"{self.contract.name}: ")

    def _is_variable_scalar(self, value: Any) -> bool:
        if not isinstance(value, SCALAR_TYPES):
            return False
        return self.is_constant is None or not self.is_constant(plain(value))

    def _call_without_plan(self, key: Hashable, given: dict[Slot, Any]) -> Any:
        given = {slot: plain(value) for slot, value in given.items()}
        scalars = self.verdicts.get(key)
        if scalars is None:
            scalars = self.contract.check(*_unpacked(given))
            _remember(self.verdicts, key, scalars)
        if open_trace.get() is not None:
            return self._run_body(given, scalars)

        operands: list[Tensor] = []
        variables = []
        constants = {}
        for slot, value in given.items():
            if slot in scalars and not self._is_variable_scalar(value):
                constants[slot] = scalars[slot]
            elif slot in scalars:
                variables.append((len(operands), scalars[slot]))
                given[slot] = scalars[slot].stored(value)
            key_of(given[slot], operands)
        layouts_of(operands)

        arguments, keywords = _unpacked(given)
        if self.fuses is None or self.fuses(*arguments, **keywords):
            plan = self._compiled(given, constants, operands)._replace(scalars=tuple(variables))
            _remember(self.plans, key, plan)
            return plan.package(plan.run(operands))
        result = self._run_body(given, constants)
        is_view = len(operands) == 1 and type(result) is Tensor and not variables
        if is_view and result._owner is operands[0]._owner:
            _remember(self.plans, key, _view_plan(operands[0], result))
        return result

    def _run_body(self, given: dict[Slot, Any], scalars: dict[Slot, ScalarOperand]) -> Any:
        constants = {slot: scalar.constant(given[slot]) for slot, scalar in scalars.items()}
        arguments, keywords = _unpacked(given | constants)
        return self.body(*arguments, **keywords)

    def _compiled(
        self, given: dict[Slot, Any], constants: dict[Slot, ScalarOperand], operands: list[Tensor]
    ) -> _Plan:
        package: Callable[[list[Tensor]], Any] = itemgetter(0)

        def flat_body(*inputs: Tensor) -> Sequence[Tensor]:
            nonlocal package
            unused = iter(inputs)
            traced = {slot: rebuilt(given[slot], lambda _: next(unused)) for slot in given}
            result = self._run_body(traced, constants)
            if type(result) is Tensor:
                return [result]
            package = getattr(type(result), "_make", tuple)
            return list(result)

        graph, captured = trace(flat_body, [x._layout.spec for x in operands], locates=False)
        program = program_for(graph, layouts_of([*operands, *captured]))
        if captured:
            return _Plan(lambda inputs: program([*inputs, *captured]), package)
        return _Plan(program.__call__, package)


def _unpacked(given: dict[Slot, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    arguments = tuple([value for slot, value in given.items() if isinstance(slot, int)])
    return arguments, {slot: value for slot, value in given.items() if isinstance(slot, str)}


def _view_plan(x: Tensor, view: Tensor) -> _Plan:
    layout, offset = view._layout, view._address - x._address

    def run(inputs: Sequence[Tensor]) -> list[Tensor]:
        return [make_tensor(layout, inputs[0]._address + offset, inputs[0]._owner)]

    return _Plan(run, itemgetter(0))


def _remember(memory: dict[Hashable, Any], key: Hashable, value: object) -> None:
    # Forgetting everything needs no lock, and costs little: the programs have a cache of their own.
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
