"""How transforms pass through `Scan`. Each rule transforms the body once, whatever the length."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from typedtensor.ir.control import Scan
from typedtensor.ir.elementwise import ADD
from typedtensor.ir.graph import Graph, Node, Primitive, Spec
from typedtensor.ir.movement import Broadcast
from typedtensor.ir.structural import Contract
from typedtensor.ir.terms import (
    Draft,
    Term,
    apply,
    apply_all,
    full,
    inline,
    or_zeros,
    zeros,
)
from typedtensor.transforms.passes import batch, forward, transpose
from typedtensor.transforms.passes.batch import Batch
from typedtensor.transforms.passes.cotangents import added
from typedtensor.transforms.passes.flags import (
    Flags,
    chosen,
    cut,
    merged,
    others,
    presence,
    present,
    settled,
    spread,
)
from typedtensor.transforms.passes.forward import Dual
from typedtensor.transforms.passes.prune import PRUNE_RULES, Narrowed, keeping, reads, taking
from typedtensor.transforms.passes.split import (
    SEPARATION_RULES,
    FewestBytes,
    Split,
    hoisted,
    linearized,
)


def _row(sequence: Term) -> Spec:
    return Spec(sequence.shape[1:], sequence.dtype)


def _body(
    step: Callable[[list[Term], list[Term], list[Term]], Iterable[Term]],
    carry: Sequence[Term],
    sequences: Sequence[Term],
    fixed: Sequence[Term],
) -> Graph:
    """The graph of `step(carry, rows, fixed)`."""
    with Draft() as draft:
        state = draft.inputs(carry)
        rows = [draft.input(_row(sequence)) for sequence in sequences]
        return draft.finish(step(state, rows, draft.inputs(fixed)))


def apply_scan(scan: Scan, *operands: Term) -> list[Term]:
    """The results of `scan`, from a loop that holds only what changes from step to step."""
    body = scan.body
    carry, sequences, fixed = cut(operands, scan.carried, scan.scanned)
    if scan.length == 0:
        return [*carry, *map(zeros, scan.infer_all()[scan.carried :])]

    steady = [
        *[x if body.outputs[at] is body.inputs[at] else None for at, x in enumerate(carry)],
        *map(_repeated_row, sequences),
        *fixed,
    ]
    varies = tuple([value is None for value in steady])
    parts = hoisted(body, varies, varies[: scan.carried])
    invariant, residuals = parts.run_early(present(steady))

    def step(state: list[Term], rows: list[Term], constants: list[Term]) -> list[Term]:
        inputs, saved = cut(constants, varies.count(False))
        return inline(parts.late, merged(varies, state + rows, inputs) + saved)

    carry, sequences = chosen(carry, varies), chosen(sequences, varies[scan.carried :])
    fixed = present(steady) + residuals
    loop = replace(
        scan, body=_body(step, carry, sequences, fixed), carried=len(carry), scanned=len(sequences)
    )
    unchanged, repeated = cut(invariant, scan.carried - len(carry))
    return merged(
        parts.is_late,
        _stacking_once(loop, carry + sequences + fixed),
        unchanged + [row.repeated(scan.length) for row in repeated],
    )


def _repeated_row(sequence: Term) -> Term | None:
    """The row of a sequence whose rows are provably all the same."""
    if sequence.constant is not None:
        return full(_row(sequence), sequence.constant)
    if isinstance(sequence.node.primitive, Broadcast) and sequence.operands[0].shape[0] == 1:
        (source,) = sequence.operands
        return source.reshape(source.shape[1:]).broadcast(sequence.shape[1:])
    return None


def _stacking_once(scan: Scan, operands: list[Term]) -> list[Term]:
    """The results of `scan`, which stacks no output twice, and no row of a sequence again."""
    body = scan.body
    rows = slice(scan.carried, scan.carried + scan.scanned)
    stack_of: dict[Node, Term] = dict(zip(body.inputs[rows], operands[rows], strict=True))
    state, outputs = cut(body.outputs, scan.carried)
    fresh = list(dict.fromkeys(output for output in outputs if output not in stack_of))
    scan = replace(scan, body=Graph(body.inputs, body.nodes, (*state, *fresh)))
    carry, stacks = cut(apply_all(scan, *operands), scan.carried)
    stack_of.update(zip(fresh, stacks, strict=True))
    return carry + [stack_of[output] for output in outputs]


def one_by_one(primitive: Primitive, *operands: Batch) -> list[Batch]:
    """Batches any primitive, by a loop over the examples."""
    size, mapped, values = operands[0].size, batch.mapping(operands), batch.terms(operands)
    sequences, fixed = chosen(values, mapped), others(values, mapped)

    def step(state: list[Term], rows: list[Term], shared: list[Term]) -> list[Term]:
        return apply_all(primitive, *merged(mapped, rows, shared))

    scan = Scan(_body(step, [], sequences, fixed), size, carried=0, scanned=len(sequences))
    return batch.all_mapped(apply_scan(scan, *sequences, *fixed), size)


@forward.COMPOUND_RULES.register(Scan)
def _differentiate(scan: Scan, *operands: Dual) -> list[Dual]:
    active = forward.activity(operands)

    def attempt(carried: Flags) -> forward.Derivative:
        return forward.differentiated(scan.body, carried + active[scan.carried :], carried)

    carried = settled(active[: scan.carried], lambda flags: attempt(flags).active)
    body, active_results = attempt(carried)
    groups = cut(forward.activated(operands, carried), scan.carried, scan.scanned)
    carry, sequences, fixed = map(forward.interleaved, groups)
    loop = replace(scan, body=body, carried=len(carry), scanned=len(sequences))
    return forward.paired(apply_all(loop, *carry, *sequences, *fixed), active_results)


@SEPARATION_RULES.register(Scan)
def _separate(scan: Scan, is_linear: Flags, *operands: Term) -> list[Term]:
    """One loop computes the values and stacks the residuals, and another reads those."""

    def attempt(carried: Flags) -> Split:
        flags = carried + is_linear[scan.carried :]
        return linearized(scan.body, flags, carried, FewestBytes(scan.carried))

    carried = settled(is_linear[: scan.carried], lambda flags: attempt(flags).is_late)
    parts = attempt(carried)
    carry, sequences, fixed = cut(operands, scan.carried, scan.scanned)
    known_carry, linear_carry = others(carry, carried), chosen(carry, carried)

    early = parts.early
    history = early.inputs[: len(known_carry)]
    first_loop = replace(
        scan,
        body=Graph(early.inputs, early.nodes, early.outputs + history),
        carried=len(known_carry),
        scanned=is_linear[scan.carried :][: scan.scanned].count(False),
    )
    results = apply_scan(first_loop, *others(operands, carried + is_linear[scan.carried :]))
    known, residuals, states = cut(
        results, (count := parts.is_late.count(False)), len(early.outputs) - count
    )

    def step(state: list[Term], rows: list[Term], constants: list[Term]) -> list[Term]:
        known_state, own_rows, saved = cut(rows, len(states), scan.scanned)
        return inline(
            parts.late, merged(carried, state, known_state) + own_rows + constants + saved
        )

    sequences = states + sequences + residuals
    body = _body(step, linear_carry, sequences, fixed)
    second_loop = replace(scan, body=body, carried=len(linear_carry), scanned=len(sequences))
    return merged(parts.is_late, apply_scan(second_loop, *linear_carry, *sequences, *fixed), known)


@transpose.COMPOUND_RULES.register(Scan)
def _transpose(
    scan: Scan, cotangents: list[Term | None], operands: list[Term | None]
) -> list[Term | None]:
    """Runs the other way, and sums the cotangents of the fixed operands in its carry."""
    carry_inputs, _, fixed_inputs = cut(scan.body.inputs, scan.carried, scan.scanned)
    _, sequences, fixed = cut(operands, scan.carried, scan.scanned)
    last, stacked = cut(cotangents, scan.carried)
    is_summed = tuple([value is None for value in fixed])
    carry = [or_zeros(ct, node.spec) for ct, node in zip(last, carry_inputs, strict=True)]
    sums = [zeros(node.spec) for node in chosen(fixed_inputs, is_summed)]

    with Draft() as draft:
        state, totals = draft.inputs(carry), draft.inputs(sums)
        rows = [sequence and draft.input(_row(sequence)) for sequence in sequences]
        row_cotangents = [each and draft.input(_row(each)) for each in stacked]
        constants = [value and draft.input(value.spec) for value in fixed]
        arguments = [*[None] * scan.carried, *rows, *constants]
        pulled = transpose.pull_back(scan.body, arguments, [*state, *row_cotangents])
        of_state, of_rows, of_fixed = cut(pulled, scan.carried, scan.scanned)

        postponed: list[list[Term]] = []
        for at, ct in enumerate(chosen(of_fixed, is_summed)):
            products, rest = _products_of_rows(ct, present(rows))
            postponed.append(products)
            for part in rest:
                totals[at] = added(totals[at], part)
        factors = [
            factor for products in postponed for each in products for factor in each.operands
        ]
        state = [or_zeros(ct, each.spec) for ct, each in zip(of_state, state, strict=True)]
        body = draft.finish(state + totals + present(of_rows) + factors)

    scanned = present(sequences) + present(stacked)
    loop = Scan(body, scan.length, len(carry + sums), len(scanned), not scan.reverse)
    results = apply_scan(loop, *carry, *sums, *scanned, *present(fixed))
    carry, sums, stacks, factor_stacks = cut(results, len(carry), len(sums), len(present(of_rows)))
    remaining = iter(factor_stacks)
    for at, products in enumerate(postponed):
        for product in products:
            total = _summed_over_steps(product.node.primitive, next(remaining), next(remaining))
            sums[at] = total if sums[at].constant == 0 else sums[at] + total
    return [*carry, *spread(presence(of_rows), stacks), *spread(is_summed, sums)]


def _products_of_rows(cotangent: Term | None, rows: list[Term]) -> tuple[list[Term], list[Term]]:
    """The addends of a weight's cotangent that are better left until after the loop, and the rest.

    Where one factor is stacked already, stacking the other turns a thin product in every step into
    one large one. That factor may take no more room than the residuals do.
    """
    if cotangent is None:
        return [], []
    room = sum(row.spec.nbytes for row in rows)
    stacked = {row.node for row in rows}
    products: list[Term] = []
    rest: list[Term] = []
    pending = [cotangent]
    while pending:
        addend = pending.pop()
        primitive, operands = addend.node.primitive, addend.operands
        unstacked = [operand for operand in operands if operand.node not in stacked]
        if primitive is ADD and any(isinstance(x.node.primitive, Contract) for x in operands):
            pending += operands
        elif isinstance(primitive, Contract) and len(unstacked) == 1:
            (products if unstacked[0].spec.nbytes <= room else rest).append(addend)
        else:
            rest.append(addend)
    return (products, rest) if products else ([], [cotangent])


def _summed_over_steps(contract: Primitive, left: Term, right: Term) -> Term:
    assert isinstance(contract, Contract)
    step = contract.unused_label
    return apply(
        Contract((step, *contract.left), (step, *contract.right), contract.result), left, right
    )


@batch.COMPOUND_RULES.register(Scan)
def _batch(scan: Scan, *operands: Batch) -> list[Batch]:
    size, mapped = operands[0].size, batch.mapping(operands)

    def attempt(carried: Flags) -> batch.Batched:
        return batch.batched(scan.body, size, carried + mapped[scan.carried :], carried)

    def swapped(values: list[Batch]) -> list[Batch]:
        """The loop needs its steps' axis first, and a batch needs its examples' axis first."""
        return [x._replace(term=x.term.move_axis(0, 1)) if x.is_mapped else x for x in values]

    carried = settled(mapped[: scan.carried], lambda flags: attempt(flags).mapped)
    body, mapped_results = attempt(carried)
    carry, sequences, fixed = cut(batch.widened(operands, carried), scan.carried, scan.scanned)
    results = apply_all(replace(scan, body=body), *batch.terms(carry + swapped(sequences) + fixed))
    carry, stacks = cut(batch.batches(results, mapped_results, size), scan.carried)
    return carry + swapped(stacks)


@PRUNE_RULES.register(Scan)
def _prune(scan: Scan, wanted: Flags) -> Narrowed:
    stacked = wanted[scan.carried :]
    carried = settled(
        wanted[: scan.carried], lambda flags: reads(keeping(scan.body, flags + stacked))
    )
    body = keeping(scan.body, carried + stacked)
    kept = carried + reads(body)[scan.carried :]
    scanned = sum(kept[scan.carried :][: scan.scanned])
    loop = replace(scan, body=taking(body, kept), carried=sum(carried), scanned=scanned)
    return Narrowed(loop, kept, carried + stacked)
