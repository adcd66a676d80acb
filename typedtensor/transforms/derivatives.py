"""The public derivatives: `grad`, `jvp`, `vjp`, `jacobian` and their kin."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import call, trace
from typedtensor.core.trees import Structure, describe, flatten
from typedtensor.ir.graph import Graph
from typedtensor.ops.tree_checks import expect_tree, is_number
from typedtensor.shapes.dtypes import Complex
from typedtensor.shapes.errors import DTypeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.transform_checks import check_loss
from typedtensor.transforms.arguments import (
    as_tensor,
    expect_function,
    matching_leaves,
    name_of,
    named_after,
    positions_of,
    prefixed,
    spec_of,
)
from typedtensor.transforms.graphs import gradient_graph, jacobian_graph, jvp_graph, vjp_graphs
from typedtensor.transforms.passes.flags import cut

Argnums = int | Sequence[int]


def grad(f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The function that gives the gradient of `f`, whose result is one floating number.

    The gradient has the structure of the argument at `argnums`, or is a tuple if that is a
    sequence. Integer leaves get zeros. With `has_aux`, `f` returns `(value, aux)` and the new
    function `(gradient, aux)`.

    >>> import typedtensor as tt
    >>> tt.grad(lambda x: x * x)(3.0).item()
    6.0
    """
    expect_function("grad", "f", f)

    @named_after(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        traced = _trace_at("grad", f, args, kwargs, argnums, has_aux)
        aux, gradients = cut(_run_gradient("grad", traced, with_value=False), traced.aux.size)
        result = traced.arguments.unflatten(gradients)
        return (result, traced.aux.unflatten(aux)) if has_aux else result

    return gradient


def value_and_grad(
    f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the new function returns `(what f returns, gradient)`.

    >>> import typedtensor as tt
    >>> value, slope = tt.value_and_grad(lambda x: x * x)(3.0)
    >>> value.item(), slope.item()
    (9.0, 6.0)
    """
    expect_function("value_and_grad", "f", f)

    @named_after(f)
    def both(*args: Any, **kwargs: Any) -> Any:
        traced = _trace_at("value_and_grad", f, args, kwargs, argnums, has_aux)
        outputs = _run_gradient("value_and_grad", traced, with_value=True)
        (value,), aux, gradients = cut(outputs, 1, traced.aux.size)
        result = (value, traced.aux.unflatten(aux)) if has_aux else value
        return result, traced.arguments.unflatten(gradients)

    return both


def jvp(
    f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> Any:
    """`f(*primals)` and its derivative in the direction of `tangents`, and then any `aux`.

    >>> import typedtensor as tt
    >>> [each.item() for each in tt.jvp(lambda x, y: x * y, (3.0, 4.0), (1.0, 0.0))]
    [12.0, 4.0]
    """
    expect_function("jvp", "f", f)
    for role, value in (("primals", primals), ("tangents", tangents)):
        if not isinstance(value, tuple | list):
            raise TypeError(f"jvp: {role} must be a tuple with an entry for each argument of f")
    traced = _trace_at("jvp", f, primals, {}, range(len(primals)), has_aux)
    specs = [spec_of(x) for x in traced.inputs[: traced.arguments.size]]
    given = matching_leaves("jvp", tuple(tangents), "tangents", traced.arguments, specs, "primals")
    graph = jvp_graph(traced.graph, traced.arguments.size, traced.result.size)
    outputs = call(graph, [*traced.inputs, *given])
    values, aux, derivatives = cut(outputs, traced.result.size, traced.aux.size)
    pair = traced.result.unflatten(values), traced.result.unflatten(derivatives)
    return (*pair, traced.aux.unflatten(aux)) if has_aux else pair


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> Any:
    """`f(*primals)`, its pullback, and then any `aux`.

    The pullback takes a cotangent like the result, to a tuple of cotangents like `primals`.

    >>> import typedtensor as tt
    >>> value, pullback = tt.vjp(lambda x, y: x * y, 3.0, 4.0)
    >>> [each.item() for each in pullback(1.0)]
    [4.0, 3.0]
    """
    expect_function("vjp", "f", f)
    graph, inputs, arguments, result, aux = _trace_at(
        "vjp", f, primals, {}, range(len(primals)), has_aux
    )
    forward, backward = vjp_graphs(graph, arguments.size, result.size)
    values, extras, residuals = cut(call(forward, inputs), result.size, aux.size)
    specs = graph.output_specs[: result.size]

    def pullback(cotangent: Any) -> Any:
        given = matching_leaves("vjp", cotangent, "cotangent", result, specs, "the result")
        return arguments.unflatten(call(backward, residuals + given))

    pair = result.unflatten(values), pullback
    return (*pair, aux.unflatten(extras)) if has_aux else pair


def jacobian(
    f: Callable[..., Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    mode: Literal["reverse", "forward"] = "reverse",
) -> Callable[..., Any]:
    """The function that gives every derivative of `f`: the result's axes, then the argument's.

    For trees, each leaf of the result holds a tree like the argument. Reverse mode makes a pass
    for each element of the result, and forward mode one for each element of the argument.

    >>> import typedtensor as tt
    >>> tt.jacobian(lambda x: x * x)(tt.asarray([1.0, 2.0])).tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    expect_function("jacobian", "f", f)
    if mode not in ("reverse", "forward"):
        raise ValueError(f"jacobian: mode must be 'reverse' or 'forward', but is {mode!r}")

    @named_after(f)
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        graph, inputs, arguments, result, aux = _trace_at(
            "jacobian", f, args, kwargs, argnums, has_aux
        )
        forwards = mode == "forward"
        basis = graph.inputs[: arguments.size] if forwards else graph.outputs[: result.size]
        if any(issubclass(node.dtype, Complex) for node in basis):
            raise DTypeError(
                f"jacobian: {mode} mode needs a real {'argument' if forwards else 'result'}. "
                "Take the real and the imaginary part separately"
            )
        outputs = call(jacobian_graph(graph, arguments.size, result.size, forwards), inputs)
        extras, *rows, _ = cut(outputs, aux.size, *[arguments.size] * result.size)
        blocks = result.unflatten(map(arguments.unflatten, rows))
        return (blocks, aux.unflatten(extras)) if has_aux else blocks

    return derivatives


def hessian(
    f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The function that gives the second derivatives of `f`: the Jacobian of its Jacobian.

    >>> import typedtensor as tt
    >>> tt.hessian(lambda x: (x * x).sum())(tt.ones((2,))).tolist()
    [[2.0, 0.0], [0.0, 2.0]]
    """
    expect_function("hessian", "f", f)
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux, mode="forward")


class _Traced(NamedTuple):
    """A graph from `(*arguments, *captured)` to `(*result, *aux)`, and the inputs of this call."""

    graph: Graph
    inputs: list[Tensor]
    arguments: Structure
    result: Structure
    aux: Structure


def _trace_at(
    name: str,
    f: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    argnums: Argnums,
    has_aux: bool,
) -> _Traced:
    """Traces with the arguments' values at hand, so that Python can branch on them."""
    is_single = not isinstance(argnums, Iterable)
    numbers = argnums if isinstance(argnums, Iterable) else [argnums]
    positions = positions_of(name, "argnums", numbers, args)
    selected = tuple([_differentiable(name, args[at], at) for at in positions])
    leaves, arguments = flatten(selected[0] if is_single else selected)
    structures: list[Structure] = []

    def flat(*inputs: Tensor) -> list[Tensor]:
        tree = arguments.unflatten(inputs)
        replaced = dict(zip(positions, (tree,) if is_single else tree, strict=True))
        result = f(*[replaced.get(at, value) for at, value in enumerate(args)], **kwargs)
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError(
                f"{name}: with has_aux, {name_of(f)} must return (value, aux), "
                f"but returns {describe(result)}"
            )
        value, aux = result if has_aux else (result, None)
        (values, of_value), (extras, of_aux) = flatten(as_tensor(value)), flatten(aux)
        structures.extend((of_value, of_aux))
        return values + extras

    graph, captured = trace(flat, leaves)
    return _Traced(graph, [*leaves, *captured], arguments, *structures)


def _differentiable(name: str, argument: object, position: int) -> Any:
    """`argument`, with its numbers as tensors if it has no others. Otherwise they are settings."""
    if type(argument) is Tensor:
        return argument
    leaves, structure = flatten(argument)
    expect_tree(name, structure, f"argument {position}")
    if leaves:
        return argument
    numbers, structure = flatten(argument, is_leaf=is_number)
    return structure.unflatten(map(as_tensor, numbers))


def _run_gradient(name: str, traced: _Traced, *, with_value: bool) -> list[Tensor]:
    if traced.result.outline is not None:
        found = describe(traced.result.unflatten(traced.graph.outputs[: traced.result.size]))
        raise TypeError(
            f"{name}: the function must return one tensor, but returns {found}. "
            "To return more, give (value, aux) and pass has_aux=True"
        )
    with prefixed(name):
        check_loss(Operand("the result", *traced.graph.outputs[0].spec))
    return call(gradient_graph(traced.graph, traced.arguments.size, with_value), traced.inputs)
