"""Graphs as values that users hold: `trace` makes one, and `name_scope` labels its parts."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

from typedtensor.core.checked import checking_own_annotations
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import call, open_scope
from typedtensor.core.trees import Structure, flatten
from typedtensor.core.variable import LiveClosure, trace_reading_variables
from typedtensor.ir.graph import Primitive
from typedtensor.ir.movement import Movement
from typedtensor.ir.terms import Draft, Term, apply_all, full, interpret
from typedtensor.transforms import rules  # noqa: F401
from typedtensor.transforms.arguments import (
    expect_function,
    expect_spec,
    flatten_specs,
    name_of,
    outside_traces,
    prefixed,
)
from typedtensor.transforms.listing import listing
from typedtensor.transforms.passes.flags import chosen, negated, presence, present
from typedtensor.transforms.passes.prune import pruned, reads, taking
from typedtensor.transforms.passes.split import constant_part

P = ParamSpec("P")
R = TypeVar("R")


class Graph(Generic[P, R]):
    """A function traced for one signature. It can be called, and prints as a program."""

    __slots__ = ("_arguments", "_closure", "_name", "_result", "_signature")

    def __init__(
        self,
        name: str,
        signature: inspect.Signature,
        arguments: Structure,
        closure: LiveClosure,
        result: Structure,
    ) -> None:
        self._name = name
        self._signature = signature
        self._arguments = arguments
        self._closure = closure
        self._result = result

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        named = _by_name(self._signature, args, kwargs)
        with prefixed(self._name):
            values = self._arguments.leaves_of(named, name="the call", like="the graph")
        inputs = [
            expect_spec(self._name, path, value, node.spec, "the graph's")
            for path, value, node in zip(
                self._paths(), values, self._closure.graph.inputs, strict=False
            )
        ]
        result: R = self._result.unflatten(self._closure(*inputs))
        return result

    def __repr__(self) -> str:
        captured = [
            f"{'constant' if isinstance(each, Tensor) else 'variable'}{number}"
            for number, each in enumerate(self._closure.captured)
        ]
        return listing(self._name, self._closure.graph, self._paths() + captured)

    def _paths(self) -> list[str]:
        return [_PARAMETER.sub(r"\1", path) for path in self._arguments.paths()]


_PARAMETER = re.compile(r"^\['(\w+)'\]")


def _by_name(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


def trace(f: Callable[P, R], /, *specs: Any, **named_specs: Any) -> Graph[P, R]:
    """The graph of `f`, for arguments that have a `Spec`, or an example, in each tensor's place.

    What depends on no argument and no `Variable` is computed now.

    >>> import typedtensor as tt
    >>> def scaled(x):
    ...     return x * tt.arange(4).sum().astype(tt.Float32)
    >>> tt.trace(scaled, tt.Spec((8,), tt.Float32))
    def scaled(x: Float32[8]) -> Float32[8]:
        v0: Float32[8] = multiply(x, 6.0)
        return v0
    """
    expect_function("trace", "f", f)
    signature = inspect.signature(f)
    inputs, arguments = flatten_specs("trace", _by_name(signature, specs, named_specs), "")
    checked: Callable[..., R] = checking_own_annotations(f)
    results = []

    def flat(*leaves: Tensor) -> list[Tensor]:
        bound = inspect.BoundArguments(signature, arguments.unflatten(leaves))
        outputs, result = flatten(checked(*bound.args, **bound.kwargs))
        results.append(result)
        return outputs

    closure = _folded(trace_reading_variables(flat, inputs))
    return Graph(name_of(f).replace("<lambda>", "f"), signature, arguments, closure, *results)


def _folded(closure: LiveClosure) -> LiveClosure:
    """Runs the part that needs only constants. Its scalars join the graph, and the rest is kept."""
    graph, captured = closure
    count = len(graph.inputs) - len(captured)
    constants = [x if isinstance(x, Tensor) and x._address else None for x in captured]
    varies = (True,) * count + negated(presence(constants))
    parts = constant_part(pruned(graph), varies)
    with outside_traces():
        values = [*captured, *call(parts.early, present(constants))]

    with Draft() as draft:
        inputs = draft.inputs(parts.late.inputs)
        for at, value in enumerate(values, start=count):
            if isinstance(value, Tensor) and value._address and value.size == 1:
                inputs[at] = full(inputs[at].spec, value.item())
        folded = draft.finish(interpret(parts.late, inputs, _moving_constants))
    is_read = reads(folded)[count:]
    return LiveClosure(taking(folded, (True,) * count + is_read), tuple(chosen(values, is_read)))


def _moving_constants(primitive: Primitive, operands: list[Term]) -> list[Term]:
    if isinstance(primitive, Movement) and (value := operands[0].constant) is not None:
        return [full(primitive.infer(operands[0].spec), value)]
    return apply_all(primitive, *operands)


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Labels what is traced in this block, in printed graphs, errors and profiles. Scopes nest.

    >>> import typedtensor as tt
    >>> @tt.name_scope("encoder")
    ... def encode(x):
    ...     return x.tanh()
    >>> tt.trace(encode, tt.Spec((8,), tt.Float32))
    def encode(x: Float32[8]) -> Float32[8]:
        v0: Float32[8] = tanh(x)  # encoder
        return v0
    """
    if not isinstance(name, str) or not name or not name.isprintable():
        raise ValueError(f"name_scope: the name must be one line of text, but is {name!r}")
    scope = f"{outer}/{name}" if (outer := open_scope.get()) else name
    token = open_scope.set(scope)
    try:
        yield
    except Exception as error:
        if not any(note.startswith(_IN_SCOPE) for note in getattr(error, "__notes__", ())):
            error.add_note(f"{_IN_SCOPE}{scope}.")
        raise
    finally:
        open_scope.reset(token)


_IN_SCOPE = "In the scope "
