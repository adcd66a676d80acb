"""Measures the error of the elementary functions. As a script, it prints the table in the docs."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import mpmath
import numpy as np
import scipy.special

from tests.scalar.harness import TARGETS, random_bit_patterns, run
from typedtensor.ir import elementwise as ew
from typedtensor.shapes.dtypes import Float32, Float64


class Reference(NamedTuple):
    double: Callable
    exact: Callable


REFERENCES = {
    ew.EXP: Reference(np.exp, mpmath.exp),
    ew.EXPM1: Reference(np.expm1, mpmath.expm1),
    ew.LOG: Reference(np.log, mpmath.log),
    ew.LOG1P: Reference(np.log1p, mpmath.log1p),
    ew.TANH: Reference(np.tanh, mpmath.tanh),
    ew.ERF: Reference(scipy.special.erf, mpmath.erf),
    ew.ERFC: Reference(np.vectorize(math.erfc), mpmath.erfc),
    ew.SIN: Reference(np.sin, mpmath.sin),
    ew.COS: Reference(np.cos, mpmath.cos),
    ew.ATAN2: Reference(np.arctan2, mpmath.atan2),
    ew.POWER: Reference(np.power, mpmath.power),
}


def arity(op):
    return 2 if op in (ew.ATAN2, ew.POWER) else 1


def spread(dtype, count, seed):
    """Any bit patterns, usual sizes, the edges of exp's range, and multiples of pi / 2."""
    rng = np.random.default_rng(seed)
    limits, share = np.finfo(dtype.type), count // 8
    parts = [
        random_bit_patterns(dtype, share, seed),
        *[rng.uniform(-size, size, share) for size in (1, 2, 6, 30)],
        rng.uniform(np.log(limits.smallest_subnormal) - 1, np.log(limits.max) + 1, share),
        rng.choice([-1, 1], share) * 2 ** rng.uniform(-30, 50, share),
        np.round(2 ** rng.uniform(0, limits.nmant, share)) * (np.pi / 2),
    ]
    x = np.concatenate([part.astype(dtype.type) for part in parts])
    return x[np.isfinite(x)][: count - share // 8]


@cache
def cases(op, dtype, count):
    """Operands with a finite result, and that result as the sum of two doubles."""
    with np.errstate(all="ignore"):
        operands = [spread(dtype, count, seed) for seed in range(arity(op))]
        if op is ew.POWER:
            # Every other exponent aims anywhere in the range, where the logarithm matters most.
            base, exponent = abs(operands[0]), operands[1]
            aims = (
                np.random.default_rng(2).uniform(-1.2, 1, len(base)) * np.finfo(base.dtype).maxexp
            )
            exponent[::2] = (aims / np.log2(base))[::2]
            operands = [base, exponent]
        rough = REFERENCES[op].double(*[x.astype(np.float64) for x in operands])
        kept = np.isfinite(rough.astype(dtype.type)) & (rough != 0) & np.isfinite(operands[-1])
    operands, rough = [x[kept] for x in operands], rough[kept]
    if dtype is Float32:
        return operands, rough, 0
    with mpmath.workprec(100):
        exact = [REFERENCES[op].exact(*map(float, row)) for row in zip(*operands, strict=True)]
        gaps = [float(value - float(near)) for value, near in zip(exact, rough, strict=True)]
    return operands, rough, np.array(gaps)


def largest_error(op, dtype, target, count):
    """In units of the last place of the exact result."""
    operands, rough, gaps = cases(op, dtype, count)
    limits = np.finfo(dtype.type)
    # A result just inside a power of two has the finer spacing, even if it rounds up to it.
    size = np.where(gaps * np.sign(rough) < 0, np.nextafter(abs(rough), 0), abs(rough))
    unit = np.ldexp(1.0, np.maximum(np.frexp(size)[1] - 1, limits.minexp) - limits.nmant)
    return np.max(abs(run(op, *operands, target=target) - rough - gaps) / unit)


if __name__ == "__main__":
    for op in REFERENCES:
        errors = [
            f"{target} {largest_error(op, dtype, target, count):.2f}"
            for dtype, count in ((Float32, 8_000_000), (Float64, 100_000))
            for target in TARGETS
        ]
        print(op, *errors, sep=" | ", flush=True)
        cases.cache_clear()
