"""What an op does with a call: checks it, records its body, compiles that, and remembers each."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from typedtensor.core.layout import Layout
from typedtensor.core.memo import store
from typedtensor.core.program import Program, program_for
from typedtensor.core.shortcut import MISS, Shortcut, ShortcutWriter, promoted
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import Closure, layouts_of, open_trace, trace
from typedtensor.core.trees import Outline, Structure, flatten
from typedtensor.ir.structural import Number
from typedtensor.ops import raw
from typedtensor.ops.arguments import key_of, plain, rebuilt
from typedtensor.ops.contract import Contract, Slot
from typedtensor.ops.scalar_operands import SCALAR_TYPES, ScalarOperand

Given = dict[Slot, Any]
Scalars = dict[Slot, ScalarOperand]


class _Recording(NamedTuple):
    """An op's body, traced for one kind of call. It belongs to no line of the user's program."""

    closure: Closure
    result: Structure


@dataclass(slots=True)
class _Plan:
    """How to run one kind of eager call."""

    recording: _Recording
    program: Program
    variables: Scalars
    """The scalars that are operands."""
    shortcut: Shortcut | None = None
    """Written when a second call shows that it may pay."""

    def run(self, operands: list[Tensor]) -> Any:
        layouts_of(operands)
        closure, result = self.recording
        return result.unflatten(self.program([*operands, *closure.captured]))


class Calls:
    """Serves the calls of one op that no shortcut does."""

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
        self.verdicts: dict[Hashable, Scalars] = {}
        self.recordings: dict[Hashable, _Recording] = {}
        """For calls in traces."""
        self.plans: dict[Hashable, _Plan] = {}
        self.shortcuts: dict[Layout | None, tuple[Shortcut, ...]] = {}
        """Those of the latest calls, by the layout of their first argument."""

    def call(
        self, first: Layout | None, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if open_trace.get() is not None:
            return self._call_in_trace(arguments, keywords)
        given = _by_slot(arguments, keywords)
        key = self._key(given)
        if (plan := self.plans.get(key)) is None:
            return self._run_first(key, given)
        plan.shortcut = plan.shortcut or self._write_shortcut(plan, given)
        store(self.shortcuts, first, promoted(plan.shortcut, self.shortcuts.get(first, ())))
        if (result := plan.shortcut(arguments, keywords)) is not MISS:
            return result
        return plan.run(_operands(_with_stored(given, plan.variables)))

    def is_users_mistake(self, error: Exception) -> bool:
        """Whether the error speaks in this op's name, so that the frames below it say nothing."""
        return str(error).startswith(f"{self.contract.name}: ")

    def _key(self, given: Given) -> Hashable:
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

    def _checked(self, key: Hashable, given: Given) -> tuple[Given, Scalars]:
        """The arguments in plain form, and how to convert those that are scalar operands."""
        given = {slot: plain(value) for slot, value in given.items()}
        scalars = self.verdicts.get(key)
        if scalars is None:
            scalars = self.contract.check(*_unpacked(given))
            store(self.verdicts, key, scalars)
        return given, scalars

    def _needs_data(self, given: Given, scalars: Scalars) -> bool:
        if self.fuses is None:
            return False
        arguments, keywords = _unpacked(_with_stored(given, scalars))
        return not self.fuses(*arguments, **keywords)

    def _run_body(self, given: Given, constants: Scalars) -> Any:
        if constants:
            given = given | {slot: each.constant(given[slot]) for slot, each in constants.items()}
        arguments, keywords = _unpacked(given)
        return self.body(*arguments, **keywords)

    def _record(self, given: Given, constants: Scalars, operands: list[Tensor]) -> _Recording:
        results = []

        def flat_body(*inputs: Tensor) -> list[Tensor]:
            unused = iter(inputs)
            traced = {slot: rebuilt(given[slot], lambda _: next(unused)) for slot in given}
            outputs, result = flatten(plain(self._run_body(traced, constants)))
            results.append(result)
            return outputs

        closure = trace(flat_body, [x._layout.spec for x in operands], locates=False)
        return _Recording(closure, *results)

    def _call_in_trace(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        operands: list[Tensor] = []
        key = key_of((*arguments, *keywords.items()), operands), len(arguments)
        # The body may have a better form for an operand that is a constant.
        has_constant = any(raw.constant_value(x) is not None for x in operands)
        if has_constant or (recording := self.recordings.get(key)) is None:
            given = _by_slot(arguments, keywords)
            given, scalars = self._checked(self._key(given), given)
            if has_constant or self._needs_data(given, scalars):
                return self._run_body(given, scalars)
            recording = self._record(given, scalars, operands)
            # The graph inside a loop or a branch would keep the line of its first call.
            if recording.closure.graph.is_flat:
                store(self.recordings, key, recording)
        return recording.result.unflatten(recording.closure(*operands))

    def _run_first(self, key: Hashable, given: Given) -> Any:
        """Runs an eager call that has no plan, and makes one if the op fuses."""
        given, scalars = self._checked(key, given)
        variables = {
            slot: each for slot, each in scalars.items() if self._is_variable_scalar(given[slot])
        }
        constants = {slot: each for slot, each in scalars.items() if slot not in variables}
        given = _with_stored(given, variables)
        operands = _operands(given)
        layouts = layouts_of(operands)
        if self._needs_data(given, constants):
            return self._run_body(given, constants)
        recording = self._record(given, constants, operands)
        graph, captured = recording.closure
        plan = _Plan(recording, program_for(graph, layouts + layouts_of(captured)), variables)
        store(self.plans, key, plan)
        return plan.run(operands)

    def _write_shortcut(self, plan: _Plan, given: Given) -> Shortcut:
        writer = ShortcutWriter(plan.program)
        arguments, keywords = _unpacked(given)
        conversions = []
        with writer.testing():
            names = writer.arguments(len(arguments), [*keywords])
            for name, (slot, value) in zip(names, given.items(), strict=True):
                if slot not in plan.variables:
                    writer.match(name, _outline(value))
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
        for tensor in plan.recording.closure.captured:
            writer.take_constant(tensor)
        return writer.finish(plan.recording.result.outline)


def _by_slot(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Given:
    return dict(enumerate(arguments)) | keywords


def _with_stored(given: Given, scalars: Scalars) -> Given:
    return given | {slot: scalar.stored(given[slot]) for slot, scalar in scalars.items()}


def _operands(given: Given) -> list[Tensor]:
    operands: list[Tensor] = []
    key_of(tuple(given.values()), operands)
    return operands


def _outline(value: object) -> Outline:
    leaves, structure = flatten(value)
    # Ops look into any subclass of tuple, and trees do not. Such a call then misses its shortcut.
    hides_tensors = len(leaves) < len(_operands({0: value}))
    return flatten(plain(value))[1].outline if hides_tensors else structure.outline


def _unpacked(given: Given) -> tuple[tuple[Any, ...], dict[str, Any]]:
    arguments, keywords = [], {}
    for slot, value in given.items():
        if isinstance(slot, str):
            keywords[slot] = value
        else:
            arguments.append(value)
    return tuple(arguments), keywords
