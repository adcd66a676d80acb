"""Vectors whose elements lie a short, known stride apart in memory."""

from typedtensor.backends.cpu.function import Pointer
from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import Bool


def load_strided(first: Pointer, stride: int, lanes: int) -> Value:
    """Reads nothing before the lowest of the elements, or after the highest."""
    offsets = [lane * stride for lane in range(lanes)]
    result = None
    for start in _covering_vectors(offsets):
        vector = (first + start).load(lanes)
        picks = [
            offset - start if start <= offset < start + lanes else lanes + lane
            for lane, offset in enumerate(offsets)
        ]
        result = vector.shuffle(picks, vector if result is None else result)
    assert result is not None
    return result


def store_strided(first: Pointer, stride: int, value: Value) -> None:
    lanes = value.lanes
    lane_at = {lane * stride: lane for lane in range(lanes)}
    for start in _covering_vectors(list(lane_at)):
        places = range(start, start + lanes)
        bits = ", ".join([f"i1 {int(place in lane_at)}" for place in places])
        mask = None if stride == -1 else Value(value.code, f"<{bits}>", Bool, lanes)
        (first + start).store(value.shuffle([lane_at.get(place, 0) for place in places]), mask)


def _covering_vectors(offsets: list[int]) -> list[int]:
    last = max(offsets) - len(offsets) + 1
    return [*range(min(offsets), last, len(offsets)), last]
