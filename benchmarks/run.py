"""Times workloads in typedtensor and its peers, side by side: `python -m benchmarks.run mlp_step`.

Each contender has a process of its own. They take turns for several rounds, and each is given its
best round's median. A time counts only if the contender's result agrees with typedtensor's.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from fnmatch import fnmatch

import numpy as np

from benchmarks.workloads import WORKLOADS, Array, Workload

OURS = "typedtensor"
CONTENDERS = {
    OURS: "with_typedtensor",
    "numpy": "with_numpy",
    "torch": "with_torch",
    "torch.compile": "with_torch_compile",
    "jax.jit": "with_jax",
}
TOLERANCE = 2e-4
"""Of a result's largest element."""

SECONDS_PER_TURN = 0.1
SECONDS_BETWEEN_TURNS = 0.03
"""Lets the last contender's threads stop spinning."""

_call: Callable[[], object]
"""In a contender's process: the workload that is being timed."""


def prepare(contender: str, index: int) -> list[Array] | None:
    """Runs a workload once, and gives its results, or None if the contender has no form of it."""
    global _call
    module = importlib.import_module(f"benchmarks.contenders.{CONTENDERS[contender]}")
    workload = WORKLOADS[index]
    call = module.bind(workload.program, workload.make_inputs())
    if call is None:
        return None
    _call = call
    return [np.array(each) for each in module.arrays(workload.program, call())]


def take_turn() -> float:
    """The median seconds of a call. Short calls are timed in batches."""
    start = time.perf_counter()
    result = _call()
    batch = max(1, int(5e-4 / (time.perf_counter() - start)))
    times: list[float] = []
    while len(times) < 3 or time.perf_counter() < start + SECONDS_PER_TURN:
        began = time.perf_counter()
        for _ in range(batch):
            result = _call()  # noqa: F841 - a caller holds one result while it asks for the next
        times.append((time.perf_counter() - began) / batch)
    return statistics.median(times)


def disagreement(ours: list[Array], theirs: list[Array]) -> float:
    """The largest error, relative to the size of the result. For indices, the share that differ."""
    errors = [
        np.abs(a - b).max() / np.abs(b).max() if a.dtype.kind == "f" else np.mean(a != b)
        for a, b in zip(ours, theirs, strict=True)
    ]
    return float(np.max(errors))


def measure(
    workload: Workload, processes: dict[str, ProcessPoolExecutor], rounds: int
) -> dict[str, float]:
    index = WORKLOADS.index(workload)
    results = {name: each.submit(prepare, name, index).result() for name, each in processes.items()}
    taking_part = {name: result for name, result in results.items() if result is not None}
    for name, result in taking_part.items():
        if not (error := disagreement(taking_part[OURS], result)) <= TOLERANCE:
            raise SystemExit(f"{workload.name}: {name} differs from {OURS} by {error:.1e}")
    turns: dict[str, list[float]] = {name: [] for name in taking_part}
    for _ in range(rounds):
        for name, seconds in turns.items():
            time.sleep(SECONDS_BETWEEN_TURNS)
            seconds.append(processes[name].submit(take_turn).result())
    return {name: min(seconds) for name, seconds in turns.items()}


def main() -> None:
    peers = [name for name in CONTENDERS if name != OURS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*"], help="as in `matmul` or `*_step:32x*`"
    )
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    chosen = [
        each
        for each in WORKLOADS
        if any(fnmatch(each.name, p) or fnmatch(each.program, p) for p in options.patterns)
    ]
    if not chosen:
        parser.error(f"no such workload among {', '.join(each.name for each in WORKLOADS)}")

    # A forced OpenBLAS kernel would hold NumPy back.
    for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(setting, None)
    names = [OURS, *options.peers]
    print(f"| workload, in microseconds | {' | '.join(names)} | ratio |")
    print("|---|" + "--:|" * (len(names) + 1))
    ratios = []
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        for workload in chosen:
            times = measure(workload, processes, options.rounds)
            cells = [f"{times[name] * 1e6:9.1f}" if name in times else " " * 9 for name in names]
            ours = times.pop(OURS)
            ratio = f"{min(times.values()) / ours:.2f}" if times else ""
            ratios += [float(ratio)] if ratio else []
            print(f"| {workload.name:34} | {' | '.join(cells)} | {ratio:>5} |", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nFastest peer / typedtensor: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
