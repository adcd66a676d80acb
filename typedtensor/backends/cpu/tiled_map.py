"""The template for a map whose operands lie in different orders, as in `a + b.T`."""

import math
from dataclasses import dataclass

from typedtensor.backends.cpu.function import SCRATCH_BYTES, Function
from typedtensor.backends.cpu.listing import Listing, Opcode, Words, numbers_of, work_of
from typedtensor.backends.cpu.scope import Lanes, Scope
from typedtensor.backends.cpu.squares import load_square
from typedtensor.backends.cpu.template import CYCLES_TO_TURN, Launch
from typedtensor.backends.cpu.traversal import first_lanes, positions, smaller
from typedtensor.backends.cpu.values import Value
from typedtensor.compiler.kernel import Kernel
from typedtensor.compiler.rounding import ceil_divide
from typedtensor.shapes.dtypes import Float64

_TILE_ROWS = 16
_TILE_COLUMNS = 512
_PITCH = _TILE_COLUMNS + 16
"""Of a turned tile. Rows a power of two apart would compete for a few cache sets."""

_MOST_LANES = 16
_SHORTEST_SIDE = 5
"""Below this, the strides are short enough for plain loops."""

_BYTES_PER_TURNED_TILE = _TILE_ROWS * _PITCH * Float64.itemsize
_MOST_TURNED = SCRATCH_BYTES // _BYTES_PER_TURNED_TILE


@dataclass(frozen=True)
class TiledMap:
    """A unit is a tile. The `turned` loads are copied to scratch memory in the others' order."""

    listing: Listing
    rank: int
    row_axis: int
    turned: tuple[int, ...]
    lanes: int

    def emit(self, function: Function) -> None:
        root = Scope(function, self.listing, self.rank)
        stores = numbers_of(self.listing, Opcode.STORE)
        straight = sorted({*numbers_of(self.listing, Opcode.LOAD), *stores} - {*self.turned})
        root.hoist(stores)
        column_axis = self.rank - 1
        rows, columns = root.word(self.row_axis), root.word(column_axis)
        others = [axis for axis in range(column_axis) if axis != self.row_axis]
        counts = [
            (columns + _TILE_COLUMNS - 1) // _TILE_COLUMNS,
            (rows + _TILE_ROWS - 1) // _TILE_ROWS,
        ]
        copies = {
            load: (function.scratch + i * _BYTES_PER_TURNED_TILE).to(self.listing[load].dtype)
            for i, load in enumerate(self.turned)
        }

        def lanes_from(axis: int, start: Value, size: Value) -> Lanes:
            return Lanes(axis, start, self.lanes, first_lanes(function, size - start, self.lanes))

        def prefetch_below(scope: Scope, access: int, row: Value, column: Value) -> None:
            """No access runs far enough in one order for the hardware to foresee the next tile."""
            below = scope.at({self.row_axis: row + _TILE_ROWS, column_axis: column})
            below.pointer(access).prefetch()

        with positions(function, [*map(root.word, others), *counts]) as coordinates:
            scope = root.at(dict(zip(others, coordinates, strict=False)))
            left, top = coordinates[-2] * _TILE_COLUMNS, coordinates[-1] * _TILE_ROWS
            width, height = smaller(columns - left, _TILE_COLUMNS), smaller(rows - top, _TILE_ROWS)
            with (
                function.loop(0, width, self.lanes) as j,
                function.loop(0, height, self.lanes) as i,
            ):
                along = lanes_from(self.row_axis, top + i, rows)
                for load, copy in copies.items():
                    for k in range(self.lanes):
                        prefetch_below(scope, load, top + i, left + j + k)
                    square = load_square(scope, load, along, column_axis, left + j)
                    for k, vector in enumerate(square):
                        (copy + ((i + k) * _PITCH + j)).store(vector)
            with function.loop(0, height) as i:
                row = scope.at({self.row_axis: top + i})
                row.hoist(stores)
                with function.loop(0, width, self.lanes) as j:
                    inner = row.across(lanes_from(column_axis, left + j, columns))
                    for load, copy in copies.items():
                        inner.values[load] = (copy + (i * _PITCH + j)).load(self.lanes)
                    inner.evaluate(*stores)
                    for access in straight:
                        prefetch_below(scope, access, top + i, left + j)


def schedule_tiles(kernel: Kernel, listing: Listing, words: Words, vector: int) -> Launch | None:
    """The launch of a tiled map, or None if the kernel has no need of one."""
    if kernel.inner or kernel.is_ordered or len(kernel.outer) < 2:
        return None
    *leading, columns = kernel.outer
    crossing = [
        number
        for number in numbers_of(listing, Opcode.LOAD)
        if listing[number].strides[-1] is None and not listing[number].operands
    ]
    for axis, rows in enumerate(leading):
        along_axis = [number for number in crossing if listing[number].strides[axis] == 1]
        turned = tuple(along_axis[:_MOST_TURNED])
        if turned and min(rows, columns) >= _SHORTEST_SIDE:
            template = TiledMap(listing, len(kernel.outer), axis, turned, min(vector, _MOST_LANES))
            tiles = ceil_divide(rows, _TILE_ROWS) * ceil_divide(columns, _TILE_COLUMNS)
            work = work_of(listing) + CYCLES_TO_TURN * len(turned)
            return Launch(
                template,
                words,
                units=math.prod(leading) // rows * tiles,
                cycles=kernel.size * work // (2 * template.lanes),
                scratch_bytes=len(turned) * _BYTES_PER_TURNED_TILE,
            )
    return None
