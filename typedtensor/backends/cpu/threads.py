"""The pool of worker threads. They spin briefly between jobs, and then sleep."""

import atexit
import ctypes
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from typedtensor.backends.cpu import executor
from typedtensor.backends.cpu.executor import LINE
from typedtensor.backends.cpu.function import SCRATCH_BYTES
from typedtensor.backends.cpu.memory import size_class
from typedtensor.compiler.rounding import ceil_divide

_VARIABLE = "TYPEDTENSOR_NUM_THREADS"

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


def _thread_count() -> int:
    setting = os.environ.get(_VARIABLE)
    if not setting:
        return _usable_cores()
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"{_VARIABLE} must be a positive whole number, not {setting!r}")
    return int(setting)


def _usable_cores(limit_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """A container may show all of its host's cores, and yet be allowed the time of only a few."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError):
        quota, period = limit_file.read_text().split()
        if quota != "max":
            return min(cores, ceil_divide(int(quota), int(period)))
    return cores


class ThreadPool:
    """The memory that `executor` coordinates through, and the threads that run its workers."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        """With the caller's own."""
        self._nbytes = executor.FIRST_THREAD + LINE * threads
        self._memory = size_class(self._nbytes).lease()
        self.address = self._memory.address
        self._workers: list[threading.Thread] = []
        self._reset()
        atexit.register(self._close)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._restart)

    def start(self) -> None:
        """Starts the workers, unless they run already."""
        with self._starting:
            if self._workers:
                return
            executor.work.compile("int64(int64, int64)")
            # If the system refuses a thread, the others take its tasks.
            with suppress(RuntimeError):
                for thread in range(1, self.threads):
                    work, name = partial(self._work, thread), f"typedtensor-{thread}"
                    worker = threading.Thread(target=work, name=name, daemon=True)
                    worker.start()
                    self._workers.append(worker)

    def _reset(self) -> None:
        self._starting = threading.Lock()
        ctypes.memset(self.address, 0, self._nbytes)
        if sys.platform == "linux":
            for entry, name in (executor.GET_CPU, "sched_getcpu"), (executor.YIELD, "sched_yield"):
                self._set(entry, ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value or 0)

    def _restart(self) -> None:
        """A forked child has its parent's records, but none of its threads."""
        had_workers, self._workers = bool(self._workers), []
        self._reset()
        if had_workers:
            self.start()

    def _work(self, thread: int) -> None:
        record = executor.FIRST_THREAD + LINE * thread
        scratch = size_class(SCRATCH_BYTES).lease()
        lock = _new_lock()
        _acquire(lock, 1)
        self._set(record + executor.SCRATCH, scratch.address)
        self._set(record + executor.LOCK, lock)
        while (cpu := executor.work(self.address, thread)) >= 0:
            _leave(cpu)

    def _close(self) -> None:
        # Workers must be gone before the interpreter frees the memory that they watch.
        if self._workers:
            self._set(executor.IS_CLOSED, 1)
            executor.wake_workers(self.address, self.threads)
            for worker in self._workers:
                worker.join()

    def _set(self, offset: int, value: int) -> None:
        ctypes.c_int64.from_address(self.address + offset).value = value


def _leave(cpu: int) -> None:
    """Linux can wake a worker on the caller's core and leave it there, which halves the speed."""
    if sys.platform == "linux":
        allowed = os.sched_getaffinity(0)
        with suppress(OSError):
            os.sched_setaffinity(0, allowed - {cpu})
            os.sched_setaffinity(0, allowed)


POOL = ThreadPool(_thread_count())
