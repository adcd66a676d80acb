"""Sums of products: `matmul`, `einsum` and their kin."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.graph import Axes
from typedtensor.ir.movement import Slice
from typedtensor.ir.structural import Contract
from typedtensor.ops import raw
from typedtensor.ops.arguments import operand, plain
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import Ints, NumericT
from typedtensor.shapes import rules
from typedtensor.shapes.rules.contracting import ELLIPSIS, parse_subscripts, summed_axes


class _Factor(NamedTuple):
    """A tensor with a label for each axis."""

    tensor: Tensor
    labels: Axes


@op(rules.matmul)
def matmul(x: Tensor[Any, NumericT], y: Tensor[Any, NumericT]) -> Tensor[Any, NumericT]:
    """`x @ y`: the matrix product over the last two axes. Those before them broadcast.

    A vector counts as a row on the left and as a column on the right, and leaves no axis.

    >>> tt.matmul(tt.asarray([[1, 2], [3, 4]]), tt.asarray([1, 10])).tolist()
    [21, 43]
    """
    rows, columns, depth = (0,) * (x.ndim > 1), (1,) * (y.ndim > 1), 2
    left = _Factor(x, (*_batch_labels(x.ndim - 2), *rows, depth))
    right = _Factor(y, (*_batch_labels(y.ndim - 2), depth, *columns))
    return _contracted([left, right], (*_batch_labels(max(x.ndim, y.ndim) - 2), *rows, *columns))


@op(rules.outer)
def outer(x: Tensor[Any, NumericT], y: Tensor[Any, NumericT]) -> Tensor[Any, NumericT]:
    """The matrix of each element of `x` times each element of `y`.

    >>> tt.outer(tt.asarray([1, 2]), tt.asarray([1, 10])).tolist()
    [[1, 10], [2, 20]]
    """
    return raw.apply(ew.MULTIPLY, raw.reshape(x, (x.size, 1)), raw.reshape(y, (1, y.size)))


@op(rules.tensordot)
def tensordot(
    x: Tensor[Any, NumericT], y: Tensor[Any, NumericT], axes: int | Sequence[Ints] = 2
) -> Tensor[Any, NumericT]:
    """Sums products over paired axes. The other axes of `x`, and then of `y`, stay.

    `axes` is `(axes of x, axes of y)`, or a count of the last of `x` and the first of `y`.

    >>> tt.tensordot(tt.ones((2, 3, 4)), tt.ones((3, 5)), axes=(1, 0)).shape
    (2, 4, 5)
    """
    x_axes, y_axes = summed_axes(operand(x), operand(y, "y"), plain(axes))
    partner = dict(zip(y_axes, x_axes, strict=True))
    left = tuple(range(x.ndim))
    right = tuple([partner.get(axis, x.ndim + axis) for axis in range(y.ndim)])
    kept = tuple([label for label in left + right if label not in x_axes])
    return _contracted([_Factor(x, left), _Factor(y, right)], kept)


@op(rules.einsum)
@rounds_once
def einsum(subscripts: str, /, *operands: Tensor[Any, NumericT]) -> Tensor[Any, NumericT]:
    """Multiplies the operands, whose axes have letters, and sums over those not in the output.

    Several operands are multiplied two at a time, the cheapest pair first.

    >>> tt.einsum("bik,bkj->bij", tt.ones((5, 2, 3)), tt.ones((5, 3, 4))).shape
    (5, 2, 4)
    """
    inputs, output = parse_subscripts(subscripts, len(operands))
    batch_ranks = [x.ndim - len(term) + 1 for x, term in zip(operands, inputs, strict=True)]

    def labels(term: str, batch_rank: int) -> Axes:
        runs = [_batch_labels(batch_rank) if mark == ELLIPSIS else (ord(mark),) for mark in term]
        return tuple([label for run in runs for label in run])

    factors = list(map(_Factor, operands, map(labels, inputs, batch_ranks)))
    batch_rank = -min([0, *[label for factor in factors for label in factor.labels]])
    return _contracted(factors, labels(output, batch_rank))


def _batch_labels(rank: int) -> Axes:
    """Labels that count from the end, so that those of different ranks line up."""
    return tuple(range(-rank, 0))


def _contracted(factors: list[_Factor], output: Axes) -> Tensor:
    sizes: dict[int, int] = {}
    for x, labels in factors:
        sizes.update({label: n for label, n in zip(labels, x.shape, strict=True) if n != 1})
    factors = [_without_repeats(_without_stretched_axes(each, sizes)) for each in factors]

    def needed_beside(*numbers: int) -> set[int]:
        others = [each for number, each in enumerate(factors) if number not in numbers]
        return set(output).union(*[each.labels for each in others])

    def cost(pair: tuple[int, int]) -> int:
        labels = {label for number in pair for label in factors[number].labels}
        return math.prod([sizes.get(label, 1) for label in labels])

    factors = [_summed(each, needed_beside(number)) for number, each in enumerate(factors)]
    while len(factors) > 1:
        first, second = min(combinations(range(len(factors)), 2), key=cost)
        needed = needed_beside(first, second)
        right, left = factors.pop(second), factors.pop(first)
        kept = [label for label in dict.fromkeys(left.labels + right.labels) if label in needed]
        result = tuple(kept) if factors else output
        contract = Contract(left.labels, right.labels, result)
        factors.append(_Factor(bind(contract, left.tensor, right.tensor), result))
    x, labels = factors[0]
    return raw.transpose(x, [labels.index(label) for label in output])


def _without_axes(factor: _Factor, axes: list[int]) -> _Factor:
    labels = tuple([label for axis, label in enumerate(factor.labels) if axis not in axes])
    return _Factor(raw.squeeze(factor.tensor, axes), labels)


def _without_stretched_axes(factor: _Factor, sizes: dict[int, int]) -> _Factor:
    """An axis that would be broadcast is one that the factor does not depend on."""
    x, labels = factor
    stretched = [axis for axis, label in enumerate(labels) if x.shape[axis] != sizes.get(label, 1)]
    return _without_axes(factor, stretched)


def _without_repeats(factor: _Factor) -> _Factor:
    """Takes the diagonal of any two axes that share a label."""
    x, labels = factor
    for second, label in enumerate(labels):
        first = labels.index(label)
        if first < second:
            others = [axis for axis in range(x.ndim) if axis not in (first, second)]
            leading, size = tuple([x.shape[axis] for axis in others]), x.shape[first]
            squares = raw.reshape(raw.transpose(x, [*others, first, second]), (*leading, size**2))
            every = Slice((*leading, size), (0,) * squares.ndim, (1,) * len(others) + (size + 1,))
            kept = (*[labels[axis] for axis in others], label)
            return _without_repeats(_Factor(bind(every, squares), kept))
    return factor


def _summed(factor: _Factor, needed: set[int]) -> _Factor:
    axes = [axis for axis, label in enumerate(factor.labels) if label not in needed]
    return _without_axes(factor._replace(tensor=raw.reduce(ew.ADD, factor.tensor, axes)), axes)
