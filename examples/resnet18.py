"""Names what a photograph shows, with ResNet-18.

    python examples/resnet18.py [PHOTO] [--model FOLDER_OR_HUB_NAME]

mypy follows the feature maps from 224 x 224 down to 7 x 7, and checks every skip connection.
"""

import argparse
import json
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Generic, Literal as L

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from typing_extensions import TypeAliasType

import typedtensor as tt
from typedtensor import Add, Div, Float32, Tensor, UInt8, nn
from typedtensor.dims import B, C, H, I, K, O, P, S, W

Maps = TypeAliasType("Maps", Tensor[tuple[B, H, W, C], Float32], type_params=(B, H, W, C))


@dataclass(frozen=True)
class Block(Generic[C]):
    first: nn.Conv2d[C, C, L[3], L[1], L[1]]
    second: nn.Conv2d[C, C, L[3], L[1], L[1]]

    def __call__(self, x: Maps[B, H, W, C]) -> Maps[B, H, W, C]:
        return (self.second(self.first(x).relu()) + x).relu()


@dataclass(frozen=True)
class Stage(Generic[I, O]):
    """A block that halves the maps, rounding up, and an ordinary one."""

    first: nn.Conv2d[I, O, L[3], L[2], L[1]]
    second: nn.Conv2d[O, O, L[3], L[1], L[1]]
    shortcut: nn.Conv2d[I, O, L[1], L[2], L[0]]
    block: Block[O]

    def __call__(
        self, x: Maps[B, H, W, I]
    ) -> Maps[B, Div[Add[H, L[1]], L[2]], Div[Add[W, L[1]], L[2]], O]:
        return self.block((self.second(self.first(x).relu()) + self.shortcut(x)).relu())


@dataclass(frozen=True)
class ResNet18:
    stem: nn.Conv2d[L[3], L[64], L[7], L[2], L[3]]
    stage1: tuple[Block[L[64]], Block[L[64]]]
    stage2: Stage[L[64], L[128]]
    stage3: Stage[L[128], L[256]]
    stage4: Stage[L[256], L[512]]
    classifier: nn.Linear[L[512], L[1000]]

    def features(self, images: Maps[B, L[224], L[224], L[3]]) -> Maps[B, L[7], L[7], L[512]]:
        pooled = self.stem(images).relu().max_pool(3, stride=2, padding=1)
        early = self.stage1[1](self.stage1[0](pooled))
        return early.pipe(self.stage2).pipe(self.stage3).pipe(self.stage4)


@tt.jit
def classify(
    model: ResNet18, images: Maps[B, L[224], L[224], L[3]]
) -> Tensor[tuple[B, L[1000]], Float32]:
    return model.classifier(model.features(images).mean(axis=(1, 2)))


def fetch(source: str, name: str) -> Path:
    """A file of a local folder, or else of a repository on the Hugging Face Hub."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


def load(source: str) -> ResNet18:
    weights = tt.io.load(fetch(source, "model.safetensors"), dict[str, Tensor])
    # A deeper network has all the weights of this one, and would run without the rest.
    if "layer3.1.conv1.weight" not in weights or any(".2.conv1." in name for name in weights):
        raise ValueError(f"{source} is not ResNet-18, which has two blocks in each stage")

    @tt.checked
    def vector(name: str, size: O) -> Tensor[tuple[O], Float32]:
        return tt.ensure(weights[name], Tensor[tuple[O], Float32])

    @tt.checked
    def conv(
        name: str, norm: str, n_in: I, n_out: O, size: K, stride: S, padding: P
    ) -> nn.Conv2d[I, O, K, S, P]:
        """A convolution and the batch norm after it. Outside training, the two are one layer."""
        stored = tt.ensure(weights[f"{name}.weight"], Tensor[tuple[O, I, K, K], Float32])
        spread = (vector(f"{norm}.running_var", n_out) + 1e-5).sqrt()
        gain = vector(f"{norm}.weight", n_out) / spread
        bias = vector(f"{norm}.bias", n_out) - vector(f"{norm}.running_mean", n_out) * gain
        return nn.Conv2d(stored.transpose((2, 3, 1, 0)) * gain, bias, stride, padding)

    def block(name: str, channels: C) -> Block[C]:
        return Block(
            conv(f"{name}.conv1", f"{name}.bn1", channels, channels, 3, 1, 1),
            conv(f"{name}.conv2", f"{name}.bn2", channels, channels, 3, 1, 1),
        )

    def stage(name: str, n_in: I, n_out: O) -> Stage[I, O]:
        return Stage(
            conv(f"{name}.0.conv1", f"{name}.0.bn1", n_in, n_out, 3, 2, 1),
            conv(f"{name}.0.conv2", f"{name}.0.bn2", n_out, n_out, 3, 1, 1),
            conv(f"{name}.0.downsample.0", f"{name}.0.downsample.1", n_in, n_out, 1, 2, 0),
            block(f"{name}.1", n_out),
        )

    last = tt.ensure(weights["fc.weight"], Tensor[tuple[L[1000], L[512]], Float32])
    return ResNet18(
        conv("conv1", "bn1", 3, 64, 7, 2, 3),
        (block("layer1.0", 64), block("layer1.1", 64)),
        stage("layer2", 64, 128),
        stage("layer3", 128, 256),
        stage("layer4", 256, 512),
        nn.Linear(last.T, vector("fc.bias", 1000)),
    )


def read_photo(path: str) -> Tensor[tuple[L[224], L[224], L[3]], Float32]:
    """The middle of a photograph, scaled as the network's training images were."""
    with Image.open(path) as photo:
        upright = ImageOps.exif_transpose(photo).convert("RGB")
    square = ImageOps.fit(upright, (224, 224), Image.Resampling.BICUBIC, bleed=0.025)
    pixels = tt.ensure(tt.asarray(np.asarray(square)), Tensor[tuple[L[224], L[224], L[3]], UInt8])
    mean, deviation = tt.asarray([0.485, 0.456, 0.406]), tt.asarray([0.229, 0.224, 0.225])
    return (pixels.astype(Float32) / 255 - mean) / deviation


def class_names(source: str) -> list[str]:
    if Path(source).is_dir():
        return [f"class {number}" for number in range(1000)]
    # The weights come without names. This model has the same ImageNet classes, and lists them.
    names = json.loads(fetch("microsoft/resnet-50", "config.json").read_bytes())["id2label"]
    return [names[str(number)] for number in range(1000)]


def main() -> None:
    sample = distribution("scikit-learn").locate_file("sklearn/datasets/images/flower.jpg")
    parser = argparse.ArgumentParser(description="Names what a photograph shows, with ResNet-18.")
    parser.add_argument("photo", nargs="?", default=str(sample), help="a flower by default")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a folder or a Hub name")
    options = parser.parse_args()

    try:
        photo, model = read_photo(options.photo), load(options.model)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    chances, classes = classify(model, photo[None])[0].softmax().top_k(5)
    names = class_names(options.model)
    for chance, number in zip(chances, classes, strict=True):
        print(f"{chance.item():6.1%}  {names[number.item()]}")


if __name__ == "__main__":
    main()
