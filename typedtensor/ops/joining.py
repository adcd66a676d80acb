"""Ops that join, cut, repeat and extend tensors."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.movement import Slice
from typedtensor.ir.structural import ReplaceSlice
from typedtensor.ops import raw
from typedtensor.ops.arguments import operand, plain
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import D, Ints, S
from typedtensor.ops.raw import Scalar
from typedtensor.shapes import rules
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Int64
from typedtensor.shapes.rules.joining import pad_pairs, section_sizes


@op(rules.concat)
def concat(tensors: Sequence[Tensor[Any, D]], axis: int = 0) -> Tensor[Any, D]:
    """Joins tensors along an axis that they have.

    >>> tt.concat((tt.arange(2), tt.arange(3))).tolist()
    [0, 1, 0, 1, 2]
    """
    return raw.concat(tensors, axis % tensors[0].ndim)


@op(rules.stack)
def stack(tensors: Sequence[Tensor[Any, D]], axis: int = 0) -> Tensor[Any, D]:
    """Joins tensors of one shape along a new axis.

    >>> tt.stack((tt.arange(2), tt.arange(2) + 5), axis=1).tolist()
    [[0, 5], [1, 6]]
    """
    shape = tensors[0].shape
    axis %= len(shape) + 1
    return raw.concat([raw.reshape(x, (*shape[:axis], 1, *shape[axis:])) for x in tensors], axis)


@op(rules.unstack)
def unstack(x: Tensor[Any, D], axis: int = 0) -> tuple[Tensor[Any, D], ...]:
    """The slices along an axis, without that axis.

    >>> [column.tolist() for column in tt.asarray([[1, 2], [3, 4]]).unstack(axis=1)]
    [[1, 3], [2, 4]]
    """
    axis %= x.ndim
    return tuple([raw.squeeze(raw.narrow(x, axis, at, 1), [axis]) for at in range(x.shape[axis])])


@op(rules.split)
def split(x: Tensor[Any, D], sections: Ints, axis: int = 0) -> tuple[Tensor[Any, D], ...]:
    """Cuts `x` into a number of equal sections, or into ones of given sizes. One size may be -1.

    >>> [part.tolist() for part in tt.split(tt.arange(4), (1, -1))]
    [[0], [1, 2, 3]]
    """
    sizes = raw.ints(section_sizes(operand(x), plain(sections), axis))
    cuts = zip(accumulate(sizes, initial=0), sizes, strict=False)
    return tuple([raw.narrow(x, axis % x.ndim, start, size) for start, size in cuts])


@op(rules.tile)
def tile(x: Tensor[Any, D], reps: Ints) -> Tensor[Any, D]:
    """Lays copies of `x` side by side, so many along each of the last axes.

    >>> tt.arange(2).tile((2, 2)).tolist()
    [[0, 1, 0, 1], [0, 1, 0, 1]]
    """
    counts = raw.ints(reps)
    rank = max(x.ndim, len(counts))
    pairs = list(zip(_led_by_ones(counts, rank), _led_by_ones(x.shape, rank), strict=True))
    spaced = raw.reshape(x, [each for _, size in pairs for each in (1, size)])
    copies = raw.broadcast_to(spaced, tuple([each for pair in pairs for each in pair]))
    return raw.reshape(copies, [count * size for count, size in pairs])


@op(rules.repeat)
def repeat(x: Tensor[Any, D], repeats: int, axis: int | None = None) -> Tensor[Any, D]:
    """Each element so many times in a row along an axis. No axis means `x.flatten()`.

    >>> tt.arange(2).repeat(3).tolist()
    [0, 0, 0, 1, 1, 1]
    """
    x, axis = raw.flat_if_no_axis(x, axis)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    spaced = raw.reshape(x, (*before, size, 1, *after))
    copies = raw.broadcast_to(spaced, (*before, size, repeats, *after))
    return raw.reshape(copies, (*before, size * repeats, *after))


@op(rules.pad)
def pad(
    x: Tensor[Any, D],
    pad_width: Ints | Sequence[Sequence[int]],
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    constant_values: Tensor[Rank0, D] | Scalar | None = None,
) -> Tensor[Any, D]:
    """Extends each axis by a width, a pair `(before, after)`, or a pair of its own.

    The new elements are `constant_values`, or zeros, unless `mode` has them copied as NumPy does.

    >>> x = tt.asarray([1, 2, 3])
    >>> x.pad((1, 2)).tolist(), x.pad(2, mode="reflect").tolist()
    ([0, 1, 2, 3, 0, 0], [3, 2, 1, 2, 3, 2, 1])
    """
    widths = [raw.ints(pair) for pair in pad_pairs(operand(x), plain(pad_width))]
    if mode == "constant":
        shape = tuple([size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)])
        region = Slice(x.shape, tuple([before for before, _ in widths]), (1,) * x.ndim)
        filler = raw.tensor(0 if constant_values is None else constant_values, x.dtype)
        return bind(ReplaceSlice(region), raw.broadcast_to(filler, shape), x)
    for axis, (before, after) in enumerate(widths):
        if before or after:
            left = _border(x, axis, -before, before, mode)
            x = raw.concat([left, x, _border(x, axis, x.shape[axis], after, mode)], axis)
    return x


@op(rules.matrices)
def tril(x: Tensor[S, D], k: int = 0) -> Tensor[S, D]:
    """Each matrix with zeros more than `k` places above its diagonal.

    >>> tt.tril(tt.ones((2, 2))).tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    is_kept = raw.apply(ew.LESS_EQUAL, raw.above_diagonal(x.shape[-2], x.shape[-1], k), 0)
    return raw.apply(ew.SELECT, is_kept, x, 0)


@op(rules.matrices)
def triu(x: Tensor[S, D], k: int = 0) -> Tensor[S, D]:
    """Each matrix with zeros less than `k` places above its diagonal.

    >>> tt.triu(tt.ones((2, 2)), k=1).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    is_kept = raw.apply(ew.LESS_EQUAL, 0, raw.above_diagonal(x.shape[-2], x.shape[-1], k))
    return raw.apply(ew.SELECT, is_kept, x, 0)


def _led_by_ones(sizes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    return (1,) * (rank - len(sizes)) + sizes


def _border(x: Tensor, axis: int, start: int, width: int, mode: str) -> Tensor:
    """What `mode` puts at `width` positions from `start`, which lie outside the axis."""
    size = x.shape[axis]
    if mode == "edge" or size == 1:
        return raw.take(x, raw.full((width,), 0 if start < 0 else size - 1, Int64), axis)
    period = {"wrap": size, "symmetric": 2 * size, "reflect": 2 * size - 2}[mode]
    phase = raw.apply(ew.REMAINDER, raw.apply(ew.ADD, raw.iota((width,)), start), period)
    if mode != "wrap":
        mirrored = raw.apply(ew.SUBTRACT, period - (mode == "symmetric"), phase)
        phase = bind(ew.MINIMUM, phase, mirrored)
    return raw.take(x, phase, axis)
