import numpy as np
import pytest

from tests.compiler.random_graphs import DTYPES, RandomGraph
from typedtensor.compiler import chunking
from typedtensor.core.host import copied_tensor, read_only_array
from typedtensor.core.tracing import call
from typedtensor.ir.graph import Spec


def check(seed, **options):
    source = RandomGraph(seed, **options)
    graph, expected = source.build(steps=10)
    arguments = [copied_tensor(x, Spec(x.shape, DTYPES[x.dtype])) for x in source.arguments]
    for result, array in zip(call(graph, arguments), expected, strict=True):
        np.testing.assert_array_equal(read_only_array(result), array, strict=True)
    for argument, array in zip(arguments, source.arguments, strict=True):
        np.testing.assert_array_equal(read_only_array(argument), array)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_graph_agrees_with_numpy(seed):
    check(seed)


@pytest.mark.parametrize("seed", range(1000, 1040))
def test_a_random_graph_large_enough_for_threads_agrees_with_numpy(seed):
    check(seed, most_elements=300_000)


@pytest.mark.parametrize("seed", range(3000, 3100))
def test_a_random_graph_run_in_chunks_agrees_with_numpy(seed, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 512)
    monkeypatch.setattr(chunking, "SMALLEST_WORTH_CHUNKING", 1024)
    check(seed)
