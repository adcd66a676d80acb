"""A slow path for the few operands that a vector formula cannot handle."""

from collections.abc import Callable

from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.values import Value


def mended(usual: Value, is_rare: Value, exact: Callable[..., Value], *operands: Value) -> Value:
    """`usual`, but `exact` of the operands in the rare lanes. It is given one lane at a time."""
    function = usual.code
    assert isinstance(function, Function)
    result = function.variable(usual)
    with function.when(is_rare.or_of_lanes()):
        slow = function.variable(usual)
        with function.loop(0, usual.lanes) as lane:
            scalar = exact(*[operand.lane(lane) for operand in operands])
            slow.set(slow.get().with_lane(lane, scalar))
        result.set(is_rare.select(slow.get(), usual))
    return result.get()
