"""A module through which `jaxtyping_style` gets some of its annotations."""

from typing import TypeAlias

from jaxtyping import Float32 as Single

from typedtensor import Tensor

__all__ = ["Image", "Single"]

Image: TypeAlias = Single[Tensor, "height width 3"]
