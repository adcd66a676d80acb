"""Keys, and the ways of making new ones from them."""

import operator
from typing import Any, TypeAlias

from typedtensor.core.annotations import Annotations
from typedtensor.core.host import copied_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.ir.graph import Spec
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.random.source import Stream, as_key, folded, words
from typedtensor.shapes import rules
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Integer, KeyBits, UInt64

Key: TypeAlias = Tensor[Rank0, KeyBits]
"""What a sampler draws from. Use each key once, and `split` it when you need more."""

_MOST_KEYS_IN_ONE_PROGRAM = 8
"""Beyond this, an eager `split` gives views of one tensor, which need nothing compiled."""


def key(seed: Tensor[Rank0, Integer] | int) -> Key:
    """The key for a seed, which is any integer of 64 bits.

    >>> isinstance(tt.random.key(0), tt.random.Key)
    True
    """
    if isinstance(seed, Tensor):
        Annotations(key).check_arguments({"seed": seed})
        return as_key(raw.cast(seed, UInt64))
    if not -(1 << 63) <= operator.index(seed) < 1 << 64:
        raise ValueError(f"key: seed is {seed}, which does not fit in 64 bits")
    return copied_tensor(operator.index(seed) % (1 << 64), Spec((), KeyBits))


@op(rules.split_key, fuses=lambda key, num=2: num <= _MOST_KEYS_IN_ONE_PROGRAM)
def split(key: Key, num: int = 2) -> tuple[Key, ...]:
    """`num` independent keys, in a tuple.

    >>> for_weights, for_noise = tt.random.split(tt.random.key(0))
    """
    stacked = keys(key, num)
    return tuple([raw.reshape(raw.narrow(stacked, 0, each, 1), ()) for each in range(num)])


@op(rules.stacked_keys)
def keys(key: Key, num: int) -> Tensor[Any, KeyBits]:
    """The keys that `split` gives, in one tensor, for `vmap` and `scan`.

    >>> tt.random.keys(tt.random.key(0), 5).shape
    (5,)
    """
    return as_key(words(key, (num,), Stream.SPLIT))


@op()
def fold_in(key: Key, data: Tensor[Rank0, Integer] | int) -> Key:
    """A new key for each integer, such as the number of a training step.

    >>> step_key = tt.random.fold_in(tt.random.key(0), 1200)
    """
    return folded(key, raw.tensor(data, UInt64))
