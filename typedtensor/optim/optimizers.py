"""Gradient descent and Adam. Each takes parameters, gradients and a state, and gives both anew."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.core.trees import describe
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.ops.tree_checks import is_number
from typedtensor.optim.leafwise import FloatingLeaves, Rows, Setting, setting, widened
from typedtensor.optim.schedules import Schedule
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Float64, Int64

Params = TypeVar("Params")
_Tree = TypeVar("_Tree")


@dataclass(frozen=True)
class SGDState(Generic[Params]):
    """The number of updates so far, and the momentum of each parameter."""

    step: Tensor[Rank0, Int64]
    velocity: Params

    @staticmethod
    def init(params: _Tree) -> SGDState[_Tree]:
        return SGDState(ops.zeros((), dtype=Int64), _zeros("SGDState.init", params))


@dataclass(frozen=True)
class AdamState(Generic[Params]):
    """The number of updates so far, and the running mean and root mean square of each gradient.

    The root has the range of the gradient itself, where the square would underflow a half float.
    """

    step: Tensor[Rank0, Int64]
    mean: Params
    rms: Params

    @staticmethod
    def init(params: _Tree) -> AdamState[_Tree]:
        zeros = _zeros("AdamState.init", params)
        return AdamState(ops.zeros((), dtype=Int64), zeros, zeros)


def sgd(
    params: Params,
    grads: Params,
    state: SGDState[Params],
    learning_rate: Setting | Schedule,
    *,
    momentum: float = 0.0,
    nesterov: bool = False,
    weight_decay: float = 0.0,
) -> tuple[Params, SGDState[Params]]:
    """One step against `velocity = momentum * velocity + grads + weight_decay * params`."""
    _check_options("sgd", 1, momentum=momentum)
    _check_options("sgd", math.inf, weight_decay=weight_decay)
    _check_state("sgd", state, SGDState)
    trees = {"params": params, "grads": grads, "state.velocity": state.velocity}
    rule = _Momentum(momentum, nesterov, weight_decay)
    step, (params, velocity) = _update("sgd", rule, trees, state.step, learning_rate)
    return params, SGDState(step, velocity)


def adam(
    params: Params,
    grads: Params,
    state: AdamState[Params],
    learning_rate: Setting | Schedule = 1e-3,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
) -> tuple[Params, AdamState[Params]]:
    """One step of Adam (Kingma and Ba, 2015)."""
    return _adam("adam", _Adam(beta1, beta2, eps), params, grads, state, learning_rate)


def adamw(
    params: Params,
    grads: Params,
    state: AdamState[Params],
    learning_rate: Setting | Schedule = 1e-3,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.01,
    decay_vectors: bool = True,
) -> tuple[Params, AdamState[Params]]:
    """One step of Adam that also takes `learning_rate * weight_decay` of each parameter away.

    Without `decay_vectors`, only leaves of two or more axes decay, which spares biases and scales.
    """
    rule = _Adam(beta1, beta2, eps, weight_decay, decay_vectors)
    return _adam("adamw", rule, params, grads, state, learning_rate)


@dataclass(frozen=True)
class _Momentum:
    momentum: float
    nesterov: bool
    weight_decay: float

    def __call__(
        self, count: Tensor, rate: Tensor, param: Tensor, grad: Tensor, velocity: Tensor
    ) -> tuple[Tensor, ...]:
        direction = grad + param * self.weight_decay if self.weight_decay else grad
        if self.momentum:
            velocity = velocity * self.momentum + direction
            direction = velocity * self.momentum + direction if self.nesterov else velocity
        return param - raw.cast(rate, param.dtype) * direction, velocity


@dataclass(frozen=True)
class _Adam:
    beta1: float
    beta2: float
    eps: float
    weight_decay: float = 0.0
    decay_vectors: bool = True

    def __call__(
        self, count: Tensor, rate: Tensor, param: Tensor, grad: Tensor, mean: Tensor, rms: Tensor
    ) -> tuple[Tensor, ...]:
        mean = mean * self.beta1 + grad * (1 - self.beta1)
        square = rms * rms * self.beta2 + grad * grad * (1 - self.beta2)
        rms = ops.where(square == 0, 0, ops.sqrt(square))  # so that a derivative at 0 is no NaN
        # Both averages start at zero, and these factors make up for that.
        stride = raw.cast(rate / (1 - self.beta1**count), param.dtype)
        gain = raw.cast(1 / ops.sqrt(1 - self.beta2**count), param.dtype)
        if self.weight_decay and (self.decay_vectors or param.ndim > 1):
            param = param * raw.cast(1 - rate * self.weight_decay, param.dtype)
        return param - stride * mean / (rms * gain + self.eps), mean, rms


def _adam(
    caller: str,
    rule: _Adam,
    params: Params,
    grads: Params,
    state: AdamState[Params],
    learning_rate: Setting | Schedule,
) -> tuple[Params, AdamState[Params]]:
    _check_options(caller, 1, beta1=rule.beta1, beta2=rule.beta2)
    _check_options(caller, math.inf, eps=rule.eps, weight_decay=rule.weight_decay)
    _check_state(caller, state, AdamState)
    trees = {"params": params, "grads": grads, "state.mean": state.mean, "state.rms": state.rms}
    step, (params, mean, rms) = _update(caller, rule, trees, state.step, learning_rate)
    return params, AdamState(step, mean, rms)


def _update(
    caller: str,
    rule: _Momentum | _Adam,
    trees: dict[str, Any],
    step: Tensor,
    learning_rate: Setting | Schedule,
) -> tuple[Tensor, list[Any]]:
    """The next step, and each of `trees` but the gradients after `rule` has renewed it."""
    rate = learning_rate(step) if callable(learning_rate) else learning_rate
    leaves = FloatingLeaves(caller, **trees)
    step, *renewed = _renew(rule, leaves.rows, step, setting(f"{caller}: learning_rate", rate))
    count = len(trees) - 1
    return step, [leaves.tree(renewed[first::count]) for first in range(count)]


@op()
def _renew(
    rule: Callable[..., tuple[Tensor, ...]], rows: Rows, step: Tensor[Rank0, Int64], rate: Tensor
) -> tuple[Tensor, ...]:
    step += 1
    shared = raw.cast(step, Float64), raw.cast(rate, Float64)
    renewed = [raw.cast(x, row[0].dtype) for row in rows for x in rule(*shared, *map(widened, row))]
    return step, *renewed


def _zeros(caller: str, params: _Tree) -> _Tree:
    leaves = FloatingLeaves(caller, params=params)
    zeros: _Tree = leaves.tree([ops.zeros_like(leaf) for (leaf,) in leaves.rows])
    return zeros


def _check_options(caller: str, limit: float, **options: float) -> None:
    for name, value in options.items():
        if not is_number(value):
            raise TypeError(f"{caller}: {name} is {describe(value)}, but must be a number")
        if not 0 <= value < limit:
            raise ValueError(
                f"{caller}: {name} is {value}, but must be at least 0 and below {limit}"
            )


def _check_state(caller: str, state: object, cls: type) -> None:
    if not isinstance(state, cls):
        raise TypeError(f"{caller}: state must come from {cls.__name__}.init(params)")
