"""Samplers that draw candidates until one is accepted. They work in `Float64`."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind, bind_all, trace
from typedtensor.ir import elementwise as ew
from typedtensor.ir.control import HostCall
from typedtensor.ir.graph import Graph, Sizes, Spec
from typedtensor.ops import raw
from typedtensor.ops.arithmetic import floor
from typedtensor.ops.comparison import isfinite, where
from typedtensor.ops.decorator import op
from typedtensor.ops.elementary import exp, log, log1p, sqrt
from typedtensor.ops.generics import FloatingOrFloat32, Ints
from typedtensor.random.keying import Key, split
from typedtensor.random.source import (
    Stream,
    folded,
    open_fractions,
    parameters,
    provided,
    sample_shape,
    standard_normal,
    words,
)
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Float32, Float64, Floating, Int64
from typedtensor.transforms.control import while_loop
from typedtensor.transforms.primitives import CustomDerivative

_State = tuple[Tensor, ...]

_SMALL_RATE = 10
_MOST_EVENTS_AT_A_SMALL_RATE = 48
"""More have a probability that no `Float64` fraction resolves."""

_EVENTS_PER_PASS = 8

_LARGEST_RATE = 1e15
"""Up to here, a `Float64` holds each count exactly."""


@op(rules.gamma)
def gamma(
    key: Key,
    a: Tensor[Any, FloatingOrFloat32] | float,
    shape: Ints | None = None,
    dtype: type[FloatingOrFloat32] = Float32,  # type: ignore[assignment]
) -> Tensor[Any, FloatingOrFloat32]:
    """Values from the gamma distribution with concentration `a` and scale 1.

    Its derivative in `a` is that of the quantile which was drawn, so gradients are unbiased.

    >>> round(tt.random.gamma(tt.random.key(0), 3.0, (100_000,)).mean().item(), 1)
    3.0
    """
    (given,) = parameters(a, dtype=Float64)
    key = provided(key, (given > 0) & isfinite(given), "gamma: a must be positive and finite")
    spec = Spec(sample_shape(shape, given), Float64)

    def graph(function: Callable[..., list[Tensor]], *tangents: Spec) -> Graph:
        return trace(function, [Spec((), key.dtype), spec, *tangents], locates=False).graph

    def with_tangent(key: Tensor, a: Tensor, _: Tensor, tangent: Tensor) -> list[Tensor]:
        (x,) = bind_all(sampler, key, a)
        (slope,) = bind_all(HostCall(_gamma_slope, (spec,), is_pure=True, is_vectorized=True), a, x)
        return [x, slope * tangent]

    sampler = CustomDerivative(
        graph(lambda key, a: [_gamma(key, a)]),
        name="gamma",
        arguments=2,
        derivative=lambda: graph(with_tangent, Spec((), key.dtype), spec),
    )
    return raw.cast(bind_all(sampler, key, raw.broadcast_to(given, spec.shape))[0], dtype)


@op(rules.poisson)
def poisson(
    key: Key, lam: Tensor[Any, Floating] | float, shape: Ints | None = None
) -> Tensor[Any, Int64]:
    """Counts from the Poisson distribution with mean `lam`, which is at most 1e15.

    >>> round(tt.random.poisson(tt.random.key(0), 4.0, (100_000,)).astype(tt.Float32).mean().item())
    4
    """
    (rate,) = parameters(lam, dtype=Float64)
    rate, sizes = bind(ew.STOP_GRADIENT, rate), sample_shape(shape, rate)
    is_valid = (rate >= 0) & (rate <= _LARGEST_RATE)
    few, many = split(provided(key, is_valid, "poisson: lam must lie from 0 to 1e15"))
    is_large = is_valid & (rate >= _SMALL_RATE)
    large = _poisson_by_rejection(many, rate, sizes, wanted=is_large)
    small = _poisson_by_inversion(few, where(is_large, 0, rate), sizes)
    return raw.cast(raw.apply(ew.SELECT, is_large, large, small), Int64)


def _first_accepted(
    key: Tensor, propose: Callable[[Tensor], tuple[Tensor, Tensor]], wanted: Tensor
) -> Tensor:
    """`propose` takes a key to candidates and their verdicts. What is not `wanted` is any value."""

    def attempt(state: _State) -> _State:
        number, values, pending = state
        candidates, is_accepted = propose(folded(key, number))
        return number + 1, where(pending, candidates, values), pending & ~is_accepted

    start: _State = raw.full((), 0, Int64), raw.full(wanted.shape, 0, Float64), wanted
    return while_loop(lambda state: state[2].any(), attempt, start)[1]


def _gamma(key: Tensor, a: Tensor) -> Tensor:
    """By the method of Marsaglia and Tsang (2000), which lifts an `a` below 1 by 1."""
    d = where(a < 1, a + 1, a) - 1 / 3

    def propose(key: Tensor) -> tuple[Tensor, Tensor]:
        for_normal, for_level = split(key)
        x = standard_normal(for_normal, a.shape, Float64)
        step = x / (3 * sqrt(d))
        # The cube of `1 + step`, less 1, with no digits lost when `a` is huge.
        growth = step * (3 + step * (3 + step))
        level = log(open_fractions(words(for_level, a.shape)))
        return d + d * growth, level < x * x / 2 + d * (3 * log1p(step) - growth)

    lifted = _first_accepted(key, propose, wanted=(a > 0) & isfinite(a))
    return where(a < 1, lifted * exp(log(open_fractions(words(key, a.shape))) / a), lifted)


def _gamma_slope(a: NDArray[np.float64], x: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """The change in `x` with `a` that leaves the mass below `x` the same."""
    special = importlib.import_module("scipy.special")  # Slow to import, and seldom needed.

    def mass(near: NDArray[np.float64]) -> Any:
        # The smaller tail has the more digits.
        return np.where(x < a, special.gammainc(near, x), -special.gammaincc(near, x))

    step = 1e-5 * np.minimum(a, np.sqrt(a))
    with np.errstate(all="ignore"):
        change = (mass(a + step) - mass(a - step)) / ((a + step) - (a - step))
        slope = -change * x / np.exp(a * np.log(x) - x - special.gammaln(a))
    return [np.where(x > 0, slope, 0)]


def _poisson_by_inversion(key: Tensor, rate: Tensor, shape: Sizes) -> Tensor:
    """Takes the probabilities of 0, 1, 2... events from a uniform value, until nothing is left."""

    def goes_on(state: _State) -> Tensor:
        events, _, left, _ = state
        return (events < _MOST_EVENTS_AT_A_SMALL_RATE) & (left > 0).any()

    def advance(state: _State) -> _State:
        events, probability, left, count = state
        for _ in range(_EVENTS_PER_PASS):
            events += 1
            count += raw.cast(left > 0, Float64)
            probability *= rate * (1 / events)
            left -= probability
        return events, probability, left, count

    of_none, zero = exp(-rate), raw.full((), 0, Float64)
    left = open_fractions(words(key, shape)) - raw.broadcast_to(of_none, shape)
    start: _State = zero, of_none, left, raw.full_like(left, 0)
    return while_loop(goes_on, advance, start)[-1]


def _poisson_by_rejection(key: Tensor, rate: Tensor, shape: Sizes, wanted: Tensor) -> Tensor:
    """By Hormann's transformed rejection (1993), whose constants these are."""
    b = 0.931 + 2.53 * sqrt(rate)
    a = 0.02483 * b - 0.059
    scale = 1.1239 + 1.1328 / (b - 3.4)
    a, b, scale, rate = (raw.broadcast_to(x, shape) for x in (a, b, scale, rate))

    def propose(key: Tensor) -> tuple[Tensor, Tensor]:
        u = open_fractions(words(key, shape)) - 0.5
        level = open_fractions(words(key, shape, Stream.SECOND_DRAW))
        margin = 0.5 - abs(u)
        count = floor((2 * a / margin + b) * u + rate + 0.43)
        height = log(level * scale / (a / (margin * margin) + b))
        return count, (count >= 0) & (height <= _log_poisson(count, rate))

    return _first_accepted(key, propose, raw.broadcast_to(wanted, shape))


def _log_poisson(count: Tensor, rate: Tensor) -> Tensor:
    """The log of the probability, with Stirling's series arranged so that no large terms cancel."""
    n = count + 1
    series = (1 / 12 - (1 / 360 - 1 / 1260 / (n * n)) / (n * n)) / n
    return count * log1p((rate - n) / n) + (n - rate) - log(2 * math.pi * n) / 2 - series
