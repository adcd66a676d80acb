"""Decides how a matrix product is cut into tiles, panels, bands and blocks."""

import math
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from typedtensor.backends.cpu.listing import (
    Instruction,
    Listing,
    Opcode,
    numbers_of,
    take_apart,
    work_of,
)
from typedtensor.backends.cpu.machine import Machine
from typedtensor.backends.cpu.product import MatrixProduct, ProductWords, Tile
from typedtensor.backends.cpu.template import CYCLES_PER_GATHERED_LANE, CYCLES_TO_TURN, Launch
from typedtensor.compiler.kernel import Kernel
from typedtensor.compiler.rounding import ceil_divide
from typedtensor.shapes.dtypes import Int64

_DEPTH_PER_BLOCK = 512
"""A panel of this depth fits the second cache, and its sums are short enough to be accurate."""

_ROWS_PER_BAND = 1024
_FEWEST_TILE_ROWS = 6
_MOST_TILE_ROWS = 8
"""Each takes a general register for its address."""

_MOST_TILE_VECTORS = 4


class _Arrangement(NamedTuple):
    """Which outer axes are a tile's columns and rows, and which factor moves along each."""

    column_axis: int
    row_axes: tuple[int, ...]
    row_factor: int
    column_factor: int


def schedule_product(kernel: Kernel, machine: Machine) -> Launch:
    listing, words = take_apart(kernel)
    (product,) = [listing[number] for number in numbers_of(listing, Opcode.PRODUCT)]
    itemsize = product.dtype.itemsize
    lanes = machine.vector_bytes // itemsize
    column_axis, row_axes, row_factor, column_factor = min(
        _arrangements(kernel, listing, product),
        key=lambda each: _cycles(kernel, listing, each, lanes),
    )
    rows = math.prod(kernel.outer[axis] for axis in row_axes)
    columns, depth = kernel.outer[column_axis], math.prod(kernel.inner)
    batch = math.prod(kernel.outer) // (rows * columns)
    tile = _tile(rows, columns, lanes, machine.vector_registers)

    tiles, panels = ceil_divide(rows, tile.rows), ceil_divide(columns, tile.columns)
    bands, blocks = ceil_divide(rows, _ROWS_PER_BAND), ceil_divide(depth, _DEPTH_PER_BLOCK)
    tiles_per_band, depth_per_block = ceil_divide(tiles, bands), ceil_divide(depth, blocks)
    tile_size = tile.rows * tile.columns
    sums_offset = (depth_per_block + tile.lanes) * tile.columns * itemsize
    table_offset = sums_offset + (tiles_per_band if blocks > 1 else 1) * tile_size * itemsize
    own_words = ProductWords(
        rows,
        depth,
        bands,
        panels,
        tiles_per_band,
        depth_per_block,
        sums_stride=tile_size if blocks > 1 else 0,
        sums_offset=sums_offset,
        table_offset=table_offset,
    )
    can_read_in_place = len(kernel.inner) == 1 and listing[column_factor].strides[column_axis] == 1
    template = MatrixProduct(
        listing,
        len(kernel.outer),
        len(kernel.shape),
        row_axes,
        column_axis,
        row_factor,
        column_factor,
        tile,
        packs=tiles > 2 or not can_read_in_place,
        has_ragged_panel=columns % tile.columns != 0,
        first_own_word=words.add(*own_words),
    )
    units = batch * bands * panels * tiles_per_band
    work = depth + work_of(listing)
    cycles = units * tile.rows * tile.vectors * work // 2
    scratch_bytes = table_offset + (tile.rows + depth_per_block) * Int64.itemsize
    return Launch(template, words, units, cycles, scratch_bytes, grain=tiles_per_band)


def _arrangements(kernel: Kernel, listing: Listing, product: Instruction) -> Iterator[_Arrangement]:
    axes = range(len(kernel.outer))
    for column_axis in reversed(axes):
        for row_factor, column_factor in permutations(product.operands):
            if listing[row_factor].strides[column_axis] == 0:
                strides = listing[column_factor].strides
                rows = tuple([axis for axis in axes if axis != column_axis and strides[axis] == 0])
                yield _Arrangement(column_axis, rows, row_factor, column_factor)


def _cycles(kernel: Kernel, listing: Listing, arrangement: _Arrangement, lanes: int) -> float:
    """A guess at the time to pack the panels, to multiply, and to read and write the rest."""
    axis, row_axes, row_factor, column_factor = arrangement
    vectors, gather = ceil_divide(kernel.outer[axis], lanes), lanes * CYCLES_PER_GATHERED_LANE
    strides = listing[column_factor].strides
    pack = 1 if strides[axis] == 1 else CYCLES_TO_TURN if strides[-1] == 1 else gather
    multiply = (1 + 1 / (2 * min(vectors, _MOST_TILE_VECTORS))) / 2
    finish = sum(
        1 if instruction.strides[axis] in (0, 1) else gather
        for number, instruction in enumerate(listing)
        if instruction.strides and number not in (row_factor, column_factor)
    )
    rows = math.prod(kernel.outer[each] for each in row_axes)
    each_vector = math.prod(kernel.inner) * (pack / rows + multiply) + finish
    return math.prod(kernel.outer) / kernel.outer[axis] * vectors * each_vector


def _tile(rows: int, columns: int, lanes: int, registers: int) -> Tile:
    """The tile that needs the fewest multiplications and loads to cover the result."""

    def cost(tile: Tile) -> float:
        work = tile.rows * tile.vectors + (tile.rows + tile.vectors) / 2
        return ceil_divide(columns, tile.columns) * work / tile.rows

    tiles = [
        Tile(height, vectors, lanes)
        for vectors in range(1, _MOST_TILE_VECTORS + 1)
        if (height := min((registers - 1) // vectors - 1, _MOST_TILE_ROWS)) >= _FEWEST_TILE_ROWS
    ]
    # Rows have a say only when they are few, so that a new batch size needs no new code.
    best = min(tiles, key=cost)
    return best._replace(rows=min(best.rows, ceil_divide(rows, 2) * 2))
