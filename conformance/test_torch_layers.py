"""Layers, optimisers and files agree with PyTorch's, so that weights and recipes carry over."""

import numpy as np
import pytest
import safetensors.torch
import torch

import typedtensor as tt
from typedtensor import nn, optim


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def ours(x):
    return tt.asarray(x.detach())


def linear(weight, bias):
    return nn.Linear(ours(weight.T), ours(bias))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected.detach().numpy(), rtol=1e-4, atol=1e-5)


def assert_same_function(function, reference, *shape):
    x = torch.randn(*shape, requires_grad=True)
    expected = reference(x)
    cotangent = torch.randn_like(expected)
    found, pull_back = tt.vjp(function, ours(x))
    assert_close(found, expected)
    assert_close(pull_back(ours(cotangent))[0], torch.autograd.grad(expected, x, cotangent)[0])


@pytest.mark.parametrize("name", ["GRU", "LSTM"])
def test_recurrent(name):
    theirs = getattr(torch.nn, name)(3, 5, batch_first=True)
    layer = getattr(nn, name)(
        linear(theirs.weight_ih_l0, theirs.bias_ih_l0),
        linear(theirs.weight_hh_l0, theirs.bias_hh_l0),
    )
    assert_same_function(lambda x: layer(x)[0], lambda x: theirs(x)[0], 2, 7, 3)


def test_attention():
    theirs = torch.nn.MultiheadAttention(12, 3, batch_first=True)
    inputs = map(linear, theirs.in_proj_weight.chunk(3), theirs.in_proj_bias.chunk(3))
    layer = nn.MultiHeadAttention(*inputs, linear(theirs.out_proj.weight, theirs.out_proj.bias), 3)
    future = torch.ones(5, 5, dtype=torch.bool).triu(1)
    assert_same_function(
        lambda x: layer(x, causal=True), lambda x: theirs(x, x, x, attn_mask=future)[0], 2, 5, 12
    )


def test_grouped_convolution_and_pooling():
    theirs = torch.nn.Conv2d(4, 6, 3, stride=2, padding=1, dilation=2, groups=2, bias=False)
    w = ours(theirs.weight.permute(2, 3, 1, 0))
    assert_same_function(
        lambda x: x.conv2d(w, 2, 1, 2, 2, "NCHW").relu().max_pool(3, 2, 1, "NCHW"),
        lambda x: torch.nn.functional.max_pool2d(theirs(x).relu(), 3, 2, 1),
        *(2, 4, 13, 10),
    )


def test_batch_norm():
    theirs, layer, fresh = torch.nn.BatchNorm1d(4), nn.BatchNorm.init(4), nn.BatchStatistics.init(4)
    assert_same_function(lambda x: layer(x, fresh, training=True)[0], theirs, 9, 4)
    x = torch.randn(9, 4)
    theirs.reset_running_stats()
    theirs(x)
    seen = layer(ours(x), fresh, training=True)[1]
    assert_close(seen.mean, theirs.running_mean)
    assert_close(seen.variance, theirs.running_var)


@pytest.mark.parametrize(
    ("cls", "update", "state_cls", "options"),
    [
        (torch.optim.SGD, optim.sgd, optim.SGDState, {"momentum": 0.9, "weight_decay": 0.1}),
        (torch.optim.SGD, optim.sgd, optim.SGDState, {"momentum": 0.9, "nesterov": True}),
        (torch.optim.Adam, optim.adam, optim.AdamState, {}),
        (torch.optim.AdamW, optim.adamw, optim.AdamState, {}),
    ],
)
def test_optimizers(cls, update, state_cls, options):
    theirs = torch.randn(4, 3, requires_grad=True)
    optimizer, params = cls([theirs], lr=0.05, **options), ours(theirs)
    state = state_cls.init(params)
    for _ in range(20):
        theirs.grad = torch.randn(4, 3)
        params, state = update(params, ours(theirs.grad), state, 0.05, **options)
        optimizer.step()
    assert_close(params, theirs)


def test_files_cross_both_ways(tmp_path):
    theirs = {"half": torch.randn(2, 3).bfloat16(), "flag": torch.tensor(True)}
    safetensors.torch.save_file(theirs, tmp_path / "theirs.safetensors")
    tt.io.save(tmp_path / "ours.safetensors", tt.io.load(tmp_path / "theirs.safetensors"))
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / "ours.safetensors"), theirs)
    safetensors.torch.save_file({"w": torch.ones(2).to(torch.float8_e4m3fn)}, tmp_path / "narrow")
    with pytest.raises(tt.DTypeError, match="w is F8_E4M3"):
        tt.io.load(tmp_path / "narrow")
    torch.save(theirs, tmp_path / "theirs.pt")
    with pytest.raises(tt.io.CorruptFileError, match="pickles are never read"):
        tt.io.load(tmp_path / "theirs.pt")
