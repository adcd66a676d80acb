"""How transforms pass through calls: checkpoints, custom derivatives, and calls into Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from typedtensor.ir.control import Barrier, Call, HostCall
from typedtensor.ir.graph import Graph
from typedtensor.ir.terms import (
    Term,
    apply_all,
    current_origin,
    inline,
    is_inexact,
    or_zeros,
)
from typedtensor.transforms.passes import batch, forward, transpose
from typedtensor.transforms.passes.batch import Batch
from typedtensor.transforms.passes.flags import (
    Flags,
    chosen,
    cut,
    merged,
    others,
    presence,
    present,
    spread,
)
from typedtensor.transforms.passes.forward import Dual
from typedtensor.transforms.passes.prune import PRUNE_RULES, Narrowed, keeping, reads, taking
from typedtensor.transforms.passes.split import (
    SEPARATION_RULES,
    linearized,
    only_effects,
    separated,
)
from typedtensor.transforms.primitives import Checkpoint, CustomDerivative, NoDerivative, Pullback
from typedtensor.transforms.rules.scan import one_by_one


@forward.COMPOUND_RULES.register(Call)
def _differentiate_call(call: Call, *operands: Dual) -> list[Dual]:
    body, active = forward.differentiated(call.body, forward.activity(operands))
    return forward.paired(apply_all(type(call)(body), *forward.interleaved(operands)), active)


@batch.COMPOUND_RULES.register(Call)
def _batch_call(call: Call, *operands: Batch) -> list[Batch]:
    size = operands[0].size
    body, mapped = batch.batched(call.body, size, batch.mapping(operands))
    return batch.batches(apply_all(type(call)(body), *batch.terms(operands)), mapped, size)


@SEPARATION_RULES.register(Call)
def _separate_call(call: Call, is_linear: Flags, *operands: Term) -> list[Term]:
    return inline(separated(call.body, is_linear), operands)


@SEPARATION_RULES.register(Checkpoint)
def _separate_checkpoint(call: Checkpoint, is_linear: Flags, *operands: Term) -> list[Term]:
    parts = linearized(call.body, is_linear, (), only_effects)
    values, residuals = parts.run_early(others(operands, is_linear))
    return merged(parts.is_late, apply_all(Checkpoint(parts.late), *operands, *residuals), values)


@transpose.COMPOUND_RULES.register(Checkpoint)
def _transpose_checkpoint(
    call: Checkpoint, cotangents: list[Term | None], operands: list[Term | None]
) -> list[Term | None]:
    """The barrier keeps the second computation from merging with the first, or starting early."""
    known = present(operands)
    known, given = cut(apply_all(Barrier(), *known, *present(cotangents)), len(known))
    return transpose.pull_back(
        call.body, spread(presence(operands), known), spread(presence(cotangents), given)
    )


@PRUNE_RULES.register(Checkpoint)
def _prune_checkpoint(call: Checkpoint, wanted: Flags) -> Narrowed:
    body = keeping(call.body, wanted)
    return Narrowed(Checkpoint(taking(body, reads(body))), reads(body), wanted)


@forward.COMPOUND_RULES.register(Barrier)
def _differentiate_barrier(barrier: Barrier, *operands: Dual) -> list[Dual]:
    primals = apply_all(barrier, *[operand.primal for operand in operands])
    return [Dual(x, operand.tangent) for x, operand in zip(primals, operands, strict=True)]


@batch.COMPOUND_RULES.register(Barrier)
def _batch_barrier(barrier: Barrier, *operands: Batch) -> list[Batch]:
    results = apply_all(barrier, *batch.terms(operands))
    return batch.batches(results, batch.mapping(operands), operands[0].size)


@forward.COMPOUND_RULES.register(CustomDerivative)
def _differentiate_custom(call: CustomDerivative, *operands: Dual) -> list[Dual]:
    primals = [operand.primal for operand in operands]
    arguments, captured = cut(operands, call.arguments)
    if any(forward.activity(chosen(captured, reads(call.body)[call.arguments :]))):
        message = (
            f"{call.name} has a derivative of its own, which does not cover a tensor that it "
            "closes over. Pass that tensor as an argument, and not among nondiff_argnums."
        )
        return without_derivative(message, apply_all(call, *primals), operands)
    if not any(forward.activity(arguments)):
        return [Dual(result) for result in apply_all(call, *primals)]
    outputs = inline(call.derivative(), primals + [each.dense_tangent for each in arguments])
    pairs = zip(*cut(outputs, len(call.body.outputs)), strict=True)
    return [Dual(result, tangent if is_inexact(result) else None) for result, tangent in pairs]


@dataclass(frozen=True)
class _BatchedDerivative:
    """The derivative of a batched call, all of whose results are mapped."""

    derivative: Callable[[], Graph]
    size: int
    mapped: Flags

    def __call__(self) -> Graph:
        graph = self.derivative()
        return batch.batched(graph, self.size, self.mapped, (True,) * len(graph.outputs)).graph


@batch.COMPOUND_RULES.register(CustomDerivative)
def _batch_custom(call: CustomDerivative, *operands: Batch) -> list[Batch]:
    size, mapped = operands[0].size, batch.mapping(operands)
    call = replace(
        call,
        body=batch.batched(call.body, size, mapped, (True,) * len(call.body.outputs)).graph,
        derivative=_BatchedDerivative(call.derivative, size, mapped + mapped[: call.arguments]),
    )
    return batch.all_mapped(apply_all(call, *batch.terms(operands)), size)


@transpose.COMPOUND_RULES.register(Pullback)
def _transpose_pullback(
    pullback: Pullback, cotangents: list[Term | None], operands: list[Term | None]
) -> list[Term | None]:
    given = [or_zeros(*pair) for pair in zip(cotangents, pullback.infer_all(), strict=True)]
    pulled = inline(pullback.transpose, present(operands[: pullback.residuals]) + given)
    return [*[None] * pullback.residuals, *pulled]


@batch.COMPOUND_RULES.register(Pullback)
def _batch_pullback(pullback: Pullback, *operands: Batch) -> list[Batch]:
    size = operands[0].size
    residuals, tangents = cut(operands, pullback.residuals)
    mapped = batch.mapping(residuals) + (True,) * len(pullback.infer_all())
    graph = batch.batched(pullback.transpose, size, mapped, (True,) * len(tangents)).graph
    inputs = batch.terms(residuals) + [tangent.stacked for tangent in tangents]
    return batch.all_mapped(apply_all(replace(pullback, transpose=graph), *inputs), size)


def without_derivative(message: str, results: list[Term], operands: Sequence[Dual]) -> list[Dual]:
    """`results`, with tangents that raise `message` if anything turns out to need them."""
    inexact = tuple(map(is_inexact, results))
    specs = tuple([result.spec for result in chosen(results, inexact)])
    tangents = present(operand.tangent for operand in operands)
    missing = apply_all(NoDerivative(message, specs, current_origin()), *tangents)
    return [Dual(*pair) for pair in zip(results, spread(inexact, missing), strict=True)]


@transpose.COMPOUND_RULES.register(NoDerivative)
def _transpose_missing(missing: NoDerivative, *_: object) -> list[Term | None]:
    raise missing.error()


@batch.COMPOUND_RULES.register(NoDerivative)
def _batch_missing(missing: NoDerivative, *operands: Batch) -> list[Batch]:
    size = operands[0].size
    specs = tuple([batch.stacked_spec(spec, size) for spec in missing.results])
    return batch.all_mapped(
        apply_all(replace(missing, results=specs), *batch.terms(operands)), size
    )


@forward.COMPOUND_RULES.register(HostCall)
def _differentiate_host_call(call: HostCall, *operands: Dual) -> list[Dual]:
    message = (
        "a call into Python has no derivative. Give it one with tt.custom_vjp, or pass its "
        "arguments through stop_gradient."
    )
    results = apply_all(call, *[operand.primal for operand in operands])
    return without_derivative(message, results, operands)


@batch.COMPOUND_RULES.register(HostCall)
def _batch_host_call(call: HostCall, *operands: Batch) -> list[Batch]:
    if not call.is_vectorized:
        return one_by_one(call, *operands)
    size = operands[0].size
    call = replace(call, results=tuple([batch.stacked_spec(spec, size) for spec in call.results]))
    return batch.all_mapped(apply_all(call, *[operand.stacked for operand in operands]), size)
