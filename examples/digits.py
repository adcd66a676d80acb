"""Trains a small convolutional network on scikit-learn's handwritten digits.

Run it with `python examples/digits.py`. Change any layer size, and mypy refuses the file.
"""

import argparse
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Final, Literal as L

import numpy as np
from tqdm import trange

import typedtensor as tt
from typedtensor import Float32, Int64, Rank0, Tensor, nn, optim
from typedtensor.dims import B

Images = Tensor[tuple[B, L[8], L[8], L[1]], Float32]
Labels = Tensor[tuple[B], Int64]

EPOCHS: Final = 15
BATCHES: Final = 44
SCHEDULE = optim.CosineDecay(peak=1e-2, steps=EPOCHS * BATCHES, warmup=BATCHES)


@dataclass(frozen=True)
class CNN:
    first: nn.Conv2d[L[1], L[16], L[3], L[1], L["same"]]
    second: nn.Conv2d[L[16], L[32], L[3], L[1], L["same"]]
    hidden: nn.Linear[L[512], L[64]]
    out: nn.Linear[L[64], L[10]]

    def __call__(self, images: Images[B]) -> Tensor[tuple[B, L[10]], Float32]:
        maps = images.pipe(self.first).relu().pipe(self.second).relu().max_pool(2)
        features = maps.reshape((images.shape[0], -1))
        return features.pipe(self.hidden).relu().pipe(self.out)


def new_model(key: tt.random.Key) -> CNN:
    k1, k2, k3, k4 = tt.random.split(key, 4)
    return CNN(
        nn.Conv2d.init(k1, 1, 16, kernel_size=3, padding="same"),
        nn.Conv2d.init(k2, 16, 32, kernel_size=3, padding="same"),
        nn.Linear.init(k3, 512, 64),
        nn.Linear.init(k4, 64, 10),
    )


def loss(model: CNN, images: Images[B], labels: Labels[B]) -> Tensor[Rank0, Float32]:
    # Targets short of certainty keep the network from learning so few images by heart.
    targets = tt.one_hot(labels, 10) * 0.9 + 0.01
    return nn.softmax_cross_entropy(model(images), targets).mean()


@tt.jit
def train_step(
    model: CNN, state: optim.AdamState[CNN], images: Images[B], labels: Labels[B]
) -> tuple[CNN, optim.AdamState[CNN], Tensor[Rank0, Float32]]:
    value, grads = tt.value_and_grad(loss)(model, images, labels)
    model, state = optim.adamw(model, grads, state, SCHEDULE)
    return model, state, value


@tt.jit
def accuracy(model: CNN, images: Images[B], labels: Labels[B]) -> Tensor[Rank0, Float32]:
    return (model(images).argmax(axis=-1) == labels).astype(Float32).mean()


def load_digits() -> tuple[Images[L[1797]], Labels[L[1797]]]:
    # The file behind sklearn.datasets.load_digits, which has no type annotations.
    path = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    rows = np.loadtxt(str(path), delimiter=",", dtype=np.int64)
    table = tt.ensure(tt.asarray(rows), Tensor[tuple[L[1797], L[65]], Int64])
    return table[:, :64].reshape((-1, 8, 8, 1)).astype(Float32) / 16, table[:, 64]


def main(seed: int) -> None:
    split_key, model_key, shuffle_key = tt.random.split(tt.random.key(seed), 3)
    images, labels = load_digits()
    order = tt.random.permutation(split_key, 1797)
    training, held_out = order[:1408], order[1408:]

    model = new_model(model_key)
    state = optim.AdamState.init(model)
    for epoch in (progress := trange(EPOCHS, desc="training", unit="epoch")):
        shuffled = tt.random.permutation(tt.random.fold_in(shuffle_key, epoch), training)
        for batch in shuffled.reshape((BATCHES, 32)):
            model, state, value = train_step(model, state, images[batch], labels[batch])
            progress.set_postfix(loss=value.item(), refresh=False)

    print(f"held-out accuracy: {accuracy(model, images[held_out], labels[held_out]).item():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the split, weights and batches")
    main(parser.parse_args().seed)
