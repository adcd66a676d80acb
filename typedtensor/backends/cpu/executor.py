"""The native code that runs every plan: a loop over a table of steps, and the workers' loop.

It works on raw addresses, so one compiled version serves all programs. Numba caches it by this
file's contents, which is why the intrinsics and the memory layouts stand here too.
"""

import platform
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

WORD = 8
LINE = 128
"""Words that different threads write lie this far apart, so that they share no cache line."""

# A frame, by byte offset: the next step, the pool, where the workspace has its scratch memory,
# the cycles after which to pause, and the slots, of which the workspace is the first.
FRAME_STEP, FRAME_POOL, FRAME_SCRATCH, FRAME_PATIENCE, FRAME_SLOTS = range(0, 5 * WORD, WORD)

# Why `run_steps` returned. Host call number n gives FIRST_HOST_CALL + n.
DONE, FAILED, PAUSED, FIRST_HOST_CALL = range(4)

# A step, by byte offset, and then the operands of a kernel.
STEP_KIND, STEP_LENGTH, STEP_OPERANDS = range(0, 3 * WORD, WORD)
STEP_NUMBER, STEP_CODE, STEP_UNITS, STEP_THREADS, STEP_TASKS, STEP_CYCLES, STEP_WORDS = range(
    STEP_OPERANDS, 9 * WORD, WORD
)

# The kinds of step, with their operands. All but END have three or more.
KERNEL = 0
HOST = 1  # its number
JUMP = 2  # bytes to skip
JUMP_IF_EQUAL = 3  # bytes to skip; the slot and the offset of an integer; a value
COUNT_DOWN = 4  # bytes to skip unless the slot reaches 0; the slot
SET = 5  # a slot; nothing; its value
POINT = 6  # a slot; another slot; bytes past that one's address
SWAP = 7  # two slots
END = 8

# The pool, by byte offset. The records of its threads follow; the first is the caller's.
JOB_STEP, JOB_SLOTS, JOB_THREADS, IS_CLOSED, CALLER_CPU, GET_CPU, YIELD = range(0, 7 * WORD, WORD)
IS_BUSY, TASKS_DONE, FIRST_THREAD = range(LINE, 4 * LINE, LINE)

# A thread's record, by byte offset.
EPOCH, TASKS_LEFT, IS_ASLEEP, LOCK, SCRATCH = range(0, 5 * WORD, WORD)

_SPINS_BEFORE_YIELD = 1000
_SPINS_BEFORE_SLEEP = 10_000

_I64 = ir.IntType(64)
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_Emit = Callable[[ir.IRBuilder, Sequence[ir.Value]], ir.Value | None]


def _typed(arguments: int, emit: _Emit) -> tuple[Any, Callable[..., ir.Value]]:
    """What Numba asks of an intrinsic, for one that takes and returns 64-bit integers."""

    def generate(
        context: object, builder: ir.IRBuilder, signature: object, values: Sequence[ir.Value]
    ) -> ir.Value:
        result = emit(builder, values)
        return _I64(0) if result is None or result.type == ir.VoidType() else result

    return types.int64(*[types.int64] * arguments), generate


def _pointer(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.inttoptr(address, _I64.as_pointer())


def _call(builder: ir.IRBuilder, callee: str | ir.Value, arguments: Sequence[ir.Value]) -> ir.Value:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    if isinstance(callee, str):
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, callee), arguments)
    return builder.call(builder.inttoptr(callee, kind.as_pointer()), arguments)


@intrinsic
def _read(context: object, address: object) -> object:
    return _typed(1, lambda b, x: b.load_atomic(_pointer(b, x[0]), "seq_cst", WORD, typ=_I64))


@intrinsic
def _write(context: object, address: object, value: object) -> object:
    return _typed(2, lambda b, x: b.store_atomic(x[1], _pointer(b, x[0]), "release", WORD))


@intrinsic
def _swap(context: object, address: object, value: object) -> object:
    return _typed(2, lambda b, x: b.atomic_rmw("xchg", _pointer(b, x[0]), x[1], "seq_cst"))


@intrinsic
def _fetch_and_add(context: object, address: object, value: object) -> object:
    return _typed(2, lambda b, x: b.atomic_rmw("add", _pointer(b, x[0]), x[1], "seq_cst"))


@intrinsic
def _call_kernel(
    context: object,
    code: object,
    words: object,
    slots: object,
    first: object,
    last: object,
    scratch: object,
) -> object:
    return _typed(6, lambda b, x: _call(b, x[0], x[1:]))


@intrinsic
def _call_int_function(context: object, code: object) -> object:
    kind = ir.FunctionType(ir.IntType(32), []).as_pointer()
    return _typed(1, lambda b, x: b.sext(b.call(b.inttoptr(x[0], kind), []), _I64))


# CPython's own locks are portable, and need no GIL.
@intrinsic
def _acquire(context: object, lock: object) -> object:
    return _typed(1, lambda b, x: _call(b, "PyThread_acquire_lock", [x[0], ir.IntType(32)(1)]))


@intrinsic
def _release(context: object, lock: object) -> object:
    return _typed(1, lambda b, x: _call(b, "PyThread_release_lock", x))


@intrinsic
def _pause(context: object) -> object:
    if _IS_X86:
        return _typed(0, lambda b, x: _call(b, "llvm.x86.sse2.pause", []))
    return _typed(0, lambda b, x: None)


@intrinsic
def _address_of(context: object, buffer: Any) -> object:
    def generate(
        context: Any, builder: ir.IRBuilder, signature: object, values: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.ptrtoint(context.make_array(buffer)(context, builder, values[0]).data, _I64)

    return types.int64(buffer), generate


def _can_cache() -> bool:
    """Numba raises if it finds no folder to write to, as in a read-only container."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


_native = njit(nogil=True, cache=_can_cache(), error_model="numpy", _nrt=False)


@_native
def _take_tasks(pool: int, thread: int, scratch: int) -> None:
    """Runs this thread's tasks, and then any that the others have not begun."""
    owners = _read(pool + JOB_THREADS)
    done = 0
    for turn in range(owners):
        owner = (thread + turn) % owners
        counter = pool + FIRST_THREAD + LINE * owner + TASKS_LEFT
        while _read(counter) > 0:
            left = _fetch_and_add(counter, -1)
            if left <= 0:
                break
            # The job is read only now: it cannot change while a claimed task is unfinished.
            step = _read(pool + JOB_STEP)
            units, tasks = _read(step + STEP_UNITS), _read(step + STEP_TASKS)
            task, count = (owner + 1) * tasks - left, tasks * _read(step + STEP_THREADS)
            first, last = units * task // count, units * (task + 1) // count
            if first < last:
                code, slots = _read(step + STEP_CODE), _read(pool + JOB_SLOTS)
                _call_kernel(code, step + STEP_WORDS, slots, first, last, scratch)
            done += 1
    if done:
        _fetch_and_add(pool + TASKS_DONE, done)


@_native
def _ask_system(entry: int) -> int:
    """Calls a function that the pool names, or gives -1 where the system lacks it."""
    code = _read(entry)
    return _call_int_function(code) if code else -1


@_native
def _spin(pool: int, spins: int) -> int:
    """On a busy machine, the thread that is awaited may be waiting for this very core."""
    _pause()
    if spins % _SPINS_BEFORE_YIELD == _SPINS_BEFORE_YIELD - 1:
        _ask_system(pool + YIELD)
    return spins + 1


@_native
def wake_workers(pool: int, threads: int) -> None:
    for thread in range(1, threads):
        record = pool + FIRST_THREAD + LINE * thread
        _fetch_and_add(record + EPOCH, 1)
        if _read(record + IS_ASLEEP) and _swap(record + IS_ASLEEP, 0):
            _release(_read(record + LOCK))


@_native
def _share(pool: int, step: int, slots: int, scratch: int) -> None:
    threads, tasks = _read(step + STEP_THREADS), _read(step + STEP_TASKS)
    _write(pool + TASKS_DONE, 0)
    _write(pool + JOB_STEP, step)
    _write(pool + JOB_SLOTS, slots)
    _write(pool + JOB_THREADS, threads)
    _write(pool + CALLER_CPU, _ask_system(pool + GET_CPU))
    for thread in range(threads):
        _write(pool + FIRST_THREAD + LINE * thread + TASKS_LEFT, tasks)
    wake_workers(pool, threads)
    _take_tasks(pool, 0, scratch)
    spins = 0
    while _read(pool + TASKS_DONE) < threads * tasks:
        spins = _spin(pool, spins)


@_native
def _run_kernel(pool: int, step: int, slots: int, scratch: int) -> None:
    # A second caller does its own work, and does not wait for the pool.
    if _read(step + STEP_THREADS) > 1 and not _swap(pool + IS_BUSY, 1):
        _share(pool, step, slots, scratch)
        _write(pool + IS_BUSY, 0)
    else:
        units = _read(step + STEP_UNITS)
        _call_kernel(_read(step + STEP_CODE), step + STEP_WORDS, slots, 0, units, scratch)


@_native
def _direct(kind: int, operands: int, slots: int) -> int:
    """Carries out a step of control flow, and returns how many bytes of the table to skip."""
    first, second, third = _read(operands), _read(operands + WORD), _read(operands + 2 * WORD)
    if kind == JUMP:
        return first
    slot = slots + WORD * second
    if kind == JUMP_IF_EQUAL:
        return first if _read(_read(slot) + third) == _read(operands + 3 * WORD) else 0
    if kind == COUNT_DOWN:
        left = _read(slot) - 1
        _write(slot, left)
        return first if left else 0
    target = slots + WORD * first
    value = third if kind == SET else _read(slot) + third
    if kind == SWAP:
        _write(slot, _read(target))
    _write(target, value)
    return 0


@_native
def work(pool: int, thread: int) -> int:
    """A worker's loop. Returns -1 once the pool is closed, or a CPU it shares with the caller."""
    record = pool + FIRST_THREAD + LINE * thread
    while True:
        epoch = _read(record + EPOCH)
        if _read(pool + IS_CLOSED):
            return -1
        _take_tasks(pool, thread, _read(record + SCRATCH))
        spins = 0
        while _read(record + EPOCH) == epoch and spins < _SPINS_BEFORE_SLEEP:
            spins = _spin(pool, spins)
        if _read(record + EPOCH) == epoch:
            _swap(record + IS_ASLEEP, 1)
            # A caller that has already cleared the flag releases the lock, so it must be taken.
            if _read(record + EPOCH) == epoch or not _swap(record + IS_ASLEEP, 0):
                _acquire(_read(record + LOCK))
            cpu = _ask_system(pool + GET_CPU)
            if cpu >= 0 and cpu == _read(pool + CALLER_CPU):
                return cpu


@_native
def run_steps(frame: bytes) -> int:
    """Runs steps until Python is needed, and says why. It goes on from there if called again.

    The frame is made for one run, and is written to although Python holds it as `bytes`.
    """
    header = _address_of(frame)
    step, pool, slots = _read(header + FRAME_STEP), _read(header + FRAME_POOL), header + FRAME_SLOTS
    workspace = _read(slots)
    scratch = workspace + _read(header + FRAME_SCRATCH)
    if workspace:
        _write(workspace, 0)
    cycles = 0
    while _read(step + STEP_KIND) != END:
        kind, following = _read(step + STEP_KIND), step + _read(step + STEP_LENGTH)
        if kind == KERNEL:
            _run_kernel(pool, step, slots, scratch)
            if workspace and _read(workspace):
                return FAILED
            cycles += _read(step + STEP_CYCLES)
        elif kind == HOST:
            _write(header + FRAME_STEP, following)
            return FIRST_HOST_CALL + _read(step + STEP_NUMBER)
        else:
            following += _direct(kind, step + STEP_OPERANDS, slots)
            cycles += 1
        step = following
        if cycles > _read(header + FRAME_PATIENCE):
            _write(header + FRAME_STEP, step)
            return PAUSED
    return DONE
