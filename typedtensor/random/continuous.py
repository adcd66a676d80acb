"""Samplers of floats that are a formula of uniform ones, and so can be differentiated."""

import math
from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ops import raw
from typedtensor.ops.arithmetic import clip, maximum, minimum
from typedtensor.ops.comparison import isfinite, where
from typedtensor.ops.decorator import op
from typedtensor.ops.elementary import exp, log, sqrt
from typedtensor.ops.generics import FloatingOrFloat32, Ints
from typedtensor.random.keying import Key
from typedtensor.random.source import (
    fractions,
    open_fractions,
    parameters,
    provided,
    sample_shape,
    standard_normal,
    words,
)
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Float32, Float64, computing_dtype

_FARTHEST_BOUND = 36
"""Beyond this, the mass of the normal distribution's tail underflows even a `Float64`."""


@op(rules.uniform)
def uniform(
    key: Key,
    shape: Ints | None = None,
    dtype: type[FloatingOrFloat32] = Float32,  # type: ignore[assignment]
    minval: Tensor[Any, FloatingOrFloat32] | float = 0.0,
    maxval: Tensor[Any, FloatingOrFloat32] | float = 1.0,
) -> Tensor[Any, FloatingOrFloat32]:
    """Values spread evenly from `minval` up to `maxval`, which is never drawn.

    >>> x = tt.random.uniform(tt.random.key(0), (100,), minval=2, maxval=3)
    >>> bool(((2 <= x) & (x < 3)).all())
    True
    """
    low, high = parameters(minval, maxval, dtype=computing_dtype(dtype))
    sizes = sample_shape(shape, low)
    if (raw.constant_value(minval), raw.constant_value(maxval)) == (0, 1):
        return raw.cast(fractions(words(key, sizes), dtype), dtype)
    is_valid = isfinite(low) & isfinite(high) & (low <= high)
    key = provided(key, is_valid, "uniform: the bounds must be finite, with minval <= maxval")
    fraction = fractions(words(key, sizes), dtype)
    low, high = raw.broadcast_to(low, sizes), raw.broadcast_to(high, sizes)
    # The width itself might overflow, and rounding might carry a value onto or past a bound.
    value = raw.cast(high * fraction + low * (1 - fraction), dtype)
    low, high = raw.cast(low, dtype), raw.cast(high, dtype)
    return where((low <= value) & (value < high), value, low)


@op(rules.given_shape)
def normal(
    key: Key,
    shape: Ints = (),
    dtype: type[FloatingOrFloat32] = Float32,  # type: ignore[assignment]
) -> Tensor[Any, FloatingOrFloat32]:
    """Values from the normal distribution with mean 0 and standard deviation 1.

    >>> round(tt.random.normal(tt.random.key(0), (10_000,)).std().item(), 1)
    1.0
    """
    return raw.cast(standard_normal(key, raw.ints(shape), computing_dtype(dtype)), dtype)


@op(rules.truncated_normal)
def truncated_normal(
    key: Key,
    lower: Tensor[Any, FloatingOrFloat32] | float = -2.0,
    upper: Tensor[Any, FloatingOrFloat32] | float = 2.0,
    shape: Ints | None = None,
    dtype: type[FloatingOrFloat32] = Float32,  # type: ignore[assignment]
) -> Tensor[Any, FloatingOrFloat32]:
    """Values from the part of the standard normal distribution between two bounds.

    Either bound may be infinite. The interval must come within 36 of 0.

    >>> x = tt.random.truncated_normal(tt.random.key(0), -2, 2, (1000,))
    >>> bool(x.abs().max() <= 2)
    True
    """
    low, high = parameters(lower, upper, dtype=Float64)
    sizes = sample_shape(shape, low)
    key = provided(key, low <= high, "truncated_normal: lower must not exceed upper, or be NaN")
    key = provided(
        key,
        (low <= _FARTHEST_BOUND) & (high >= -_FARTHEST_BOUND),
        f"truncated_normal: the interval must come within {_FARTHEST_BOUND} of 0",
    )
    fraction = open_fractions(words(key, sizes))

    def interpolated(start: Tensor, stop: Tensor) -> Tensor:
        start, stop = raw.broadcast_to(start, sizes), raw.broadcast_to(stop, sizes)
        return stop * fraction + start * (1 - fraction)

    # A probability near 1 has lost its digits, so the value is found from the nearer tail.
    below = interpolated(_tail(-low), _tail(-high))
    above = interpolated(_tail(low), _tail(high))
    size = _inverse_tail(where(below < above, below, above), steps=2 if dtype is Float64 else 1)
    low, high = raw.broadcast_to(low, sizes), raw.broadcast_to(high, sizes)
    return raw.cast(minimum(maximum(where(below < above, -size, size), low), high), dtype)


def _tail(x: Tensor) -> Tensor:
    """The mass of the standard normal distribution above `x`."""
    # Clipped, because the derivative at infinity would be 0 times infinity.
    return bind(ew.ERFC, clip(x, -40, 40) * math.sqrt(0.5)) * 0.5


def _inverse_tail(mass: Tensor, steps: int) -> Tensor:
    """For a mass of at most a half.

    Formula 26.2.23 of Abramowitz and Stegun gives three digits, and each step of Halley's method
    triples them.
    """
    t = sqrt(-2 * log(mass))
    above = 2.515517 + t * (0.802853 + t * 0.010328)
    x = t - above / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    for _ in range(steps):
        step = (_tail(x) - mass) / (exp(x * x * -0.5) / math.sqrt(2 * math.pi))
        x += step / (1 - x * step * 0.5)
    return x
