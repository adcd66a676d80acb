"""Numbers of nearly twice the precision, each the sum of two floats, after Dekker (1971)."""

from __future__ import annotations

from dataclasses import dataclass

from typedtensor.backends.cpu.scalar.floats import as_bits, format_of, has_fma
from typedtensor.backends.cpu.values import Value


@dataclass(frozen=True)
class DoubleWord:
    """`high + low`, where `low` is about as small as the rounding error of `high`."""

    high: Value
    low: Value

    @staticmethod
    def sum(large: Value, small: Value) -> DoubleWord:
        """Exact, provided that `large` is 0 or is not the smaller in size."""
        high = large + small
        return DoubleWord(high, small - (high - large))

    @staticmethod
    def product(a: Value, b: Value) -> DoubleWord:
        high = a * b
        if has_fma(a):
            return DoubleWord(high, a.multiply_add(b, -high))
        (a1, a2), (b1, b2) = _halves(a), _halves(b)
        return DoubleWord(high, a1 * b1 - high + a1 * b2 + a2 * b1 + a2 * b2)

    def __mul__(self, other: DoubleWord | Value) -> DoubleWord:
        if isinstance(other, DoubleWord):
            leading = self * other.high
            return DoubleWord(leading.high, self.high.multiply_add(other.low, leading.low))
        leading = DoubleWord.product(self.high, other)
        return DoubleWord(leading.high, self.low.multiply_add(other, leading.low))

    def plus_smaller(self, other: DoubleWord) -> DoubleWord:
        leading = DoubleWord.sum(self.high, other.high)
        return DoubleWord(leading.high, leading.low + (self.low + other.low))


def _halves(x: Value) -> tuple[Value, Value]:
    """Parts so short that their products need no rounding."""
    dropped = (format_of(x).precision + 1) // 2
    leading = (as_bits(x) & -(1 << dropped)).bitcast(x.dtype)
    return leading, x - leading
