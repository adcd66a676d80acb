"""Runs a plan: natively, but for the steps that need Python."""

import ctypes
import struct
from array import array

from numba import typeof

from typedtensor.backends.cpu import executor
from typedtensor.backends.cpu.arrays import array_at
from typedtensor.backends.cpu.executor import WORD
from typedtensor.backends.cpu.memory import size_class
from typedtensor.backends.cpu.step_table import StepTable
from typedtensor.backends.cpu.threads import POOL
from typedtensor.compiler.kernel import Buffer
from typedtensor.compiler.plan import Plan
from typedtensor.compiler.steps import Host
from typedtensor.ir.movement import View

# The compiled entry point itself, which saves the dispatcher's look at the argument's type.
_run_steps = executor.run_steps.compile((typeof(b""),))


class Executable:
    """Each run has a frame and a workspace of its own, so runs may overlap."""

    def __init__(self, plan: Plan) -> None:
        table = StepTable(plan)
        self._guards = list(table.guard_numbers)
        self._host_steps = table.host_steps
        self._places = table.places if table.host_steps else {}
        self._words = array("Q", [word % (1 << 64) for word in table.words])
        self._header = self._words.buffer_info()[0], POOL.address, table.scratch_offset

        given = 1 + len(plan.slots)
        layout = f"{len(self._header) + given}Q{WORD * (table.slot_count - given)}x"
        self._pack = struct.Struct(layout).pack
        self._lease_workspace = None
        if self._guards or plan.arena_bytes or table.scratch_bytes:
            self._lease_workspace = size_class(table.scratch_offset + table.scratch_bytes).lease

    def launch(self, *addresses: int) -> None:
        """Runs the plan, given the address of each of its slots."""
        step, pool, scratch = self._header
        if self._lease_workspace is None:
            frame = self._pack(step, pool, scratch, 0, *addresses)
        else:
            workspace = self._lease_workspace()
            frame = self._pack(step, pool, scratch, workspace.address, *addresses)
        while status := _run_steps(frame):
            if status == executor.FAILED:
                raise self._failure(workspace.address)
            if status != executor.PAUSED:
                self._call_host(self._host_steps[status - executor.FIRST_HOST_CALL], frame)

    def _call_host(self, host: Host, frame: bytes) -> None:
        slots = memoryview(frame)[executor.FRAME_SLOTS :].cast("Q")

        def address(buffer: Buffer) -> int:
            slot, offset = self._places[buffer]
            return slots[slot] + offset

        # Copies, since the function may keep them, and the workspace is about to be reused.
        arguments = [
            array_at(address(load.buffer), load.view, dtype, owner=None, read_only=True).copy()
            for load, dtype in host.arguments
        ]
        results = host.call.function(*arguments)
        buffers = host.writes[: len(host.call.results)]
        for result, buffer, (shape, dtype) in zip(results, buffers, host.call.results, strict=True):
            view = View.dense(shape)
            array_at(address(buffer), view, dtype, owner=None, read_only=False)[...] = result

    def _failure(self, workspace: int) -> Exception:
        reports = (ctypes.c_int64 * (1 + len(self._guards))).from_address(workspace)
        guard = self._guards[reports[0] - 1]
        error = guard.exception(guard.message.replace("{value}", str(reports[reports[0]])))
        if guard.origin is not None:
            error.add_note(f'Traced at "{guard.origin.file}", line {guard.origin.line}.')
        return error
