"""Finds wrong labels by the gradient that each example contributes, with `vmap(grad(f))`.

Run it with `python examples/per_example_gradients.py`. Once a classifier has settled, the examples
that still pull hardest on its weights are those whose labels disagree with their neighbours'.
"""

import typedtensor as tt
from typedtensor import Float32, Int64, Rank0, Tensor, nn
from typedtensor.dims import B, C, D

Weights = Tensor[tuple[D, C], Float32]
Points = Tensor[tuple[B, D], Float32]
Labels = Tensor[tuple[B], Int64]


def loss(
    weights: Weights[D, C], point: Tensor[tuple[D], Float32], label: Tensor[Rank0, Int64]
) -> Tensor[Rank0, Float32]:
    """The loss of one example. Nothing here knows about batches."""
    return nn.sparse_softmax_cross_entropy(point @ weights, label)


@tt.jit
def gradients(
    weights: Weights[D, C], points: Points[B, D], labels: Labels[B]
) -> Tensor[tuple[B, D, C], Float32]:
    return tt.vmap(tt.grad(loss), in_axes=(None, 0, 0))(weights, points, labels)


def main() -> None:
    centre_key, label_key, noise_key = tt.random.split(tt.random.key(0), 3)
    centres = tt.random.normal(centre_key, (5, 20))
    true_labels = tt.random.randint(label_key, (1000,), 0, 5)
    points = centres[true_labels] + tt.random.normal(noise_key, (1000, 20)) * 0.7
    is_wrong = tt.arange(1000) % 50 == 0
    labels = tt.where(is_wrong, (true_labels + 1) % 5, true_labels)

    weights = tt.zeros((20, 5))
    for _ in range(200):
        weights -= 0.1 * gradients(weights, points, labels).mean(axis=0)

    pulls = gradients(weights, points, labels).square().sum(axis=(1, 2)).sqrt()
    _, suspects = pulls.top_k(20)
    print(f"largest gradients: examples {sorted(suspects.tolist())}")
    print(f"{is_wrong[suspects].sum().item()} of these 20 are among the 20 wrong labels")


if __name__ == "__main__":
    main()
