"""The cost of a repeated call under each run-time checker: `python -m benchmarks.checked`."""

import importlib
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Literal as L

from beartype import beartype

import typedtensor as tt
from typedtensor import Float32, Tensor
from typedtensor.dims import B, D, H

# Imported by name, because mypy would follow jaxtyping into all of JAX.
jaxtyping = importlib.import_module("jaxtyping")

Scores = Tensor[tuple[B, L[10]], Float32]
SCORES: Any = tt.zeros((8, 10))


@dataclass(frozen=True)
class Weights(Generic[D, H]):
    hidden: Tensor[tuple[D, H], Float32]
    out: Tensor[tuple[H, L[10]], Float32]


def native(x: Tensor[tuple[B, D], Float32], w: Tensor[tuple[D, L[10]], Float32]) -> Scores[B]:
    scores: Scores[B] = SCORES
    return scores


def with_record(weights: Weights[D, H], x: Tensor[tuple[B, D], Float32]) -> Scores[B]:
    scores: Scores[B] = SCORES
    return scores


def with_strings(x: Any, w: Any) -> Any:
    return SCORES


with_strings.__annotations__ = {
    name: jaxtyping.Float32[Tensor, axes]
    for name, axes in {"x": "b d", "w": "d 10", "return": "b 10"}.items()
}

CHECKERS: dict[str, Callable[[Any], Any]] = {
    "unchecked": lambda function: function,
    "tt.checked": tt.checked,
    "beartype": beartype,
    "jaxtyped": jaxtyping.jaxtyped(typechecker=beartype),
}


def microseconds(call: Callable[[], object]) -> float:
    call()
    return min(timeit.repeat(call, number=1000, repeat=15)) * 1e3


def main() -> None:
    x, w = tt.zeros((8, 64)), tt.zeros((64, 10))
    weights = Weights(tt.zeros((64, 32)), tt.zeros((32, 10)))
    calls: dict[str, tuple[Any, ...]] = {
        "jaxtyping strings": (with_strings, x, w),
        "Tensor[...]": (native, x, w),
        "a record": (with_record, weights, x),
    }
    print(f"{'us a call':18}", *[f"{name:>11}" for name in CHECKERS], " jaxtyped / tt.checked")
    for label, (function, *arguments) in calls.items():
        times = {
            name: microseconds(partial(checker(function), *arguments))
            for name, checker in CHECKERS.items()
        }
        ratio = times["jaxtyped"] / times["tt.checked"]
        print(f"{label:18}", *[f"{time:11.2f}" for time in times.values()], f"{ratio:22.1f}")


if __name__ == "__main__":
    main()
