"""Transforms and control flow keep their types."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Literal as L, TypeAlias, assert_type

import typedtensor as tt
from typedtensor import Float32, Float64, Int64, Mul, Rank0, Tensor, nn
from typedtensor.dims import B, D, H, M, N, T

Scalar: TypeAlias = Tensor[Rank0, Float32]
Vector: TypeAlias = Tensor[tuple[N], Float32]
Matrix: TypeAlias = Tensor[tuple[M, N], Float32]


def dot(w: Vector[D], x: Vector[D]) -> Scalar:
    return w @ x


def with_aux(w: Vector[D], x: Matrix[B, D]) -> tuple[Scalar, Vector[B]]:
    return (x @ w).sum(), x @ w


def doubled(x: Vector[N]) -> Vector[Mul[L[2], N]]:
    return tt.concat((x, x))


def count(x: Vector[N]) -> Tensor[Rank0, Int64]:
    return (x > 0).sum()


def gradients(w: Vector[D], x: Matrix[B, D]) -> None:
    assert_type(tt.grad(dot)(w, x[0]), Vector[D])
    assert_type(tt.grad(with_aux, argnums=1, has_aux=True)(w, x), tuple[Matrix[B, D], Vector[B]])
    assert_type(tt.value_and_grad(dot, (0, 1))(w, w), tuple[Scalar, tuple[Vector[D], Vector[D]]])
    assert_type(tt.grad(lambda v: (x @ v).mean())(w), Vector[D])
    assert_type(tt.grad(tt.grad(tt.sin))(1.0), Scalar)
    assert_type(tt.jit(tt.grad(dot))(w, w), Vector[D])
    tt.grad(dot)(w, x[:, 0])  # E: tensor-shape: dot: x, axis 0 is B, but must be D (from w)
    tt.grad(doubled)  # E: tensor-shape: must have rank 0
    tt.grad(count)(w)  # E: tensor-dtype
    tt.grad(with_aux)(w, x)  # E: tensor-shape: has_aux=True
    tt.grad(lambda v: x @ v)(w)  # E: tensor-shape: has shape (B,)


def derivatives(w: Vector[D]) -> None:
    assert_type(tt.jacobian(doubled)(w), Matrix[Mul[L[2], D], D])
    assert_type(tt.hessian(dot)(w, w), Matrix[D, D])
    assert_type(tt.jvp(dot, (w, w), (w, w)), tuple[Scalar, Scalar])
    tt.jvp(doubled, (w,), (w[1:],))  # E: tensor-shape: tangents[0]
    result, pullback = tt.vjp(doubled, w)
    assert_type(pullback(result), tuple[Vector[D]])
    pullback(w)  # E: tensor-shape
    derivative = tt.sin
    derivative = tt.grad(derivative)


@tt.vmap
def norms(x: Vector[D]) -> Scalar:
    return dot(x, x)


@partial(tt.vmap, in_axes=(None, 0))
def scores(w: Vector[D], x: Vector[D]) -> Scalar:
    return dot(w, x)


def batches(w: Vector[D], x: Matrix[B, D], y: Matrix[N, D], layer: nn.Linear[D, H]) -> None:
    assert_type(norms(x), Vector[B])
    assert_type(scores(w, x), Vector[B])
    assert_type(tt.vmap(dot, in_axes=1)(x, x), Vector[D])
    assert_type(tt.vmap(doubled, out_axes=1)(x), Matrix[Mul[L[2], D], B])
    assert_type(tt.vmap(partial(dot, w))(x), Vector[B])
    assert_type(tt.vmap(lambda a: tt.vmap(lambda b: dot(a, b))(y))(x), Matrix[B, N])
    assert_type(tt.vmap(tt.vmap(dot, (None, 0)), (0, None))(x, y), Matrix[B, N])
    assert_type(
        tt.vmap(lambda pair: (pair[0], pair[1].sum()))((x, x)), tuple[Matrix[B, D], Vector[B]]
    )
    assert_type(tt.vmap(tt.grad(dot), in_axes=(None, 0))(w, x), Matrix[B, D])
    assert_type(tt.vmap(tt.outer)(x, x), Tensor[tuple[B, D, D], Float32])
    assert_type(tt.vmap(layer)(x), Matrix[B, H])
    tt.vmap(dot)(x, y)  # E: tensor-shape: is N, but
    tt.vmap(dot)(w, w)  # E: tensor-shape
    tt.vmap(dot, in_axes=(0,))(x, x)  # E: tensor-shape: in_axes


def kept_for_later(x: Matrix[B, D]) -> None:
    rows = tt.vmap(lambda row: row.sum())
    assert_type(rows(x), Vector[B])
    assert_type(rows(x.T), Vector[D])


def returned(w: Vector[D]) -> Callable[[Matrix[L[5], D]], Vector[L[5]]]:
    return tt.vmap(partial(dot, w))


def returned_wrongly(w: Vector[D]) -> Callable[[Matrix[L[5], D]], Vector[D]]:
    return tt.vmap(partial(dot, w))  # E: return-value


def layer_loss(layer: nn.Linear[D, H], x: Vector[D]) -> Scalar:
    return layer(x).sum()


@dataclass(frozen=True)
class Data(Generic[N]):
    x: Matrix[N, L[3]]
    y: Vector[N]


def records(layer: nn.Linear[D, H], x: Matrix[B, D], data: Data[N]) -> None:
    each = tt.vmap(tt.grad(layer_loss), in_axes=(None, 0))(layer, x)
    assert_type(each.weight, Tensor[tuple[B, D, H], Float32])
    assert_type(tt.tree.map(lambda g: g.mean(axis=0), each), nn.Linear[D, H])
    assert_type(tt.tree.map(lambda g: g * 2, each).bias, Matrix[B, H])
    assert_type(tt.vmap(layer_loss)(each, x), Vector[B])
    assert_type(tt.tree.map(lambda p: p.astype(Float64), layer), nn.Linear[D, H, Float64])
    assert_type(tt.tree.map(lambda column: column[:8], data), Data[L[8]])
    assert_type(tt.tree.map(tt.add, layer, layer), nn.Linear[D, H])


def loops(h: Vector[H], xs: Matrix[T, D], w: Matrix[D, H]) -> None:
    def cell(state: Vector[H], x: Vector[D]) -> tuple[Vector[H], Scalar]:
        return tt.tanh(state + x @ w), state.sum()

    assert_type(tt.scan(cell, h, xs), tuple[Vector[H], Vector[T]])
    assert_type(tt.scan(lambda c, _: (c * 2, c), h, None, length=5)[1], Matrix[L[5], H])
    assert_type(tt.scan(lambda c, p: (c + dot(*p), None), 0.0, (xs, xs)), tuple[Scalar, None])
    assert_type(tt.fold(lambda c, x: c + x @ w, h, xs), Vector[H])
    tt.scan(cell, h, xs.T)  # E: tensor-shape
    tt.scan(lambda c, x: (tt.concat((c, x)), x), h, xs)  # E: tensor-shape: carry
    tt.fold(lambda c, x: c.astype(Float64), h, xs)  # E: tensor-dtype: carry
    tt.scan(lambda c, x: c, h, xs)  # E: tensor-shape: pair
    counted = tt.while_loop(lambda s: s[0] < 5, lambda s: (s[0] + 1, s[1] * 2), (0, h))
    assert_type(counted, tuple[Tensor[Rank0, Int64], Vector[H]])
    tt.while_loop(lambda s: s.sum() < 5, lambda s: s[1:], h)  # E: tensor-shape: carry
    tt.while_loop(lambda s: s < 5, lambda s: s * 2, h)  # E: tensor-shape


def branches(x: Vector[N], which: Tensor[Rank0, Int64]) -> None:
    assert_type(tt.cond(x.sum() > 0, tt.exp, lambda v: -v, x), Vector[N])
    assert_type(tt.switch(which, [tt.sum, lambda v: v[0]], x), Scalar)
    tt.cond(x.sum() > 0, lambda: x, lambda: x[1:])  # E: tensor-shape
    tt.cond(x > 0, lambda: x, lambda: x)  # E: tensor-shape
    tt.switch(which, (tt.sum, doubled), x)  # E: tensor-shape


def pipelines(x: Vector[N], unknown: Any) -> None:
    assert_type(x.pipe(doubled).pipe(tt.expand_dims, axis=0), Matrix[L[1], Mul[L[2], N]])
    assert_type(tt.compose(doubled, lambda v: v[::2], tt.square)(x), Vector[N])
    assert_type(tt.jit(doubled)(x), Vector[Mul[L[2], N]])
    assert_type(tt.jit(lambda v: v.sum())(x), Scalar)
    x.pipe(dot, doubled(x))  # E: tensor-shape
    tt.compose(count, doubled)  # E: tensor-shape
    tt.compose(unknown, doubled)(x)


@tt.custom_vjp
def clipped(x: Vector[Mul[L[2], N]]) -> Vector[N]:
    return x[::2]


def wrapped() -> None:
    assert_type(clipped(tt.zeros((4,))), Vector[L[2]])
    assert_type(tt.checkpoint(doubled)(tt.zeros((4,))), Vector[L[8]])


def wrong_loss() -> None:
    tt.grad(lambda v: v * 2)(tt.zeros((3,)))  # E: tensor-shape


def right_loss() -> None:
    tt.grad(lambda v: v @ v)(tt.zeros((3,)))


def wrong_batch() -> None:
    tt.vmap(dot)(tt.zeros((3, 2)), tt.zeros((4, 2)))  # E: tensor-shape


def right_batch() -> None:
    tt.vmap(dot, in_axes=(0, None))(tt.zeros((3, 2)), tt.zeros((2,)))


def wrong_carry() -> None:
    tt.fold(lambda c, x: (c[0] + x, c[1]), (0.0, 1), tt.zeros((4, 2)))  # E: tensor-shape


def right_carry() -> None:
    tt.fold(lambda c, x: (c[0] + x, 2), (tt.zeros((2,)), 1.0), tt.zeros((4, 2)))


def wrong_branches() -> None:
    tt.cond(True, tt.sum, tt.argmax, tt.zeros((3,)))  # E: tensor-dtype


def right_branches() -> None:
    tt.cond(True, tt.sum, tt.max, tt.zeros((3,)))
