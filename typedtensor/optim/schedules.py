"""Learning rates as functions of the step, which counts the updates made so far.

They compute with tensors, so one compiled training step serves a whole run.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.core.trees import describe
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.ops.tree_checks import is_number
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Float32, Float64, Floating, Int64

Schedule: TypeAlias = Callable[[Tensor[Rank0, Int64]], float | Tensor[Rank0, Floating]]


class _Formula(ABC):
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not is_number(value):
                raise TypeError(
                    f"{type(self).__name__}: {name} is {describe(value)}, but must be a number"
                )

    def __call__(self, step: Tensor[Rank0, Int64] | int) -> Tensor[Rank0, Float32]:
        return _evaluate(self, ops.asarray(step))

    @abstractmethod
    def _rate(self, step: Tensor) -> Tensor: ...


@op()
def _evaluate(formula: _Formula, step: Tensor) -> Tensor:
    return raw.cast(formula._rate(raw.cast(step, Float64)), Float32)


@dataclass(frozen=True)
class _WarmupAndDecay(_Formula):
    peak: float
    steps: int
    warmup: int = 0
    end: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.warmup <= self.steps:
            raise ValueError(
                f"{type(self).__name__}: warmup is {self.warmup}, "
                f"but must be from 0 to steps, which is {self.steps}"
            )

    def _rate(self, step: Tensor) -> Tensor:
        progress: Tensor = ops.minimum((step - self.warmup) / max(self.steps - self.warmup, 1), 1)
        decayed: Tensor = self.end + (self.peak - self.end) * self._remaining(progress)
        return ops.where(step < self.warmup, step * (self.peak / max(self.warmup, 1)), decayed)

    @abstractmethod
    def _remaining(self, progress: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class LinearDecay(_WarmupAndDecay):
    """Rises from 0 to `peak` at step `warmup`, falls in a line to `end` at `steps`, and stays."""

    def _remaining(self, progress: Tensor) -> Tensor:
        return 1 - progress


@dataclass(frozen=True)
class CosineDecay(_WarmupAndDecay):
    """Rises from 0 to `peak` at step `warmup`, falls as a cosine to `end` at `steps`, and stays."""

    def _remaining(self, progress: Tensor) -> Tensor:
        return (1 + ops.cos(progress * math.pi)) / 2


@dataclass(frozen=True)
class ExponentialDecay(_Formula):
    """`start * factor ** (step / every)`. With `staircase`, the exponent is rounded down."""

    start: float
    factor: float
    every: int = 1
    staircase: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every < 1:
            raise ValueError(f"ExponentialDecay: every is {self.every}, but must be at least 1")

    def _rate(self, step: Tensor) -> Tensor:
        exponent: Tensor = step // self.every if self.staircase else step / self.every
        return self.start * self.factor**exponent
