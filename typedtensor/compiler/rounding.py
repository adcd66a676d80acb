"""Rounding counts and sizes up."""

ALIGNMENT = 64
"""Of every buffer, in bytes: a cache line, and the widest vector."""


def ceil_divide(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def aligned(nbytes: int) -> int:
    return ceil_divide(nbytes, ALIGNMENT) * ALIGNMENT
