"""Fits the approximations behind the elementary functions, and writes `coefficients.py`.

Each is a minimax fit by Lawson's method: weighted least squares, in which the weight of a point
grows with its error. The coefficients are rounded one at a time, so that those which are still free
make up for each rounding. Run it with `python tools/fit_coefficients.py`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp

mp.dps = 90
Function = Callable[[Any], Any]

TARGET = Path(__file__).parent.parent / "typedtensor/backends/cpu/scalar/coefficients.py"
HEADER = '''"""Minimax coefficients, from the constant term up.

`tools/fit_coefficients.py` writes this file. The errors that it notes, for `Float32` and for
`Float64`, are relative to the final result, in exact arithmetic.
"""

from typedtensor.shapes.dtypes import DType, Float32, Float64

Table = dict[type[DType], tuple[float, ...]]
'''
POINTS_PER_TERM = 10
ROUNDS = 20


class Fit(NamedTuple):
    """`function` from `start` on. An error in it, times `weight`, is the relative error."""

    name: str
    formula: str
    function: Function
    weight: Function
    start: float
    stops: tuple[float, float]
    """For `Float32` and for `Float64`, like the next two."""
    terms: tuple[int, int]
    denominator_terms: tuple[int, int] = (1, 1)


def of_square(function: Function) -> Function:
    return lambda square: function(mp.sqrt(square))


def erfcx(x: Any) -> Any:
    return mp.erfc(x) * mp.exp(x * x)


FITS = [
    Fit(
        "EXPM1",
        "expm1(r) = r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        start=-0.3467,
        stops=(0.3467, 0.3467),
        terms=(5, 10),
    ),
    Fit(
        "LOG",
        "2 atanh(s) = 2 s + s^3 P(s^2)",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        lambda square: square / 2,
        start=0,
        stops=(0.04, 0.04),
        terms=(3, 7),
    ),
    Fit(
        "LOG_TAIL",
        "2 atanh(s) = 2 s + s^3 (2/3 + s^2 P(s^2))",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        lambda square: square**2 / 2,
        start=0,
        stops=(0.04, 0.04),
        terms=(3, 8),
    ),
    Fit(
        "SIN",
        "sin(r) = r + r^3 P(r^2)",
        of_square(lambda r: (mp.sin(r) - r) / r**3),
        of_square(lambda r: r**3 / mp.sin(r)),
        start=0,
        stops=(0.63, 0.64),
        terms=(3, 6),
    ),
    Fit(
        "COS",
        "cos(r) = 1 + r^2 P(r^2)",
        of_square(lambda r: (mp.cos(r) - 1) / r**2),
        of_square(lambda r: r**2 / mp.cos(r)),
        start=0,
        stops=(0.63, 0.64),
        terms=(4, 7),
    ),
    Fit(
        "ATAN",
        "atan(t) = t + t^3 P(t^2)",
        of_square(lambda t: (mp.atan(t) - t) / t**3),
        of_square(lambda t: t**3 / mp.atan(t)),
        start=0,
        stops=(1, 1),
        terms=(8, 19),
    ),
    Fit(
        "ERF",
        "8 (1 - erfc(x)^(1/8)) = x + x P(x)",
        lambda x: 8 * (1 - mp.erfc(x) ** 0.125) / x - 1,
        lambda x: x * mp.erfc(x) ** 0.875 / mp.erf(x),
        start=0,
        stops=(4, 6),
        terms=(8, 25),
    ),
    Fit(
        "ERFC",
        "exp(-x^2) / erfc(x) = 1 + x (1.5 + P(x) / Q(x))",
        lambda x: (1 / erfcx(x) - 1) / x - 1.5,
        lambda x: x * erfcx(x),
        start=0,
        stops=(10.1, 27.3),
        terms=(5, 11),
        denominator_terms=(5, 11),
    ),
]


def solve(fit: Fit, precision: int) -> tuple[list[float], list[float], float]:
    """The numerator, the denominator, and the largest relative error."""
    rounded = (np.float32, np.float64)[precision]
    above, below = fit.terms[precision], fit.denominator_terms[precision]
    count = POINTS_PER_TERM * (above + below)
    fractions = [(1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * count))) / 2 for i in range(count)]
    if below > 1:  # The error of these quotients swings most often near the start.
        fractions = [fraction**2 for fraction in fractions]
    x = np.array([fit.start + (fit.stops[precision] - fit.start) * each for each in fractions])
    y, weight = np.array([*map(fit.function, x)]), np.array([*map(fit.weight, x)])

    # P - y (Q - 1) = y is linear in the coefficients.
    columns = [x**k for k in range(above)] + [-y * x**k for k in range(1, below)]
    emphasis = denominator = np.ones(count, object)
    fixed: list[float] = []
    free: list[Any] = []
    for round_number in range(ROUNDS + len(columns)):
        if round_number >= ROUNDS:
            fixed.append(float(rounded(float(free[0]))))
        left = y - sum(c * column for c, column in zip(fixed, columns, strict=False))
        free = least_squares(columns[len(fixed) :], left, emphasis * (weight / denominator) ** 2)
        found = [*fixed, *free]
        denominator = np.polyval([*found[above:][::-1], 1], x)
        error = abs(np.polyval(found[:above][::-1], x) / denominator - y) * weight
        emphasis = emphasis * error / error.max()
    return fixed[:above], [1.0, *fixed[above:]], float(error.max())


def least_squares(columns: list[Any], target: Any, weights: Any) -> list[Any]:
    if not columns:
        return []
    weighted = [column * weights for column in columns]
    gram = mp.matrix([[mp.fdot(row, column) for column in columns] for row in weighted])
    return list(mp.lu_solve(gram, [mp.fdot(row, target) for row in weighted]))


def table(name: str, single: list[float], double: list[float]) -> str:
    lines = [f"{name}: Table = {{"]
    for dtype, numbers in (
        ("Float32", np.array(single, np.float32)),
        ("Float64", np.array(double)),
    ):
        lines += [f"    {dtype}: (", *[f"        {number!s}," for number in numbers], "    ),"]
    return "\n".join([*lines, "}\n"])


def main() -> None:
    text = HEADER
    for fit in FITS:
        (p32, q32, error32), (p64, q64, error64) = solve(fit, 0), solve(fit, 1)
        comment = f"# {fit.formula}, within {error32:.1e} and {error64:.1e}"
        print(comment)
        text += f"\n{comment}\n{table(fit.name, p32, p64)}"
        if len(q32) > 1:
            text += table(f"{fit.name}_DENOMINATOR", q32, q64)
    TARGET.write_text(text)


if __name__ == "__main__":
    main()
