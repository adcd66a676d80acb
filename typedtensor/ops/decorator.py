"""`op`, which makes a function of tensors a checked public op that runs as one program."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from typedtensor.core.layout import Layout
from typedtensor.core.program import Program, program_for
from typedtensor.core.shortcut import MISS, Shortcut, ShortcutWriter, promoted
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import layouts_of, open_trace, trace
from typedtensor.core.trees import Structure, flatten
from typedtensor.ir.structural import Number
from typedtensor.ops import raw
from typedtensor.ops.arguments import key_of, plain, rebuilt
from typedtensor.ops.contract import Contract, Rule, Slot
from typedtensor.ops.scalar_operands import SCALAR_TYPES, ScalarOperand
from typedtensor.shapes.dtypes import HALF_FLOATS, Float32

C = TypeVar("C", bound=Callable[..., Any])

_MOST_REMEMBERED = 2048
"""Of one op's verdicts, of its plans, and of the layouts that have shortcuts."""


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
            runs on the tensors themselves, which suits one that reads data.
        is_constant: Whether the body gains from seeing this scalar as a constant in eager calls.
        checks: False leaves the function as it is, and the rule to mypy.
    """

    def decorate(body: C) -> C:
        if not checks:
            return body
        state = _Op(body, Contract(body, rule), fuses, is_constant)
        shortcuts_for = state.shortcuts.get

        @functools.wraps(body)
        def public(*arguments: Any, **keywords: Any) -> Any:
            try:
                first = getattr(arguments[0], "_layout", None) if arguments else None
                for shortcut in shortcuts_for(first, ()):
                    result = shortcut(arguments, keywords)
                    if result is not MISS:
                        return result
                return state.call(first, arguments, keywords)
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


@dataclass(slots=True)
class _Plan:
    """How to run one kind of eager call. Its program takes the operands and then `captured`."""

    program: Program
    captured: tuple[Tensor, ...]
    result: Structure
    variables: dict[Slot, ScalarOperand]
    """The scalars that are operands."""
    shortcut: Shortcut | None = None
    """Written when a second call shows that it may pay."""

    def run(self, given: dict[Slot, Any]) -> Any:
        operands = _operands(given, self.variables)
        layouts_of(operands)
        return self.result.unflatten(self.program([*operands, *self.captured]))


class _Op:
    """What one op remembers, and the calls that no shortcut serves."""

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
        self.shortcuts: dict[Layout | None, tuple[Shortcut, ...]] = {}
        """Those of the latest calls, by the layout of their first argument."""

    def call(
        self, first: Layout | None, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        given: dict[Slot, Any] = dict(enumerate(arguments)) | keywords
        key = self._key(given)
        is_eager = open_trace.get() is None
        if is_eager and (plan := self.plans.get(key)) is not None:
            plan.shortcut = plan.shortcut or self._write_shortcut(plan, given)
            _remember(self.shortcuts, first, promoted(plan.shortcut, self.shortcuts.get(first, ())))
            return plan.run(given)

        given = {slot: plain(value) for slot, value in given.items()}
        scalars = self.verdicts.get(key)
        if scalars is None:
            scalars = self.contract.check(*_unpacked(given))
            _remember(self.verdicts, key, scalars)
        return self._run_first(key, given, scalars) if is_eager else self._run_body(given, scalars)

    def is_users_mistake(self, error: Exception) -> bool:
        """Whether the error speaks in this op's name, so that the frames below it say nothing."""
        return str(error).startswith(f"{self.contract.name}: ")

    def _key(self, given: dict[Slot, Any]) -> Hashable:
        key: list[object] = [*given]
        scalar_slots = self.contract.scalar_slots
        for slot, value in given.items():
            if type(value) is Tensor:
                key.append(value._layout)
            elif slot in scalar_slots and self._is_variable_scalar(value):
                key.append(type(value))
            else:
                key.append(key_of(value, []))
        return tuple(key)

    def _is_variable_scalar(self, value: Any) -> bool:
        if not isinstance(value, SCALAR_TYPES):
            return False
        return self.is_constant is None or not self.is_constant(plain(value))

    def _run_body(self, given: dict[Slot, Any], scalars: dict[Slot, ScalarOperand]) -> Any:
        if scalars:
            given = given | {slot: scalar.constant(given[slot]) for slot, scalar in scalars.items()}
        arguments, keywords = _unpacked(given)
        return self.body(*arguments, **keywords)

    def _run_first(
        self, key: Hashable, given: dict[Slot, Any], scalars: dict[Slot, ScalarOperand]
    ) -> Any:
        """Runs an eager call that has no plan, and makes one if the op fuses."""
        variables = {
            at: each for at, each in scalars.items() if self._is_variable_scalar(given[at])
        }
        constants = {at: each for at, each in scalars.items() if at not in variables}
        given = given | {slot: scalar.stored(given[slot]) for slot, scalar in variables.items()}
        operands = _operands(given, {})
        layouts = layouts_of(operands)
        arguments, keywords = _unpacked(given)
        if self.fuses is not None and not self.fuses(*arguments, **keywords):
            return self._run_body(given, constants)
        results = []

        def flat_body(*inputs: Tensor) -> list[Tensor]:
            unused = iter(inputs)
            traced = {slot: rebuilt(given[slot], lambda _: next(unused)) for slot in given}
            outputs, result = flatten(plain(self._run_body(traced, constants)))
            results.append(result)
            return outputs

        graph, captured = trace(flat_body, [layout.spec for layout in layouts], locates=False)
        program = program_for(graph, layouts + layouts_of(captured))
        _remember(self.plans, key, _Plan(program, captured, results[0], variables))
        return results[0].unflatten(program([*operands, *captured]))

    def _write_shortcut(self, plan: _Plan, given: dict[Slot, Any]) -> Shortcut:
        writer = ShortcutWriter(plan.program)
        arguments, keywords = _unpacked(given)
        conversions = []
        with writer.testing():
            names = writer.arguments(len(arguments), [*keywords])
            for name, (slot, value) in zip(names, given.items(), strict=True):
                if slot not in plan.variables:
                    writer.match(name, flatten(value)[1].outline)
                    continue
                writer.require(f"type({name}) is {writer.constant(type(value))}")
                if self.is_constant is not None:
                    writer.require(f"{writer.constant(self._is_variable_scalar)}({name})")
                conversions.append(
                    f"{name} = {writer.constant(plan.variables[slot].stored)}({name})"
                )
                writer.take(name)
        for line in conversions:
            writer.line(line)
        for tensor in plan.captured:
            writer.take_constant(tensor)
        return writer.finish(plan.result.outline)


def _operands(given: dict[Slot, Any], variables: dict[Slot, ScalarOperand]) -> list[Tensor]:
    operands: list[Tensor] = []
    for slot, value in given.items():
        key_of(variables[slot].stored(value) if slot in variables else value, operands)
    return operands


def _unpacked(given: dict[Slot, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    arguments, keywords = [], {}
    for slot, value in given.items():
        if isinstance(slot, str):
            keywords[slot] = value
        else:
            arguments.append(value)
    return tuple(arguments), keywords


def _remember(memory: dict[Any, Any], key: Hashable, value: object) -> None:
    # Forgetting everything needs no lock, and costs little: the programs have a cache of their own.
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
