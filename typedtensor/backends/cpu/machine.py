"""What the templates need to know of the processor."""

from __future__ import annotations

from typing import NamedTuple


class Machine(NamedTuple):
    features: frozenset[str]
    """As LLVM names them."""
    vector_bytes: int
    vector_registers: int

    @staticmethod
    def of(triple: str, feature_list: str) -> Machine:
        """From LLVM's description of a target."""
        features = frozenset(each[1:] for each in feature_list.split(",") if each.startswith("+"))
        if triple.startswith(("aarch64", "arm64")):
            # Every such processor has these, but not every system lists them.
            return Machine(features | {"neon", "fma"}, 16, 32)
        if "avx512f" in features:
            return Machine(features, 64, 32)
        return Machine(features, 32 if "avx" in features else 16, 16)
