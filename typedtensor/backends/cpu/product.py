"""The template for matrix products, and so for convolutions.

One factor is copied, a panel of columns at a time, into scratch memory. The other is read where
it lies, a few rows at a time. Their product is a tile of registers, and the rest of the kernel
runs on each tile while it is still in the first cache. Rows and depth may each span several axes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from typedtensor.backends.cpu.function import Function, Pointer
from typedtensor.backends.cpu.listing import Listing, Opcode, numbers_of
from typedtensor.backends.cpu.scope import Lanes, Scope
from typedtensor.backends.cpu.squares import load_square
from typedtensor.backends.cpu.traversal import first_lanes, runs, smaller
from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import Int64

_ROWS_TO_PREFETCH = 16


class Tile(NamedTuple):
    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


class ProductWords(NamedTuple):
    """The template's own words, which follow the listing's."""

    rows: int
    depth: int
    bands: int
    panels: int
    tiles_per_band: int
    depth_per_block: int
    sums_stride: int
    """Elements between the sums of neighbouring tiles: 0 unless they wait for another block."""
    sums_offset: int
    table_offset: int


@dataclass(frozen=True)
class MatrixProduct:
    """A unit of work is one tile. Units run through a band of rows before they change panel."""

    listing: Listing
    outer_rank: int
    rank: int
    row_axes: tuple[int, ...]
    column_axis: int
    row_factor: int
    column_factor: int
    tile: Tile
    packs: bool
    """False if so few rows use a panel that it is read where it lies."""
    has_ragged_panel: bool
    first_own_word: int

    def emit(self, function: Function) -> None:
        _Emitter(self, function).emit()


class _Emitter:
    def __init__(self, product: MatrixProduct, function: Function) -> None:
        self.product, self.function, self.tile = product, function, product.tile
        self.root = Scope(function, product.listing, product.outer_rank)
        self.sizes = [self.root.word(axis) for axis in range(product.rank)]
        self.words = {
            name: self.root.word(number)
            for number, name in enumerate(ProductWords._fields, product.first_own_word)
        }
        (self.number,) = numbers_of(product.listing, Opcode.PRODUCT)
        self.dtype = product.listing[self.number].dtype
        self.stores = numbers_of(product.listing, Opcode.STORE)
        self.depth_axes = range(product.outer_rank, product.rank)
        self.panel = function.scratch.to(self.dtype)
        self.sums = (function.scratch + self.words["sums_offset"]).to(self.dtype)
        # Where the row factor has each row and each step of depth, if one stride cannot say.
        self.row_table = (function.scratch + self.words["table_offset"]).to(Int64)
        self.depth_table = self.row_table + self.tile.rows

    def emit(self) -> None:
        product, function, words, tile = self.product, self.function, self.words, self.tile
        tiled = (*product.row_axes, product.column_axis)
        batch_axes = [axis for axis in range(product.outer_rank) if axis not in tiled]
        unit_sizes = [self.sizes[axis] for axis in batch_axes]
        unit_sizes += [words["bands"], words["panels"], words["tiles_per_band"]]
        with runs(function, function.first, function.last, unit_sizes) as run:
            *batch, band, panel = run.leading
            scope = self.root.at(dict(zip(batch_axes, batch, strict=True)))
            first_column = panel * tile.columns
            band_start = band * words["tiles_per_band"] * tile.rows
            start = band_start + run.start * tile.rows
            stop = smaller(band_start + run.stop * tile.rows, words["rows"])
            with (
                function.when(start < stop),
                function.loop(0, words["depth"], words["depth_per_block"]) as top,
            ):
                bottom = smaller(top + words["depth_per_block"], words["depth"])
                if product.packs:
                    self._pack(scope, first_column, top, bottom)
                sums_position = function.variable(function.index(0))
                with function.loop(start, stop, tile.rows) as first_row:
                    sums = self.sums + sums_position.get()
                    self._multiply(scope, first_row, first_column, top, bottom, sums)
                    with function.when(bottom.equals(words["depth"])):
                        self._finish(scope, first_row, first_column, sums)
                    sums_position.set(sums_position.get() + words["sums_stride"])

    def _pack(self, scope: Scope, first_column: Value, top: Value, bottom: Value) -> None:
        """Copies the column factor's elements between two depths into the panel."""
        product, function = self.product, self.function
        *leading_axes, last_axis = self.depth_axes
        strides = product.listing[product.column_factor].strides
        with runs(function, top, bottom, [self.sizes[axis] for axis in self.depth_axes]) as run:
            leading = dict(zip(leading_axes, run.leading, strict=True))
            to_row = run.flat_start - top - run.start
            if leading:
                with function.loop(run.start, run.stop) as step:
                    coordinates = {**leading, last_axis: step}
                    offset = scope.offset(product.row_factor, coordinates)
                    (self.depth_table + (step + to_row)).store(offset)
            rows = self.panel + to_row * self.tile.columns
            if strides[product.column_axis] != 1 and strides[last_axis] == 1:
                self._pack_transposing(scope.at(leading), first_column, run.start, run.stop, rows)
            else:
                self._pack_straight(scope.at(leading), first_column, run.start, run.stop, rows)

    def _pack_straight(
        self, scope: Scope, first_column: Value, start: Value, stop: Value, rows: Pointer
    ) -> None:
        tile, parts = self.tile, self._parts_of_panel(first_column)
        with self.function.loop(start, stop) as step:
            for i, vector in enumerate(self._read_panel_row(scope, step, parts)):
                (rows + (step * tile.columns + i * tile.lanes)).store(vector)

    def _parts_of_panel(self, first_column: Value) -> list[Lanes]:
        return [self._columns(first_column + i * self.tile.lanes) for i in range(self.tile.vectors)]

    def _read_panel_row(self, scope: Scope, step: Value, parts: list[Lanes]) -> list[Value]:
        factor, row = self.product.column_factor, scope.at({self.depth_axes[-1]: step})
        ahead = scope.at({self.depth_axes[-1]: step + _ROWS_TO_PREFETCH})
        for lanes in parts:
            ahead.across(lanes).pointer(factor).prefetch()
        return [row.across(lanes).evaluate(factor)[0].splat(lanes.width) for lanes in parts]

    def _pack_transposing(
        self, scope: Scope, first_column: Value, start: Value, stop: Value, rows: Pointer
    ) -> None:
        """Reads squares along the depth. The last may spill over into rows not yet written."""
        product, function, tile = self.product, self.function, self.tile
        with (
            function.loop(0, tile.columns, tile.lanes) as part,
            function.loop(start, stop, tile.lanes) as step,
        ):
            mask = first_lanes(function, stop - step, tile.lanes)
            along = Lanes(self.depth_axes[-1], step, tile.lanes, mask)
            square = load_square(
                scope, product.column_factor, along, product.column_axis, first_column + part
            )
            for i, vector in enumerate(square):
                (rows + ((step + i) * tile.columns + part)).store(vector)

    def _multiply(
        self,
        scope: Scope,
        first_row: Value,
        first_column: Value,
        top: Value,
        bottom: Value,
        sums: Pointer,
    ) -> None:
        """Leaves in `sums` the tile's product down to `bottom`."""
        product, function, tile = self.product, self.function, self.tile
        rows = self._rows_of_tile(scope, first_row)
        parts = self._parts_of_panel(first_column)
        zero = function.constant(0, self.dtype, tile.lanes)
        registers = [[function.variable(zero) for _ in range(tile.vectors)] for _ in rows]
        with function.loop(0, bottom - top) as step:
            if len(self.depth_axes) > 1:
                offset = (self.depth_table + step).load()
            else:
                coordinates = {self.depth_axes[0]: top + step}
                offset = scope.offset(product.row_factor, coordinates)
            if product.packs:
                packed = self.panel + step * tile.columns
                columns = [(packed + i * tile.lanes).load(tile.lanes) for i in range(tile.vectors)]
            else:
                columns = self._read_panel_row(scope, top + step, parts)
            for row, accumulators in zip(rows, registers, strict=True):
                element = (row + offset).load().splat(tile.lanes)
                for vector, accumulator in zip(columns, accumulators, strict=True):
                    accumulator.set(element.multiply_add(vector, accumulator.get()))

        flat = [accumulator for accumulators in registers for accumulator in accumulators]
        places = [sums + i * tile.lanes for i in range(len(flat))]
        with function.when(top > 0):
            for accumulator, place in zip(flat, places, strict=True):
                accumulator.set(accumulator.get() + place.load(tile.lanes))
        for accumulator, place in zip(flat, places, strict=True):
            place.store(accumulator.get())

    def _finish(self, scope: Scope, first_row: Value, first_column: Value, sums: Pointer) -> None:
        """Runs the rest of the kernel on a tile's sums."""
        function, tile = self.function, self.tile
        scope = scope.at({})
        scope.hoist(self.stores)
        width = smaller(self.sizes[self.product.column_axis] - first_column, tile.columns)
        with self._each_row(first_row) as (i, coordinates):
            row = scope.at(coordinates)
            row.hoist(self.stores)
            with function.loop(0, width, tile.lanes) as part:
                inner = row.across(self._columns(first_column + part))
                inner.values[self.number] = (sums + (i * tile.columns + part)).load(tile.lanes)
                inner.evaluate(*self.stores)

    def _rows_of_tile(self, scope: Scope, first_row: Value) -> list[Pointer]:
        """Rows past the end repeat the last one, so that no tile needs code of its own."""
        factor, axes = self.product.row_factor, self.product.row_axes
        start = scope.pointer(factor)
        last = self.words["rows"] - 1 - first_row
        picks = [smaller(last, i) for i in range(self.tile.rows)]
        if len(axes) < 2:
            rows = [dict.fromkeys(axes, first_row + i) for i in picks]
            return [start + scope.offset(factor, coordinates) for coordinates in rows]
        with self._each_row(first_row) as (i, coordinates):
            (self.row_table + i).store(scope.offset(factor, coordinates))
        return [start + (self.row_table + i).load() for i in picks]

    @contextmanager
    def _each_row(self, first_row: Value) -> Iterator[tuple[Value, dict[int, Value]]]:
        """Each row of a tile: its number in the tile, and its coordinates."""
        function, axes = self.function, self.product.row_axes
        stop = smaller(first_row + self.tile.rows, self.words["rows"])
        sizes = [self.sizes[axis] for axis in axes] or [stop]
        with (
            runs(function, first_row, stop, sizes) as run,
            function.loop(run.start, run.stop) as last,
        ):
            number = last + (run.flat_start - run.start - first_row)
            yield number, dict(zip(axes, [*run.leading, last], strict=False))

    def _columns(self, start: Value) -> Lanes:
        axis, lanes = self.product.column_axis, self.tile.lanes
        if not self.product.has_ragged_panel:
            return Lanes(axis, start, lanes)
        return Lanes(
            axis, start, lanes, first_lanes(self.function, self.sizes[axis] - start, lanes)
        )
