"""What the transforms ask of shapes and dtypes, in the words that mypy and the run time share.

As with a rule, the caller puts its own name in front of the message.
"""

from collections.abc import Sequence

from typedtensor.shapes.binding import shapes_match
from typedtensor.shapes.dtype_patterns import common_dtype, satisfies
from typedtensor.shapes.dtypes import DType, Floating
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.symbolic import UNKNOWN, Dim, format_shape, rest_index


def check_alike(value: Operand, model: Operand) -> None:
    """A new carry, a tangent or a branch's result must have the type of its model."""
    if not shapes_match(value.shape, model.shape):
        raise ShapeError(
            f"{value.name} has shape {format_shape(value.shape)}, "
            f"but {model.name} has {format_shape(model.shape)}"
        )
    if common_dtype(value.dtype, model.dtype) is None:
        raise DTypeError(f"{value.name} is {value.dtype}, but {model.name} is {model.dtype}")


def check_loss(result: Operand) -> None:
    if not shapes_match(result.shape, ()):
        raise ShapeError(
            f"{result.name} must have rank 0, but has shape {format_shape(result.shape)}. "
            "Reduce it with .sum() or .mean(), or use jacobian"
        )
    if not satisfies(result.dtype, Floating):
        raise DTypeError(f"{result.name} must be floating, but is {result.dtype}")


def check_selector(x: Operand, dtype: type[DType]) -> None:
    """The condition of a branch or a loop, or the index of a `switch`."""
    if not satisfies(x.dtype, dtype):
        raise DTypeError(f"{x.name} must be {dtype}, but is {x.dtype}")
    if not shapes_match(x.shape, ()):
        raise ShapeError(
            f"{x.name} must have rank 0, but has shape {format_shape(x.shape)}. "
            "Reduce it with .any() or .all(), or choose by element with where"
        )


def check_mapped_axis(x: Operand, axis: int) -> None:
    if rest_index(x.shape) is None and not -x.rank <= axis < x.rank:
        raise ShapeError(
            f"{x.name} has rank {x.rank}, so it has no axis {axis}. "
            "Give None as the axis of what all examples share"
        )


def check_has_rows(x: Operand) -> None:
    if not x.shape:
        raise ShapeError(f"{x.name} has rank 0, so it has no rows")


def axis_label(path: str, axis: int) -> str:
    return f"axis {axis} of {path}"


def shared_size(sizes: Sequence[tuple[str, Dim]]) -> Dim:
    """The one size of the axes that `vmap` or `scan` goes along, each given with its label."""
    known = [(label, size) for label, size in sizes if size is not UNKNOWN]
    for label, size in known:
        if size != known[0][1]:
            raise ShapeError(f"{label} is {size}, but {known[0][0]} is {known[0][1]}")
    return known[0][1] if known else UNKNOWN
