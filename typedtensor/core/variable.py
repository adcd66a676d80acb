"""`Variable`, the one mutable thing, and how a graph that is kept goes on seeing its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Generic, NamedTuple

from typing_extensions import TypeVar

from typedtensor.core.tensor import Shape, Tensor
from typedtensor.core.tracing import Trace, Traced, call, open_trace, trace
from typedtensor.core.trees import describe
from typedtensor.ir.graph import Graph, Spec
from typedtensor.shapes.binding import Bindings
from typedtensor.shapes.dtype_patterns import dtype_variable
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import DTypeError, ShapeError, TraceError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.symbolic import Rest

Element = TypeVar("Element", bound=DType, default=Any)


class Variable(Generic[Shape, Element]):
    """A cell that holds a tensor, and keeps its shape and dtype.

    A compiled function reads it anew on each call. It is no leaf: trees carry it along unchanged.
    """

    __slots__ = ("__weakref__", "_value")

    def __init__(self, value: Tensor[Shape, Element]) -> None:
        _require_data("Variable", value)
        self._value = value

    @property
    def value(self) -> Tensor[Shape, Element]:
        """The tensor that it holds now."""
        stand_ins = _stand_ins.get()
        return self._value if stand_ins is None else stand_ins.tensor_for(self)

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def dtype(self) -> type[Element]:
        return self._value.dtype

    def assign(self, value: Tensor[Shape, Element]) -> None:
        """Replaces the tensor by another of the same shape and dtype."""
        if open_trace.get() is not None:
            raise TraceError(
                "Variable.assign: a traced function cannot assign, because it runs only once. "
                "Return the new value, and assign it outside"
            )
        _require_data("Variable.assign", value)
        if value._layout.spec != self._value._layout.spec:
            _refuse(self._value, value)
        self._value = value

    def __repr__(self) -> str:
        return "Variable(" + repr(self._value).replace("\n ", "\n" + " " * 10) + ")"


def _require_data(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name}: value is {describe(value)}. Convert it with tt.asarray")
    if isinstance(value._owner, Traced):
        raise TraceError(f"{name}: value is traced. Return it, and store it outside the trace")


def _refuse(old: Tensor, new: Tensor) -> None:
    """Raises what mypy says of the same mistake."""
    bindings = Bindings()
    for name, tensor in (("self", old), ("value", new)):
        operand = Operand(name, tensor.shape, tensor.dtype)
        bindings.expect_tensor(operand, (Rest("Shape", "Shape"),), dtype_variable("Element"))
    try:
        bindings.solve()
    except (ShapeError, DTypeError) as error:
        raise type(error)(f"Variable.assign: {error}") from None


class LiveClosure(NamedTuple):
    """A graph whose last inputs stand for the tensors and variables that a function captured."""

    graph: Graph
    captured: tuple[Tensor | Variable, ...]

    def current(self) -> list[Tensor]:
        """The values of those last inputs."""
        return [each.value if isinstance(each, Variable) else each for each in self.captured]

    def __call__(self, *arguments: Tensor) -> list[Tensor]:
        return call(self.graph, (*arguments, *self.current()))


def trace_reading_variables(
    function: Callable[..., Sequence[Tensor]], specs: Sequence[Spec]
) -> LiveClosure:
    """Like `trace`, for a graph that is kept: the variables that it reads stay variables."""
    stand_ins = _StandIns()
    token = _stand_ins.set(stand_ins)
    try:
        graph, captured = trace(function, specs)
    finally:
        _stand_ins.reset(token)
        stand_ins.trace.is_open = False
    variables = {id(tensor): variable for variable, tensor in stand_ins.tensors.items()}
    return LiveClosure(graph, tuple([variables.get(id(each), each) for each in captured]))


class _StandIns:
    """Inputs of a trace that encloses the real one, which so captures them without any data."""

    def __init__(self) -> None:
        self.trace = Trace(locates=False)
        self.tensors: dict[Variable, Tensor] = {}

    def tensor_for(self, variable: Variable) -> Tensor:
        if variable not in self.tensors:
            node = self.trace.builder.input(variable._value._layout.spec)
            self.tensors[variable] = self.trace.tensor(node)
        return self.tensors[variable]


_stand_ins: ContextVar[_StandIns | None] = ContextVar("stand_ins", default=None)
