"""Times the first calls of a training step against `jax.jit`'s: `python -m benchmarks.latency`.

Every figure comes from a fresh process, and is the best of several rounds. For both libraries:

- A first call runs from calling the jitted step until its result is ready. That covers tracing,
  compiling, running, and whatever the library imports lazily on the way. Importing the library
  and the step's module, and making the inputs, come before it.
- A new size is the next call in that process, with a batch that is half as large again, or for
  the transformer with sequences that are. Its inputs are made beforehand too.
- The last column adds to the first call all that came before it, from the start of the process.
- The garbage of the imports is collected before a call, untimed. Left to chance, that collection
  takes as long as a small step takes to compile.

"Empty" and "warm" describe typedtensor's kernel cache. JAX runs as installed, with no cache on
disk. Python's bytecode and Numba's copy of the executor, which an installation compiles once, are
there in every run.
"""

import argparse
import compileall
import gc
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.run import CONTENDERS, OURS
from benchmarks.workloads import WORKLOADS, Workload

PEER = "jax.jit"
RESIZED_AXIS = {"mlp_step": 0, "cnn_step": 0, "transformer_step": 1}


class Times(NamedTuple):
    first_call: float
    new_size: float
    from_start: float


def seconds(call: Callable[[], object]) -> float:
    gc.collect()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def enlarged(data: Any, axis: int) -> Any:
    size = data.shape[axis]
    return data.take([at % size for at in range(size * 3 // 2)], axis)


def time_this_process(contender: str, workload: Workload, started: float) -> Times:
    module = importlib.import_module(f"benchmarks.contenders.{CONTENDERS[contender]}")
    weights, *data = workload.make_inputs()
    call = module.bind(workload.program, (weights, *data))
    until_ready = time.time() - started
    first_call = seconds(call)
    more = [enlarged(each, RESIZED_AXIS[workload.program]) for each in data]
    new_size = seconds(module.bind(workload.program, (weights, *more)))
    return Times(first_call, new_size, until_ready + first_call)


def time_fresh_process(contender: str, workload: Workload, cache: str) -> Times:
    task = json.dumps([contender, workload.name, time.time()])
    command = [sys.executable, "-m", "benchmarks.latency", "--task", task]
    environment = os.environ | {"TYPEDTENSOR_CACHE_DIR": cache}
    return Times(*json.loads(subprocess.check_output(command, env=environment)))


def measure(workload: Workload, rounds: int) -> list[Times]:
    """The best times of JAX, of typedtensor with an empty cache, and with a warm one."""
    runs = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([time_fresh_process(each, workload, cache) for each in (PEER, OURS, OURS)])
    return [Times(*map(min, zip(*column, strict=True))) for column in zip(*runs, strict=True)]


def main() -> None:
    steps = {each.name: each for each in WORKLOADS if each.program in RESIZED_AXIS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="as in `mlp` or `cnn_step:32x`")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--task", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.task:
        contender, name, started = options.task
        print(json.dumps(time_this_process(contender, steps[name], started)))
        return
    chosen = [each for name, each in steps.items() if name.startswith(tuple(options.prefixes))]
    if not chosen:
        parser.error(f"no such workload among {', '.join(steps)}")

    compileall.compile_dir(importlib.import_module(OURS).__path__[0], quiet=1)
    print(f"Milliseconds: {PEER} / {OURS}, empty cache / {OURS}, warm cache\n")
    print("| workload | first call | new size | from the start of the process |")
    print("|---|--:|--:|--:|")
    for workload in chosen:
        columns = zip(*measure(workload, options.rounds), strict=True)
        cells = [" / ".join(f"{each * 1e3:4.0f}" for each in column) for column in columns]
        print(f"| {workload.name:30} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
