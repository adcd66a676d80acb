"""Convolution and pooling. Both view an image as overlapping patches, which are never copied."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir.elementwise import ADD, MAXIMUM
from typedtensor.ir.movement import Slice, Window
from typedtensor.ir.structural import Contract, Number, Reduce, ReplaceSlice, identity_of
from typedtensor.nn.generics import F, R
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

_PATCH_ORDER = {"NHWC": "NHWyxgi", "NCHW": "NgiyxHW"}
"""The order in which the gradient of the patches is stored, with the image's last axis last.

y and x cross a patch, g is a group, and i and o are the input and output channels of one group.
"""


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
    # A matrix product and the overlapping sums of its gradient both want channels last. A depthwise
    # convolution is no matrix product, and does best along the rows as they lie.
    inner: Layout = layout if groups == n_out else "NHWC"
    x = _relabelled(x, layout, inner)
    patches = _patches(x, _sweeps(x, tuple(window), stride, padding, dilation, inner), 0)
    at = inner.index("C")
    patches = raw.reshape(patches, (*patches.shape[:at], groups, n_in, *patches.shape[at + 1 :]))
    kernel = raw.reshape(w, (*window, n_in, groups, n_out // groups))

    terms = _PATCH_ORDER[inner], "yxigo", inner.replace("C", "go")
    patches = _relabelled(patches, inner.replace("C", "gi") + "yx", terms[0])
    features = bind(Contract(*[tuple(map(ord, term)) for term in terms]), patches, kernel)
    features = raw.reshape(features, (*features.shape[:at], n_out, *features.shape[at + 2 :]))
    return _relabelled(features, inner, layout)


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


def _relabelled(x: Tensor, labels: str, order: str) -> Tensor:
    return raw.transpose(x, [labels.index(label) for label in order])
