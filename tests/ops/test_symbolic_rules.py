"""The shape rules on what mypy gives them: named dims, `*Batch`, and unknown sizes."""

import pytest

from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Float32, Int64
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, Result
from typedtensor.shapes.symbolic import UNKNOWN, UNKNOWN_AXES, Rest, symbol

B, C, D, H, K, T, W = map(symbol, "BCDHKTW")
BATCH = Rest("Batch", "Batch")


def x(*shape):
    return Operand("x", shape, Float32)


def y(*shape):
    return Operand("y", shape, Float32)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ((B, T, D), (D,), (B, T, D)),
        ((B, 1), (1, T), (B, T)),
        ((UNKNOWN, UNKNOWN), (D,), (UNKNOWN, D)),
        ((B, 1), (UNKNOWN,), (B, 1)),
        ((B, 1), (B, UNKNOWN), (B, UNKNOWN)),
        ((BATCH, D), (D,), (BATCH, D)),
        ((BATCH, D), (BATCH, 1), (BATCH, D)),
        ((BATCH, D), (1, D), (BATCH, D)),
        ((BATCH, D), (1, 1, D), (UNKNOWN_AXES, D)),
        ((B, BATCH, D), (BATCH, D), (B, BATCH, D)),
        ((BATCH, T, T), (T, T), (BATCH, T, T)),
        ((UNKNOWN_AXES,), (B, 1), (UNKNOWN_AXES, B, UNKNOWN)),
        ((UNKNOWN_AXES,), (), (UNKNOWN_AXES,)),
        ((UNKNOWN_AXES,), (BATCH, D), (UNKNOWN_AXES, D)),
        ((UNKNOWN_AXES, 1), (D,), (UNKNOWN_AXES, D)),
    ],
)
def test_shapes_that_broadcast(first, second, result):
    assert rules.broadcast(x(*first), y(*second)) == result
    assert rules.broadcast(x(*second), y(*first)) == result


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((B,), (T,)),
        ((B,), (3,)),
        ((B, 1), (B,)),
        ((BATCH, D), (BATCH,)),
        ((BATCH, 1), (D,)),
        ((UNKNOWN_AXES, D), (T,)),
    ],
)
def test_shapes_that_do_not_broadcast(first, second):
    with pytest.raises(ShapeError):
        rules.broadcast(x(*first), y(*second))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((B, H, T, K), (B, T, H * K)),
        ((B, H, T, K), (B, T, -1)),
        ((B, H, T, K), (B * T, H * K)),
        ((B, T, 512), (B, 8, T, 64)),
        ((B, T, D), (B, H, T, D // H)),
        ((B, H, T, D // H), (B, T, D)),
        ((B, 8, T, 64), (B * T, 512)),
        ((B, C, H, W), (B, H * W, C)),
        ((B, C, H, W), (B, (H // 2) * (W // 2), 4 * C)),
        ((BATCH, H, T, K), (BATCH, T, H * K)),
        ((UNKNOWN, H, T, K), (UNKNOWN, T, H * K)),
        ((8, 4), (4, 8)),
        ((8, 1, 4), (4, -1)),
    ],
)
def test_reshapes_that_scramble(source, target):
    assert rules.reshape(x(*source), target).axis_order


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((B, T, H * K), (B, T, H, K)),
        ((B, T, H * K), (B, T, K, H)),
        ((B, T, D), (B, T, H, D // H)),
        ((B, T, D), (B * T, D)),
        ((B, T - 1, D), (-1, D)),
        ((B, H, T, K), (B * H, T, K)),
        ((B, C, H, W), (B, C, H // 2, 2, W // 2, 2)),
        ((B, C, H, W), (B, 4, -1)),
        ((B, C, H, W), (B, K, C // K, H * W)),
        ((B, D, T), (B, 4, -1)),
        ((2 * B, D), (2, B, D)),
        ((B, 1), (1, B)),
        ((T, T), (T * T,)),
        ((B, UNKNOWN, D), (UNKNOWN, D)),
        ((UNKNOWN, B), (B, UNKNOWN)),
        ((BATCH, D), (BATCH, H, -1)),
        ((UNKNOWN_AXES,), (B, T)),
        ((8, 4), (2, 16)),
        ((4, 4), (4, 4)),
    ],
)
def test_reshapes_that_keep_the_order(source, target):
    assert rules.reshape(x(*source), target).axis_order is None


@pytest.mark.parametrize(
    ("shape", "index", "result"),
    [
        ((B, T), (slice(None), slice(1, None)), (B, T - 1)),
        ((B, T), (..., slice(None, K)), (B, K)),
        ((B, T), (..., slice(-K, None)), (B, K)),
        ((2 * T,), slice(1, None, 2), (T,)),
        ((T,), slice(None, None, -1), (T,)),
        ((UNKNOWN,), slice(-3, None), (3,)),
        ((T,), slice(UNKNOWN, UNKNOWN), (UNKNOWN,)),
        ((BATCH, D), (..., None, 0), (BATCH, 1)),
        ((B, BATCH), 0, (BATCH,)),
        ((T, D), Operand("index", (BATCH,), Int64), (BATCH, D)),
        ((UNKNOWN_AXES,), (..., slice(None, 2)), (UNKNOWN_AXES, 2)),
    ],
)
def test_indexing(shape, index, result):
    assert rules.index(x(*shape), index) == result


def test_a_reduction_keeps_what_it_can_of_an_unknown():
    assert rules.reduction(x(B, T), UNKNOWN, False) == (UNKNOWN,)
    assert rules.widening_reduction(x(UNKNOWN_AXES), 0, False) == Result((UNKNOWN_AXES,), Float32)


def test_products():
    assert rules.matmul(x(BATCH, D), y(D, H)) == (BATCH, H)
    assert rules.matmul(x(BATCH, T, K), y(BATCH, K, T)) == (BATCH, T, T)
    assert rules.einsum("...d,dh->...h", (x(BATCH, D), y(D, H))) == Result((BATCH, H))
    assert rules.einsum("bd,eh->bh", (x(B, D), y(D, H))).axis_order
    assert not rules.einsum("bd->b", (x(B, D),)).axis_order


def test_rearrange():
    split = rules.rearrange(x(BATCH, T, H * K), "... t (h k) -> ... h t k", {"h": H})
    assert split == (BATCH, H, T, K)
