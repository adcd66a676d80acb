"""How transforms pass through `Switch`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from typedtensor.ir.control import Switch
from typedtensor.ir.elementwise import MINIMUM, OR, STOP_GRADIENT, Guard
from typedtensor.ir.graph import Graph, Node, Spec
from typedtensor.ir.structural import Constant, Gather, Iota
from typedtensor.ir.terms import (
    Term,
    apply,
    apply_all,
    drafted,
    inline,
    or_zeros,
    select,
    zeros,
)
from typedtensor.shapes.dtypes import Int64
from typedtensor.transforms.passes import batch, forward, transpose
from typedtensor.transforms.passes.batch import Batch
from typedtensor.transforms.passes.cotangents import CARRY_MASKS
from typedtensor.transforms.passes.flags import (
    Flags,
    chosen,
    cut,
    either,
    merged,
    negated,
    others,
    presence,
    present,
    spread,
)
from typedtensor.transforms.passes.forward import Dual
from typedtensor.transforms.passes.prune import PRUNE_RULES, Narrowed, keeping, reads, taking
from typedtensor.transforms.passes.split import SEPARATION_RULES, FewestBytes, Split, linearized
from typedtensor.transforms.rules.scan import one_by_one

_Slot = tuple[Spec, int]


@forward.COMPOUND_RULES.register(Switch)
def _differentiate(switch: Switch, index: Dual, *arguments: Dual) -> list[Dual]:
    active = forward.activity(arguments)
    results = either(*[forward.differentiated(each, active).active for each in switch.branches])
    branches = [forward.differentiated(each, active, results).graph for each in switch.branches]
    terms = apply_all(Switch(tuple(branches)), index.primal, *forward.interleaved(arguments))
    return forward.paired(terms, results)


@SEPARATION_RULES.register(Switch)
def _separate(switch: Switch, flags: Flags, index: Term, *arguments: Term) -> list[Term]:
    """Only one branch runs, so the branches share the results that hold their residuals."""
    is_linear, saving = flags[1:], FewestBytes()
    is_late = either(*[linearized(each, is_linear, (), saving).is_late for each in switch.branches])
    splits = [linearized(each, is_linear, is_late, saving) for each in switch.branches]
    slots = list(dict.fromkeys(slot for parts in splits for slot in _slots(parts)))

    def early(parts: Split, *known: Term) -> list[Term]:
        outputs, residuals = parts.run_early(known)
        filled = dict(zip(_slots(parts), residuals, strict=True))
        return outputs + [or_zeros(filled.get(slot), slot[0]) for slot in slots]

    def late(parts: Split, *inputs: Term) -> list[Term]:
        own, saved = cut(inputs, len(arguments))
        return inline(parts.late, own + [saved[slots.index(slot)] for slot in _slots(parts)])

    known = others(arguments, is_linear)
    first = Switch(tuple([drafted(partial(early, parts), known) for parts in splits]))
    values, residuals = cut(apply_all(first, index, *known), is_late.count(False))
    operands = [*arguments, *residuals]
    second = Switch(tuple([drafted(partial(late, parts), operands) for parts in splits]))
    return merged(is_late, apply_all(second, index, *operands), values)


def _slots(parts: Split) -> list[_Slot]:
    """Each residual's spec, and how many before it have the same."""
    seen: Counter[Spec] = Counter()
    slots = []
    for spec in parts.early.output_specs[parts.is_late.count(False) :]:
        slots.append((spec, seen[spec]))
        seen[spec] += 1
    return slots


@transpose.COMPOUND_RULES.register(Switch)
def _transpose(
    switch: Switch, cotangents: list[Term | None], operands: list[Term | None]
) -> list[Term | None]:
    index, *known = present(operands)
    is_known = presence(operands[1:])

    def backward(branch: Graph, *inputs: Term) -> list[Term]:
        values, given = cut(inputs, len(known))
        pulled = transpose.pull_back(
            branch, spread(is_known, values), spread(presence(cotangents), given)
        )
        pairs = others(zip(pulled, branch.inputs, strict=True), is_known)
        return [or_zeros(ct, node.spec) for ct, node in pairs]

    inputs = known + present(cotangents)
    branches = [drafted(partial(backward, branch), inputs) for branch in switch.branches]
    return [None, *spread(negated(is_known), apply_all(Switch(tuple(branches)), index, *inputs))]


@batch.COMPOUND_RULES.register(Switch)
def batch_switch(switch: Switch, index: Batch, *arguments: Batch) -> list[Batch]:
    size, mapped = index.size, batch.mapping(arguments)
    if not index.is_mapped:
        flags = either(*[batch.batched(each, size, mapped).mapped for each in switch.branches])
        branches = [batch.batched(each, size, mapped, flags).graph for each in switch.branches]
        results = apply_all(Switch(tuple(branches)), index.term, *batch.terms(arguments))
        return batch.batches(results, flags, size)

    results = _run_where(index.term.equals(0), switch.branches[0], arguments)
    for number, branch in enumerate(switch.branches[1:], start=1):
        taken = index.term.equals(number)
        pairs = zip(_run_where(taken, branch, arguments), results, strict=True)
        results = [_per_example(taken, new, old) for new, old in pairs]
    return batch.all_mapped(results, size)


def _per_example(condition: Term, if_true: Term, if_false: Term) -> Term:
    column = condition.reshape(condition.shape + (1,) * (len(if_true.shape) - 1))
    return select(column.broadcast(if_true.shape), if_true, if_false)


def _run_where(taken: Term, branch: Graph, arguments: Sequence[Batch]) -> list[Term]:
    """The stacked results of `branch`, which count only for the examples that take it.

    The other examples must not raise, loop for ever, have an effect or spoil a gradient.
    """
    (size,), mapped = taken.shape, batch.mapping(arguments)
    specs = [batch.stacked_spec(spec, size) for spec in branch.output_specs]
    if size == 0:
        return [zeros(spec) for spec in specs]
    if all(map(_is_harmless, branch.nodes)):
        return [result.stacked for result in batch.map_over(branch, arguments, size)]

    def run(taken: Term, *values: Term) -> list[Term]:
        if branch.has_effect:
            index = Batch(taken.astype(Int64), True, size)
            each = batch.batches(values, mapped, size)
            return batch.terms(one_by_one(_skippable(branch), index, *each))
        examples = merged(
            mapped, _with_stand_in(taken, chosen(values, mapped)), others(values, mapped)
        )
        results = batch.map_over(branch, batch.batches(examples, mapped, size), size)
        return [result.stacked for result in results]

    operands = [taken, *batch.terms(arguments)]
    is_needed = taken.reduce(OR, (0,)).reshape(()).astype(Int64)
    return apply_all(_skippable(drafted(run, operands)), is_needed, *operands)


def _is_harmless(node: Node) -> bool:
    """Whether it cannot fail, and a select after it keeps its NaNs out of every gradient."""
    primitive = node.primitive
    is_masked = isinstance(primitive, (*CARRY_MASKS, Constant, Iota))
    return is_masked and not isinstance(primitive, Guard)


def _skippable(graph: Graph) -> Switch:
    """Gives zeros for an index of 0, and applies `graph` for 1."""
    return Switch((drafted(lambda *_: map(zeros, graph.output_specs), graph.inputs), graph))


def _with_stand_in(taken: Term, values: list[Term]) -> list[Term]:
    """`values`, where each example that is not taken repeats the first one that is."""
    (size,) = taken.shape
    numbers = apply(Iota(0, Spec((size,), Int64)))
    first = select(taken, numbers, size - 1).reduce(MINIMUM, (0,))
    stand_ins = [apply(Gather(), apply(STOP_GRADIENT, x), first).broadcast(x.shape) for x in values]
    return [_per_example(taken, *pair) for pair in zip(values, stand_ins, strict=True)]


@PRUNE_RULES.register(Switch)
def _prune(switch: Switch, wanted: Flags) -> Narrowed:
    branches = [keeping(branch, wanted) for branch in switch.branches]
    kept = either(*map(reads, branches))
    return Narrowed(Switch(tuple([taking(each, kept) for each in branches])), (True, *kept), wanted)
