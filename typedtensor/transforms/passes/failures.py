"""Checks on values. While they pass, the program never leaves native code."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typedtensor.core.tracing import user_line
from typedtensor.ir.control import HostCall, Switch
from typedtensor.ir.elementwise import OR, STOP_GRADIENT
from typedtensor.ir.graph import Origin
from typedtensor.ir.terms import Term, apply, apply_all, current_origin, drafted
from typedtensor.shapes.dtypes import Int64
from typedtensor.shapes.errors import TypedTensorError


class CheckError(TypedTensorError, AssertionError):
    """A check on the values of a tensor failed."""

    __module__ = "typedtensor.check"


class NotFiniteError(CheckError, FloatingPointError):
    """A tensor holds a NaN or an infinity."""

    __module__ = "typedtensor.check"


def fail_where(is_bad: Term, values: Term, error: type[CheckError], text: tuple[str, ...]) -> None:
    """Has the program raise if any element is bad. The first such value joins `text`'s parts."""
    report = HostCall(_Report(error, text, current_origin()), ())
    operands = [is_bad, apply(STOP_GRADIENT, values)]
    branches = drafted(lambda *_: [], operands), drafted(partial(apply_all, report), operands)
    apply_all(Switch(branches), anywhere(is_bad).astype(Int64), *operands)


def anywhere(condition: Term) -> Term:
    return condition.reduce(OR, tuple(range(len(condition.shape)))).reshape(())


def is_not_finite(x: Term) -> Term:
    return ~(x - x).equals(0)


@dataclass(frozen=True)
class _Report:
    error: type[CheckError]
    text: tuple[str, ...]
    origin: Origin | None

    def __call__(self, is_bad: NDArray[np.bool_], values: NDArray[Any]) -> list[NDArray[Any]]:
        index = tuple(map(int, np.unravel_index(is_bad.argmax(), is_bad.shape)))
        message = str(values[index]).join(self.text)
        if index:
            count = int(np.count_nonzero(is_bad))
            message += f" at index {index[0] if len(index) == 1 else index}"
            message += f", the first of {count}" * (count > 1)
        if (origin := self.origin or user_line()) is not None:
            scope = f", in {origin.scope}" if origin.scope else ""
            message += f" ({origin.file}:{origin.line}{scope})"
        raise self.error(message)
