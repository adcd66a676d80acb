"""`vmap`, which makes a function of one example a function of many."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import call
from typedtensor.core.trees import Structure, describe, flatten
from typedtensor.ir.graph import Spec
from typedtensor.ops.arguments import operand
from typedtensor.ops.tree_checks import refuse_arrays
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.transform_checks import check_mapped_axis
from typedtensor.transforms.arguments import (
    common_size,
    expect_function,
    named_after,
    prefixed,
    row_spec,
    trace_tree,
)
from typedtensor.transforms.graphs import vmap_graph
from typedtensor.transforms.passes.batch import stacked_spec
from typedtensor.transforms.passes.flags import chosen, merged, others, presence, present


def vmap(
    f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, axis_size: int | None = None
) -> Callable[..., Any]:
    """The function that applies `f` to each example along an axis, and stacks the results.

    Args:
        in_axes: The axis of the examples, or None for what they share. It is one value for all
            arguments, or a tuple with an entry for each, which may be a tree that goes into the
            argument as deep as it needs to. Keyword arguments are mapped along axis 0.
        out_axes: Likewise for the result.
        axis_size: The number of examples, if no argument tells it.

    >>> import typedtensor as tt
    >>> tt.vmap(tt.matmul, in_axes=(0, None))(tt.ones((5, 3)), tt.ones((3, 2))).shape
    (5, 2)
    """
    expect_function("vmap", "f", f)
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes

    @named_after(f)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        (positional, of_args), (named, of_kwargs) = flatten(args), flatten(kwargs)
        with prefixed("vmap"):
            axes = of_args.spread(in_axes, name="in_axes", like="the call") + [0] * len(named)
        _refuse_mapped_arrays(args, kwargs, in_axes)
        leaves, paths = positional + named, of_args.paths("args") + of_kwargs.paths("kwargs")
        operands = list(map(operand, leaves, paths))
        axes = list(map(_position, operands, axes))
        is_mapped = presence(axes)
        inputs, input_axes = chosen(leaves, is_mapped), present(axes)
        along = list(zip(chosen(operands, is_mapped), input_axes, strict=True))
        size = common_size("vmap", along, "axis_size", axis_size)

        def one_example(*examples: Tensor) -> object:
            values = merged(is_mapped, examples, others(leaves, is_mapped))
            count = len(positional)
            return f(*of_args.unflatten(values[:count]), **of_kwargs.unflatten(values[count:]))

        graph, captured, result = trace_tree(one_example, list(map(row_spec, inputs, input_axes)))
        output_axes = _output_axes(result, graph.output_specs, size, out_axes)
        graph, differs = vmap_graph(
            graph, size, (*input_axes, *[None] * len(captured)), output_axes
        )
        for number, axis in enumerate(output_axes):
            if axis is None and differs[number]:
                path = result.paths("the result")[number]
                raise ShapeError(f"vmap: out_axes is None for {path}, which differs by example")
        return result.unflatten(call(graph, [*inputs, *captured]))

    return mapped


def _refuse_mapped_arrays(args: tuple[Any, ...], kwargs: dict[str, Any], in_axes: Any) -> None:
    axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
    for at, (value, axis) in enumerate(zip(args, axes, strict=True)):
        if axis is not None and type(value) is not Tensor:
            refuse_arrays("vmap", flatten(value)[1], f"args[{at}]")
    if kwargs:
        refuse_arrays("vmap", flatten(kwargs)[1], "kwargs")


def _output_axes(
    result: Structure, specs: Sequence[Spec], size: int, out_axes: Any
) -> tuple[int | None, ...]:
    with prefixed("vmap"):
        axes = result.spread(out_axes, name="out_axes", like="the result")
    pairs = zip(result.paths("the result"), specs, strict=True)
    stacked = [Operand(path, *stacked_spec(spec, size)) for path, spec in pairs]
    return tuple(map(_position, stacked, axes))


def _position(x: Operand, axis: object) -> int | None:
    if axis is None:
        return None
    if not isinstance(axis, int | np.integer) or isinstance(axis, bool):
        found = describe(axis)
        raise TypeError(f"vmap: the axis for {x.name} must be an int or None, but is {found}")
    with prefixed("vmap"):
        check_mapped_axis(x, int(axis))
    return int(axis) % x.rank
