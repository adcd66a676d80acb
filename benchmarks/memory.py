"""The peak memory of training steps: `python -m benchmarks.memory`. Linux only.

Each figure is from a fresh process. It is how far resident memory rises, over five steps, above
its level once the library is imported and the inputs are made. So it includes compiling.
"""

import importlib
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.run import CONTENDERS, OURS
from benchmarks.workloads import WORKLOADS

NAMES = (OURS, "torch", "jax.jit")
STEPS = 5


def megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) / 1024


def measure(contender: str, index: int) -> tuple[float, float]:
    """The rise, and the peak of the whole process."""
    module = importlib.import_module(f"benchmarks.contenders.{CONTENDERS[contender]}")
    workload = WORKLOADS[index]
    step = module.bind(workload.program, workload.make_inputs())
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before = megabytes("VmRSS")
    for _ in range(STEPS):
        step()
    return megabytes("VmHWM") - before, megabytes("VmHWM")


def main() -> None:
    print(f"| MB: rise (whole process) | {' | '.join(NAMES)} |")
    print("|---|" + "--:|" * len(NAMES))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        for index, workload in enumerate(WORKLOADS):
            if workload.program.endswith("_step"):
                figures = [fresh.submit(measure, name, index).result() for name in NAMES]
                cells = [f"{rise:.0f} ({peak:.0f})" for rise, peak in figures]
                print(f"| {workload.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
