"""`vmap`, which makes a function of one example a function of many."""

from collections.abc import Callable, Sequence
from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import call
from typedtensor.core.trees import Structure, describe, flatten
from typedtensor.ir.graph import Spec
from typedtensor.shapes.errors import ShapeError
from typedtensor.transforms.arguments import (
    expect_function,
    named_after,
    prefixed,
    refuse_arrays,
    trace_tree,
)
from typedtensor.transforms.graphs import vmap_graph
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
        axes = [_position(*row) for row in zip(paths, axes, [x.ndim for x in leaves], strict=True)]
        is_mapped = presence(axes)
        inputs, input_axes = chosen(leaves, is_mapped), present(axes)
        size = common_size(
            "vmap", chosen(paths, is_mapped), inputs, input_axes, axis_size, "axis_size"
        )

        def one_example(*examples: Tensor) -> object:
            values = merged(is_mapped, examples, others(leaves, is_mapped))
            count = len(positional)
            return f(*of_args.unflatten(values[:count]), **of_kwargs.unflatten(values[count:]))

        graph, captured, result = trace_tree(one_example, list(map(row_spec, inputs, input_axes)))
        output_axes = _output_axes(result, graph.output_specs, out_axes)
        graph, differs = vmap_graph(
            graph, size, (*input_axes, *[None] * len(captured)), output_axes
        )
        for number, axis in enumerate(output_axes):
            if axis is None and differs[number]:
                path = result.paths("the result")[number]
                raise ShapeError(f"vmap: out_axes is None for {path}, which differs by example")
        return result.unflatten(call(graph, [*inputs, *captured]))

    return mapped


def row_spec(x: Tensor, axis: int) -> Spec:
    return Spec(x.shape[:axis] + x.shape[axis + 1 :], x.dtype)


def common_size(
    name: str,
    paths: Sequence[str],
    leaves: Sequence[Tensor],
    axes: Sequence[int],
    stated: int | None,
    option: str,
) -> int:
    """The size that all `leaves` have along their `axes`, and that `option` may state."""
    sizes = [
        (f"axis {axis} of {path}", int(x.shape[axis]))
        for path, x, axis in zip(paths, leaves, axes, strict=True)
    ]
    if stated is not None:
        if not isinstance(stated, int) or stated < 0:
            raise ValueError(
                f"{name}: {option} must be an int of 0 or more, but is {describe(stated)}"
            )
        sizes.insert(0, (option, stated))
    if not sizes:
        raise ValueError(f"{name}: there is no tensor to go along. Pass one, or give {option}")
    (first, size), *rest = sizes
    for place, other in rest:
        if other != size:
            raise ShapeError(f"{name}: {place} is {other}, but {first} is {size}")
    return size


def _refuse_mapped_arrays(args: tuple[Any, ...], kwargs: dict[str, Any], in_axes: Any) -> None:
    axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
    mapped = [None if axis is None else value for value, axis in zip(args, axes, strict=True)]
    refuse_arrays("vmap", flatten(mapped)[1], "args")
    refuse_arrays("vmap", flatten(kwargs)[1], "kwargs")


def _output_axes(result: Structure, specs: Sequence[Spec], out_axes: Any) -> tuple[int | None, ...]:
    with prefixed("vmap"):
        axes = result.spread(out_axes, name="out_axes", like="the result")
    ranks = [len(spec.shape) + 1 for spec in specs]
    return tuple(map(_position, result.paths("the result"), axes, ranks))


def _position(path: str, axis: object, rank: int) -> int | None:
    if axis is None:
        return None
    if not isinstance(axis, int) or isinstance(axis, bool):
        raise TypeError(
            f"vmap: the axis for {path} must be an int or None, but is {describe(axis)}"
        )
    if not -rank <= axis < rank:
        raise ShapeError(
            f"vmap: {path} has rank {rank}, so it has no axis {axis}. "
            "Give None as the axis of what all examples share"
        )
    return axis % rank
