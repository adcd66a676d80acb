"""Runs a plan: natively, but for the steps that need Python."""

import ctypes
import struct
import time
from array import array
from collections.abc import Callable, Sequence

from numba import typeof
from numba.extending import is_jitted

from typedtensor.backends.cpu import executor
from typedtensor.backends.cpu.arrays import array_at
from typedtensor.backends.cpu.executor import WORD
from typedtensor.backends.cpu.memory import SizeClass, size_class
from typedtensor.backends.cpu.scope import WORKSPACE_SLOT
from typedtensor.backends.cpu.step_table import StepTable
from typedtensor.backends.cpu.threads import POOL
from typedtensor.compiler.kernel import Buffer, Kernel
from typedtensor.compiler.plan import Plan
from typedtensor.compiler.steps import Host
from typedtensor.ir.movement import View

if not is_jitted(executor.run_steps):
    raise RuntimeError("typedtensor runs only compiled code. Unset NUMBA_DISABLE_JIT")

# The compiled entry point itself, which saves the dispatcher's look at the argument's type.
run_steps = executor.run_steps.compile((typeof(b""),))

_CYCLES_BETWEEN_SIGNALS = 100_000_000
"""Python handles Ctrl-C only when native code returns to it."""

_pack_header = struct.Struct(f"{executor.FRAME_SLOTS // WORD}P").pack

observers: list[Callable[[Kernel | Host, int, int], None]] = []
"""Each is told of every step that runs, with its start and its end in nanoseconds."""


class Executable:
    """Each run has a frame and a workspace of its own, so runs may overlap."""

    def __init__(self, plan: Plan) -> None:
        table = StepTable(plan)
        self._guards = list(table.guard_numbers)
        self._steps = table.numbered
        self._places = table.places
        self._words = array("Q", [word % (1 << 64) for word in table.words])
        self._first_step = self._words.buffer_info()[0]
        places = self._first_step, POOL.address, table.scratch_offset
        self.header = _pack_header(*places, _CYCLES_BETWEEN_SIGNALS)
        self._stepwise_header = _pack_header(*places, 0)

        given = 1 + len(plan.slots)
        layout = f"{executor.FRAME_SLOTS}s{given}P{WORD * (table.slot_count - given)}x"
        self.pack = struct.Struct(layout).pack
        """Makes a frame of a header, the address of a workspace, and those of the plan's slots."""
        self.workspaces: SizeClass | None = None
        if self._guards or plan.arena_bytes or table.scratch_bytes:
            self.workspaces = size_class(table.scratch_offset + table.scratch_bytes)

    def launch(self, *addresses: int) -> None:
        """Runs the plan, given the address of each of its slots."""
        lease = self.workspaces.lease() if self.workspaces else None
        workspace = lease.address if lease else 0
        if observers:
            self._run_observed(self.pack(self._stepwise_header, workspace, *addresses))
        else:
            frame = self.pack(self.header, workspace, *addresses)
            self.resume(run_steps(frame), frame)

    def resume(self, status: int, frame: bytes) -> None:
        """Sees a run to its end, after `run_steps` has returned `status`."""
        while status:
            self._serve(status, frame)
            status = run_steps(frame)

    def _run_observed(self, frame: bytes) -> None:
        """The frame's header makes the executor pause after each step."""
        header = memoryview(frame).cast("Q")
        while True:
            first_word = (header[executor.FRAME_STEP // WORD] - self._first_step) // WORD
            start = time.perf_counter_ns()
            if not (status := run_steps(frame)):
                return
            self._serve(status, frame)
            end = time.perf_counter_ns()
            if self._words[first_word] in (executor.KERNEL, executor.HOST):
                step = self._steps[self._words[first_word + executor.STEP_NUMBER // WORD]]
                for observe in observers:
                    observe(step, start, end)

    def _serve(self, status: int, frame: bytes) -> None:
        slots = memoryview(frame)[executor.FRAME_SLOTS :].cast("Q")
        if status == executor.FAILED:
            raise self._failure(slots[WORKSPACE_SLOT])
        if status != executor.PAUSED:
            host = self._steps[status - executor.FIRST_HOST_CALL]
            assert isinstance(host, Host)
            self._call_host(host, slots)

    def _call_host(self, host: Host, slots: Sequence[int]) -> None:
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
            error.add_note(guard.origin.note)
        return error
