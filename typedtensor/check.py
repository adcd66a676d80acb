"""Checks on values, and printing, that work inside compiled functions too.

None of them is ever removed, and they happen in the order in which they are written.
"""

import builtins
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

from typedtensor.core.host import copied_tensor
from typedtensor.core.program import interceptor, program_for
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import (
    bind_all,
    call,
    is_looking_ahead,
    layouts_of,
    open_trace,
    user_line,
)
from typedtensor.core.trees import Structure, describe, flatten
from typedtensor.ir.control import HostCall
from typedtensor.ir.graph import Graph, Origin, Spec
from typedtensor.ir.terms import Draft, cached, is_inexact
from typedtensor.ops.tree_checks import expect_tree
from typedtensor.shapes.dtypes import Bool
from typedtensor.shapes.errors import DTypeError
from typedtensor.transforms.arguments import as_tensor, spec_of
from typedtensor.transforms.passes.failures import (
    CheckError,
    NotFiniteError,
    fail_where,
    is_not_finite,
)
from typedtensor.transforms.passes.numerics import with_numeric_checks

__all__ = ["CheckError", "NotFiniteError", "finite", "numerics", "print", "that"]

T = TypeVar("T")


def that(condition: Tensor[Any, Bool] | bool, message: str = "") -> None:
    """Raises `CheckError` unless every element is true, and names the first that is not.

    >>> import typedtensor as tt
    >>> tt.check.that(tt.asarray([3, -1]) > 0, "sizes must be positive")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    typedtensor.check.CheckError: check.that: sizes must be positive: false at index 1 ...
    """
    holds = as_tensor(condition)
    if not isinstance(holds, Tensor):
        raise TypeError(f"check.that: condition must be a tensor, but is {describe(condition)}")
    if holds.dtype is not Bool:
        raise DTypeError(f"check.that: condition must be Bool, but is {holds.dtype}")
    text = f"check.that: {message}: false" if message else "check.that: the condition is false"
    call(_checking(spec_of(holds), (text,), _origin()), [holds])


def finite(x: T, message: str = "") -> T:
    """`x`, a tensor or a tree. Raises `NotFiniteError` if it holds a NaN or an infinity.

    >>> import typedtensor as tt
    >>> tt.check.finite({"bias": tt.zeros((2,)).log()})  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    typedtensor.check.NotFiniteError: check.finite: x['bias'] is -inf at index 0, the first of 2 ...
    """
    leaves, structure = flatten(as_tensor(x))
    expect_tree("check.finite", structure, "x")
    prefix = f"check.finite: {message}: " if message else "check.finite: "
    for path, leaf in zip(structure.paths("x"), leaves, strict=True):
        if is_inexact(spec_of(leaf)):
            call(_checking(spec_of(leaf), (f"{prefix}{path} is ", ""), _origin()), [leaf])
    return x


def _origin() -> Origin | None:
    """An eager check finds its line when it fails, so that all lines can share its program."""
    return None if open_trace.get() is None else user_line()


@cached
def _checking(spec: Spec, text: tuple[str, ...], origin: Origin | None) -> Graph:
    with Draft() as draft:
        draft.builder.origin = origin
        x = draft.input(spec)
        if spec.dtype is Bool:
            fail_where(~x, x, CheckError, text)
        else:
            fail_where(is_not_finite(x), x, NotFiniteError, text)
        return draft.finish([])


@contextmanager
def numerics() -> Iterator[None]:
    """In this block, the first op that makes a NaN or an infinity raises `NotFiniteError`.

    The error names the op and its line, in compiled functions and derivatives too. Programs
    are compiled anew with the checks, and are slower.

    >>> import typedtensor as tt
    >>> with tt.check.numerics():
    ...     tt.asarray([1.0, -1.0]).sqrt()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    typedtensor.check.NotFiniteError: check.numerics: sqrt made nan at index 1 ...
    """
    token = interceptor.set(_run_with_checks)
    try:
        yield
    finally:
        interceptor.reset(token)


def _run_with_checks(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    token = interceptor.set(None)
    try:
        return program_for(with_numeric_checks(graph), layouts_of(inputs))(inputs)
    finally:
        interceptor.reset(token)


def print(*values: object, sep: str = " ") -> None:
    """Like Python's `print`, but each time the program runs, and with the tensors' values.

    >>> import typedtensor as tt
    >>> tt.jit(lambda x: tt.check.print("twice:", 2 * x))(tt.arange(3))
    twice: Tensor([0, 2, 4], shape=(3,), dtype=Int64)
    """
    if open_trace.get() is None:
        builtins.print(*values, sep=sep)
    else:
        leaves, structure = flatten(values)
        bind_all(HostCall(_Printer(structure, tuple(map(spec_of, leaves)), sep), ()), *leaves)


@dataclass(frozen=True)
class _Printer:
    values: Structure
    specs: tuple[Spec, ...]
    separator: str

    def __call__(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        if not is_looking_ahead.get():
            tensors = map(copied_tensor, arrays, self.specs)
            builtins.print(*self.values.unflatten(tensors), sep=self.separator)
        return []
