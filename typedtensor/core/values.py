"""When Python may have the value of a traced tensor, and what it is told when it may not."""

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import Traced, evaluate
from typedtensor.ir.elementwise import STOP_GRADIENT
from typedtensor.ir.graph import Compound, Input, Node
from typedtensor.shapes.dtypes import Inexact
from typedtensor.shapes.errors import TraceError

_ADVICE = {
    "bool": "Branch with tt.where or tt.cond and loop with tt.while_loop, "
    "or pass a plain Python value, on which `if` works",
    "index": "Pass a plain Python int, on which `range` and sizes work, "
    "or use tt.scan, tt.take or tt.dynamic_slice",
    "format": "Print it with tt.check.print, or return it and print it outside",
}
_GENERAL_ADVICE = "Compute with tensor ops, or return the tensor and read it outside"


def known_value(tensor: Tensor, asker: str) -> Tensor:
    """`tensor` with its data, for a use that has no derivative, such as a branch."""
    value = evaluate(tensor)
    if value is None:
        raise TraceError(
            f"{asker}: the value of this tensor is not known while tracing, because it depends on "
            "a traced argument, a Variable or a callback without pure=True. "
            + _ADVICE.get(asker, _GENERAL_ADVICE)
        )
    return value


def constant_value(tensor: Tensor, asker: str) -> Tensor:
    """`tensor` with its data, for a use that goes on computing where no derivative can follow."""
    value = known_value(tensor, asker)
    if _has_derivative(tensor):
        raise TraceError(
            f"{asker}: this tensor is being differentiated, and its derivative would be lost. "
            "Compute with tensor ops, or use tt.stop_gradient(x) to take it as a constant"
        )
    return value


def _has_derivative(tensor: Tensor) -> bool:
    """Whether a path of inexact values leads to `tensor` from an argument of some trace."""
    owner = tensor._owner
    if not isinstance(owner, Traced):
        return False
    captured = set(owner.trace._captured.values())
    pending, seen = [owner.node], set()
    while pending:
        node = pending.pop()
        if node in seen or not _passes_derivatives(node):
            continue
        seen.add(node)
        pending += node.operands
        if isinstance(node.primitive, Input) and (
            node not in captured or _has_derivative(owner.trace.values[node])
        ):
            return True
    return False


def _passes_derivatives(node: Node) -> bool:
    is_inexact = isinstance(node.primitive, Compound) or issubclass(node.dtype, Inexact)
    return is_inexact and node.primitive is not STOP_GRADIENT
