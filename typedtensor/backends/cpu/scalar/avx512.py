"""Instructions of AVX-512 that each replace five or more portable ones, special values included."""

from collections.abc import Sequence

from typedtensor.backends.cpu.values import Value, matched

_REGISTER_BITS = 512
_CURRENT_ROUNDING = "i32 4"
_FROM_THREE_QUARTERS_AND_NAN_IF_NEGATIVE = "i32 15"


def is_available(x: Value) -> bool:
    return "avx512f" in x.code.features


def scale(x: Value, n: Value) -> Value:
    """`x * 2**n`."""
    return _apply("scalef", matched(x, n))


def exponent(x: Value) -> Value:
    """`floor(log2(abs(x)))`."""
    return _apply("getexp", [x])


def mantissa(x: Value) -> Value:
    """`x` scaled by a power of two to lie from 0.75 up to 1.5. It is 1 for 0 and infinity."""
    return _apply("getmant", [x], _FROM_THREE_QUARTERS_AND_NAN_IF_NEGATIVE)


def _apply(name: str, operands: Sequence[Value], *options: str) -> Value:
    """Pads or splits the operands, because the intrinsics take exactly one register."""
    first = operands[0]
    lanes, width = first.lanes, _REGISTER_BITS // first.dtype.bits

    def part(start: int, count: int) -> Value:
        return _apply(name, [_lanes_from(x, start, count) for x in operands], *options)

    if lanes < width:
        return part(0, width).shuffle(range(lanes))
    if lanes > width:
        half = 1 << (lanes - 1).bit_length() - 1
        return part(0, half).shuffle(range(lanes), part(half, half))
    intrinsic = f"llvm.x86.avx512.mask.{name}.{'ps' if width == 16 else 'pd'}.512"
    unmasked = (f"{first.type} zeroinitializer", f"i{width} -1", _CURRENT_ROUNDING)
    text = first.code.call(intrinsic, first.type, *map(str, operands), *options, *unmasked)
    return Value(first.code, text, first.dtype, width)


def _lanes_from(x: Value, start: int, count: int) -> Value:
    if x.lanes == 1:
        return x.splat(count)
    return x.shuffle([lane % x.lanes for lane in range(start, start + count)])
