"""Random graphs of primitives, each built beside its NumPy result.

Elements are small whole numbers, so any order of summing gives exactly NumPy's answer.
"""

import math
from typing import NamedTuple

import numpy as np

from typedtensor.ir import elementwise as ew
from typedtensor.ir.control import Barrier, Scan, Switch, While
from typedtensor.ir.graph import GraphBuilder, Node, Spec
from typedtensor.ir.movement import Broadcast, Reshape, Slice, Transpose, View, Window
from typedtensor.ir.structural import (
    Accumulate,
    Concat,
    Constant,
    Contract,
    Gather,
    Iota,
    OverlapAdd,
    Reduce,
    ReplaceSlice,
    Scatter,
)
from typedtensor.shapes.dtypes import Float32, Float64, Int32, Int64

SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 17, 33, 64, 70, 130)
UFUNCS = {ew.ADD: np.add, ew.MAXIMUM: np.maximum, ew.MINIMUM: np.minimum}
LARGEST_EXACT = 2**22
DTYPES = {np.dtype(dtype.type): dtype for dtype in (Float32, Float64, Int32, Int64)}


class Item(NamedTuple):
    node: Node
    array: np.ndarray


def moved(array, movements):
    view = View.dense(array.shape)
    for movement in movements:
        view = movement.move(view)
    flat = np.ascontiguousarray(array).reshape(-1)
    strides = [stride * flat.itemsize for stride in view.strides]
    return np.lib.stride_tricks.as_strided(flat[view.offset :], view.shape, strides)


class RandomGraph:
    def __init__(self, seed, most_elements=20_000):
        self.rng = np.random.default_rng(seed)
        self.most_elements = most_elements
        self.dtype = self.choose([Float32, Float32, Float64, Int32])
        self.builder = GraphBuilder()
        self.arguments = []
        self.items = [self.input(self.shape())]

    def build(self, steps):
        moves = [name for name in dir(self) if name.startswith("add_")]
        moves += ["add_binary", "add_normalisation", "add_product"] * 3
        for _ in range(steps):
            x = self.items[-1] if self.rng.random() < 0.6 else self.choose(self.items)
            item = getattr(self, self.choose(moves))(x)
            if item is not None and item.array.size <= 8 * self.most_elements:
                self.items.append(self.tamed(item))
        outputs = [self.items[-1], *(item for item in self.items if self.rng.random() < 0.25)]
        return self.builder.finish(item.node for item in outputs), [x.array for x in outputs]

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self, rank=None):
        rank = self.choose([0, 1, 2, 2, 2, 3, 3, 4]) if rank is None else rank
        while True:
            shape = tuple(self.choose(SIZES) for _ in range(rank))
            if self.rng.random() < 0.02 and shape:
                return (0, *shape[1:])
            if shape and self.most_elements > 100_000 and self.rng.random() < 0.5:
                axis = self.rng.integers(rank)
                shape = (*shape[:axis], int(self.rng.integers(200, 9000)), *shape[axis + 1 :])
            if math.prod(shape) <= self.most_elements:
                return shape

    def input(self, shape, low=-3, high=4, dtype=None):
        dtype = dtype or self.dtype
        array = self.rng.integers(low, high, shape).astype(dtype.type)
        self.arguments.append(array)
        return Item(self.builder.input(Spec(shape, dtype)), array)

    def emit(self, primitive, array, *operands):
        node = self.builder.emit(primitive, *[operand.node for operand in operands])
        assert node.shape == np.shape(array), primitive
        return Item(node, np.asarray(array, node.dtype.type))

    def constant(self, value, shape):
        return self.emit(Constant(value, Spec(shape, self.dtype)), np.full(shape, value))

    def tamed(self, x):
        """Keeps elements so small that a sum of their products stays exact."""
        if np.abs(x.array).max(initial=0) <= 4:
            return x
        seven = self.constant(7, x.array.shape)
        rest = self.emit(ew.REMAINDER, x.array % 7, x, seven)
        return self.emit(ew.SUBTRACT, rest.array - 3, rest, self.constant(3, x.array.shape))

    def partner(self, shape):
        """Something of this shape: an old value if one fits, else a broadcast or a new input."""
        same_size = [item for item in self.items if item.array.size == math.prod(shape)]
        if same_size and self.rng.random() < 0.7:
            old = self.choose(same_size)
            return self.emit(Reshape(shape), old.array.reshape(shape), old)
        small = self.input(tuple(size if self.rng.random() < 0.6 else 1 for size in shape))
        return self.emit(Broadcast(shape), np.broadcast_to(small.array, shape), small)

    def region(self, shape):
        slices = []
        for size in shape:
            start, stop = sorted(self.rng.integers(0, size + 1, 2))
            part = range(start, max(stop, min(start + 1, size)), self.choose([1, 1, 2, 3]))
            slices.append(self.choose([range(size), part, part[::-1]]))
        starts = tuple(int(each.start) if each else 0 for each in slices)
        region = Slice(tuple(map(len, slices)), starts, tuple(each.step for each in slices))
        return region, np.ix_(*[np.array(each, int) for each in slices])

    def windows(self, shape):
        windows = []
        for axis, size in enumerate(shape[:2]):
            window = Window(axis, *map(int, self.rng.integers(1, [4, 4, 3])))
            if window.span <= size:
                windows.append(window)
        return tuple(windows)

    def axes(self, x):
        return tuple(axis for axis in range(x.array.ndim) if self.rng.random() < 0.5)

    def indices(self, x):
        shape = self.shape(self.choose([0, 1, 1, 2]))
        count = self.rng.integers(1, x.array.ndim + 1)
        if math.prod(shape + x.array.shape[count:]) > self.most_elements:
            shape = (3,)
        return [self.input(shape, 0, size, Int64) for size in x.array.shape[:count]]

    def add_binary(self, x):
        ufuncs = {**UFUNCS, ew.SUBTRACT: np.subtract, ew.MULTIPLY: np.multiply}
        op, y = self.choose(list(ufuncs)), self.partner(x.array.shape)
        return self.emit(op, ufuncs[op](x.array, y.array), x, y)

    def add_select(self, x):
        y = self.partner(x.array.shape)
        mask = self.emit(ew.LESS, x.array < y.array, x, y)
        other = self.partner(x.array.shape)
        return self.emit(ew.SELECT, np.where(mask.array, other.array, x.array), mask, other, x)

    def add_iota(self, x):
        if x.array.ndim:
            axis = int(self.rng.integers(x.array.ndim))
            iota = self.emit(
                Iota(axis, Spec(x.array.shape, Int64)), np.indices(x.array.shape)[axis]
            )
            cast = self.emit(ew.Cast(self.dtype), iota.array, iota)
            return self.emit(ew.ADD, x.array + cast.array, x, cast)
        return None

    def add_transpose(self, x):
        order = tuple(map(int, self.rng.permutation(x.array.ndim)))
        return self.emit(Transpose(order), x.array.transpose(order), x)

    def add_reshape(self, x):
        shape, rest = [], x.array.size
        for size in self.rng.choice(SIZES, 2):
            if rest % size == 0:
                shape.append(int(size))
                rest //= int(size)
        shape.insert(self.rng.integers(len(shape) + 1), rest)
        return self.emit(Reshape(tuple(shape)), x.array.reshape(shape), x)

    def add_slice(self, x):
        region, index = self.region(x.array.shape)
        return self.emit(region, x.array[index], x)

    def add_replacement(self, x):
        region, index = self.region(x.array.shape)
        update, result = self.partner(region.shape), x.array.copy()
        result[index] = update.array
        return self.emit(ReplaceSlice(region), result, x, update)

    def add_windows(self, x):
        for window in self.windows(x.array.shape) if x.array.ndim < 4 and x.array.size else ():
            x = self.emit(window, moved(x.array, [window]), x)
        return x

    def add_overlap(self, x):
        windows = self.windows(x.array.shape)
        if not windows or not x.array.size:
            return None
        places = moved(np.arange(x.array.size).reshape(x.array.shape), windows)
        patches = self.partner(places.shape)
        sums = np.bincount(places.ravel(), patches.array.ravel(), x.array.size)
        return self.emit(OverlapAdd(windows, x.array.shape), sums.reshape(x.array.shape), patches)

    def add_reduction(self, x):
        op, axes = self.choose(list(UFUNCS)) if x.array.size else ew.ADD, self.axes(x)
        return self.emit(Reduce(op, axes), UFUNCS[op].reduce(x.array, axes, keepdims=True), x)

    def add_normalisation(self, x):
        axes, shape = self.choose([self.axes(x), tuple(range(x.array.ndim))[-1:]]), x.array.shape
        for op in self.rng.choice(list(UFUNCS), self.rng.integers(1, 4)) if x.array.size else ():
            folded = UFUNCS[op].reduce(x.array, axes, keepdims=True)
            total = self.tamed(self.emit(Reduce(op, axes), folded, x))
            spread = self.emit(Broadcast(shape), np.broadcast_to(total.array, shape), total)
            x = self.tamed(self.emit(ew.SUBTRACT, x.array - spread.array, x, spread))
        return x

    def add_accumulation(self, x):
        if not x.array.ndim:
            return None
        op, axis = self.choose(list(UFUNCS)), int(self.rng.integers(x.array.ndim))
        flipped = self.choose([(), (axis,)])
        result = np.flip(UFUNCS[op].accumulate(np.flip(x.array, flipped), axis), flipped)
        return self.emit(Accumulate(op, axis, bool(flipped)), result, x)

    def add_product(self, x):
        left = tuple(range(x.array.ndim))
        roles = [self.choose(["row", "row", "summed", "summed", "batch"]) for _ in left]
        sizes = [*x.array.shape, *(self.choose(SIZES) for _ in range(self.choose([0, 1, 1, 1, 2])))]
        roles += ["column"] * (len(sizes) - len(left))
        right, result = (
            tuple(int(i) for i in self.rng.permutation(len(sizes)) if roles[i] != absent)
            for absent in ("row", "summed")
        )
        if max(math.prod(sizes[i] for i in each) for each in (right, result)) > self.most_elements:
            return None
        y = self.partner(tuple(sizes[i] for i in right))
        product = np.einsum(x.array.astype(float), left, y.array, right, result, optimize=True)
        assert np.abs(product).max(initial=0) < LARGEST_EXACT
        return self.emit(Contract(left, right, result), product, x, y)

    def add_concat(self, x):
        if not x.array.ndim:
            return None
        axis, shape = int(self.rng.integers(x.array.ndim)), list(x.array.shape)
        shape[axis] = self.choose([0, 1, 3, shape[axis]])
        y = self.partner(tuple(shape))
        return self.emit(Concat(axis), np.concatenate([y.array, x.array], axis), y, x)

    def add_gather(self, x):
        if not x.array.ndim or not x.array.size:
            return None
        indices = self.indices(x)
        return self.emit(Gather(), x.array[tuple(i.array for i in indices)], x, *indices)

    def add_scatter(self, x):
        if not x.array.ndim or not x.array.size:
            return None
        indices, op, result = self.indices(x), self.choose([None, *UFUNCS]), x.array.copy()
        index = tuple(i.array for i in indices)
        updates = self.partner(result[index].shape)
        if op is None:
            result[index] = updates.array
        else:
            UFUNCS[op].at(result, index, updates.array)
        return self.emit(Scatter(op), result, x, updates, *indices)

    def add_barrier(self, x):
        nodes = self.builder.emit_all(Barrier(), x.node, self.choose(self.items).node)
        return Item(nodes[0], x.array)

    def add_switch(self, x):
        y, index = self.partner(x.array.shape), self.input((), 0, len(BODIES), Int64)
        branches = tuple(body_graph(body, [x.node.spec] * 2) for body, _ in BODIES)
        nodes = self.builder.emit_all(Switch(branches), index.node, x.node, y.node)
        arrays = BODIES[index.array][1](x.array, y.array)
        return self.choose(
            [Item(*pair) for pair in zip(nodes, map(np.asarray, arrays), strict=True)]
        )

    def add_scan(self, x):
        if not x.array.ndim or len(x.array) > 200:
            return None
        (body, oracle), reverse = self.choose(BODIES), self.choose([False, True])
        a, b = (self.partner(x.array.shape[1:]) for _ in range(2))

        def step(builder, a, b, row):
            return (*body(builder, a, builder.emit(ew.MAXIMUM, b, row)), a)

        scan = Scan(body_graph(step, [a.node.spec] * 3), len(x.array), 2, 1, reverse)
        nodes = self.builder.emit_all(scan, a.node, b.node, x.node)
        carry, stack = (a.array, b.array), np.empty_like(x.array)
        for i in range(len(stack))[:: -1 if reverse else 1]:
            stack[i] = carry[0]
            carry = oracle(carry[0], np.maximum(carry[1], x.array[i]))
        return self.choose(
            [Item(n, np.asarray(v)) for n, v in zip(nodes, (*carry, stack), strict=True)]
        )

    def add_while(self, x):
        (body, oracle), y = self.choose(BODIES), self.partner(x.array.shape)
        count = self.input((), 0, 4, Int64)
        specs = [count.node.spec, x.node.spec, x.node.spec]

        def test(builder, left, a, b):
            return [builder.emit(ew.LESS, builder.emit(Constant(0, left.spec)), left)]

        def step(builder, left, a, b):
            fewer = builder.emit(ew.SUBTRACT, left, builder.emit(Constant(1, left.spec)))
            return (fewer, *body(builder, a, b))

        loop = While(body_graph(test, specs), body_graph(step, specs))
        nodes, carry = self.builder.emit_all(loop, count.node, x.node, y.node), (x.array, y.array)
        for _ in range(count.array):
            carry = oracle(*carry)
        return self.choose([Item(n, np.asarray(v)) for n, v in zip(nodes[1:], carry, strict=True)])


def body_graph(body, specs):
    builder = GraphBuilder()
    return builder.finish(body(builder, *map(builder.input, specs)))


def _flipped(builder, x):
    last = tuple(max(size - 1, 0) for size in x.shape)
    return builder.emit(Slice(x.shape, last, (-1,) * len(last)), x)


def _corner_from(builder, x, y):
    corner = Slice(
        tuple(min(size, 1) for size in x.shape), (0,) * len(x.shape), (1,) * len(x.shape)
    )
    return builder.emit(ReplaceSlice(corner), x, builder.emit(corner, _flipped(builder, y)))


def _corner_oracle(x, y):
    x = np.array(x, order="C")
    x.reshape(-1)[:1] = np.reshape(y, -1)[-1:]
    return x


BODIES = [
    (lambda g, a, b: (b, a), lambda a, b: (b, a)),
    (lambda g, a, b: (a, a), lambda a, b: (a, a)),
    (lambda g, a, b: (g.emit(ew.MINIMUM, a, b),) * 2, lambda a, b: (np.minimum(a, b),) * 2),
    (
        lambda g, a, b: (g.emit(ew.NEGATIVE, a), g.emit(ew.MINIMUM, a, b)),
        lambda a, b: (-a, np.minimum(a, b)),
    ),
    (
        lambda g, a, b: (g.emit(ew.MINIMUM, _flipped(g, a), b), g.emit(ew.NEGATIVE, b)),
        lambda a, b: (np.minimum(np.flip(a), b), -b),
    ),
    (
        lambda g, a, b: (_corner_from(g, a, a), _corner_from(g, b, a)),
        lambda a, b: (_corner_oracle(a, a), _corner_oracle(b, a)),
    ),
]
"""Loop bodies that tempt the compiler to overwrite a carry too early, each with its oracle."""
