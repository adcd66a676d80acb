"""The rows of the ops that select and update elements."""

import operator

import numpy as np

from tests.ops.cases import EVERY, INEXACT, NUMERIC, REAL, Call, Row


def _slice(g, size):
    step = g.pick(None, None, 2, -1, -2, 3)
    last_start = size - 1 if step and step < 0 else size
    starts = range(-size, last_start + 1)
    if g.smooth or not starts:
        return slice(None, None, step)
    return slice(g.pick(None, g.choose(starts)), g.pick(None, g.between(-size, size)), step)


def _index(g, shape):
    """Slices, ints, arrays that broadcast together, new axes and perhaps an ellipsis."""
    picked = g.shape(0, 2)
    entries, has_array = [], False
    for size in shape:
        kind = g.pick("slice", "int", "array", "whole") if size else "slice"
        if kind == "array":
            entries.append(g.positions(g.stretchable(picked) if has_array else picked, size))
            has_array = True
        else:
            number = g.between(-size, size - 1) if kind == "int" else None
            entries.append({"slice": _slice(g, size), "int": number, "whole": slice(None)}[kind])
    start = g.between(0, len(entries))
    ending = g.pick("all", "short", "ellipsis")
    if ending != "all":
        stop = len(entries) if ending == "short" else g.between(start, len(entries))
        entries[start:stop] = [...] * (ending == "ellipsis")
    if g.flag():
        entries.insert(g.between(0, len(entries)), None)
    return entries[0] if len(entries) == 1 and g.flag() else tuple(entries)


def getitem(g):
    x = g.array(g.shape(0, 4))
    return Call(x, _index(g, x.shape))


def _mask_index(g, shape):
    start = g.between(0, len(shape) - 1)
    stop = g.between(start + 1, len(shape))
    return (*[slice(None)] * start, g.mask(shape[start:stop]))


def masked(g):
    x = g.array(g.shape(1))
    index = _mask_index(g, x.shape)
    following = x.shape[len(index) - 1 + index[-1].ndim :]
    more = [g.pick(0, -1, slice(None, None, -1))] if following and following[0] else []
    return Call(x, (*index, *g.pick([], more)))


def update(g):
    x = g.array(g.shape(0, 3))
    index = _index(g, x.shape)
    # Long runs of duplicates would overflow a product.
    while x[index].size > 4 * x.size:
        index = _index(g, x.shape) if g.flag() else ...
    return Call(x, index, g.operand(x[index].shape, positive=True))


def masked_update(g):
    x = g.array(g.shape(1))
    index = _mask_index(g, x.shape)
    return Call(x, index, g.operand(x.shape[len(index) - 1 + index[-1].ndim :]))


def counted_update(g):
    x = g.array(g.shape(1))
    index = _mask_index(g, x.shape)
    return Call(x, index, g.array(x[index].shape))


def take(g):
    x = g.array(g.shape(1, least_size=1))
    axis = g.pick(g.axis(x.ndim), None)
    size = x.size if axis is None else x.shape[axis]
    indices = g.positions(g.shape(0, 2), size)
    return Call(x, g.pick(indices, indices, g.between(-size, size - 1)), axis=axis)


def take_along_axis(g):
    x = g.array(g.shape(1, least_size=1))
    axis = g.axis(x.ndim)
    shape = [g.size() if size == 1 else g.pick(size, size, 1) for size in x.shape]
    shape[axis] = g.size()
    return Call(x, g.positions(tuple(shape), x.shape[axis]), axis=axis)


def dynamic_slice(g):
    x = g.array(g.shape(1))
    axis = g.axis(x.ndim)
    size = g.between(int(g.smooth), x.shape[axis])
    start = g.between(0, x.shape[axis] - size)
    return Call(x, g.pick(np.array(start), start), size, axis=axis)


def boolean_mask(g, sized=False):
    x = g.array(g.shape(1))
    *before, mask = _mask_index(g, x.shape)
    size = mask.size + g.pick(0, 2) if sized else None
    return Call(x, mask, axis=len(before), size=size)


def _boolean_mask(x, mask, axis, size):
    selected = x[(*[slice(None)] * axis, mask)]
    widths = [(0, 0)] * selected.ndim
    widths[axis] = (0, 0 if size is None else size - selected.shape[axis])
    return np.pad(selected, widths)


def _update_row(method, ufunc, dtypes, make=update, kind="", **options):
    def function(x, index, values):
        return getattr(x.at[index], method)(values)

    def oracle(x, index, values):
        result = x.copy().reshape(-1)
        positions = np.arange(x.size).reshape(x.shape)[index]
        values = np.broadcast_to(np.asarray(values, x.dtype), positions.shape)
        if ufunc is None:
            result[positions.reshape(-1)] = values.reshape(-1)
        else:
            ufunc.at(result, positions.reshape(-1), values.reshape(-1))
        return result.reshape(x.shape)

    return Row(f"at.{method}{kind}", make, oracle, dtypes, function=function, **options)


ROWS = [
    Row("getitem", getitem, operator.getitem, function=operator.getitem),
    Row("getitem by mask", masked, operator.getitem, jittable=False, function=operator.getitem),
    Row("take", take, np.take),
    Row("take_along_axis", take_along_axis, np.take_along_axis),
    Row(
        "dynamic_slice",
        dynamic_slice,
        lambda x, start, size, axis: np.take(x, start + np.arange(size), axis),
    ),
    Row("boolean_mask", lambda g: boolean_mask(g, sized=True), _boolean_mask),
    Row(
        "boolean_mask without size",
        boolean_mask,
        _boolean_mask,
        jittable=False,
        function=lambda x, *args, **options: x.boolean_mask(*args, **options),
    ),
    _update_row("set", None, EVERY),
    _update_row("add", np.add, NUMERIC, ulps=8, cancels=True),
    _update_row("subtract", np.subtract, NUMERIC, ulps=8, cancels=True),
    _update_row("multiply", np.multiply, NUMERIC, ulps=16),
    _update_row("divide", np.divide, INEXACT, ulps=16),
    _update_row("min", np.minimum, REAL),
    _update_row("max", np.maximum, REAL),
    _update_row("set", None, EVERY, masked_update, " by mask"),
    _update_row("add", np.add, NUMERIC, masked_update, " by mask"),
    _update_row("set", None, EVERY, counted_update, " by mask, value by value", jittable=False),
]
