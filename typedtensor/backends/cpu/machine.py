"""What the templates need to know of the processor."""

from typing import NamedTuple


class Machine(NamedTuple):
    vector_bytes: int
    vector_registers: int

    @staticmethod
    def of(triple: str, features: str) -> "Machine":
        """From LLVM's description of a target."""
        enabled = features.split(",")
        if "+avx512f" in enabled:
            return Machine(64, 32)
        if "+avx" in enabled:
            return Machine(32, 16)
        return Machine(16, 32 if triple.startswith(("aarch64", "arm64")) else 16)
