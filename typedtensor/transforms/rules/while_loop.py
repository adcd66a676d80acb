"""How transforms pass through `While`."""

from typedtensor.ir.control import Switch, While
from typedtensor.ir.elementwise import OR
from typedtensor.ir.terms import (
    Term,
    apply_all,
    current_origin,
    drafted,
    full,
    inline,
)
from typedtensor.shapes.dtypes import Int64
from typedtensor.transforms.passes import batch, forward
from typedtensor.transforms.passes.batch import Batch
from typedtensor.transforms.passes.flags import (
    Flags,
    chosen,
    either,
    merged,
    negated,
    others,
    padded,
    settled,
)
from typedtensor.transforms.passes.forward import Dual
from typedtensor.transforms.passes.prune import (
    PRUNE_RULES,
    Narrowed,
    keeping,
    pruned,
    reads,
    taking,
)
from typedtensor.transforms.passes.split import SEPARATION_RULES, Split, linearized, only_effects
from typedtensor.transforms.primitives import NoDerivative
from typedtensor.transforms.rules.switch import batch_switch

_NO_REVERSE_MODE = (
    "while_loop has no reverse-mode derivative, because the number of its steps is not known in "
    "advance. Use scan or fold with a fixed length, forward mode (tt.jvp), or tt.custom_vjp."
)


@forward.COMPOUND_RULES.register(While)
def _differentiate(loop: While, *operands: Dual) -> list[Dual]:
    count, active = len(loop.body.outputs), forward.activity(operands)

    def attempt(carried: Flags) -> forward.Derivative:
        return forward.differentiated(loop.body, carried + active[count:], carried)

    carried = settled(active[:count], lambda flags: attempt(flags).active)
    is_tangent = forward.tangent_flags(carried + active[count:])
    values = forward.interleaved(forward.activated(operands, carried))
    test = drafted(lambda *inputs: inline(loop.test, others(inputs, is_tangent)), values)
    return forward.paired(apply_all(While(test, attempt(carried).graph), *values), carried)


@SEPARATION_RULES.register(While)
def _separate(loop: While, is_linear: Flags, *operands: Term) -> list[Term]:
    """The values can be had alone. Whoever also needs the tangents gets an error."""
    count = len(loop.body.outputs)

    def attempt(carried: Flags) -> Split:
        return linearized(loop.body, carried + is_linear[count:], carried, only_effects)

    carried = settled(is_linear[:count], lambda flags: attempt(flags).is_late)
    is_known = negated(carried + is_linear[count:])
    early = attempt(carried).early
    body = keeping(early, padded((True,) * carried.count(False), len(early.outputs)))
    values = apply_all(While(taking(loop.test, is_known), body), *chosen(operands, is_known))
    specs = tuple(chosen(loop.body.output_specs, carried))
    missing = NoDerivative(_NO_REVERSE_MODE, specs, current_origin())
    return merged(carried, apply_all(missing, *chosen(operands, is_linear)), values)


@batch.COMPOUND_RULES.register(While)
def _batch(loop: While, *operands: Batch) -> list[Batch]:
    count, size, mapped = len(loop.body.outputs), operands[0].size, batch.mapping(operands)

    def attempt(carried: Flags) -> batch.Batched:
        return batch.batched(loop.body, size, carried + mapped[count:], carried)

    carried = settled(mapped[:count], lambda flags: attempt(flags).mapped)
    test, (examples_differ,) = batch.batched(loop.test, size, carried + mapped[count:])
    if examples_differ:
        return _until_all_finish(loop, operands)
    values = batch.terms(batch.widened(operands, carried))
    return batch.batches(apply_all(While(test, attempt(carried).graph), *values), carried, size)


def _until_all_finish(loop: While, operands: tuple[Batch, ...]) -> list[Batch]:
    """Carries a flag for each example, and makes a step a branch that finished ones do not take."""
    count, size = len(loop.body.outputs), operands[0].size

    def advance(*inputs: Term) -> list[Term]:
        carry = inline(loop.body, inputs)
        return inline(loop.test, [*carry, *inputs[count:]]) + carry

    def stay(*inputs: Term) -> list[Term]:
        return [full(loop.test.outputs[0].spec, False), *inputs[:count]]

    step = Switch((drafted(stay, loop.body.inputs), drafted(advance, loop.body.inputs)))
    (goes_on,) = batch.map_over(loop.test, operands, size)
    examples = batch.widened(operands, (True,) * count)

    def body(goes_on: Term, *inputs: Term) -> list[Term]:
        index = Batch(goes_on.astype(Int64), True, size)
        arguments = batch.batches(inputs, batch.mapping(examples), size)
        return batch.terms(batch_switch(step, index, *arguments))

    values = [goes_on.stacked, *batch.terms(examples)]
    test = drafted(lambda goes_on, *_: [goes_on.reduce(OR, (0,)).reshape(())], values)
    return batch.all_mapped(apply_all(While(test, drafted(body, values)), *values)[1:], size)


@PRUNE_RULES.register(While)
def _prune(loop: While, wanted: Flags) -> Narrowed:
    test = pruned(loop.test)
    carried = settled(wanted, lambda flags: either(reads(test), reads(keeping(loop.body, flags))))
    body = keeping(loop.body, carried)
    kept = carried + either(reads(test), reads(body))[len(carried) :]
    return Narrowed(While(taking(test, kept), taking(body, kept)), kept, carried)
