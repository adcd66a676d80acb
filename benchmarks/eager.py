"""Times single eager ops against PyTorch's: `python -m benchmarks.eager small large`.

Each library has a process of its own. They take turns for several rounds, and each is given its
best turn. A time counts only if the results agree. Indices and scalars named `i` change on every
call.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks.run import OURS, SECONDS_BETWEEN_TURNS, TOLERANCE, disagreement
from benchmarks.workloads import Array, Source

PEER = "torch"
SECONDS_PER_TURN = 0.02

Case = str | tuple[str, str]
"""An expression for both libraries, each of which is `xp`, or ours and then PyTorch's."""

ON_EITHER_SIZE: list[Case] = [
    "a + b",
    "a * 2.5",
    "2.5 - a",
    "a > 0",
    "a**2",
    "a.exp()",
    "a.tanh()",
    "a.relu()",
    "xp.where(mask, a, b)",
    "m + row",
    ("a.astype(xp.Float64)", "a.double()"),
    "a.sum()",
    "m.sum(0)",
    ("m.mean(axis=-1, keepdims=True)", "m.mean(dim=-1, keepdim=True)"),
    ("m.max(1)", "m.amax(1)"),
    "m.argmax(1)",
    ("m.var(1)", "m.var(1, correction=0)"),
    "m.cumsum(1)",
    "m.softmax(-1)",
    "m @ m.T",
    "m @ row",
    "m.T.flatten()",
    "m[ids]",
    "xp.concat((a, b))",
    "xp.stack((a, b))",
    "xp.zeros(shape)",
    ("xp.asarray(array)", "xp.tensor(array)"),
]

SUITES: dict[str, list[Case]] = {
    "small": [
        *ON_EITHER_SIZE,
        "a * (next(i) + 0.5)",
        "a + b, m + m, row + row",
        "m.T",
        "m.reshape((4, 2))",
        "a[next(i)]",
        "m[1, next(i)]",
        "a[(j := next(i)) : j + 4]",
        "m[:, (j := next(i)) : j + 1]",
        ("a.at[next(i)].set(1.0)", "a.select_scatter(one, 0, next(i))"),
        ("a.at[(j := next(i)) : j + 4].set(row)", "a.slice_scatter(row, 0, j := next(i), j + 4)"),
        "one.item()",
        ("xp.asarray(2.5)", "xp.tensor(2.5)"),
        ("xp.asarray([1.0, 2.0, 3.0])", "xp.tensor([1.0, 2.0, 3.0])"),
    ],
    "large": ON_EITHER_SIZE,
    "transforms": [
        ("xp.grad(loss)(m, row)", "xp.autograd.grad(loss(leaf, row), leaf)[0]"),
        ("xp.grad(loss)(m, row)", "xp.func.grad(loss)(m, row)"),
        "xp.vmap(loss, (0, None))(m, row)",
    ],
}
SHAPES = {"small": (2, 4), "large": (1024, 2048), "transforms": (2, 4)}

_timer: timeit.Timer
"""In a library's process: the expression that is being timed."""


def loss(weight: Any, x: Any) -> Any:
    return (((weight @ x).tanh() - 0.5) ** 2).mean()


def operands(library: str, suite: str) -> dict[str, Any]:
    if library == PEER:
        # Linux can leave two OpenMP threads on one core, where each op takes milliseconds.
        os.environ.setdefault("OMP_PROC_BIND", "true")
    xp, source = importlib.import_module(library), Source(np.float32)
    rows, columns = SHAPES[suite]
    arrays = {
        "a": source.normal(rows * columns),
        "b": source.normal(rows * columns),
        "mask": source.normal(rows * columns) > 0,
        "m": source.normal(rows, columns),
        "row": source.normal(columns),
        "ids": source.ids(rows, rows),
        "one": np.ones((), np.float32),
    }
    names = {name: xp.asarray(array) for name, array in arrays.items()}
    if library == PEER:
        names["leaf"] = names["m"].clone().requires_grad_()
    if library == PEER and suite != "large":
        xp.set_num_threads(1)  # On a few elements, its threads can only slow it down.
    return names | {
        "xp": xp,
        "array": arrays["a"],
        "shape": (rows, columns),
        "i": cycle(range(4)),
        "loss": loss,
    }


def prepare(library: str, suite: str, expression: str) -> list[Array]:
    global _timer
    names = operands(library, suite)
    _timer = timeit.Timer(f"result = ({expression})", globals=names)
    _timer.timeit(8)
    result = eval(expression, names)
    return [np.asarray(each) for each in (result if type(result) is tuple else [result])]


def take_turn() -> float:
    """The median seconds of a call, over batches of about half a millisecond."""
    batch = max(2, int(5e-4 / (_timer.timeit(2) / 2)))
    end = time.perf_counter() + SECONDS_PER_TURN
    times: list[float] = []
    while len(times) < 3 or time.perf_counter() < end:
        times.append(_timer.timeit(batch) / batch)
    return statistics.median(times)


def measure(
    suite: str, forms: dict[str, str], processes: dict[str, ProcessPoolExecutor], rounds: int
) -> list[float]:
    ours, theirs = (
        processes[name].submit(prepare, name, suite, form).result() for name, form in forms.items()
    )
    is_exact = all(map(np.array_equal, ours, theirs))
    if not is_exact and not disagreement(ours, theirs) <= TOLERANCE:
        raise SystemExit(f"{forms[OURS]}: the results differ")
    turns: dict[str, list[float]] = {name: [] for name in forms}
    for _ in range(rounds):
        for name, seconds in turns.items():
            time.sleep(SECONDS_BETWEEN_TURNS if suite == "large" else 0)
            seconds.append(processes[name].submit(take_turn).result())
    return [min(seconds) for seconds in turns.values()]


def print_table(suite: str, rounds: int) -> None:
    rows, columns = SHAPES[suite]
    print(f"| {suite}, {rows}x{columns} elements, in microseconds | {OURS} | {PEER} | ratio |")
    print("|---|--:|--:|--:|")
    ratios = []
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {n: stack.enter_context(ProcessPoolExecutor(1, spawn)) for n in (OURS, PEER)}
        for case in SUITES[suite]:
            pair = (case, case) if isinstance(case, str) else case
            forms = dict(zip(processes, pair, strict=True))
            ours, theirs = measure(suite, forms, processes, rounds)
            ratios.append(theirs / ours)
            label = f"`{forms[PEER if suite == 'transforms' else OURS]}`"
            figures = f"{ours * 1e6:9.2f} | {theirs * 1e6:9.2f} | {ratios[-1]:5.2f}"
            print(f"| {label:44} | {figures} |", flush=True)
    print(f"\n{PEER} / {OURS}: median {statistics.median(ratios):.2f}, worst {min(ratios):.2f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=[*SUITES], help=f"of {', '.join(SUITES)}")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"no suite is called {' or '.join(unknown)}")
    for suite in options.suites:
        print_table(suite, options.rounds)


if __name__ == "__main__":
    main()
