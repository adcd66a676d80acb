"""Turns a graph for one example into a graph for many, which lie along a new first axis."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from typedtensor.ir.graph import Compound, Graph, Primitive, Spec
from typedtensor.ir.terms import Draft, Term, apply_all, cached, inline, interpret
from typedtensor.transforms.passes.flags import Flags, padded
from typedtensor.transforms.passes.table import RuleTable


class Batch(NamedTuple):
    """A value for each of `size` examples. Unless it is mapped, they all share `term`."""

    term: Term
    is_mapped: bool
    size: int

    @property
    def stacked(self) -> Term:
        return self.term if self.is_mapped else self.term.repeated(self.size)

    @property
    def example(self) -> Spec:
        return Spec(self.term.shape[self.is_mapped :], self.term.dtype)


class Batched(NamedTuple):
    """A graph whose mapped inputs and outputs have the examples' axis."""

    graph: Graph
    mapped: Flags
    """Which outputs are."""


BATCH_RULES: RuleTable[Callable[..., Term]] = RuleTable("batching rule")
"""Of `(primitive, *batches)`: the stacked results."""

COMPOUND_RULES: RuleTable[Callable[..., list[Batch]]] = RuleTable("batching rule")
"""Of `(primitive, *batches)`: a batch for each result."""


@cached
def batched(graph: Graph, size: int, mapped: Flags, forced: Flags = ()) -> Batched:
    """`graph` for `size` examples. `forced` outputs are mapped even if all examples share them."""

    def step(primitive: Primitive, operands: list[Batch]) -> list[Batch]:
        if not any(mapping(operands)):
            return [Batch(each, False, size) for each in apply_all(primitive, *terms(operands))]
        if isinstance(primitive, Compound):
            return COMPOUND_RULES[primitive](primitive, *operands)
        return [Batch(BATCH_RULES[primitive](primitive, *operands), True, size)]

    with Draft() as draft:
        inputs = [
            draft.input(stacked_spec(node.spec, size) if is_mapped else node.spec)
            for node, is_mapped in zip(graph.inputs, mapped, strict=True)
        ]
        outputs = widened(interpret(graph, batches(inputs, mapped, size), step), forced)
        return Batched(draft.finish(terms(outputs)), mapping(outputs))


def map_over(graph: Graph, arguments: Sequence[Batch], size: int) -> list[Batch]:
    result = batched(graph, size, mapping(arguments))
    return batches(inline(result.graph, terms(arguments)), result.mapped, size)


def stacked_spec(spec: Spec, size: int) -> Spec:
    return Spec((size, *spec.shape), spec.dtype)


def mapping(values: Iterable[Batch]) -> Flags:
    return tuple([value.is_mapped for value in values])


def terms(values: Iterable[Batch]) -> list[Term]:
    return [value.term for value in values]


def batches(values: Iterable[Term], mapped: Flags, size: int) -> list[Batch]:
    return [Batch(value, flag, size) for value, flag in zip(values, mapped, strict=True)]


def all_mapped(values: Iterable[Term], size: int) -> list[Batch]:
    return [Batch(value, True, size) for value in values]


def widened(values: Sequence[Batch], flags: Flags) -> list[Batch]:
    """`values`, mapped at least where the flags, which may stop short, ask for it."""
    pairs = zip(values, padded(flags, len(values)), strict=True)
    return [Batch(value.stacked, True, value.size) if flag else value for value, flag in pairs]
