"""Decides how a matrix product is cut into tiles, panels, bands and blocks."""

import math

from typedtensor.backends.cpu.listing import Opcode, numbers_of, take_apart
from typedtensor.backends.cpu.machine import Machine
from typedtensor.backends.cpu.product import MatrixProduct, ProductWords, Tile
from typedtensor.backends.cpu.template import Launch
from typedtensor.backends.cpu.traversal import ceil_divide
from typedtensor.compiler.kernel import Kernel
from typedtensor.shapes.dtypes import Int64

_DEPTH_PER_BLOCK = 512
"""A panel of this depth fits the second cache, and its sums are short enough to be accurate."""

_ROWS_PER_BAND = 1024
_FEWEST_TILE_ROWS = 6
_MOST_TILE_ROWS = 8
"""Each takes a general register for its address."""

_MOST_TILE_VECTORS = 4


def schedule_product(kernel: Kernel, machine: Machine) -> Launch:
    listing, words = take_apart(kernel)
    (product,) = [listing[number] for number in numbers_of(listing, Opcode.PRODUCT)]
    outer_axes = range(len(kernel.outer))

    def varies(factor: int, axis: int) -> bool:
        return listing[factor].strides[axis] != 0

    # Outer axes are in the order of the result, so the last that will do is the best to store.
    column_axis = [a for a in outer_axes if not all(varies(f, a) for f in product.operands)][-1]
    row_factor, column_factor = sorted(product.operands, key=lambda f: varies(f, column_axis))
    row_axes = tuple([a for a in outer_axes if a != column_axis and not varies(column_factor, a)])

    rows = math.prod(kernel.outer[axis] for axis in row_axes)
    columns, depth = kernel.outer[column_axis], math.prod(kernel.inner)
    batch = math.prod(kernel.outer) // (rows * columns)
    itemsize = product.dtype.itemsize
    tile = _tile(rows, columns, machine.vector_bytes // itemsize, machine.vector_registers)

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
    template = MatrixProduct(
        listing,
        len(kernel.outer),
        len(kernel.shape),
        row_axes,
        column_axis,
        row_factor,
        column_factor,
        tile,
        packs=tiles > 2
        or len(kernel.inner) > 1
        or listing[column_factor].strides[column_axis] != 1,
        has_ragged_panel=columns % tile.columns != 0,
        first_own_word=words.add(*own_words),
    )
    units = batch * bands * panels * tiles_per_band
    work = depth + sum(max(instruction.cost, 1) for instruction in listing)
    cycles = units * tile.rows * tile.vectors * work // 2
    scratch_bytes = table_offset + (tile.rows + depth_per_block) * Int64.itemsize
    return Launch(template, words, units, cycles, scratch_bytes, grain=tiles_per_band)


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
