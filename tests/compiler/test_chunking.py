"""Chains with large temporaries, which run a few rows at a time."""

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.compiler import chunking

SIZE = 96

PIECES = {
    "alike": lambda s: (s, s + 1),
    "transposed last": lambda s: (s, s.T),
    "transposed first": lambda s: (s.T, s),
    "flipped": lambda s: (s, s[::-1]),
}


@pytest.mark.parametrize("pieces", PIECES.values(), ids=PIECES)
def test_one_kernel_writes_several_pieces_of_a_buffer(pieces, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 4096)
    monkeypatch.setattr(chunking, "SMALLEST_WORTH_CHUNKING", 16384)

    def chain(xp, a, b, v):
        scores = a @ b
        return xp.concat(pieces(scores - scores.max(axis=1, keepdims=True)), axis=1) @ v

    rng = np.random.default_rng(0)
    shapes = (SIZE, 4), (4, SIZE), (2 * SIZE, 4)
    arrays = [rng.integers(-5, 5, shape).astype(np.float32) for shape in shapes]
    result = tt.jit(chain)(tt, *map(tt.asarray, arrays))
    np.testing.assert_array_equal(result.numpy(), chain(np, *arrays))
