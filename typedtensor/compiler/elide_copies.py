"""Drops a copy where its source could have been written in the copy's place from the start.

So `x.at[i].set(v)` works in place when nothing needs the old `x`, and so do the carries of loops.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from typedtensor.compiler.kernel import Buffer, Kernel, Load
from typedtensor.compiler.steps import Block, Step, final_name, renamed


def elide_copies(steps: Sequence[Step], shared: Container[Buffer]) -> Block:
    """Buffers in `shared` are known outside the block, and so keep their names."""
    times: defaultdict[Buffer, list[int]] = defaultdict(list)  # of each buffer's uses, in order
    for time, step in enumerate(steps):
        for buffer in {*step.reads, *step.writes}:
            times[buffer].append(time)

    names: dict[Buffer, Buffer] = {}
    for time, step in reversed(list(enumerate(steps))):
        if not (isinstance(step, Kernel) and step.is_copy):
            continue
        source, target = final_name(step.reads[0], names), final_name(step.writes[0], names)
        if source in shared or source is target or times[source][-1] > time:
            continue
        born, uses = times[source][0], times[target]
        earlier = bisect_left(uses, time)
        last_use = uses[earlier - 1] if earlier else -1
        if last_use > born:
            continue
        if last_use < born or _works_in_place(steps[born], source, target, names):
            names[source] = target
            uses[earlier:earlier] = times.pop(source)

    return tuple(
        step
        for step in renamed(steps, names)
        if not (isinstance(step, Kernel) and step.is_copy and step.reads == step.writes)
    )


def _works_in_place(
    step: Step, written: Buffer, read: Buffer, names: Mapping[Buffer, Buffer]
) -> bool:
    """Whether each element is read at one position only, just before it is written there."""
    if not isinstance(step, Kernel) or step.is_ordered:
        return False
    views = [each.view for each in step.targets if final_name(each.buffer, names) is written]
    if len(views) != 1 or any(views[0].strides[len(step.outer) :]):
        return False
    return not any(final_name(buffer, names) is read for buffer in step.writes) and all(
        expr.op.view == views[0] and not expr.operands
        for expr in step.exprs
        if isinstance(expr.op, Load) and final_name(expr.op.buffer, names) is read
    )
