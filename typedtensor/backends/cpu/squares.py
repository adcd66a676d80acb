"""Reads an operand that lies across the lanes, a square at a time, by turning it in registers."""

from typedtensor.backends.cpu.scope import Lanes, Scope
from typedtensor.backends.cpu.traversal import smaller
from typedtensor.backends.cpu.values import Value


def load_square(scope: Scope, load: int, along: Lanes, across: int, first: Value) -> list[Value]:
    """For each lane of `along`, a vector that runs from `first` on the axis `across`.

    The load is contiguous along `along`. Lanes past the end of `across` repeat its last element.
    """
    last = scope.word(across) - 1
    inner = scope.across(along)
    square = []
    for lane in range(along.width):
        square += inner.at({across: smaller(first + lane, last)}).evaluate(load)
    return _transposed(square)


def _transposed(square: list[Value]) -> list[Value]:
    """Interleaving the two halves of the rows, once for each bit of the size, transposes them."""
    size, half = len(square), len(square) // 2
    low = [i // 2 + i % 2 * size for i in range(size)]
    high = [i + half for i in low]
    for _ in range(size.bit_length() - 1):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [upper.shuffle(mask, lower) for upper, lower in pairs for mask in (low, high)]
    return square
