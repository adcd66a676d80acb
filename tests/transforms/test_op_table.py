"""Every op in the table: derivatives to second order, and `vmap` against a loop."""

import numpy as np
import pytest

import typedtensor as tt
from tests.ops.table import TABLE
from tests.transforms.oracles import assert_derivatives, assert_maps_like_a_loop

SEEDS = range(2)


def rows(keep):
    return pytest.mark.parametrize("row", list(filter(keep, TABLE)), ids=lambda row: row.name)


def as_function(row, call):
    return lambda *tensors: call(row.op, tensors)


@rows(lambda row: row.differentiable and row.jittable and tt.Float64 in row.dtypes)
def test_derivatives(row):
    for seed in SEEDS:
        call = row.example(seed, tt.Float64, smooth=True)
        tensors = map(tt.asarray, call.arrays)
        assert_derivatives(as_function(row, call), *tensors, order=1 if seed % 2 else 2)


@rows(lambda row: row.differentiable and row.jittable and tt.Complex128 in row.dtypes)
def test_complex_derivatives(row):
    call = row.example(SEEDS[0], tt.Complex128, smooth=True)
    assert_derivatives(as_function(row, call), *map(tt.asarray, call.arrays), order=1)


@rows(lambda row: row.jittable)
def test_vmap(row):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        call = row.example(seed, tt.Float64 if tt.Float64 in row.dtypes else None, smooth=True)
        if not call.arrays:
            continue
        surely_mapped = rng.integers(len(call.arrays))
        args, in_axes = [], []
        for position, array in enumerate(call.arrays):
            axis = None
            if position == surely_mapped or rng.random() < 0.5:
                # Reordered elements are as valid as the first ones, whatever they stand for.
                variants = [array, np.flip(array), np.roll(array, 1)]
                axis = int(rng.integers(array.ndim + 1))
                array = np.stack(variants, axis)
            args.append(tt.asarray(array))
            in_axes.append(axis)
        assert_maps_like_a_loop(as_function(row, call), args, tuple(in_axes))
