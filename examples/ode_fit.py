"""Recovers the rates of a predator-prey system from noisy counts, by differentiating the solver.

Run it with `python examples/ode_fit.py`. The solver is one `scan`, and the whole fit is another.
"""

from dataclasses import dataclass
from typing import Final, Literal as L

import typedtensor as tt
from typedtensor import Float64, Rank0, Tensor, optim
from typedtensor.dims import T

Number = Tensor[Rank0, Float64]
Populations = Tensor[tuple[L[2]], Float64]
History = Tensor[tuple[T, L[2]], Float64]

INTERVAL: Final = 0.05
UPDATES: Final = 1500


@dataclass(frozen=True)
class Rates:
    """The parameters of the Lotka-Volterra equations."""

    birth: Number
    predation: Number
    death: Number
    feeding: Number

    def slope(self, populations: Populations) -> Populations:
        prey, predators = populations[0], populations[1]
        growth = self.birth - self.predation * predators, self.feeding * prey - self.death
        return populations * tt.stack(growth)


def rates_of(*values: float) -> Rates:
    return Rates(*[tt.asarray(value, dtype=Float64) for value in values])


def solve(rates: Rates, start: Populations, steps: T) -> History[T]:
    """The populations after each step of the classical Runge-Kutta method."""

    def advance(now: Populations, _: None) -> tuple[Populations, Populations]:
        k1 = rates.slope(now)
        k2 = rates.slope(now + INTERVAL / 2 * k1)
        k3 = rates.slope(now + INTERVAL / 2 * k2)
        k4 = rates.slope(now + INTERVAL * k3)
        later = now + INTERVAL / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return later, later

    return tt.scan(advance, start, length=steps)[1]


def misfit(rates: Rates, start: Populations, counts: History[T]) -> Number:
    return (solve(rates, start, counts.shape[0]) / counts).log().square().mean()


@tt.jit
def fit(guess: Rates, start: Populations, counts: History[T]) -> tuple[Rates, Number]:
    """The best rates found, and their misfit."""

    def improve(
        carry: tuple[Rates, optim.AdamState[Rates]], _: None
    ) -> tuple[tuple[Rates, optim.AdamState[Rates]], Number]:
        rates, state = carry
        value, grads = tt.value_and_grad(misfit)(rates, start, counts)
        return optim.adam(rates, grads, state, optim.CosineDecay(0.02, UPDATES)), value

    (rates, _), misfits = tt.scan(improve, (guess, optim.AdamState.init(guess)), length=UPDATES)
    return rates, misfits[-1]


def main() -> None:
    truth, start = rates_of(1.5, 1.0, 3.0, 1.0), tt.asarray([1.0, 1.0], dtype=Float64)
    noise = tt.random.normal(tt.random.key(0), (100, 2), dtype=Float64)
    counts = solve(truth, start, 100) * (0.05 * noise).exp()

    found, remaining = fit(rates_of(1.0, 1.0, 2.0, 0.5), start, counts)
    print(f"{'rate':<10}{'true':>8}{'fitted':>8}")
    rows = zip(tt.tree.paths(truth), tt.tree.leaves(truth), tt.tree.leaves(found), strict=True)
    for name, true, fitted in rows:
        print(f"{name:<10}{true:8.3f}{fitted:8.3f}")
    print(f"relative error left: {remaining.sqrt().item():.1%}, where the noise was 5%")


if __name__ == "__main__":
    main()
