"""The ResNet-18 example against a PyTorch forward pass over the same weights."""

import sys

import numpy as np
import safetensors.torch
import torch
from sklearn.datasets import load_sample_images
from torch.nn import functional

import typedtensor as tt
from examples import resnet18

SOURCE = "timm/resnet18.a1_in1k"


def forward(weights, images):
    def normed_conv(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *[weights[f"{norm}.{part}"] for part in parts])

    x = functional.max_pool2d(normed_conv(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in [f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)]:
        halves = f"{name}.downsample.0.weight" in weights
        y = normed_conv(x, f"{name}.conv1", f"{name}.bn1", 2 if halves else 1).relu()
        if halves:
            x = normed_conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = (x + normed_conv(y, f"{name}.conv2", f"{name}.bn2", 1)).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def test_logits():
    images = tt.stack([resnet18.read_photo(path) for path in load_sample_images().filenames])
    weights = safetensors.torch.load_file(resnet18.fetch(SOURCE, "model.safetensors"))
    expected = forward(weights, torch.from_dlpack(images).permute(0, 3, 1, 2))
    found = resnet18.classify(resnet18.load(SOURCE), images)
    np.testing.assert_allclose(found, expected.numpy(), rtol=0, atol=1e-4)


def test_the_command_names_five_classes(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["resnet18.py"])
    resnet18.main()
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 5
    assert any("daisy" in line for line in lines)
