"""Writes a plan as the table of words that the executor runs."""

import math
from collections.abc import Sequence
from functools import singledispatchmethod

from typedtensor.backends.cpu import executor
from typedtensor.backends.cpu.executor import WORD
from typedtensor.backends.cpu.function import SCRATCH_BYTES
from typedtensor.backends.cpu.listing import Address
from typedtensor.backends.cpu.loop_schedule import schedule_loops
from typedtensor.backends.cpu.machine import Machine
from typedtensor.backends.cpu.numba_jit import HOST, kernel_address
from typedtensor.backends.cpu.product_schedule import schedule_product
from typedtensor.backends.cpu.scope import WORKSPACE_SLOT
from typedtensor.backends.cpu.template import Launch
from typedtensor.backends.cpu.threads import POOL
from typedtensor.compiler.kernel import Buffer, Kernel
from typedtensor.compiler.plan import Plan
from typedtensor.compiler.rounding import aligned
from typedtensor.compiler.steps import Branch, Host, Loop, Repeat, Step, every_step
from typedtensor.ir.elementwise import Guard

_CYCLES_WORTH_TWO_THREADS = 6000
_CYCLES_PER_TASK = 50_000
_MOST_TASKS_PER_THREAD = 8
"""More tasks let a thread that was held up pass more of its work on."""


class StepTable:
    """A run's workspace holds the guards' reports, then the arena, then scratch memory.

    Its slots are the workspace, then the plan's, then those of cursors and counters.
    """

    def __init__(self, plan: Plan) -> None:
        kernels = [step for step in every_step(plan.steps) if isinstance(step, Kernel)]
        ops = [expr.op for kernel in kernels for expr in kernel.exprs]
        guards = dict.fromkeys(op for op in ops if isinstance(op, Guard))
        self.guard_numbers = {guard: number for number, guard in enumerate(guards, 1)}
        self.numbered: list[Kernel | Host] = []
        """The steps that do work, by the number that the table gives them."""
        self.slot_count = 1 + len(plan.slots)
        self.scratch_bytes = 0

        arena = aligned(WORD * (1 + len(guards)))
        self.scratch_offset = arena + plan.arena_bytes
        self.places = {buffer: (1 + slot, 0) for buffer, slot in plan.slots.items()}
        """For each buffer, a slot and the bytes past its address."""
        for buffer, offset in plan.arena_offsets.items():
            self.places[buffer] = WORKSPACE_SLOT, arena + offset
        self.words = [*self._block(plan.steps), executor.END]

    def _block(self, steps: Sequence[Step]) -> list[int]:
        return [word for step in steps for word in self._words(step)]

    @singledispatchmethod
    def _words(self, step: Step) -> list[int]:
        raise TypeError(f"the CPU has no step like {type(step).__name__}")

    @_words.register
    def _kernel(self, kernel: Kernel) -> list[int]:
        launch = launch_of(kernel, HOST)
        assert launch.scratch_bytes <= SCRATCH_BYTES, launch
        self.scratch_bytes = max(self.scratch_bytes, launch.scratch_bytes)
        words = [word for item in launch.words.items for word in self._argument(item)]
        return _step(
            executor.KERNEL,
            self._number(kernel),
            kernel_address(launch.template),
            launch.units,
            *_sharing(launch),
            1 + launch.cycles,
            *words,
        )

    @_words.register
    def _host(self, host: Host) -> list[int]:
        return _step(executor.HOST, self._number(host))

    @_words.register
    def _repeat(self, repeat: Repeat) -> list[int]:
        counter = self._new_slot()
        start, advance = _step(executor.SET, counter, 0, repeat.count), []
        for cursor in repeat.cursors:
            slot = self._new_slot()
            self.places[cursor.row] = slot, 0
            base, offset = self.places[cursor.over]
            start += _step(executor.POINT, slot, base, offset + cursor.start)
            if cursor.step:
                advance += _step(executor.POINT, slot, slot, cursor.step)
        for rows in repeat.swaps:
            advance += _step(executor.SWAP, *[self.places[row][0] for row in rows])
        body = self._block(repeat.blocks[0]) + advance
        back = -WORD * (len(body) + _JUMP_WORDS)
        return start + body + _step(executor.COUNT_DOWN, back, counter)

    @_words.register
    def _loop(self, loop: Loop) -> list[int]:
        test, body = map(self._block, loop.blocks)
        words = test + self._skip_if(loop.writes[0], 0, len(body) + _JUMP_WORDS) + body
        return words + _step(executor.JUMP, -WORD * (len(words) + _JUMP_WORDS))

    @_words.register
    def _branch(self, branch: Branch) -> list[int]:
        """The tests come first. Then come the blocks, from the last, which needs no test."""
        first, *others = map(self._block, branch.blocks)
        blocks, lengths_from_start = first, [len(first)]
        for block in others:
            blocks = block + _step(executor.JUMP, WORD * len(blocks)) + blocks
            lengths_from_start.append(len(blocks))
        words = blocks
        for index, length in enumerate(lengths_from_start[:-1]):
            words = self._skip_if(branch.reads[0], index, len(words) - length) + words
        return words

    def _skip_if(self, buffer: Buffer, value: int, words: int) -> list[int]:
        return _step(executor.JUMP_IF_EQUAL, WORD * words, *self.places[buffer], value)

    def _number(self, step: Kernel | Host) -> int:
        self.numbered.append(step)
        return len(self.numbered) - 1

    def _new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    def _argument(self, item: int | Address | Guard) -> tuple[int, ...]:
        if isinstance(item, Address):
            slot, offset = self.places[item.buffer]
            return slot, offset + item.byte_offset
        return (self.guard_numbers[item] if isinstance(item, Guard) else item,)


def launch_of(kernel: Kernel, machine: Machine) -> Launch:
    return (schedule_product if kernel.is_product else schedule_loops)(kernel, machine)


def _step(kind: int, *operands: int) -> list[int]:
    padded = [*operands, *[0] * (3 - len(operands))]
    return [kind, executor.STEP_OPERANDS + WORD * len(padded), *padded]


_JUMP_WORDS = len(_step(executor.JUMP))


def _sharing(launch: Launch) -> tuple[int, int]:
    """How many threads take part, and into how many tasks the share of each is cut."""
    # Each thread adds to the cost of a launch, and gains less than the one before it.
    worth = math.isqrt(4 * launch.cycles // _CYCLES_WORTH_TWO_THREADS)
    threads = max(1, min(POOL.threads, launch.units, worth))
    if threads > 1:
        POOL.start()
    pieces = min(launch.units // launch.grain, launch.cycles // _CYCLES_PER_TASK)
    return threads, max(1, min(pieces // threads, _MOST_TASKS_PER_THREAD))
