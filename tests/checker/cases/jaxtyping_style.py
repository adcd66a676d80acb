"""jaxtyping's spelling is checked as the native one is."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal as L, assert_type

import jaxtyping as jt
from beartype import beartype
from jaxtyping import Float, Float32 as F32, Int, jaxtyped
from reexports import Image, Single

import typedtensor as tt
from typedtensor import Float32, Float64, Tensor, nn
from typedtensor.dims import N


@jaxtyped(typechecker=beartype)
def project(x: jt.Float32[Tensor, "*b d"], w: F32[Tensor, "d h"]) -> Single[Tensor, "*b h"]:
    return x @ w


def merge(x: F32[Tensor, "b h k"]) -> F32[Tensor, "b h*k"]:
    return x.reshape((x.shape[0], -1))


def swapped(x: F32[Tensor, "rows columns"]) -> F32[Tensor, "rows columns"]:
    x @ x  # E: tensor-shape: x, axis 1 is columns, but y, axis 0 is rows
    return x.T  # E: return-value


def only_in_the_result(x: Float[Tensor, "b d"]) -> Float[Tensor, "b classes"]:
    hidden: Float[Tensor, "b h"] = x[:, :3]
    return hidden


def loose(x: Float[Tensor, "... 3"], y: Float[Tensor, "_ #n"], ids: Int[Tensor, ""]) -> None:
    nn.Linear.init(tt.random.key(0), 3, 2)(x * 2)
    nn.Linear.init(tt.random.key(0), 4, 2)(x)  # E: tensor-shape
    x + ids  # E: tensor-dtype


def mixed(a: Tensor[tuple[N], Float32], b: F32[Tensor, "N m"]) -> F32[Tensor, "m"]:
    return a @ b


def grey(image: Image) -> F32[Tensor, "height width"]:
    return image.mean(axis=-1)


def documented(x: Annotated[Tensor, "a b"]) -> None:
    assert_type(x, Tensor[Any, Any])


@dataclass(frozen=True)
class Dense:
    weight: F32[Tensor, "i o"]
    bias: F32[Tensor, "o"]

    def __call__(self, x: F32[Tensor, "b i"]) -> F32[Tensor, "b o"]:
        self.weight @ x  # E: tensor-shape
        return x @ self.weight + self.bias


def calls() -> None:
    x = tt.zeros((2, 3, 4))
    assert_type(project(x, tt.zeros((4, 5))), Tensor[tuple[L[2], L[3], L[5]], Float32])
    project(x, tt.zeros((3, 5)))  # E: tensor-shape: w, axis 0 is 3, but d is 4 (from x)
    project(x.astype(Float64), tt.zeros((4, 5)))  # E: tensor-dtype
    assert_type(merge(x), Tensor[tuple[L[2], L[12]], Float32])
    assert_type(tt.vmap(merge)(x[None]), Tensor[tuple[L[1], L[2], L[12]], Float32])
    assert_type(grey(tt.zeros((5, 6, 3))), Tensor[tuple[L[5], L[6]], Float32])
    grey(tt.zeros((3, 5, 6)))  # E: tensor-shape
    mixed(tt.zeros((3,)), tt.zeros((4, 2)))  # E: tensor-shape
    Dense(tt.zeros((3, 4)), tt.zeros((3,)))  # E: tensor-shape
    assert_type(tt.ensure(x, F32[Tensor, "2 n 4"]), Tensor[tuple[L[2], Any, L[4]], Float32])


def misspelt(x: F32[Tensor, "b, d"]) -> None: ...  # E: tensor-shape: not commas
