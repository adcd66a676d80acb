"""Primitives that rearrange elements and compute nothing, and the strided views they act on."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from typedtensor.ir.graph import Axes, Primitive, Sizes, Spec


class View(NamedTuple):
    """Element `index` of a tensor lies at `offset + sum(index * strides)`, counted in elements.

    An axis of size 1 has stride 0, so views of the same elements are equal.
    """

    shape: Sizes
    strides: Sizes
    offset: int = 0

    @staticmethod
    def of(shape: Sizes, strides: Iterable[int], offset: int = 0) -> View:
        pairs = zip(shape, strides, strict=True)
        return View(shape, tuple([0 if size == 1 else stride for size, stride in pairs]), offset)

    @staticmethod
    @lru_cache(maxsize=4096)
    def dense(shape: Sizes) -> View:
        """Row-major order without gaps."""
        return View.of(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))])

    def moved(self, movements: Iterable[Movement]) -> View | None:
        """The view after each of `movements`, or None if one of them has no strides for it."""
        view: View | None = self
        for movement in movements:
            view = view and movement.move(view)
        return view

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def memory_order(self) -> Axes:
        """The axes from the longest stride to the shortest, with those of stride 0 last."""
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis])))

    @property
    def distinct(self) -> int:
        """Its size without the axes that it is broadcast along."""
        return math.prod(compress(self.shape, self.strides))

    @property
    def repeats(self) -> bool:
        """Whether it is broadcast along some axis."""
        return self.distinct < self.size


class Movement(Primitive):
    """The family of these primitives. Each is defined by what it does to a view."""

    @abstractmethod
    def move(self, view: View) -> View | None:
        """The view of the result, or None if no strides describe it. A dense view always moves."""

    def move_dense(self, shape: Sizes) -> View:
        moved = self.move(View.dense(shape))
        assert moved is not None
        return moved

    def shape_after(self, shape: Sizes) -> Sizes:
        return self.move_dense(shape).shape

    def infer(self, *operands: Spec) -> Spec:
        (x,) = operands
        return Spec(self.shape_after(x.shape), x.dtype)


@dataclass(frozen=True)
class Reshape(Movement):
    """The same elements in the same row-major order."""

    shape: Sizes

    def move(self, view: View) -> View | None:
        assert math.prod(self.shape) == math.prod(view.shape), (self, view)
        if 0 in self.shape:
            return View.dense(self.shape)
        runs = _evenly_spaced_runs(view)
        strides = []
        remaining = stride = 1
        for size in reversed(self.shape):
            if remaining == 1 and size != 1:
                remaining, stride = runs.pop()
            if remaining % size:
                return None
            strides.append(stride)
            remaining //= size
            stride *= size
        return View.of(self.shape, reversed(strides), view.offset)


def _evenly_spaced_runs(view: View) -> list[tuple[int, int]]:
    """The (size, stride) of each axis, after joining the neighbours that one stride can cross."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        if size == 1:
            continue
        if runs and runs[-1][1] == size * stride:
            size *= runs.pop()[0]
        runs.append((size, stride))
    return runs


@dataclass(frozen=True)
class Transpose(Movement):
    """Axis `i` of the result is axis `order[i]` of the operand."""

    order: Axes

    @property
    def inverse(self) -> Transpose:
        return Transpose(tuple(sorted(range(len(self.order)), key=self.order.__getitem__)))

    def move(self, view: View) -> View:
        shape = tuple([view.shape[axis] for axis in self.order])
        return View(shape, tuple([view.strides[axis] for axis in self.order]), view.offset)


@dataclass(frozen=True)
class Broadcast(Movement):
    """Stretches axes of size 1. The rank stays."""

    shape: Sizes

    def move(self, view: View) -> View:
        return View.of(self.shape, view.strides, view.offset)


@dataclass(frozen=True)
class Slice(Movement):
    """Along each axis, the elements at `start + step * i`. A step may be negative."""

    shape: Sizes
    starts: Sizes
    steps: Sizes

    @staticmethod
    def along(shape: Sizes, axis: int, start: int, size: int) -> Slice:
        """Of a tensor of `shape`, `size` neighbours along `axis`, and all of the other axes."""
        sizes, starts = list(shape), [0] * len(shape)
        sizes[axis], starts[axis] = size, start
        return Slice(tuple(sizes), tuple(starts), (1,) * len(shape))

    @staticmethod
    def flipping(shape: Sizes, axis: int) -> Slice:
        starts, steps = [0] * len(shape), [1] * len(shape)
        starts[axis], steps[axis] = shape[axis] - 1, -1
        return Slice(shape, tuple(starts), tuple(steps))

    def move(self, view: View) -> View:
        first = sum(at * stride for at, stride in zip(self.starts, view.strides, strict=True))
        strides = [step * stride for step, stride in zip(self.steps, view.strides, strict=True)]
        return View.of(self.shape, strides, view.offset + first)


@dataclass(frozen=True)
class Window(Movement):
    """Slides a window along `axis`, which then counts its positions. A new last axis crosses it."""

    axis: int
    size: int
    stride: int
    dilation: int

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def move(self, view: View) -> View:
        shape, strides = list(view.shape), list(view.strides)
        strides.append(strides[self.axis] * self.dilation)
        shape[self.axis] = (shape[self.axis] - self.span) // self.stride + 1
        strides[self.axis] *= self.stride
        return View.of((*shape, self.size), strides, view.offset)


def spreading(labels: Axes, order: Axes, shape: Sizes) -> tuple[Movement, ...]:
    """The movements that take axes with `labels` to those in `order`, which have `shape`."""
    present = [size if label in labels else 1 for label, size in zip(order, shape, strict=True)]
    return (
        Transpose(tuple([labels.index(label) for label in order if label in labels])),
        Reshape(tuple(present)),
        Broadcast(shape),
    )
