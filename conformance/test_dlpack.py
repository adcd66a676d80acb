"""Tensors cross to and from PyTorch and JAX."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import typedtensor as tt

DTYPES = [tt.Bool, tt.UInt8, tt.Int32, tt.Float16, tt.BFloat16, tt.Float32, tt.Complex64]


def sample(dtype):
    return tt.asarray(np.arange(6).reshape(2, 3), dtype=dtype).T


@pytest.mark.parametrize("library", [torch, jnp])
@pytest.mark.parametrize("dtype", DTYPES)
def test_there_and_back(library, dtype):
    x = sample(dtype)
    theirs = library.from_dlpack(x)
    assert str(theirs.dtype).endswith(str(dtype).lower())
    assert theirs.tolist() == x.tolist()
    for back in (tt.from_dlpack(theirs), tt.from_dlpack(theirs, copy=False), tt.asarray(theirs)):
        assert tt.tree.equal(back, x)
    assert tt.tree.equal(tt.from_dlpack(theirs.T), x.T)


@pytest.mark.parametrize("library", [torch, jnp])
@pytest.mark.parametrize("shape", [(), (0, 3), (4, 1, 2)])
def test_odd_shapes_and_strides(library, shape):
    x = tt.broadcast_to(tt.asarray([1.0, 2.0])[::-1][0], shape)
    assert tt.tree.equal(tt.from_dlpack(library.from_dlpack(x), copy=False), x)


def test_writes_by_torch_reach_only_a_tensor_that_asked_to_share():
    x, theirs = sample(tt.Float32), torch.zeros(3)
    torch.from_dlpack(x).zero_()
    copied, converted = tt.from_dlpack(theirs), tt.asarray(theirs)
    shared = tt.from_dlpack(theirs, copy=False)
    theirs += 1
    assert tt.tree.equal(x, sample(tt.Float32))
    assert copied.tolist() == converted.tolist() == [0, 0, 0]
    assert shared.tolist() == [1, 1, 1]


def test_torch_can_share_a_tensors_memory():
    x = sample(tt.Float32)
    assert torch.from_dlpack(x, copy=False).data_ptr() == x.numpy().ctypes.data


def test_views_that_torch_mishandles_are_refused():
    with pytest.raises(BufferError, match="only as a copy"):
        torch.from_dlpack(sample(tt.Float32)[::-1], copy=False)
    with pytest.raises(BufferError, match="resolve_neg"):
        tt.from_dlpack(torch.tensor([1 + 2j]).conj().imag)


@pytest.mark.parametrize("dtype", DTYPES)
def test_jax_converts_a_tensor_as_it_does_any_array(dtype):
    x = sample(dtype)
    assert tt.tree.equal(tt.from_dlpack(jnp.asarray(x)), x)
