"""A short way to `x[i]` and `x[i:j]`, whose numbers differ on every pass of a loop over data."""

from functools import lru_cache

from typedtensor.core.layout import Layout
from typedtensor.core.tensor import Tensor, make_tensor
from typedtensor.ir.graph import Spec


def leading_view(x: Tensor, index: object) -> Tensor | None:
    """`x[index]`, if `x` has data and the index is an int or a simple slice that is in range."""
    layout = x._layout
    if not x._address or not layout.strides:
        return None
    length = layout.spec.shape[0]
    if type(index) is int and -length <= index < length:
        start, count = index % length, None
    elif type(index) is slice and index.step is None:
        start = 0 if index.start is None else index.start
        stop = length if index.stop is None else index.stop
        if type(start) is not int or type(stop) is not int or not 0 <= start < stop <= length:
            return None
        count = stop - start
    else:
        return None
    address = x._address + start * layout.strides[0] * layout.spec.dtype.itemsize
    return make_tensor(_with_rows(layout, count), address, x._owner)


@lru_cache(maxsize=256)
def _with_rows(layout: Layout, count: int | None) -> Layout:
    """The layout of `count` rows, or for None of one row alone."""
    shape, dtype = layout.spec
    if count is None:
        return Layout.of(Spec(shape[1:], dtype), layout.strides[1:])
    return Layout.of(Spec((count, *shape[1:]), dtype), layout.strides)
