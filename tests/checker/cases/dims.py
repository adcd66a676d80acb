"""How dims are written, carried by ints, and solved at calls."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import (
    Any,
    Final,
    Generic,
    Literal as L,
    NamedTuple,
    NewType,
    TypeAlias,
    TypeVar,
    assert_type,
    overload,
)

import typedtensor as tt
from typedtensor import Add, Dim, Div, Float32, Float64, Floating, Mul, Rank1, Rank2, Sub, Tensor
from typedtensor.dims import B, Batch, D, H, K, M, N, T

Real = TypeVar("Real", bound=Floating)
Shape = TypeVar("Shape", bound=tuple[int, ...])
Rows = NewType("Rows", int)
Columns = NewType("Columns", int)
Vector: TypeAlias = Tensor[tuple[N], Float32]
Matrix: TypeAlias = Tensor[tuple[M, N], Float32]
Gates: TypeAlias = Tensor[tuple[Mul[L[4], H]], Float32]

WIDTH: Final = 64
HEADS: Final = 4
HIDDEN: Final = 4 * WIDTH


def normal_form(
    a: Vector[Mul[H, K]], b: Vector[Mul[L[4], L[8]]], c: Vector[Sub[Add[N, M], M]]
) -> None:
    assert_type(a, Vector[Mul[K, H]])
    assert_type(b, Vector[L[32]])
    assert_type(c, Vector[N])


def aliases(gates: Gates[L[5]]) -> Vector[L[20]]:
    return gates


def ints_carry_dims(x: Tensor[tuple[B, T, D], Float32], h: H) -> None:
    b, t, d = x.shape
    assert_type(x.reshape((b * t, d)), Matrix[Mul[B, T], D])
    assert_type(tt.zeros((d // h, 2 * t - 1)), Matrix[Div[D, H], Sub[Mul[L[2], T], L[1]]])
    assert_type(tt.zeros((len(x), x.size // b)), Matrix[B, Mul[T, D]])
    assert_type(tt.zeros((math.prod(x.shape[1:]), d**2)), Matrix[Mul[T, D], Mul[D, D]])
    assert_type(x * d**-0.5, Tensor[tuple[B, T, D], Float32])
    assert_type(x / math.sqrt(d) * 2**h, Tensor[tuple[B, T, D], Float32])
    assert_type(x[0, :h], Matrix[H, D])
    assert_type(x[0, -h:], Matrix[H, D])
    assert_type(x[0, 1:], Matrix[Sub[T, L[1]], D])
    assert_type(tt.zeros((max(2 * t, 3 * t),)), Tensor[Rank1, Float32])
    assert h * (d // h) == d and 2 * t != 3 * h


def exact_divisions(x: Matrix[T, D], h: H) -> None:
    t, d = x.shape
    heads = x.reshape((t, h, d // h))
    assert_type(heads.reshape((t, h * (d // h))), Matrix[T, D])
    assert_type(heads.reshape((t, -1)), Matrix[T, D])
    assert_type(x.reshape((t, 8, -1)).reshape((t, -1)), Matrix[T, D])
    first, second = tt.split(x, 2, axis=-1)
    assert_type(tt.concat((-second, first), axis=-1), Matrix[T, D])


def inexact_divisions(x: Vector[N]) -> None:
    half = x[: x.shape[0] // 2]
    x + tt.concat((half, half))  # E: tensor-shape


def leading_axes(x: Tensor[tuple[*Batch, D], Float32], h: H) -> None:
    d = x.shape[-1]
    assert_type(x.reshape((*x.shape[:-1], h, d // h)), Tensor[tuple[*Batch, H, Div[D, H]], Float32])
    *lead, width = x.shape
    assert_type(x.reshape((*lead, 1, width)), Tensor[tuple[*Batch, L[1], D], Float32])
    assert_type(x - x.mean(axis=-1, keepdims=True), Tensor[tuple[*Batch, D], Float32])
    assert_type(tt.zeros(x.shape), Tensor[tuple[*Batch, D], Float32])
    x - x.mean(axis=-1)  # E: tensor-shape
    print(math.prod(x.shape[:-1]))


def whole_shapes(x: Tensor[Shape, Real]) -> Tensor[Shape, Real]:
    return x * tt.tanh(x) + tt.ones(x.shape, dtype=x.dtype) / x.shape[-1] ** 0.5


def constants() -> None:
    head = WIDTH // HEADS
    assert_type(tt.zeros((WIDTH, HIDDEN)), Matrix[L[64], L[256]])
    assert_type(tt.zeros((head, WIDTH + 1)), Matrix[L[16], L[65]])


def plain_ints(n: int, x: Tensor[tuple[int, int], Float32]) -> Tensor[tuple[int, int], Float32]:
    assert_type(tt.zeros((n, 3)), Matrix[Any, L[3]])
    assert_type(x.shape, tuple[int, int])
    return tt.zeros((2, 3))


def new_types(x: Matrix[Rows, Columns]) -> None:
    assert_type(x @ x.T, Matrix[Rows, Rows])
    assert_type(tt.zeros((x.shape[0] + 1,)), Vector[Add[Rows, L[1]]])
    x @ x  # E: tensor-shape: x, axis 1 is Columns, but y, axis 0 is Rows
    new_types(tt.ensure(tt.zeros((2, 3)), Matrix[Rows, Columns]))
    new_types(x.T)  # E: tensor-shape: x, axis 0 is Columns, but must be Rows


def only_one_stretches(a: Vector[N], b: Vector[M], c: Vector[L[1]], unknown: Vector[Any]) -> None:
    assert_type(a + c, Vector[N])
    assert_type(a + unknown, Vector[N])
    a + b  # E: tensor-shape
    a + tt.zeros((3,))  # E: tensor-shape


def bounds(x: Matrix[L[3], N]) -> None:
    x[3]  # E: tensor-shape: index 3 is out of range
    x[:4]  # E: tensor-shape: min(stop, 3)
    x[0, 0, 0]  # E: tensor-shape
    x.sum(axis=2)  # E: tensor-shape


def pair(a: Tensor[tuple[N], Real], b: Tensor[tuple[N], Real]) -> Tensor[tuple[N], Real]:
    return a + b


def cell(gates: Gates[H], scale: float = 1.0) -> Vector[H]:
    return tt.split(gates, 4)[0] * scale


def cell_with_state(gates: Gates[H], state: Vector[H]) -> Vector[H]:
    return cell(gates) + state


def make(n: N, dtype: type[Real]) -> Tensor[tuple[Dim[N]], Real]:
    return tt.zeros((n,), dtype=dtype)


def total(parts: Sequence[Vector[N]], extra: Vector[N] | None = None) -> Vector[N]:
    return tt.stack(parts).sum(axis=0)


def variables_bind_once(n: int) -> None:
    three, four = tt.zeros((3,)), tt.zeros((4,))
    assert_type(pair(three, three), Vector[L[3]])
    pair(three, four)  # E: tensor-shape: b, axis 0 is 4, but N is 3 (from a)
    pair(b=four, a=three)  # E: tensor-shape: b, axis 0 is 4, but N is 3 (from a)
    pair(*(three, four))  # E: tensor-shape
    pair(three, three.astype(Float64))  # E: tensor-dtype
    pair(three, three[None])  # E: tensor-shape: has 1 axis
    assert_type(pair(tt.zeros((n,)), three), Vector[L[3]])
    assert_type(cell(tt.zeros((20,))), Vector[L[5]])
    cell(tt.zeros((21,)))  # E: tensor-shape: of the form 4*H
    cell_with_state(tt.zeros((20,)), four)  # E: tensor-shape: 4*H is 16 (from state)
    assert_type(make(3, Float64), Tensor[tuple[L[3]], Float64])
    assert_type(make(n, Float32), Vector[Any])
    assert_type(total([three, three]), Vector[L[3]])
    total([three, four])  # E: tensor-shape: parts[1]
    total([three], four)  # E: tensor-shape: extra
    pair(three, "three")  # E: arg-type


def recursive(x: Matrix[M, N], depth: int) -> Matrix[M, N]:
    return recursive(x.T, depth - 1).T if depth else x


@dataclass(frozen=True)
class Config(Generic[D, H]):
    width: D
    heads: H
    dropout: float = 0.0

    @property
    def head_width(self) -> Div[D, H]:
        return self.width // self.heads


@dataclass(frozen=True)
class Attention(Generic[D, H]):
    config: Config[D, H]
    qkv: Matrix[D, Mul[L[3], D]]

    @classmethod
    def init(cls, config: Config[D, H]) -> "Attention[D, H]":
        return cls(config, tt.zeros((config.width, 3 * config.width)))

    def queries(self, x: Matrix[T, D]) -> Tensor[tuple[T, H, Div[D, H]], Float32]:
        q, _, _ = tt.split(x @ self.qkv, 3, axis=-1)
        return q.reshape((x.shape[0], self.config.heads, self.config.head_width))


def records() -> None:
    config = Config(width=12, heads=3)
    assert_type(config, Config[L[12], L[3]])
    assert_type(tt.zeros((config.head_width,)), Vector[L[4]])
    layer = Attention.init(config)
    assert_type(layer.qkv, Matrix[L[12], L[36]])
    assert_type(layer.queries(tt.zeros((5, 12))), Tensor[tuple[L[5], L[3], L[4]], Float32])
    layer.queries(tt.zeros((5, 13)))  # E: tensor-shape: Attention.queries
    Attention(config, tt.zeros((12, 35)))  # E: tensor-shape: 3*D is 36
    dataclasses.replace(layer, qkv=layer.qkv * 2)
    dataclasses.replace(layer, qkv=layer.qkv.T)  # E: tensor-shape: .transpose((1, 0))


class State(NamedTuple, Generic[H]):
    gates: Gates[H]
    output: Vector[H]


def named_tuples(state: State[L[5]]) -> Vector[L[20]]:
    assert_type(State(tt.zeros((20,)), tt.zeros((5,))), State[L[5]])
    State(tt.zeros((20,)), tt.zeros((4,)))  # E: tensor-shape
    gates, _ = state
    return gates


@overload
def either(x: Vector[N]) -> Vector[N]: ...
@overload
def either(x: Matrix[M, N]) -> Vector[Mul[M, N]]: ...
def either(x: Tensor[Any, Float32]) -> Tensor[Any, Float32]:
    return x.flatten()


def overloads() -> None:
    assert_type(either(tt.zeros((2, 3))), Vector[L[6]])
    either(tt.zeros((2, 3, 4)))  # E: arg-type


def mapped(f: Callable[[Vector[N]], Vector[M]], x: Vector[N]) -> Vector[M]:
    return f(x)


def callbacks(functions: list[Callable[[Vector[N]], Vector[N]]], x: Vector[N]) -> None:
    assert_type(mapped(lambda v: tt.concat((v, v)), x), Vector[Mul[L[2], N]])
    assert_type(mapped(cell, tt.zeros((8,))), Vector[L[2]])
    mapped(lambda v: v[None], x)  # E: tensor-shape: the result of f
    functions[0](x[1:])  # E: arg-type


def rebinding(x: Matrix[B, D], up: Matrix[D, H], down: Matrix[H, D], flag: bool) -> Matrix[B, D]:
    x = x @ up
    x = x @ down
    for _ in range(3):
        x = x + (x @ up).relu() @ down
    if flag:
        x = x @ up
        x = x @ down
    return x


def rebinding_mistakes(x: Matrix[B, D], y: Matrix[B, D], up: Matrix[D, H], flag: bool) -> None:
    for _ in range(3):
        y = y @ up  # E: tensor-shape
    if flag:
        x = x @ up
    x @ up  # E: tensor-shape
    x * x + x


def growing(cache: Matrix[L[1], D], steps: int) -> Tensor[Rank2, Float32]:
    for _ in range(steps):
        cache = tt.concat((cache, cache[-1:]))
    return cache[:10] + cache[5]


def lists(a: Matrix[B, M], b: Matrix[B, N], many: list[Matrix[B, M]]) -> None:
    parts = [a, b]
    assert_type(tt.concat(parts, axis=1), Matrix[B, Add[M, N]])
    assert_type(tt.concat(many, axis=1), Matrix[B, Any])
    assert_type(tt.concat([*many, b], axis=1), Matrix[B, Any])
    assert_type(tt.stack([m * 2 for m in many]), Tensor[tuple[Any, B, M], Float32])
    tt.concat([*many, b], axis=0)  # E: tensor-shape
    assert_type(tt.stack([a[index] for index in range(3)]), Matrix[L[3], M])
    assert_type(tt.concat([a] * 2), Matrix[Mul[L[2], B], M])
    for row in a:
        assert_type(row, Vector[M])
    for left, (_, right) in zip(a, enumerate(b), strict=True):
        assert_type((left, right), tuple[Vector[M], Vector[N]])


def patterns_in_variables(a: Matrix[B, M]) -> None:
    subscripts = "bm,bm->b"
    assert_type(tt.einsum(subscripts, a, a), Vector[B])
    a.reshape(a.shape[0], -1)  # E: call-arg


def make_joiner() -> Callable[[Vector[N], Vector[N]], Vector[Mul[L[2], N]]]:
    return lambda a, b: tt.concat((a, b))


def called_on_the_spot(x: Vector[L[3]]) -> Vector[L[6]]:
    make_joiner()(x, x[1:])  # E: tensor-shape
    return make_joiner()(x, x)
