"""The time that each kernel takes."""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from typedtensor.backends.cpu.executable import observers
from typedtensor.compiler.kernel import Fold, Kernel, Load, Product, RunningFold, Store
from typedtensor.compiler.steps import Host
from typedtensor.compiler.workload import bytes_moved, float_operations
from typedtensor.ir.elementwise import ScalarOp


class Event(NamedTuple):
    """One run of one kernel."""

    kernel: str
    source: str
    """The lines of the program that it carries out. An eager op does not record them."""
    nbytes: int
    """Read and written, with each element counted once."""
    flops: int
    start_ns: int
    duration_ns: int
    thread: int


@dataclass(frozen=True, repr=False)
class Profile:
    """The kernels that ran. It prints as a table, with the costliest first."""

    _runs: list[tuple[Kernel | Host, int, int, int]] = field(default_factory=list)

    @property
    def events(self) -> list[Event]:
        steps = {run[0] for run in self._runs}
        labels = {step: (_name(step), _source(step), *_work(step)) for step in steps}
        return [
            Event(*labels[step], start, end - start, thread)
            for step, start, end, thread in self._runs
        ]

    def __repr__(self) -> str:
        durations: defaultdict[Event, list[int]] = defaultdict(list)
        for event in self.events:
            durations[event._replace(start_ns=0, duration_ns=0, thread=0)].append(event.duration_ns)
        total = sum(map(sum, durations.values())) or 1
        lines = [" share   runs    us each       bytes    GB/s  GFLOP/s  kernel"]
        for event, each in sorted(durations.items(), key=lambda item: -sum(item[1])):
            mean = sum(each) / len(each) or 1
            time = f"{sum(each) / total:6.1%} {len(each):6} {mean / 1000:10.1f}"
            work = f"{event.nbytes:11,} {event.nbytes / mean:7.1f} {event.flops / mean:8.1f}"
            lines.append(f"{time} {work}  {event.kernel}  {event.source}".rstrip())
        return "\n".join(lines)

    def save_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the events as JSON that Perfetto and `chrome://tracing` open."""
        events = [
            {
                "name": event.kernel,
                "ph": "X",
                "ts": event.start_ns / 1000,
                "dur": event.duration_ns / 1000,
                "pid": os.getpid(),
                "tid": event.thread,
                "args": {"source": event.source, "bytes": event.nbytes, "flops": event.flops},
            }
            for event in self.events
        ]
        Path(path).write_text(json.dumps({"traceEvents": events}), encoding="utf-8")


@contextmanager
def profile() -> Iterator[Profile]:
    """Times every kernel that runs inside the block, on any thread. Compiling is not counted.

    >>> import typedtensor as tt
    >>> x = tt.ones((64, 32))
    >>> with tt.profile() as timings:
    ...     y = x @ x.T
    >>> [event.kernel for event in timings.events]
    ['matmul (64, 64) over (32,)']
    """
    recorded = Profile()

    def observe(step: Kernel | Host, start: int, end: int) -> None:
        recorded._runs.append((step, start, end, threading.get_ident()))

    observers.append(observe)
    try:
        yield recorded
    finally:
        observers.remove(observe)


def _work(step: Kernel | Host) -> tuple[int, int]:
    if isinstance(step, Kernel):
        return bytes_moved(step), float_operations(step)
    return sum(buffer.nbytes for buffer in (*step.reads, *step.writes)), 0


def _name(step: Kernel | Host) -> str:
    if isinstance(step, Host):
        return f"call {getattr(step.call.function, '__name__', 'to Python')}"
    parts = []
    for expr in step.exprs:
        match expr.op:
            case Product():
                parts.append("matmul")
            case Fold(combine):
                parts.append(f"reduce_{combine}")
            case RunningFold(combine):
                parts.append(f"running_{combine}")
            case Load() if expr.operands:
                parts.append("gather")
            case Store(is_update=True):
                parts.append("update")
            case ScalarOp(name):
                parts.append(name)
    folded = f" over {step.inner}" if step.inner else ""
    return f"{' '.join(dict.fromkeys(parts)) or 'copy'} {step.outer}{folded}"


def _source(step: Kernel | Host) -> str:
    origins = step.origins if isinstance(step, Kernel) else ()
    return ", ".join(f"{scope} {Path(file).name}:{line}".lstrip() for file, line, scope in origins)
