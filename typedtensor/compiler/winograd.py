"""Winograd's F(2x2, 3x3): a large 3x3 convolution with 16 multiplications in place of 36.

Its transforms only add, subtract and halve, and each result still depends on its own window
alone, so the error stays that of a direct sum. Larger tiles would save more, and lose that.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from typedtensor.ir.graph import Axes, Graph, GraphBuilder, Node, Sizes, Spec, rewrite
from typedtensor.ir.movement import Reshape, Slice, Transpose, Window
from typedtensor.ir.structural import Contract, Iota, ReplaceSlice
from typedtensor.ir.terms import Draft, Term, apply, concat, select, zeros
from typedtensor.shapes.dtypes import Float32, Float64, Int32

FEWEST_CHANNELS = 64
FEWEST_TILES = 128
"""Below these, the transforms cost more than they save."""


class _Image(NamedTuple):
    """What lies under the windows of a factor."""

    node: Node
    labels: dict[int, int]
    """Of each axis that is longer than 1."""
    taps: dict[int, int]
    """For the label of each axis that a window of 3 slides along, the label of that window."""


def use_winograd(graph: Graph) -> Graph:
    if not any(isinstance(node.primitive, Window) for node in graph.nodes):
        return graph

    def rewritten(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        new = None
        if isinstance(node.primitive, Contract) and node.dtype in (Float32, Float64):
            with Draft(builder):
                new = _convolution(node.primitive, operands, node.shape)
        return new or builder.emit(node.primitive, *operands)

    return rewrite(graph, rewritten)


def _convolution(contract: Contract, operands: Sequence[Node], shape: Sizes) -> Node | None:
    patches, kernel = operands
    image = _under_windows(patches, contract.left)
    image_labels = [image.labels[axis] for axis in sorted(image.labels)]
    kernel_labels = _long_axes(kernel.shape, contract.right)
    if len(image.taps) != 2 or len(image_labels) < 3 or 0 in patches.shape:
        return None
    *batch, row, column, channel = image_labels
    result = list(_long_axes(shape, contract.result).values())
    if image.taps.keys() != {row, column} or result[:-1] != [*batch, row, column]:
        return None
    wanted = [image.taps[row], image.taps[column], channel, result[-1]]
    if sorted(kernel_labels.values()) != sorted(wanted):
        return None

    *images, height, width, n_in = [size for size in image.node.shape if size > 1]
    n_out = kernel.shape[contract.right.index(result[-1])]
    tiles = math.prod(images) * (height - 2) * (width - 2) // 4
    if min(n_in, n_out) < FEWEST_CHANNELS or tiles < max(FEWEST_TILES, min(n_in, n_out) // 3):
        return None
    x = Term(image.node).reshape((math.prod(images), height, width, n_in))
    order = tuple([list(kernel_labels.values()).index(label) for label in wanted])
    w = Term(kernel).reshape(tuple([kernel.shape[at] for at in kernel_labels]))
    return _winograd(x, apply(Transpose(order), w)).reshape(shape).node


def _long_axes(shape: Sizes, labels: Axes) -> dict[int, int]:
    return {axis: label for axis, label in enumerate(labels) if shape[axis] > 1}


def _under_windows(node: Node, all_labels: Axes) -> _Image:
    labels, taps = _long_axes(node.shape, all_labels), dict[int, int]()
    while node.operands:
        below = node.operands[0]
        long_below = [axis for axis, size in enumerate(below.shape) if size > 1]
        long_sizes = [below.shape[axis] for axis in long_below]
        can_slide = {axis for axis, label in labels.items() if label not in taps}
        match node.primitive:
            case Transpose(order):
                labels = {order[axis]: label for axis, label in labels.items()}
            case Reshape(sizes) if [size for size in sizes if size > 1] == long_sizes:
                labels = dict(zip(long_below, [labels[at] for at in sorted(labels)], strict=True))
            case Window(axis, size=3, stride=1, dilation=1) if axis in can_slide:
                taps[labels[axis]] = labels.pop(len(below.shape))
            case _:
                break
        node = below
    return _Image(node, labels, taps)


def _winograd(x: Term, w: Term) -> Term:
    """Of images in NHWC order, and a kernel of shape (3, 3, in, out)."""
    count, height, width, n_in = x.shape
    n_out = w.shape[-1]
    down, across = (height - 1) // 2, (width - 1) // 2
    corner = (0, 0, 0, 0), (1, 1, 1, 1)
    even = count, 2 * down + 2, 2 * across + 2, n_in
    if even != x.shape:
        x = apply(ReplaceSlice(Slice(x.shape, *corner)), zeros(Spec(even, x.dtype)), x)

    def pixel(i: int, j: int) -> Term:
        return apply(Slice((count, down, across, n_in), (0, i, j, 0), (1, 2, 2, 1)), x)

    def tap(i: int, j: int) -> Term:
        return apply(Slice((1, 1, n_in, n_out), (i, j, 0, 0), corner[1]), w)

    inputs = _planes(pixel, 4, _input_transform, (count, 1, down * across, n_in))
    weights = _planes(tap, 3, _kernel_transform, (1, 1, n_in, n_out))
    weights = weights.reshape((16, n_in, n_out))
    products = apply(Contract((0, 1, 2, 3), (1, 3, 4), (0, 1, 2, 4)), inputs, weights)
    products = products.reshape((count, 4, 4, down, across, n_out))
    y = _output_transform(apply(Transpose((0, 3, 1, 4, 2, 5)), products))
    y = y.reshape((count, 2 * down, 2 * across, n_out))
    return apply(Slice((count, height - 2, width - 2, n_out), *corner), y)


def _planes(
    element: Callable[[int, int], Term],
    side: int,
    transform: Callable[..., list[Term]],
    shape: Sizes,
) -> Term:
    """Transforms a square of elements along both sides, and lays the 16 results along axis 1."""
    rows = [transform(*[element(i, j) for j in range(side)]) for i in range(side)]
    columns = [transform(*[row[j] for row in rows]) for j in range(4)]
    planes = [column[i].reshape(shape) for i in range(4) for column in columns]
    return concat(planes, 1)


def _input_transform(a: Term, b: Term, c: Term, d: Term) -> list[Term]:
    return [a - c, b + c, c - b, b - d]


def _kernel_transform(a: Term, b: Term, c: Term) -> list[Term]:
    return [a, (a + c + b) * 0.5, (a + c - b) * 0.5, c]


def _output_transform(products: Term) -> Term:
    """`(a + b + c, b - c - d)` along axes 2 and 4.

    As one expression, in which the sign depends on the position, it is joined by what follows.
    """
    count, down, _, across, _, n_out = products.shape
    shape = count, down, 2, across, 2, n_out

    def combined(axis: int, a: Term, b: Term, c: Term) -> Term:
        is_first = apply(Iota(axis, Spec(shape, Int32))).equals(0)
        sign = select(is_first, a.like(1), -1)
        return a + sign * (b + c)

    def part(i: int, j: int) -> Term:
        return apply(Slice(shape, (0, 0, i, 0, j, 0), (1,) * len(shape)), products)

    return combined(2, *[combined(4, *[part(i, j) for j in range(3)]) for i in range(3)])
