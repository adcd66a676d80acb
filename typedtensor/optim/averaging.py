"""Moving averages of parameters."""

from typing import TypeVar

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.optim.leafwise import FloatingLeaves, Rows, Setting, setting, widened

_Tree = TypeVar("_Tree")


def ema(average: _Tree, latest: _Tree, decay: Setting) -> _Tree:
    """`decay * average + (1 - decay) * latest` for floating leaves. Others come from `latest`."""
    if not isinstance(decay, Tensor) and decay > 1:
        raise ValueError(f"ema: decay is {decay}, but must be from 0 to 1")
    leaves = FloatingLeaves("ema", latest=latest, average=average)
    moved: _Tree = leaves.tree(_blend(leaves.rows, setting("ema: decay", decay)))
    return moved


@op()
def _blend(rows: Rows, decay: Tensor) -> tuple[Tensor, ...]:
    def blend(latest: Tensor, average: Tensor) -> Tensor:
        # Starting from the nearer end loses none of its digits, and leaves equal values alone.
        kept, taken = raw.cast(decay, latest.dtype), raw.cast(1 - decay, latest.dtype)
        gap = latest - average
        return ops.where(decay < 0.5, latest - gap * kept, average + gap * taken)

    return tuple([raw.cast(blend(*map(widened, row)), row[0].dtype) for row in rows])
