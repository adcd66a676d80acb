"""Ready-made dim variables: every capital but `L`, which is left for `Literal`."""

from typing import TypeVar, TypeVarTuple

A = TypeVar("A", bound=int)
B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
D = TypeVar("D", bound=int)
E = TypeVar("E", bound=int)
F = TypeVar("F", bound=int)
G = TypeVar("G", bound=int)
H = TypeVar("H", bound=int)
I = TypeVar("I", bound=int)  # noqa: E741
J = TypeVar("J", bound=int)
K = TypeVar("K", bound=int)
M = TypeVar("M", bound=int)
N = TypeVar("N", bound=int)
O = TypeVar("O", bound=int)  # noqa: E741
P = TypeVar("P", bound=int)
Q = TypeVar("Q", bound=int)
R = TypeVar("R", bound=int)
S = TypeVar("S", bound=int)
T = TypeVar("T", bound=int)
U = TypeVar("U", bound=int)
V = TypeVar("V", bound=int)
W = TypeVar("W", bound=int)
X = TypeVar("X", bound=int)
Y = TypeVar("Y", bound=int)
Z = TypeVar("Z", bound=int)

Batch = TypeVarTuple("Batch")
"""Any leading axes, as in `tuple[*Batch, D]`."""
