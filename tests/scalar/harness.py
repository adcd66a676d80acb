"""Runs one scalar rule over arrays, at a chosen lane count and for a chosen processor."""

import ctypes
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

from typedtensor.backends.cpu import scalar_ops
from typedtensor.backends.cpu.function import Function
from typedtensor.shapes.dtypes import DATA_DTYPES

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()

DTYPE_OF = {np.dtype(dtype.type): dtype for dtype in DATA_DTYPES}


class Target(NamedTuple):
    name: str
    features: frozenset
    triple: str = llvm.get_process_triple()

    def __str__(self):
        return self.name

    def machine(self):
        features = ",".join(f"+{feature}" for feature in sorted(self.features))
        return llvm.Target.from_triple(self.triple).create_target_machine(
            features=features, jit=self.triple == HOST.triple
        )


HOST = Target("host", frozenset(name for name, on in llvm.get_host_cpu_features().items() if on))
_OLDER = (Target("avx2", frozenset({"avx2", "fma", "f16c"})), Target("sse2", frozenset({"sse2"})))
TARGETS = [HOST, *[target for target in _OLDER if target.features <= HOST.features]]
"""Those whose code this machine can run."""


def module(op, dtypes, lanes, target):
    """A kernel that maps `op` over the arrays in its slots, and the dtype of its result."""
    function = Function(target.features)
    with function.loop(function.first, function.last, lanes) as index:

        def element(slot, dtype):
            return function.pointer((function.slots + slot).load(), dtype) + index

        operands = [element(slot, dtype).load(lanes) for slot, dtype in enumerate(dtypes, 1)]
        result = scalar_ops.apply(op, *operands)
        element(0, result.dtype).store(result)
    parsed = llvm.parse_assembly(function.module("kernel"))
    parsed.triple = target.triple
    parsed.verify()
    return parsed, result.dtype


@cache
def _compiled(op, dtypes, lanes, target):
    parsed, dtype = module(op, dtypes, lanes, target)
    engine = llvm.create_mcjit_compiler(parsed, target.machine())
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)
    return signature(engine.get_function_address("kernel")), dtype, engine


def run(op, *arrays, lanes=8, target=HOST):
    kernel, dtype, _ = _compiled(op, tuple(DTYPE_OF[x.dtype] for x in arrays), lanes, target)
    size = len(arrays[0])
    padded = [np.concatenate([x, np.zeros(-size % lanes, x.dtype)]) for x in arrays]
    result = np.empty(len(padded[0]), dtype.type)
    slots = np.array([x.ctypes.data for x in (result, *padded)], np.uint64)
    kernel(None, slots.ctypes.data, 0, size, None)
    return result[:size]


def edge_values(dtype):
    """The values at which something is most likely to go wrong."""
    if dtype.type is np.bool_:
        return np.array([False, True])
    if issubclass(dtype.type, np.integer):
        limits = np.iinfo(dtype.type)
        near = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 100, limits.max - 1, limits.max]
        signed = [*near, *[-n for n in near], limits.min]
        return np.array([n for n in signed if n >= limits.min], dtype.type)
    limits = np.finfo(dtype.type)
    tiny = [limits.smallest_subnormal, limits.smallest_normal]
    sizes = [0, *tiny, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 1e4, 2**24 - 1, 2**53, limits.max, np.inf]
    return np.array([*sizes, *[-float(size) for size in sizes], np.nan], dtype.type)


def random_bit_patterns(dtype, count, seed=0):
    data = np.random.default_rng(seed).bytes(count * dtype.itemsize)
    return (
        np.frombuffer(data, np.uint8) > 127
        if dtype.type is np.bool_
        else np.frombuffer(data, dtype.type)
    )


def all_pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def assert_same_bits(actual, expected, *operands):
    """Any NaN counts as any other."""
    assert actual.dtype == expected.dtype
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    wrong = np.flatnonzero((actual.view(bits) != expected.view(bits)) & ~both_nan)[:5]
    assert not len(wrong), [x[wrong] for x in (*operands, actual, expected)]
