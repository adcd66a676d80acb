"""How the shapes of elementwise operands combine.

Equal ranks broadcast as in NumPy. An operand of lower rank may stretch, but may not stretch others.
"""

from collections.abc import Sequence

from typedtensor.shapes.dtypes import COMPLEX_PARTS, DType
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.operand import Operand, Result, UnknownDType, count_axes
from typedtensor.shapes.rules.axes import as_tuple, check_sizes
from typedtensor.shapes.rules.result_dtypes import dtype_of_scalars
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Rest,
    Shape,
    format_shape,
    may_equal,
    rest_index,
)


def broadcast(x: object, y: object) -> Shape:
    if not isinstance(x, Operand) and not isinstance(y, Operand):
        raise DTypeError(
            "x and y are both scalars, so neither has a dtype. Convert one with asarray"
        )
    return common_shape([x, y])


def where(condition: Operand, x: object, y: object) -> Result:
    has_tensor = isinstance(x, Operand) or isinstance(y, Operand)
    return Result(common_shape([condition, x, y]), None if has_tensor else dtype_of_scalars(x, y))


def complex_of_parts(real: Operand, imag: object) -> Result:
    complex_with: dict[type[DType], type[DType]] = {
        part: whole for whole, part in COMPLEX_PARTS.items()
    }
    return Result(common_shape([real, imag]), complex_with.get(real.dtype, UnknownDType))


def clip(x: Operand, min: object, max: object) -> Shape:
    return common_shape([x, min, max])


def broadcast_to(x: Operand, shape: Dim | Shape) -> Shape:
    check_sizes("shape", shape)
    check_stretches(x, as_tuple(shape), "shape")
    return as_tuple(shape)


def check_stretches(x: Operand, target: Shape, target_name: str) -> None:
    """Raises unless `x` broadcasts to exactly `target`."""
    shapes = f"The shapes are {format_shape(x.shape)} and {format_shape(target)}"
    for axis in range(-1, -len(x.shape) - 1, -1):
        size = x.shape[axis]
        if size == UNKNOWN_AXES or UNKNOWN_AXES in target[axis:]:
            return
        if -axis > len(target):
            if rest_index(target) is not None:
                return
            raise ShapeError(f"{x.name} has more axes than {target_name}. {shapes}")
        if size != 1 and not may_equal(size, target[axis]):
            raise ShapeError(
                f"{x.name}, axis {_number(x.shape, axis)} is {size}, but {target_name}, axis "
                f"{_number(target, axis)} is {target[axis]}. {shapes}. Only a size of 1 stretches"
            )


def common_shape(arguments: Sequence[object], ignored: int = 0) -> Shape:
    """The broadcast shape of the tensors among `arguments`, but for their `ignored` last axes."""
    operands = [each for each in arguments if isinstance(each, Operand)]
    if operands and not ignored and all(each.shape == operands[0].shape for each in operands[1:]):
        return operands[0].shape
    highest = max([len(each.shape) for each in operands], default=0)
    is_open = any(UNKNOWN_AXES in each.shape for each in operands)
    sizes: list[Dim] = []
    for axis in range(-1 - ignored, -highest - 1, -1):
        present = [each for each in operands if len(each.shape) >= -axis]
        if _is_lost(operands, axis):
            return (UNKNOWN_AXES, *sizes)
        size, source = _common_size(present, axis)
        widest = [each for each in present if len(each.shape) == highest]
        if any(UNKNOWN_AXES in each.shape[axis:] for each in operands):
            size = UNKNOWN if size == 1 else size
        elif not is_open and all(each.shape[axis] == 1 for each in widest):
            if size != 1 and size is not UNKNOWN:
                raise ShapeError(_accident(widest[0], source, axis))
            size = 1
        sizes.insert(0, size)
    return (UNKNOWN_AXES, *sizes) if is_open else tuple(sizes)


def _is_lost(operands: list[Operand], axis: int) -> bool:
    """Whether nothing more can be said about the axes from `axis` leftwards."""
    reaching = [each for each in operands if len(each.shape) >= -axis]
    definite = [each for each in reaching if UNKNOWN_AXES not in each.shape[axis:]]
    others = [each for each in definite if not isinstance(each.shape[axis], Rest)]
    if len(others) == len(definite):
        return not definite
    # A named run of axes hides how those before it line up with another operand's.
    return any(UNKNOWN_AXES in each.shape for each in operands) or any(
        each.shape[axis] is UNKNOWN or (each.shape[axis] == 1 and len(each.shape) > -axis)
        for each in others
    )


def _common_size(operands: list[Operand], axis: int) -> tuple[Dim, Operand]:
    """The broadcast size of one axis, and an operand that has it."""
    size: Dim = 1
    source = operands[0]
    for operand in operands:
        dim = UNKNOWN if UNKNOWN_AXES in operand.shape[axis:] else operand.shape[axis]
        if size == 1 or (size is UNKNOWN and dim != 1):
            size, source = dim, operand
        elif dim != 1 and not may_equal(dim, size):
            raise ShapeError(_mismatch(source, operand, axis))
    return size, source


def _number(shape: Shape, axis: int) -> int:
    """An axis counts from the end only where the rank is not known."""
    return axis + len(shape) if rest_index(shape) is None else axis


def _mismatch(a: Operand, b: Operand, axis: int) -> str:
    low, high = sorted((a, b), key=lambda each: len(each.shape))
    missing = len(high.shape) - len(low.shape)
    if missing and all(map(may_equal, low.shape, high.shape)):
        repair = (
            f"Axes line up from the end: reduce with keepdims=True, or write "
            f"{low.name}[..., {', '.join(['None'] * missing)}]"
        )
    elif a.shape == b.shape[::-1]:
        repair = "One is the other transposed: use .T"
    else:
        repair = "Only a size of 1 stretches"
    return (
        f"{a.name}, axis {_number(a.shape, axis)} is {a.shape[axis]}, but {b.name}, axis "
        f"{_number(b.shape, axis)} is {b.shape[axis]}. The shapes are {format_shape(a.shape)} and "
        f"{format_shape(b.shape)}. {repair}"
    )


def _accident(high: Operand, low: Operand, axis: int) -> str:
    missing = len(high.shape) - len(low.shape)
    new_axes = ", ".join(["None"] * missing)
    kept = ":" if len(low.shape) == 1 else "..."
    pairing = ""
    if high.shape[-missing:] == (1,) * missing:
        squeezed = -1 if missing == 1 else tuple(range(-missing, 0))
        pairing = (
            f"To pair their elements, write {low.name}[{kept}, {new_axes}] or "
            f"{high.name}.squeeze(axis={squeezed}). "
        )
    return (
        f"{low.name}, axis {_number(low.shape, axis)} is {low.shape[axis]}, and would stretch "
        f"{high.name}, axis {_number(high.shape, axis)}, which is 1, although {low.name} has "
        f"{count_axes(missing)} fewer. The shapes are {format_shape(high.shape)} and "
        f"{format_shape(low.shape)}. {pairing}"
        f"To broadcast both, write {low.name}[{new_axes}, {kept}]"
    )
