"""`jit`: traces a function once for each kind of call, and runs the compiled graph from then on."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CellType
from typing import Any, TypeVar, cast

from typedtensor.core.annotations import hide_own_frames
from typedtensor.core.checked import checking_own_annotations
from typedtensor.core.layout import Layout
from typedtensor.core.patterns import MISMATCHES
from typedtensor.core.program import Program, program_for
from typedtensor.core.shortcut import MISS, MOST_IN_TURN, Shortcut, ShortcutWriter, promoted
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import Traced, layouts_of, open_trace
from typedtensor.core.trees import Branch, Structure, flatten
from typedtensor.core.variable import LiveClosure, Variable, trace_reading_variables
from typedtensor.ir.graph import Spec
from typedtensor.transforms.jit_arguments import RetraceWatch, parts_of, qualified_name
from typedtensor.transforms.jit_guards import Guard, find_guards
from typedtensor.transforms.passes.prune import pruned

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_TRACES = 256

_Signature = tuple[Structure, tuple[Spec, ...]]


def jit(function: _Function) -> _Function:
    """Compiles a pure function, and checks its annotations whenever it traces it.

    Tensors, alone or in trees, are traced. Every other argument is a plain Python value, and a new
    one causes a new trace, as does rebinding a global or closure variable that the function reads.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, but got {function!r}")
    cache = _Cache(function)

    @functools.wraps(function, updated=())
    def compiled(*args: Any, **kwargs: Any) -> Any:
        for shortcut in cache.shortcuts:
            result = shortcut(args, kwargs)
            if result is not MISS:
                return result
        try:
            return cache.call(args, kwargs)
        except MISMATCHES as error:
            hide_own_frames(error)
            raise

    return cast(_Function, compiled)


@dataclass(frozen=True)
class _Entry:
    """The trace of one signature."""

    closure: LiveClosure
    result: Structure
    guards: tuple[Guard, ...]
    shortcuts: dict[tuple[Layout, ...], Shortcut] = field(default_factory=dict)

    @property
    def rebound(self) -> list[str]:
        return [guard.name for guard in self.guards if not guard.holds()]

    @property
    def can_be_kept(self) -> bool:
        """Whether it outlives the enclosing trace, whose tensors it may have captured."""
        tensors = [each for each in self.closure.captured if isinstance(each, Tensor)]
        return not any(isinstance(tensor._owner, Traced) for tensor in tensors)


class _Cache:
    """The traces of one function. Nothing is traced or run under the lock."""

    # With slots, the search for guards finds nothing to follow in here.
    __slots__ = ("_checked", "_entries", "_function", "_lock", "_watch", "shortcuts")

    def __init__(self, function: Callable[..., Any]) -> None:
        self.shortcuts: tuple[Shortcut, ...] = ()
        """Those of the latest signatures."""
        self._function = function
        self._checked = checking_own_annotations(function)
        self._entries: OrderedDict[_Signature, _Entry] = OrderedDict()
        self._lock = threading.RLock()
        self._watch = RetraceWatch(qualified_name(function))

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves, structure = flatten((args, kwargs))
        signature = structure, tuple([leaf._layout.spec for leaf in leaves])
        entry = self._entries.get(signature)
        if entry is None or entry.rebound:
            entry = self._trace(signature, args, kwargs, entry.rebound if entry else [])
        if entry.can_be_kept:
            self._keep(signature, entry)
        if open_trace.get() is not None:
            return entry.result.unflatten(entry.closure(*leaves))

        inputs = [*leaves, *entry.closure.current()]
        layouts = layouts_of(inputs)
        shortcut = entry.shortcuts.get(layouts) or _add_shortcut(entry, structure, layouts)
        self.shortcuts = promoted(shortcut, self.shortcuts)
        result = shortcut(args, kwargs)
        if result is MISS:  # it is watched, or another thread has just rebound something
            return entry.result.unflatten(program_for(entry.closure.graph, layouts)(inputs))
        return result

    def _trace(
        self,
        signature: _Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        rebound: list[str],
    ) -> _Entry:
        parts = parts_of(self._function, args, kwargs)
        if rebound:
            self._drop_stale_entries()
        structure, specs = signature
        results = []

        def on_leaves(*leaves: Tensor) -> list[Tensor]:
            traced_args, traced_kwargs = structure.unflatten(leaves)
            outputs, result = flatten(self._checked(*traced_args, **traced_kwargs))
            results.append(result)
            return outputs

        graph, captured = trace_reading_variables(on_leaves, specs)
        closure = LiveClosure(pruned(graph), captured)
        # Found afterwards, so that what the function itself assigns causes no retrace.
        entry = _Entry(closure, results[0], find_guards(self._function, (args, kwargs)))
        if entry.can_be_kept:
            self._watch.note(parts, rebound)
        return entry

    def _keep(self, signature: _Signature, entry: _Entry) -> None:
        with self._lock:
            self._entries[signature] = entry
            self._entries.move_to_end(signature)
            if len(self._entries) > _MOST_TRACES:
                self._entries.popitem(last=False)

    def _drop_stale_entries(self) -> None:
        """Lets go of the old values of variables, which may be large tensors."""
        with self._lock:
            self.shortcuts = ()
            for signature in [key for key, entry in self._entries.items() if entry.rebound]:
                del self._entries[signature]


def _add_shortcut(entry: _Entry, structure: Structure, layouts: tuple[Layout, ...]) -> Shortcut:
    if len(entry.shortcuts) >= MOST_IN_TURN:
        entry.shortcuts.clear()
    program = program_for(entry.closure.graph, layouts)
    shortcut = entry.shortcuts[layouts] = _write_shortcut(entry, structure, program)
    return shortcut


def _write_shortcut(entry: _Entry, structure: Structure, program: Program) -> Shortcut:
    assert isinstance(structure.outline, Branch)
    args, kwargs = structure.outline.children
    assert isinstance(args, Branch) and isinstance(kwargs, Branch)
    writer = ShortcutWriter(program)
    with writer.testing():
        values = writer.arguments(len(args.keys), kwargs.keys)
        for value, outline in zip(values, args.children + kwargs.children, strict=True):
            writer.match(value, outline)
        for home, name, expected in entry.guards:
            lookup = (
                ".cell_contents" if isinstance(home, CellType) else f"[{writer.constant(name)}]"
            )
            writer.require(f"{writer.constant(home)}{lookup} is {writer.constant(expected)}")
        for captured in entry.closure.captured:
            if isinstance(captured, Variable):
                writer.match(writer.local(f"{writer.constant(captured)}._value"), None)
            else:
                writer.take_constant(captured)
    return writer.finish(entry.result.outline)
