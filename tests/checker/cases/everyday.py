"""Idioms for which mypy's own inference falls short: loops, containers and unnamed callees."""

from dataclasses import dataclass
from typing import Any, Generic, Literal as L, Self, TypeAlias, TypedDict, TypeVar, assert_type

import jaxtyping

import typedtensor as tt
from typedtensor import Add, Float32, Float64, Floating, Mul, Rank0, Rank2, Tensor, nn, optim
from typedtensor.dims import B, C, D, H, N

F = TypeVar("F", bound=Floating)
Vector: TypeAlias = Tensor[tuple[N], Float32]
Matrix: TypeAlias = Tensor[tuple[B, D], Float32]

ACTIVATIONS = {"relu": nn.relu, "gelu": nn.gelu, "tanh": tt.tanh}


# Loops over layers


@dataclass(frozen=True)
class MLP(Generic[D, H, C]):
    layers: list[nn.Linear[Any, Any]]
    first: nn.Linear[D, H]
    second: nn.Linear[H, H]
    last: nn.Linear[H, C]

    def over_a_field(self, x: Matrix[B, D]) -> Matrix[B, C]:
        for layer in self.layers:
            x = layer(x)
        return x

    def over_a_list(self, x: Matrix[B, D], activation: str) -> Matrix[B, C]:
        assert_type(ACTIVATIONS[activation](x), Matrix[B, D])
        for layer in [self.first, self.second]:
            x = ACTIVATIONS[activation](layer(x))
        return self.last(x)

    def over_a_tuple(self, x: Matrix[B, D]) -> Matrix[B, C]:
        for layer in (self.first, nn.relu, self.second, tt.tanh):
            x = layer(x)
        return tt.ensure(self.last(x), Matrix[B, C])

    def over_equal_layers(self, x: Matrix[B, D]) -> None:
        for layer in (self.second, self.second):
            layer(x)  # E: tensor-shape: x, axis -1 is D, but In is H

    def over_nothing_that_helps(self, x: Matrix[B, D]) -> Matrix[B, C]:
        for _ in range(3):
            x = x * 2
        return x  # E: return-value


# Containers


def parameters() -> tuple[dict[str, Tensor[Any, Float32]], list[Tensor[Rank2, Float32]]]:
    named = {"weight": tt.zeros((2, 3)), "bias": tt.zeros((3,))}
    weights = [tt.zeros((2, 3)), tt.zeros((3, 4))]
    return named, weights


def parameters_of_the_wrong_rank() -> list[Tensor[Rank2, Float32]]:
    biases = [tt.zeros((3,)), tt.zeros((4,))]
    print(len(biases))
    return biases  # E: return-value


def growing(x: Matrix[B, D], w: Matrix[D, H]) -> None:
    seen = {"input": x}
    seen["hidden"] = x @ w
    assert_type(seen["hidden"], Matrix[B, Any])
    extended, added = [x], [x]
    extended.extend([x @ w])
    added += [x @ w]
    sizes = {"double": 2 * len(x)}
    sizes["three"] = 3


class Weights(TypedDict, Generic[D]):
    w: Vector[D]


def predict(weights: Weights[D], x: Matrix[N, D]) -> Vector[N]:
    return x @ weights["w"]


def dictionaries(weights: Weights[L[3]]) -> None:
    assert_type(predict(weights, tt.zeros((5, 3))), Vector[L[5]])
    predict({"w": tt.zeros((3,))}, tt.zeros((5, 3)))
    predict(weights, tt.zeros((5, 4)))  # E: tensor-shape: x, axis 1 is 4, but D is 3


# Callees that have no name


@dataclass(frozen=True)
class Gate(Generic[D]):
    weight: Matrix[D, Mul[L[2], D]]

    def halve(self, x: Vector[Mul[L[2], N]]) -> Vector[N]:
        return tt.split(x, 2)[0]

    def mix(self, a: Tensor[tuple[N], F], b: Tensor[tuple[N], F]) -> Tensor[tuple[N], F]:
        return a + b

    def through_self(self, wide: Tensor[tuple[L[2]], Float64]) -> Self:
        assert_type(self.halve(tt.zeros((6,))), Vector[L[3]])
        self.halve(tt.zeros((5,)))  # E: tensor-shape
        self.mix(tt.zeros((2,)), wide)  # E: tensor-dtype
        self.halve("six")  # E: arg-type
        return self


class SmallGate(Gate[L[3]]):
    def through_super(self, wide: Tensor[tuple[L[2]], Float64]) -> None:
        assert_type(super().halve(tt.zeros((6,))) + 1, Vector[L[3]])
        super().mix(tt.zeros((2,)), wide)  # E: tensor-dtype
        super().halve(tt.zeros((6,)) + wide)  # E: tensor-dtype


def join(a: Tensor[tuple[N], F], b: Tensor[tuple[D], F]) -> Tensor[tuple[Add[N, D]], F]:
    return tt.concat((a, b))


def subscripted(x: Vector[L[2]]) -> None:
    assert_type(Gate[L[3]](tt.zeros((3, 6))), Gate[L[3]])
    Gate[L[3]](tt.zeros((3, 5)))  # E: tensor-shape: weight, axis 1 is 5
    Gate(tt.zeros((3, 5)))  # E: tensor-shape: weight, axis 1 is 5, but 2*D is 6
    assert_type([join][0](x, x), Vector[L[4]])
    [join][0](x, x.astype(Float64))  # E: tensor-dtype


# Builtins and lambdas


def pad(x: jaxtyping.Float32[Tensor, "n"]) -> jaxtyping.Float32[Tensor, "n+2"]:  # noqa: F821
    return tt.pad(x, ((1, 1),))


def energy(a: Vector[D], b: Vector[D], scale: float) -> Tensor[Rank0, Float32]:
    return scale * a @ b


def builtins(x: Matrix[N, D], y: Tensor[tuple[N], F]) -> None:
    assert_type(abs(y), Tensor[tuple[N], F])
    assert_type(pow(y, 2), Tensor[tuple[N], F])
    assert_type(next(map(pad, x)), Vector[Add[D, L[2]]])
    assert_type(tt.vmap(lambda pair: energy(*pair, 0.5))((x, x)), Vector[N])
    tt.vmap(lambda pair: energy(*pair, 0.5))((x, x[:, 1:]))  # E: tensor-shape
    tt.vmap(lambda *rows: energy(*rows, 0.5))(x, x)


def optimisers(narrow: nn.Linear[D, H], wide: nn.Linear[D, C]) -> None:
    state = optim.AdamState.init(narrow)
    optim.adam(narrow, wide, state)  # E: tensor-shape: grads.weight, axis 1 is C
    optim.adam(wide, wide, state)  # E: tensor-shape
