"""Takes a kernel apart into a listing, which fixes its code, and words, which it reads as it runs.

Sizes, addresses, most strides and most constants are words, so kernels that differ only in these
have equal listings and are compiled once.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from typedtensor.backends.cpu.values import bits_of
from typedtensor.compiler.kernel import (
    Access,
    Buffer,
    Expr,
    Fold,
    Kernel,
    Load,
    Position,
    Product,
    RunningFold,
    Store,
    cost,
)
from typedtensor.ir import elementwise
from typedtensor.ir.elementwise import Elementwise, Guard, ScalarOp
from typedtensor.ir.structural import Constant
from typedtensor.shapes.dtypes import DType

_BETTER_WITH_A_KNOWN_OPERAND = (
    elementwise.FLOOR_DIVIDE,
    elementwise.REMAINDER,
    elementwise.SHIFT_LEFT,
    elementwise.SHIFT_RIGHT,
)

SHUFFLED_STRIDES = (-1, 2, 3, 4, 5, 6, 7)
"""Whole vectors and a shuffle reach elements this close together faster than a gather does."""

_SHORTEST_SHUFFLED_AXIS = 16


class Opcode(Enum):
    """What an instruction does, and which words it reads besides its strides."""

    PARAMETER = auto()  # the bits of a constant
    POSITION = auto()  # an offset
    LOAD = auto()  # a slot, and a byte offset from its address
    STORE = auto()  # likewise
    UPDATE = auto()  # likewise
    CHECK = auto()  # the number of its guard
    FOLD = auto()
    RUNNING_FOLD = auto()
    PRODUCT = auto()


class Instruction(NamedTuple):
    op: Opcode | Constant | Elementwise
    dtype: type[DType]
    operands: tuple[int, ...] = ()
    """Numbers of earlier instructions."""
    strides: tuple[int | None, ...] = ()
    """Of an access: a stride that the code may count on, or None for one read from a word."""
    combine: ScalarOp | None = None
    first_word: int = 0
    first_stride_word: int = 0
    """Accesses with equal strides share those words, and so the work of moving along."""
    cost: int = 0


Listing = tuple[Instruction, ...]


class Address(NamedTuple):
    """Stands for two words, which are known once the buffer is placed."""

    buffer: Buffer
    byte_offset: int


@dataclass
class Words:
    """The arguments of one step."""

    items: list[int | Address | Guard] = field(default_factory=list)
    count: int = 0
    first_of_strides: dict[tuple[int, ...], int] = field(default_factory=dict)

    def add(self, *items: int | Address | Guard) -> int:
        """Appends `items`, and returns the number of the first word that they take."""
        first = self.count
        self.items += items
        self.count += sum(2 if isinstance(item, Address) else 1 for item in items)
        return first


def take_apart(kernel: Kernel) -> tuple[Listing, Words]:
    """The words start with the kernel's shape."""
    words = Words()
    words.add(*kernel.shape)
    known = {expr.operands[1] for expr in kernel.exprs if expr.op in _BETTER_WITH_A_KNOWN_OPERAND}
    listing: list[Instruction] = []
    number_of: dict[Expr, int] = {}
    listed: dict[object, int] = {}
    for expr in kernel.exprs:
        operands = tuple([number_of[operand] for operand in expr.operands])
        key = expr.op, expr.dtype, operands
        if key not in listed:
            listed[key] = len(listing)
            instruction = _instruction(expr, words, is_known=expr in known)
            listing.append(instruction._replace(operands=operands, cost=cost(expr)))
        number_of[expr] = listed[key]
    return tuple(listing), words


def _instruction(expr: Expr, words: Words, *, is_known: bool) -> Instruction:
    dtype = expr.dtype
    match expr.op:
        case Constant(value) if not is_known and value not in (0, 1, -1):
            return Instruction(Opcode.PARAMETER, dtype, first_word=words.add(bits_of(value, dtype)))
        case Guard() as guard:
            return Instruction(Opcode.CHECK, dtype, first_word=words.add(guard))
        case Fold(combine):
            return Instruction(Opcode.FOLD, dtype, combine=combine)
        case RunningFold(combine):
            return Instruction(Opcode.RUNNING_FOLD, dtype, combine=combine)
        case Product():
            return Instruction(Opcode.PRODUCT, dtype)
        case Position() | Load() | Store() as access:
            return _access(access, dtype, words)
        case op:
            return Instruction(op, dtype)


def _access(access: Access, dtype: type[DType], words: Words) -> Instruction:
    view = access.view
    if isinstance(access, Position):
        first_word = words.add(view.offset)
    else:
        first_word = words.add(Address(access.buffer, view.offset * dtype.itemsize))
    strides = tuple(map(_stride_worth_knowing, view.shape, view.strides))
    if view.strides not in words.first_of_strides:
        unknown = [view.strides[axis] for axis, stride in enumerate(strides) if stride is None]
        words.first_of_strides[view.strides] = words.add(*unknown)
    where = first_word, words.first_of_strides[view.strides]
    if isinstance(access, Store):
        opcode = Opcode.UPDATE if access.is_update else Opcode.STORE
        return Instruction(opcode, dtype, (), strides, access.combine, *where)
    opcode = Opcode.LOAD if isinstance(access, Load) else Opcode.POSITION
    return Instruction(opcode, dtype, (), strides, None, *where)


def _stride_worth_knowing(size: int, stride: int) -> int | None:
    is_short = stride in SHUFFLED_STRIDES and size >= _SHORTEST_SHUFFLED_AXIS
    return stride if is_short or stride in (0, 1) else None


def varying_axes(listing: Listing, outer_rank: int) -> list[frozenset[int]]:
    """For each instruction, the axes along which it has to be carried out anew."""
    varying: list[frozenset[int]] = []
    for instruction in listing:
        is_update = instruction.op is Opcode.UPDATE
        axes = {axis for axis, stride in enumerate(instruction.strides) if stride != 0 or is_update}
        axes.update(*[varying[operand] for operand in instruction.operands])
        if instruction.op in (Opcode.FOLD, Opcode.PRODUCT):
            axes = {axis for axis in axes if axis < outer_rank}
        if instruction.op is Opcode.RUNNING_FOLD:
            axes.add(outer_rank)
        varying.append(frozenset(axes))
    return varying


def work_of(listing: Listing) -> int:
    """Roughly the vector instructions of one position."""
    return sum(max(instruction.cost, 1) for instruction in listing)


def numbers_of(listing: Listing, *opcodes: Opcode) -> list[int]:
    return [number for number, instruction in enumerate(listing) if instruction.op in opcodes]
