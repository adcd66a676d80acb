"""The PyTorch workloads under `torch.compile`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.contenders import with_torch
from benchmarks.contenders.with_torch import arrays as arrays

_LOOPS = ("rnn", "lorenz")
"""It would unroll these, which takes many minutes."""


def bind(program: str, inputs: tuple[Any, ...]) -> Callable[[], object] | None:
    if program in _LOOPS:
        return None
    torch.compiler.reset()
    return with_torch.bind(program, inputs, partial(torch.compile, dynamic=False))
