"""The Threefry-2x32-20 generator of Salmon, Moraes, Dror and Shaw (2011).

It needs only additions, rotations and exclusive ors of 32-bit words, which every vector unit has.
"""

from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import UInt32, UInt64

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA
_GROUPS_OF_ROUNDS = 5


def random_bits(key: Value, counter: Value) -> Value:
    """The low half of the key, the counter and the result is the paper's first word."""
    first, second = _words(key)
    keys = (first, second, first ^ second ^ _KEY_PARITY)
    low, high = _words(counter)
    low, high = low + first, high + second
    for group in range(1, _GROUPS_OF_ROUNDS + 1):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            low = low + high
            high = high.intrinsic("fshl", high, rotation) ^ low
        low, high = low + keys[group % 3], high + (keys[(group + 1) % 3] + group)
    return low.convert("zext", UInt64) | high.convert("zext", UInt64) << 32


def _words(x: Value) -> tuple[Value, Value]:
    return x.convert("trunc", UInt32), (x >> 32).convert("trunc", UInt32)
