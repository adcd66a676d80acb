"""Turns a plan into the table of steps that the executor runs."""

import ctypes
import struct
from array import array

from numba import typeof

from typedtensor.backends.cpu import executor
from typedtensor.backends.cpu.executor import WORD
from typedtensor.backends.cpu.listing import Address
from typedtensor.backends.cpu.loop_schedule import schedule_loops
from typedtensor.backends.cpu.memory import aligned, size_class
from typedtensor.backends.cpu.numba_jit import HOST, kernel_address
from typedtensor.backends.cpu.product_schedule import schedule_product
from typedtensor.backends.cpu.scope import WORKSPACE_SLOT
from typedtensor.backends.cpu.template import Launch
from typedtensor.backends.cpu.threads import POOL
from typedtensor.compiler.plan import Plan
from typedtensor.ir.elementwise import Guard

_CYCLES_WORTH_SHARING = 12_000
_CYCLES_PER_TASK = 50_000
_MOST_TASKS_PER_THREAD = 8
"""More tasks let a thread that was held up pass more of its work on."""

_run_steps = executor.run_steps.compile((typeof(b""),))


class Executable:
    """A run has a workspace of its own: the guards' reports, the arena, then scratch memory."""

    def __init__(self, plan: Plan) -> None:
        launches = [
            (schedule_product if kernel.is_product else schedule_loops)(kernel, HOST)
            for kernel in plan.steps
        ]
        items = [item for launch in launches for item in launch.words.items]
        self._guards = list(dict.fromkeys(item for item in items if isinstance(item, Guard)))
        self._plan = plan
        self._arena_offset = aligned(WORD * (1 + len(self._guards)))
        self._scratch_offset = self._arena_offset + plan.arena_bytes
        scratch_bytes = max([launch.scratch_bytes for launch in launches], default=0)
        self._lease_workspace = None
        if self._guards or plan.arena_bytes or scratch_bytes:
            self._lease_workspace = size_class(self._scratch_offset + scratch_bytes).lease

        words = [word for launch in launches for word in self._step(launch)] + [executor.END]
        self._table = array("Q", [word % (1 << 64) for word in words])
        self._first_step = self._table.buffer_info()[0]
        self._pack = struct.Struct(f"{4 + len(plan.slots)}Q").pack

    def launch(self, *addresses: int) -> None:
        """Runs the plan, given the address of each of its slots."""
        if self._lease_workspace is None:
            _run_steps(self._pack(self._first_step, POOL.address, 0, 0, *addresses))
            return
        workspace = self._lease_workspace()
        frame = self._pack(
            self._first_step, POOL.address, self._scratch_offset, workspace.address, *addresses
        )
        if _run_steps(frame):
            raise self._failure(workspace.address)

    def _step(self, launch: Launch) -> list[int]:
        words = [word for item in launch.words.items for word in self._words(item)]
        length = executor.STEP_WORDS + WORD * len(words)
        code = kernel_address(launch.template)
        return [executor.KERNEL, length, code, launch.units, _tasks_per_thread(launch), *words]

    def _words(self, item: int | Address | Guard) -> tuple[int, ...]:
        if isinstance(item, Guard):
            return (1 + self._guards.index(item),)
        if not isinstance(item, Address):
            return (item,)
        if item.buffer in self._plan.slots:
            return WORKSPACE_SLOT + 1 + self._plan.slots[item.buffer], item.byte_offset
        start = self._arena_offset + self._plan.arena_offsets[item.buffer]
        return WORKSPACE_SLOT, start + item.byte_offset

    def _failure(self, workspace: int) -> Exception:
        reports = (ctypes.c_int64 * (1 + len(self._guards))).from_address(workspace)
        guard = self._guards[reports[0] - 1]
        error = guard.exception(guard.message.replace("{value}", str(reports[reports[0]])))
        if guard.origin is not None:
            error.add_note(f'Traced at "{guard.origin.file}", line {guard.origin.line}.')
        return error


def _tasks_per_thread(launch: Launch) -> int:
    """Into how many pieces each thread's share is cut, or 0 if the caller does it all."""
    if POOL.threads == 1 or launch.units == 1 or launch.cycles < _CYCLES_WORTH_SHARING:
        return 0
    POOL.start()
    pieces = min(launch.units // launch.grain, launch.cycles // _CYCLES_PER_TASK)
    return max(1, min(pieces // POOL.threads, _MOST_TASKS_PER_THREAD))
