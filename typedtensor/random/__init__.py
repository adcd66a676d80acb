"""Random numbers from explicit keys. The same key gives the same numbers, eagerly or compiled."""

from typedtensor.random.continuous import (
    normal as normal,
    truncated_normal as truncated_normal,
    uniform as uniform,
)
from typedtensor.random.discrete import (
    bernoulli as bernoulli,
    bits as bits,
    categorical as categorical,
    permutation as permutation,
    randint as randint,
)
from typedtensor.random.keying import (
    Key as Key,
    fold_in as fold_in,
    key as key,
    keys as keys,
    split as split,
)
from typedtensor.random.rejection import gamma as gamma, poisson as poisson
from typedtensor.shapes.dtypes import KeyBits as KeyBits
