"""Convolution and pooling. Both view an image as overlapping patches, which are never copied."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir.elementwise import ADD, MAXIMUM
from typedtensor.ir.movement import Slice, Window
from typedtensor.ir.structural import Contract, Number, Reduce, ReplaceSlice, identity_of
from typedtensor.nn.variables import F, R
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.shapes import rules
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.rules.windows import sweeps

PerAxis: TypeAlias = int | tuple[int, int]
"""One value for height and width, or one for each."""

Padding: TypeAlias = Literal["same", "valid"] | PerAxis | tuple[tuple[int, int], tuple[int, int]]
"""`"same"` gives `ceil(size / stride)` positions, with any odd padding after the image."""

Layout: TypeAlias = Literal["NHWC", "NCHW"]

_ACROSS_PATCH = (4, 5)


@op(rules.conv2d)
def conv2d(
    x: Tensor[Any, F],
    w: Tensor[Any, F],
    stride: PerAxis = 1,
    padding: Padding = "valid",
    dilation: PerAxis = 1,
    groups: int = 1,
    layout: Layout = "NHWC",
) -> Tensor[Any, F]:
    """The cross-correlation of images with `w`, which is `(height, width, in // groups, out)`."""
    *window, n_in, n_out = w.shape
    patches = _patches(x, _sweeps(x, tuple(window), stride, padding, dilation, layout), 0)
    # In the labels, g is a group, i and o are its channels, and y and x cross a patch.
    at = layout.index("C")
    patches = raw.reshape(patches, (*patches.shape[:at], groups, n_in, *patches.shape[at + 1 :]))
    kernel = raw.reshape(w, (*window, n_in, groups, n_out // groups))
    given = layout.replace("C", "gi") + "yx"
    # The gradient of the patches is stored in this order, which keeps the image's last axis last.
    stored = "NHWyxgi" if layout == "NHWC" else "NgiyxHW"
    patches = raw.transpose(patches, [given.index(label) for label in stored])
    terms = (stored, "yxigo", layout.replace("C", "go"))
    result = bind(Contract(*[tuple(map(ord, term)) for term in terms]), patches, kernel)
    return raw.reshape(result, (*result.shape[:at], n_out, *result.shape[at + 2 :]))


@op(rules.pool)
def max_pool(
    x: Tensor[Any, R],
    window: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = "valid",
    layout: Layout = "NHWC",
) -> Tensor[Any, R]:
    """The maximum of each window. Of elements that tie, the first takes the gradient."""
    lowest = identity_of(MAXIMUM, x.dtype)
    patches = _patches(x, _sweeps(x, window, stride, padding, 1, layout), lowest)
    largest = bind(Reduce(MAXIMUM, _ACROSS_PATCH, first_wins=True), patches)
    return raw.squeeze(largest, _ACROSS_PATCH)


@op(rules.pool)
@rounds_once
def avg_pool(
    x: Tensor[Any, F],
    window: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = "valid",
    layout: Layout = "NHWC",
) -> Tensor[Any, F]:
    """The mean of each window. Padding does not count."""
    rows, columns = both = _sweeps(x, window, stride, padding, 1, layout)

    def total(image: Tensor) -> Tensor:
        return raw.reduce(ADD, _patches(image, both, 0), _ACROSS_PATCH, keepdims=False)

    if not any(sweep.before or sweep.after for sweep in both):
        area: int = rows.size * columns.size
        return total(x) / area
    plane = tuple([size if axis in "HW" else 1 for axis, size in zip(layout, x.shape, strict=True)])
    return total(x) / total(raw.full(plane, 1, x.dtype))


def _sweeps(
    x: Tensor,
    window: int | tuple[int, ...],
    stride: PerAxis | None,
    padding: Padding,
    dilation: PerAxis,
    layout: Layout,
) -> list[Any]:
    """The shape rule's own sweeps, whose dims are all ints here."""
    return sweeps(Operand("x", x.shape, x.dtype), window, stride, padding, dilation, layout)


def _patches(x: Tensor, along: Sequence[Any], filler: Number) -> Tensor:
    """`x` with the positions of the window on its axes, and the window's own axes after them."""
    padded, starts = list(x.shape), [0] * x.ndim
    for sweep in along:
        padded[sweep.axis] += sweep.before + sweep.after
        starts[sweep.axis] = sweep.before
    if tuple(padded) != x.shape:
        region = Slice(x.shape, tuple(starts), (1,) * x.ndim)
        x = bind(ReplaceSlice(region), raw.full(tuple(padded), filler, x.dtype), x)
    for sweep in along:
        x = bind(Window(sweep.axis, sweep.size, sweep.stride, sweep.dilation), x)
    return x
