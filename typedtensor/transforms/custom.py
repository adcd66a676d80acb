"""Taking derivatives in hand: rules of one's own, checkpoints, and refusing a derivative."""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import Closure, bind_all, open_trace, trace, user_line
from typedtensor.core.trees import Structure, describe, flatten
from typedtensor.ir.graph import Graph, Spec
from typedtensor.ops import raw
from typedtensor.ops.tree_checks import expect_tree, is_number
from typedtensor.transforms.arguments import (
    expect_function,
    matching_leaves,
    name_of,
    positions_of,
    sharing_captures,
    spec_of,
    trace_tree,
)
from typedtensor.transforms.passes.flags import Flags, chosen, cut, merged, others
from typedtensor.transforms.primitives import (
    Checkpoint,
    CustomDerivative,
    DerivativeError,
    NoDerivative,
    Pullback,
)

C = TypeVar("C", bound=Callable[..., Any])
T = TypeVar("T")


class CustomVJP(Protocol[C]):
    """A function whose reverse derivative is given by `defvjp`."""

    __call__: C

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Sets `fwd(*args) -> (result, residuals)` and `bwd(residuals, cotangent)`.

        `bwd` returns a tuple with a cotangent for each argument, in which None is zero.
        """


class CustomJVP(Protocol[C]):
    """A function whose derivative is given by `defjvp`."""

    __call__: C

    def defjvp(self, rule: T) -> T:
        """Sets `rule(primals, tangents) -> (result, tangent)`, which is linear in the tangents."""


def custom_vjp(f: C, nondiff_argnums: Sequence[int] = ()) -> CustomVJP[C]:
    """`f`, with a reverse derivative that you state by calling `.defvjp(fwd, bwd)`.

    The arguments at `nondiff_argnums` have no cotangent, and `bwd` gets them first.

    >>> import typedtensor as tt
    >>> clipped = tt.custom_vjp(lambda x: x)
    >>> clipped.defvjp(lambda x: (x, None), lambda _, ct: (ct.clip(-1.0, 1.0),))
    >>> tt.grad(lambda x: 5 * clipped(x))(2.0).item()
    1.0
    """
    return cast(CustomVJP[C], _WithVJP(f, nondiff_argnums))


def custom_jvp(f: C, nondiff_argnums: Sequence[int] = ()) -> CustomJVP[C]:
    """`f`, with a derivative that you state by calling `.defjvp(rule)`. It serves both modes.

    The arguments at `nondiff_argnums` have no tangent, and `rule` gets them first.

    >>> import typedtensor as tt
    >>> rounded = tt.custom_jvp(tt.round)
    >>> rule = rounded.defjvp(lambda primals, tangents: (rounded(*primals), *tangents))
    >>> tt.grad(rounded)(2.3).item()
    1.0
    """
    return cast(CustomJVP[C], _WithJVP(f, nondiff_argnums))


def checkpoint(f: C) -> C:
    """`f`, but reverse mode keeps only its arguments, and computes its inner values again.

    >>> import typedtensor as tt
    >>> tt.grad(tt.checkpoint(lambda x: tt.sin(x).sum()))(tt.zeros((2,))).tolist()
    [1.0, 1.0]
    """
    expect_function("checkpoint", "f", f)

    @functools.wraps(f, updated=())
    def recomputed(*args: Any, **kwargs: Any) -> Any:
        if open_trace.get() is None:
            return f(*args, **kwargs)
        graph, captured, result = trace_tree(lambda: f(*args, **kwargs), [])
        return result.unflatten(bind_all(Checkpoint(graph), *captured))

    return cast(C, recomputed)


def prevent_gradient(x: T, message: str = "") -> T:
    """`x`, a tensor or a tree, but a derivative that passes through it raises `DerivativeError`.

    >>> import typedtensor as tt
    >>> tt.grad(lambda x: tt.prevent_gradient(x, "x is frozen"))(1.0)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    typedtensor.DerivativeError: prevent_gradient: x is frozen...
    """
    text = f"prevent_gradient: {message or 'a derivative was asked of this tensor'}"
    origin = user_line()

    def prevented(leaf: Tensor) -> Tensor:
        spec = spec_of(leaf)
        missing = NoDerivative(text, (spec,), origin)
        body = trace(lambda x: [x], [spec]).graph
        derivative = trace(lambda x, tangent: [x, *bind_all(missing, tangent)], [spec, spec]).graph
        return bind_all(CustomDerivative(body, "prevent_gradient", 1, _Given(derivative)), leaf)[0]

    leaves, structure = flatten(x)
    expect_tree("prevent_gradient", structure, "x")
    result: T = x if open_trace.get() is None else structure.unflatten(map(prevented, leaves))
    return result


class _Call(NamedTuple):
    """All that a rule is told about one call, apart from the values of its tensors."""

    is_setting: Flags
    settings: tuple[Any, ...]
    keywords: dict[str, Any]
    arguments: Structure
    specs: list[Spec]
    result: Structure
    result_specs: tuple[Spec, ...]


_is_tracing_rule = ContextVar("is_tracing_rule", default=False)


class _Custom(ABC):
    """What `custom_vjp` and `custom_jvp` share: tracing a call, together with its rule."""

    kind: str
    setter: str

    def __init__(self, function: Callable[..., Any], nondiff_argnums: Sequence[int]) -> None:
        expect_function(self.kind, "f", function)
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name = f"{self.kind} of {name_of(function)}"
        if not isinstance(nondiff_argnums, Sequence):
            raise TypeError(f"{self.name}: nondiff_argnums must be a tuple of positions")
        self.nondiff_argnums = tuple(nondiff_argnums)
        self.rules: tuple[Callable[..., Any], ...] = ()
        self._signature = inspect.signature(function)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if open_trace.get() is None:
            return self.function(*args, **kwargs)
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        positions = positions_of(self.name, "nondiff_argnums", self.nondiff_argnums, bound.args)
        is_setting = tuple([at in positions for at in range(len(bound.args))])
        settings = tuple(chosen(bound.args, is_setting))
        leaves, arguments = flatten(tuple(others(bound.args, is_setting)))

        def flat(*inputs: Tensor) -> object:
            args = merged(is_setting, settings, arguments.unflatten(inputs))
            return self.function(*args, **bound.kwargs)

        body, captured, result = trace_tree(flat, leaves)
        specs = list(map(spec_of, leaves))
        call = _Call(
            is_setting, settings, bound.kwargs, arguments, specs, result, body.output_specs
        )
        derivative: Callable[[], Graph] = _Deferred.of(self, call, captured)
        # Tracing the rule now lets it close over tensors, and makes equal calls equal graphs. A
        # rule that calls its own function must wait, and so must the error of one that fails.
        if not _is_tracing_rule.get():
            with suppress(Exception):
                closures = [(body, captured), self.trace_rule(call, leaves)]
                (body, graph), shared = sharing_captures(closures)
                derivative, captured = _Given(_tangents_last(graph, len(leaves))), tuple(shared)
        primitive = CustomDerivative(body, self.name, len(leaves), derivative)
        return result.unflatten(bind_all(primitive, *leaves, *captured))

    def trace_rule(self, call: _Call, primals: Sequence[Spec | Tensor]) -> Closure:
        """The graph from `(*primals, *tangents, *captured)` to `(*results, *tangents)`."""
        if not self.rules:
            raise DerivativeError(f"{self.name}: there is no derivative yet. Call .{self.setter}")
        token = _is_tracing_rule.set(True)
        try:
            return trace(
                lambda *inputs: self.apply_rule(call, *cut(inputs, len(primals))),
                [*primals, *call.specs],
            )
        finally:
            _is_tracing_rule.reset(token)

    @abstractmethod
    def apply_rule(
        self, call: _Call, primals: list[Tensor], tangents: list[Tensor]
    ) -> list[Tensor]: ...

    def pair(self, role: str, form: str, value: object) -> Sequence[Any]:
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise TypeError(
                f"{self.name}: {role} must return {form}, but returns {describe(value)}"
            )
        return value

    def like_result(self, call: _Call, tree: object, role: str) -> list[Tensor]:
        return matching_leaves(self.name, tree, role, call.result, call.result_specs, "the result")


class _WithJVP(_Custom):
    kind, setter = "custom_jvp", "defjvp"

    def defjvp(self, rule: C) -> C:
        expect_function(self.name, "rule", rule)
        self.rules = (rule,)
        return rule

    def apply_rule(
        self, call: _Call, primals: list[Tensor], tangents: list[Tensor]
    ) -> list[Tensor]:
        (rule,) = self.rules
        trees = call.arguments.unflatten(primals), _tangent_tree(call.arguments, tangents)
        returned = rule(*call.settings, *trees, **call.keywords)
        result, tangent = self.pair("the rule", "(result, tangent)", returned)
        return [
            *self.like_result(call, result, "the rule's result"),
            *self.like_result(call, tangent, "the tangent"),
        ]


def _tangent_tree(arguments: Structure, tangents: list[Tensor]) -> tuple[Any, ...]:
    """An argument that is a plain number does not vary, so its tangent is zero."""
    return tuple([type(x)(0) if is_number(x) else x for x in arguments.unflatten(tangents)])


class _WithVJP(_Custom):
    kind, setter = "custom_vjp", "defvjp"

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        expect_function(self.name, "fwd", fwd)
        expect_function(self.name, "bwd", bwd)
        self.rules = fwd, bwd

    def apply_rule(
        self, call: _Call, primals: list[Tensor], tangents: list[Tensor]
    ) -> list[Tensor]:
        fwd, bwd = self.rules
        arguments = call.arguments.unflatten(primals)
        returned = fwd(*merged(call.is_setting, call.settings, arguments), **call.keywords)
        result, residuals = self.pair("fwd", "(result, residuals)", returned)

        def transpose(*cotangents: Tensor) -> list[Tensor]:
            pulled = bwd(*call.settings, residuals, call.result.unflatten(cotangents))
            if not isinstance(pulled, tuple | list) or len(pulled) != len(arguments):
                raise TypeError(
                    f"{self.name}: bwd must return a tuple of length {len(arguments)}, "
                    f"with a cotangent for each argument, but returns {describe(pulled)}"
                )
            parts = map(self._cotangents, range(len(arguments)), pulled, arguments)
            return [leaf for part in parts for leaf in part]

        graph, saved = trace(transpose, call.result_specs)
        pullback = Pullback(_tangents_last(graph, len(call.result_specs), skipped=0), len(saved))
        results = self.like_result(call, result, "the result of fwd")
        return results + bind_all(pullback, *saved, *tangents)

    def _cotangents(self, position: int, cotangent: object, argument: object) -> list[Tensor]:
        leaves, structure = flatten(argument)
        if cotangent is None or not leaves:
            return [raw.full_like(x, 0) for x in leaves]
        root, like = f"cotangent {position}", f"argument {position}"
        return matching_leaves(
            self.name, cotangent, root, structure, list(map(spec_of, leaves)), like
        )


def _tangents_last(graph: Graph, count: int, skipped: int | None = None) -> Graph:
    """Moves `count` inputs behind the captured ones. As many precede them, unless told."""
    primals, tangents, captured = cut(graph.inputs, count if skipped is None else skipped, count)
    return Graph((*primals, *captured, *tangents), graph.nodes, graph.outputs)


@dataclass(frozen=True)
class _Given:
    """A derivative that has been traced."""

    graph: Graph

    def __call__(self) -> Graph:
        return self.graph


@dataclass(frozen=True)
class _Deferred:
    """A derivative that is traced if it is ever needed, which is mostly for a higher order."""

    custom: _Custom
    rules: tuple[int, ...]
    plain_values: Structure
    call: _Call = field(compare=False)
    captured: tuple[Tensor, ...] = field(compare=False)

    @staticmethod
    def of(custom: _Custom, call: _Call, captured: tuple[Tensor, ...]) -> _Deferred:
        _, plain_values = flatten((call.settings, call.keywords, call.arguments))
        return _Deferred(custom, tuple(map(id, custom.rules)), plain_values, call, captured)

    def __call__(self) -> Graph:
        closure = self.custom.trace_rule(self.call, self.call.specs)
        known = trace(lambda: self.captured, [])
        (_, graph), shared = sharing_captures([known, closure])
        if len(shared) > len(self.captured):
            raise DerivativeError(
                f"{self.custom.name}: a higher derivative needs every tensor that the rule uses "
                "to be an argument or a residual"
            )
        return _tangents_last(graph, len(self.call.specs))
