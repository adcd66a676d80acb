"""Cotangents, with the masks that keep the unused branch of a `where` out of a gradient.

That branch's cotangent is zero, but zero times an infinite slope is NaN. So a cotangent remembers
the condition, and is set to zero again before it mixes with anything else.
"""

from collections.abc import Container
from functools import reduce
from typing import NamedTuple

from typedtensor.ir.elementwise import ADD, NEGATIVE, SELECT, SUBTRACT, Elementwise, ScalarOp
from typedtensor.ir.graph import Graph, Node, Primitive, Spec
from typedtensor.ir.movement import Broadcast, Reshape, Slice, Transpose
from typedtensor.ir.structural import Concat, Reduce, ReplaceSlice, Scatter
from typedtensor.ir.terms import Term, apply, concat, is_inexact, select, zeros

CARRY_MASKS = (Elementwise, Broadcast, Reshape, Transpose, Slice, Concat, Reduce)
"""The primitives through which a mask is carried back."""


def masked_nodes(graph: Graph, among: Container[Node]) -> set[Node]:
    """The nodes between the selects `among` these and the slopes that their masks guard against.

    No mask crosses the edge of a loop or a branch, so they must stay on their select's side.
    """
    reached: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in reached or (node.primitive is SELECT and node in among):
            carriers = [each for each in node.operands if isinstance(each.primitive, CARRY_MASKS)]
            reached.update(filter(is_inexact, carriers))
    masked: set[Node] = set()
    for node in filter(reached.__contains__, graph.nodes):
        if not _has_bounded_slope(node.primitive) or not masked.isdisjoint(node.operands):
            masked.add(node)
    return masked


def _has_bounded_slope(primitive: Primitive) -> bool:
    if isinstance(primitive, Reduce):
        return primitive.combine is ADD
    return not isinstance(primitive, ScalarOp) or primitive in (ADD, SUBTRACT, NEGATIVE, SELECT)


class Cotangent(NamedTuple):
    """`value` where `mask` holds, and zero elsewhere."""

    value: Term
    mask: Term | None = None
    is_clean: bool = True
    """Whether `value` itself is zero outside the mask."""

    @property
    def clean(self) -> Term:
        if self.is_clean or self.mask is None:
            return self.value
        return select(self.mask, self.value, 0)

    def within(self, condition: Term) -> "Cotangent":
        mask = condition if self.mask is None else self.mask & condition
        return Cotangent(select(condition, self.value, 0), mask, self.is_clean)

    def plus(self, other: "Cotangent") -> "Cotangent":
        if self.mask and other.mask and self.mask.node is other.mask.node:
            return Cotangent(self.value + other.value, self.mask, self.is_clean and other.is_clean)
        return Cotangent(added(self.clean, other.clean), _union(self.mask, other.mask))


class Total:
    """The sum of the cotangents that the uses of one value send back."""

    def __init__(self) -> None:
        self._sum: Cotangent | None = None
        self._pieces: list[tuple[_Band, Cotangent]] = []

    def add(self, part: Cotangent) -> None:
        if part.is_clean and (band := _Band.of(part.value)):
            self._pieces.append((band, part))
        else:
            self._sum = part if self._sum is None else self._sum.plus(part)

    def result(self) -> Cotangent:
        """Slices that lie side by side, as those of a `split` do, are joined and not added."""
        parts = [] if self._sum is None else [self._sum]
        pieces = sorted(self._pieces, key=lambda piece: (piece[0].axis, piece[0].start))
        rows: list[list[tuple[_Band, Cotangent]]] = []
        for piece in pieces:
            if not rows or not rows[-1][-1][0].precedes(piece[0]):
                rows.append([])
            rows[-1].append(piece)
        for row in rows:
            value = _joined([band for band, _ in row], row[0][1].value.spec)
            parts.append(Cotangent(value, reduce(_union, [part.mask for _, part in row])))
        return reduce(Cotangent.plus, parts)


def added(total: Term, part: Term) -> Term:
    """`total + part`. What was scattered into zeros goes straight into the other."""
    for base, sparse in ((total, part), (part, total)):
        if sparse.node.primitive == Scatter(ADD) and sparse.operands[0].constant == 0:
            return apply(Scatter(ADD), base, *sparse.operands[1:])
    return total + part


def _union(first: Term | None, second: Term | None) -> Term | None:
    return first | second if first and second else None


class _Band(NamedTuple):
    """A tensor that is zero but for `values`, which start at `start` along `axis`."""

    axis: int
    start: int
    values: Term

    @staticmethod
    def of(term: Term) -> "_Band | None":
        primitive = term.node.primitive
        if not isinstance(primitive, ReplaceSlice) or term.operands[0].constant != 0:
            return None
        region = primitive.region
        for axis, (start, size) in enumerate(zip(region.starts, region.shape, strict=True)):
            if size < term.shape[axis] and region == Slice.along(term.shape, axis, start, size):
                return _Band(axis, start, term.operands[1]) if size else None
        return None

    @property
    def end(self) -> int:
        return self.start + self.values.shape[self.axis]

    def precedes(self, other: "_Band") -> bool:
        return self.axis == other.axis and self.end <= other.start


def _joined(bands: list[_Band], spec: Spec) -> Term:
    axis = bands[0].axis

    def gap(size: int) -> Term:
        return zeros(Spec(Slice.along(spec.shape, axis, 0, size).shape, spec.dtype))

    pieces, end = [], 0
    for band in bands:
        pieces += [gap(band.start - end), band.values]
        end = band.end
    return concat([*pieces, gap(spec.shape[axis] - end)], axis)
