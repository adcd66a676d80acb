"""Decides how a map, fold or scatter is vectorised, swept and shared between threads."""

import math

from typedtensor.backends.cpu.accumulator import Summing
from typedtensor.backends.cpu.function import SCRATCH_BYTES
from typedtensor.backends.cpu.listing import (
    Instruction,
    Listing,
    Opcode,
    numbers_of,
    take_apart,
    varying_axes,
    work_of,
)
from typedtensor.backends.cpu.loop_nest import LoopNest, NestWords, Round, Sweep
from typedtensor.backends.cpu.machine import Machine
from typedtensor.backends.cpu.template import CYCLES_PER_GATHERED_LANE, Launch
from typedtensor.backends.cpu.tiled_map import schedule_tiles
from typedtensor.compiler.kernel import COSTLY, Kernel
from typedtensor.compiler.rounding import ceil_divide
from typedtensor.shapes.dtypes import Float32, Float64

_ELEMENTS_PER_CHUNK = 1024
_ELEMENTS_WORTH_COMPILING_FOR = 1 << 15
_ADDS_PER_BLOCK = 16
_MOST_PLAIN_BLOCKS = 8
_DEEPEST_UNROLLED = 9
_CYCLES_PER_ROW = 3
_CYCLES_PER_MASKED_STORE = 4
_CYCLES_TO_FOLD_LANES = 10
_WIDEST_ELEMENT_BYTES = 8

_ACCESSES = (Opcode.LOAD, Opcode.STORE, Opcode.UPDATE)


def schedule_loops(kernel: Kernel, machine: Machine) -> Launch:
    listing, words = take_apart(kernel)
    shape, outer_rank = kernel.shape, len(kernel.outer)
    varying = varying_axes(listing, outer_rank)
    vector = machine.vector_bytes // _element_bytes(listing)

    if tiled := schedule_tiles(kernel, listing, words, vector):
        return tiled

    cycles = {
        axis: _cycles(kernel, listing, varying, axis, vector)
        for axis in _lane_candidates(kernel, listing, varying)
    }
    axis = min(cycles, key=cycles.__getitem__)
    sweep = None if axis is None else _sweep(kernel, listing, axis, vector, machine)
    shares_row = sweep is not None and sweep.axis >= outer_rank

    units, depth = math.prod(kernel.outer), math.prod(kernel.inner)
    chunks = chunk_size = 1
    if sweep is not None and shares_row:
        depth = depth // shape[-1] * ceil_divide(shape[-1], sweep.wide or vector)
    elif sweep is not None:
        step = sweep.wide or shape[sweep.axis]
        chunk_size = ceil_divide(ceil_divide(_ELEMENTS_PER_CHUNK, depth), step) * step
        chunks = ceil_divide(shape[sweep.axis], chunk_size)
        units = units // shape[sweep.axis] * chunks

    rounds = _rounds(listing, varying, outer_rank)
    row_bytes = 0
    if shares_row and len(kernel.inner) == 1:
        row_bytes = ceil_divide(shape[-1], vector) * vector * _WIDEST_ELEMENT_BYTES
        rounds = _with_kept_values(listing, varying, rounds, outer_rank, SCRATCH_BYTES // row_bytes)

    nest = LoopNest(
        listing,
        outer_rank,
        len(shape),
        tuple(rounds),
        sweep,
        is_chunked=chunks > 1,
        unrolled=kernel.inner if not shares_row and _is_worth_unrolling(kernel, listing) else (),
        summing=_summing(listing, depth, sweep),
        first_own_word=words.add(*NestWords(chunks, chunk_size, row_bytes)),
    )
    scratch_bytes = row_bytes * sum(len(each.keeps) for each in rounds)
    return Launch(nest, words, units, int(cycles[axis]), scratch_bytes)


def _element_bytes(listing: Listing) -> int:
    """The width of the elements that a vector should be full of."""
    dtypes = {each.dtype for each in listing}
    return max(dtype.itemsize for dtype in dtypes & {Float32, Float64} or dtypes)


def _lane_candidates(
    kernel: Kernel, listing: Listing, varying: list[frozenset[int]]
) -> list[int | None]:
    """The axes that could lie across the lanes, the preferred first. None stands for no axis."""
    axes = list(reversed(range(len(kernel.outer))))
    if kernel.inner:
        last = len(kernel.shape) - 1
        updates = [listing[number] for number in numbers_of(listing, Opcode.UPDATE)]
        # Lanes that could update the same element must take turns.
        if all(
            update.strides[last] != 0 and all(last not in varying[i] for i in update.operands[1:])
            for update in updates
        ):
            axes.insert(0, last)
    return [*axes] or [None]


def _cycles(
    kernel: Kernel, listing: Listing, varying: list[frozenset[int]], axis: int | None, vector: int
) -> float:
    """A guess at the kernel's time, if `axis` lies across the lanes."""
    outer_rank, rows = len(kernel.outer), math.prod(kernel.outer)
    length = 1 if axis is None else kernel.shape[axis]
    vectors_per_element = ceil_divide(length, vector) / length
    shares_row = axis is not None and axis >= outer_rank
    total = (kernel.size if shares_row else rows) / length * _CYCLES_PER_ROW
    for instruction, axes in zip(listing, varying, strict=True):
        each = max(instruction.cost, 1) / 2
        if instruction.op in _ACCESSES:
            each = _access_cycles(instruction, varying, axis, vector)
        if instruction.op is Opcode.FOLD or max(axes, default=-1) >= outer_rank:
            total += each * kernel.size * vectors_per_element
        elif axes:
            total += each * rows * (1 if shares_row else vectors_per_element)
        if instruction.op is Opcode.FOLD and shares_row:
            total += _CYCLES_TO_FOLD_LANES * rows
    return total


def _access_cycles(
    access: Instruction, varying: list[frozenset[int]], axis: int | None, vector: int
) -> float:
    is_load = access.op is Opcode.LOAD
    shifts = access.operands if is_load else access.operands[1:]
    stride = 0 if axis is None else access.strides[axis]
    if stride is None or any(axis in varying[shift] for shift in shifts):
        return vector * CYCLES_PER_GATHERED_LANE
    if stride in (0, 1):
        return 1 / 2
    return abs(stride) * (1 if is_load else _CYCLES_PER_MASKED_STORE)


def _sweep(kernel: Kernel, listing: Listing, axis: int, vector: int, machine: Machine) -> Sweep:
    size = kernel.shape[axis]
    # Wide steps hide the latency of each operation. On long bodies they are slow to compile.
    work = work_of(listing)
    vectors = 4 if work <= COSTLY else 2 if work <= 8 * COSTLY else 1
    if kernel.size >= _ELEMENTS_WORTH_COMPILING_FOR and not kernel.inner:
        vectors = max(vectors, machine.vector_registers // 8)
    widest = vector * (min(vectors, 2) if numbers_of(listing, Opcode.RUNNING_FOLD) else vectors)
    if size >= widest:
        # The first axis is most often a batch, whose next size should not need new code.
        return Sweep(axis, vector, widest, has_tail=axis == 0 or size % widest != 0)
    covering = 1 << (size - 1).bit_length()
    # A few elements go quicker in pieces than under a mask, but lanes are folded by halves.
    if covering == size or (size == 3 and axis < len(kernel.outer)):
        return Sweep(axis, vector, size, has_tail=False, is_one_step=True)
    return Sweep(axis, min(vector, covering), 0, has_tail=True, is_one_step=size < vector)


def _is_worth_unrolling(kernel: Kernel, listing: Listing) -> bool:
    depth = math.prod(kernel.inner)
    is_small = depth <= _DEEPEST_UNROLLED and depth * work_of(listing) <= 16 * COSTLY
    return is_small and kernel.size >= _ELEMENTS_WORTH_COMPILING_FOR


def _summing(listing: Listing, depth: int, sweep: Sweep | None) -> Summing:
    # Blocks do not wait for each other, so short ones make up for a step of few vectors.
    is_narrow = sweep is None or sweep.wide < 4 * sweep.vector
    adds = _ADDS_PER_BLOCK // 2 if is_narrow else _ADDS_PER_BLOCK
    if depth <= _ADDS_PER_BLOCK or not numbers_of(listing, Opcode.FOLD):
        return Summing()
    return Summing(adds, keeps_errors=depth > _MOST_PLAIN_BLOCKS * adds)


def _rounds(listing: Listing, varying: list[frozenset[int]], outer_rank: int) -> list[Round]:
    """Each fold and inner store goes in the first round after the folds that it needs."""
    ready_after: list[int] = []
    members: dict[int, tuple[list[int], list[int]]] = {}
    for number, instruction in enumerate(listing):
        earliest = max([ready_after[operand] for operand in instruction.operands], default=0)
        is_fold = instruction.op is Opcode.FOLD
        ready_after.append(earliest + is_fold)
        is_store = instruction.op in (Opcode.STORE, Opcode.UPDATE)
        is_running = instruction.op is Opcode.RUNNING_FOLD
        if is_fold or is_running or (is_store and max(varying[number], default=-1) >= outer_rank):
            members.setdefault(earliest, ([], []))[is_store].append(number)
    return [Round(tuple(folds), tuple(stores)) for _, (folds, stores) in sorted(members.items())]


def _with_kept_values(
    listing: Listing, varying: list[frozenset[int]], rounds: list[Round], axis: int, room: int
) -> list[Round]:
    """Lets later rounds read the costly values of earlier ones, as far as there is `room`."""
    costs: list[int] = []
    for instruction, axes in zip(listing, varying, strict=True):
        inherited = max([costs[operand] for operand in instruction.operands], default=0)
        costs.append(inherited + instruction.cost if axis in axes else 0)

    first_round: dict[int, int] = {}
    kept: set[int] = set()
    takes: list[list[int]] = [[] for _ in rounds]
    for index, each in enumerate(rounds):
        needed = {
            operand for root in each.folds + each.stores for operand in listing[root].operands
        }
        for number in reversed(range(len(listing))):
            if number not in needed or axis not in varying[number]:
                continue
            is_old = first_round.setdefault(number, index) < index
            if is_old and costs[number] >= COSTLY and (number in kept or len(kept) < room):
                kept.add(number)
                takes[index].append(number)
            else:
                needed.update(listing[number].operands)
    return [
        each._replace(
            keeps=tuple([number for number in sorted(kept) if first_round[number] == index]),
            takes=tuple(takes[index]),
        )
        for index, each in enumerate(rounds)
    ]
