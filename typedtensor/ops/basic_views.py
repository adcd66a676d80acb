"""A short way to `x[i, j:k]`, whose numbers differ on every pass of a loop over data."""

from functools import lru_cache
from types import EllipsisType
from typing import Any

import numpy as np

from typedtensor.core.layout import Layout
from typedtensor.core.tensor import Tensor, make_tensor
from typedtensor.ir.graph import Spec

_INTEGERS = frozenset({int, np.int32, np.int64})

_Form = tuple[int, int] | int | EllipsisType | None
"""An entry without its position: the `(count, step)` of a slice, and 0 for any int."""


def basic_view(x: Tensor, index: Any) -> Tensor | None:
    """`x[index]`, if `x` has data, and the index holds no tensor and plainly picks some elements.

    Every other index, the wrong ones among them, is left to the op.
    """
    if not x._address:
        return None
    layout = x._layout
    spec = layout.spec
    entries = index if type(index) is tuple else (index,)
    forms: tuple[_Form, ...] = ()
    axis = offset = 0
    try:
        for entry in entries:
            kind = type(entry)
            if kind is slice:
                first, count, step = _span(entry, spec.shape[axis])
                forms += ((count, step),)
            elif kind in _INTEGERS and -(size := spec.shape[axis]) <= entry < size:
                first = int(entry) % size
                forms += (0,)
            elif entry is None or (entry is ... and ... not in forms):
                forms += (entry,)
                if entry is ...:
                    later = [each for each in entries[len(forms) :] if each is not None]
                    axis = max(axis, len(spec.shape) - len(later))
                continue
            else:
                return None
            offset += first * layout.strides[axis]
            axis += 1
    except IndexError:
        return None
    address = x._address + offset * spec.dtype.itemsize
    return make_tensor(_selected(layout, forms), address, x._owner)


def _span(entry: Any, size: int) -> tuple[int, int, int]:
    """The first position, the count and the step. Raises `IndexError` if that is not plain."""
    start, stop, step = entry.start, entry.stop, entry.step
    if step is None:
        if start is stop is None and size:
            return 0, size, 1
        if type(start) is type(stop) is int and 0 <= start < stop <= size:
            return start, stop - start, 1
    elif type(step) not in _INTEGERS or not step:
        raise IndexError
    last = size if step is None or step > 0 else size - 1
    for bound in (start, stop):
        if bound is not None and not (type(bound) in _INTEGERS and -size <= bound <= last):
            raise IndexError
    picked = range(size)[entry]
    return picked[0], len(picked), picked.step


@lru_cache(maxsize=1024)
def _selected(layout: Layout, forms: tuple[_Form, ...]) -> Layout:
    axes = list(zip(layout.spec.shape, layout.strides, strict=True))
    unnamed = len(axes) - sum(form not in (None, ...) for form in forms)
    remaining, kept = iter(axes), []
    for form in forms:
        match form:
            case None:
                kept.append((1, 0))
            case (count, step):
                kept.append((count, step * next(remaining)[1]))
            case int():
                next(remaining)
            case _:
                kept += [next(remaining) for _ in range(unnamed)]
    kept += remaining
    shape = tuple([size for size, _ in kept])
    return Layout.of(Spec(shape, layout.spec.dtype), tuple([stride for _, stride in kept]))
