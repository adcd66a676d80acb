"""From a graph to a finished block of steps. Control flow nests blocks, so its rules are here."""

from collections.abc import Iterable, Sequence

from typedtensor.compiler import lowering_rules
from typedtensor.compiler.alternate_carries import alternate_carries
from typedtensor.compiler.chunking import run_in_chunks
from typedtensor.compiler.coalesce import coalesce
from typedtensor.compiler.elide_copies import elide_copies
from typedtensor.compiler.fuse import fuse
from typedtensor.compiler.graph_passes import prepare
from typedtensor.compiler.kernel import Buffer, Expr, Kernel, Load, Store
from typedtensor.compiler.lowering import Lowering, Rules, new_buffer
from typedtensor.compiler.schedule import schedule
from typedtensor.compiler.steps import (
    Block,
    Branch,
    Cursor,
    Fence,
    Host,
    Loop,
    Repeat,
    renamed,
)
from typedtensor.ir.control import Barrier, HostCall, Scan, Switch, While
from typedtensor.ir.elementwise import Cast
from typedtensor.ir.graph import Graph, Node, Spec
from typedtensor.ir.movement import View
from typedtensor.shapes.dtypes import Int64

_RULES = Rules(lowering_rules.RULES)


def lower(graph: Graph, inputs: Sequence[Load]) -> Lowering:
    return Lowering(prepare(graph), inputs, _RULES)


def finish(lowering: Lowering, results: Iterable[Buffer], commits: Sequence[Kernel] = ()) -> Block:
    """The steps that leave `results` written, followed by `commits`, which overwrite inputs."""
    shared = {*results, lowering.effects}
    needed = shared.union(*[commit.reads for commit in commits])
    ordered = schedule(fuse(lowering.steps, needed))
    unfenced = renamed([step for step in ordered if not isinstance(step, Fence)], lowering.aliases)
    steps = [coalesce(step) if isinstance(step, Kernel) else step for step in unfenced]
    steps = run_in_chunks(steps, needed) + [coalesce(commit) for commit in commits]
    return elide_copies(steps, shared | lowering.input_buffers)


def owned(lowering: Lowering, node: Node) -> Load:
    """`node` as all of a buffer that is the block's own, and goes by one name."""
    load = lowering.whole(node)
    is_borrowed = load.buffer in lowering.input_buffers or load.buffer in lowering.aliases
    return lowering.copied(node) if is_borrowed else load


def _finish_loop_body(body: Lowering, carry: Sequence[Load], results: Iterable[Buffer]) -> Block:
    """The new carry is made apart from the old, and then copied over it."""
    commits = []
    for node, old in zip(body.outputs, carry, strict=False):
        if node.spec.size and body.stored(node) != old:
            new = Expr(owned(body, node), (), node.dtype)
            store = Expr(Store(old.buffer, old.view), (new,), node.dtype)
            commits.append(Kernel(node.shape, (), (store,)))
    return finish(body, results, commits)


def _buffers(*loads: Load) -> tuple[Buffer, ...]:
    return tuple([load.buffer for load in loads])


@_RULES.add(Switch)
def _lower_switch(lowering: Lowering, switch: Switch, node: Node) -> Sequence[Buffer]:
    index = lowering.whole(node.operands[0])
    arguments = [lowering.stored(operand) for operand in node.operands[1:]]
    results = _buffers(*map(new_buffer, switch.branches[0].output_specs))
    blocks = []
    for graph in switch.branches:
        branch = lower(graph, arguments)
        for buffer, output in zip(results, branch.outputs, strict=True):
            branch.write_to(buffer, output)
        blocks.append(finish(branch, results))
    lowering.add_control(Branch(_buffers(index, *arguments), results, tuple(blocks)), node)
    return results


@_RULES.add(While)
def _lower_while(lowering: Lowering, loop: While, node: Node) -> Sequence[Buffer]:
    carried = len(loop.body.outputs)
    carry = [lowering.copied(operand) for operand in node.operands[:carried]]
    arguments = carry + [lowering.stored(operand) for operand in node.operands[carried:]]

    flag = new_buffer(Spec((), Int64))
    test = lower(loop.test, arguments)
    (verdict,) = test.outputs
    goes_on = Expr(Cast(Int64), (test.exprs[verdict],), Int64)
    test.write(goes_on, Store(flag.buffer, flag.view), source=verdict)
    blocks = finish(test, [flag.buffer]), _finish_loop_body(lower(loop.body, arguments), carry, [])
    lowering.add_control(Loop(_buffers(*arguments), _buffers(flag, *carry), blocks), node)
    return _buffers(*carry)


@_RULES.add(Scan)
def _lower_scan(lowering: Lowering, scan: Scan, node: Node) -> Sequence[Buffer]:
    first_fixed = scan.carried + scan.scanned
    carry = [lowering.copied(operand) for operand in node.operands[: scan.carried]]
    specs = scan.body.output_specs[scan.carried :]
    stacks = tuple([Buffer(scan.length * spec.nbytes) for spec in specs])
    if scan.length == 0:
        return _buffers(*carry) + stacks

    def cursor(over: Buffer, row_bytes: int, step: int) -> Cursor:
        if scan.reverse:
            return Cursor(Buffer(row_bytes), over, step * (scan.length - 1), -step)
        return Cursor(Buffer(row_bytes), over, 0, step)

    reading, rows = [], []
    for operand in node.operands[scan.carried : first_fixed]:
        sequence = lowering.stored(operand)
        shape, (stride, *strides), offset = sequence.view
        step = stride * operand.dtype.itemsize
        reading.append(cursor(sequence.buffer, operand.spec.nbytes // scan.length, step))
        rows.append(Load(reading[-1].row, View(shape[1:], tuple(strides), offset)))
    writing = [
        cursor(stack, spec.nbytes, spec.nbytes) for stack, spec in zip(stacks, specs, strict=True)
    ]
    fixed = [lowering.stored(operand) for operand in node.operands[first_fixed:]]

    body = lower(scan.body, carry + rows + fixed)
    for each, output in zip(writing, body.outputs[scan.carried :], strict=True):
        body.write_to(each.row, output)
    block = _finish_loop_body(body, carry, [each.row for each in writing])
    reads = (*_buffers(*carry, *fixed), *[each.over for each in reading])
    loop = Repeat(reads, _buffers(*carry) + stacks, (block,), scan.length, (*reading, *writing))
    loop, last_carry = alternate_carries(loop, _buffers(*carry))
    lowering.add_control(loop, node)
    return (*last_carry, *stacks)


@_RULES.add(Barrier)
def _lower_barrier(lowering: Lowering, barrier: Barrier, node: Node) -> Sequence[Buffer]:
    operands = _buffers(*map(lowering.whole, node.operands))
    aliases = tuple([Buffer(buffer.nbytes) for buffer in operands])
    lowering.aliases.update(zip(aliases, operands, strict=True))
    lowering.add_control(Fence(operands, aliases, ()), node)
    return aliases


@_RULES.add(HostCall)
def _lower_host_call(lowering: Lowering, call: HostCall, node: Node) -> Sequence[Buffer]:
    arguments = tuple([(lowering.stored(operand), operand.dtype) for operand in node.operands])
    reads = tuple([load.buffer for load, _ in arguments])
    results = _buffers(*map(new_buffer, call.results))
    lowering.add_control(Host(reads, results, (), call, arguments), node)
    return results
