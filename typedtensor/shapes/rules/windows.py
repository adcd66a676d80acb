"""Rules for the ops that slide a window over images: convolution and pooling."""

from typing import NamedTuple, TypeAlias

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.symbolic import Dim, Shape, format_shape, may_equal, provably_less

PerAxis: TypeAlias = Dim | tuple[Dim, ...]
"""One value for height and width, or one for each."""

Padding: TypeAlias = str | Dim | tuple[Dim | tuple[Dim, ...], ...]

_AXIS_NAMES = {"N": "batch", "H": "height", "W": "width", "C": "channels"}


class Sweep(NamedTuple):
    """How a window crosses one axis."""

    axis: int
    size: Dim
    stride: Dim
    dilation: Dim
    before: Dim
    after: Dim
    positions: Dim


def conv2d(
    x: Operand,
    w: Operand,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: Dim,
    layout: str,
) -> Shape:
    shape = list(_image_shape(x, layout))
    *window, n_in, n_out = w.with_rank(4, "height, width, in, out")
    _check_at_least(1, "groups", groups)
    channels = layout.index("C")
    if not may_equal(shape[channels], n_in * groups) and not _divides(
        shape[channels], groups, n_in
    ):
        raise ShapeError(_channel_mismatch(x, w, groups, layout))
    if isinstance(remainder := n_out % groups, int) and remainder:
        raise ShapeError(f"w, axis 3 is {n_out}, which {groups} groups cannot share equally")
    shape[channels] = n_out
    for sweep in sweeps(x, tuple(window), stride, padding, dilation, layout):
        shape[sweep.axis] = sweep.positions
    return tuple(shape)


def pool(
    x: Operand, window: PerAxis, stride: PerAxis | None, padding: Padding, layout: str
) -> Shape:
    shape = list(_image_shape(x, layout))
    for sweep in sweeps(x, window, stride, padding, 1, layout):
        if any(provably_less(sweep.size - 1, pad) for pad in (sweep.before, sweep.after)):
            raise ShapeError(
                f"padding is {padding}, so a window of {sweep.size} could hold nothing else. "
                "Pad by less than the window"
            )
        shape[sweep.axis] = sweep.positions
    return tuple(shape)


def sweeps(
    x: Operand,
    window: PerAxis,
    stride: PerAxis | None,
    padding: Padding,
    dilation: PerAxis,
    layout: str,
) -> list[Sweep]:
    """The sweeps along the height and the width. A stride of None is the window's size."""
    shape = _image_shape(x, layout)
    found = []
    for letter, size, step, gap, pad in zip(
        "HW",
        _per_axis("the window", window),
        _per_axis("stride", window if stride is None else stride),
        _per_axis("dilation", dilation),
        _pads(padding),
        strict=True,
    ):
        axis = layout.index(letter)
        length, span = shape[axis], (size - 1) * gap + 1
        if pad is None:
            positions = (length + step - 1) // step
            missing = (positions - 1) * step + span - length
            missing = 0 if provably_less(missing, 0) else missing
            pad = missing // 2, missing - missing // 2
        else:
            positions = (length + pad[0] + pad[1] - span) // step + 1
        if provably_less(positions, 1):
            raise ShapeError(
                f"x, axis {axis} ({_AXIS_NAMES[letter]}) is {length}, but the window spans {span}. "
                f"The shape is {format_shape(x.shape)} and the layout is {layout}. "
                'Use a smaller window, or padding="same"'
            )
        found.append(Sweep(axis, size, step, gap, *pad, positions))
    return found


def _image_shape(x: Operand, layout: str) -> Shape:
    if layout not in ("NHWC", "NCHW"):
        raise ShapeError(f'layout is {layout!r}, but must be "NHWC" or "NCHW"')
    return x.with_rank(4, ", ".join(_AXIS_NAMES[letter] for letter in layout))


def _per_axis(name: str, value: PerAxis) -> Shape:
    pair = _pair(name, value)
    _check_at_least(1, name, value)
    return pair


def _pads(padding: Padding) -> list[tuple[Dim, Dim] | None]:
    """What goes before and after each axis. None asks for whatever keeps the size."""
    if isinstance(padding, str):
        if padding not in ("same", "valid"):
            raise ShapeError(f'padding is {padding!r}, but must be "same", "valid" or sizes')
        return [None if padding == "same" else (0, 0)] * 2
    each_axis = padding if isinstance(padding, tuple) else (padding, padding)
    if len(each_axis) != 2:
        raise ShapeError(
            f"padding is {padding}, but must be one size, (height, width), "
            "or ((top, bottom), (left, right))"
        )
    for pad in each_axis:
        _check_at_least(0, "padding", pad)
    return [_pair("an axis's padding", pad) for pad in each_axis]


def _pair(name: str, value: PerAxis) -> tuple[Dim, Dim]:
    if not isinstance(value, tuple):
        return value, value
    if len(value) != 2:
        raise ShapeError(f"{name} is {value}, but must be one size or two")
    return value[0], value[1]


def _check_at_least(least: int, name: str, value: PerAxis) -> None:
    if any(provably_less(each, least) for each in _pair(name, value)):
        raise ShapeError(f"{name} is {value}, but must be at least {least}")


def _divides(channels: Dim, groups: Dim, n_in: Dim) -> bool:
    """Whether `n_in` is the formula `channels // groups`, which the run time will find exact."""
    return not isinstance(n_in, int) and n_in == channels // groups


def _channel_mismatch(x: Operand, w: Operand, groups: Dim, layout: str) -> str:
    shape, kernel = x.with_rank(4), w.with_rank(4)
    axis, wanted = layout.index("C"), kernel[2] * groups
    other = "NCHW" if layout == "NHWC" else "NHWC"
    if shape[other.index("C")] == wanted:
        order = tuple([other.index(letter) for letter in layout])
        repair = f'x looks like {other}: use .transpose({order}), or pass layout="{other}"'
    elif shape[axis] == kernel[1] * groups:
        repair = "w looks like (out, in, height, width): use .transpose((2, 3, 1, 0))"
    else:
        repair = f"The layout is {layout}, and w is (height, width, in, out)"
    shared = "" if groups == 1 else f" in each of {groups} groups"
    return (
        f"x, axis {axis} is {shape[axis]}, but w, axis 2 is {kernel[2]}{shared}. "
        f"The shapes are {format_shape(shape)} and {format_shape(kernel)}. {repair}"
    )
