"""Trains a small transformer to predict the next byte of a text file.

    python examples/text_transformer.py BOOK.txt [--steps 1000] [--out runs/text]

It leaves a checkpoint and a plot of the loss. Run it again, after Ctrl-C or with more steps, and
it goes on bit for bit as if it had never stopped.
"""

import argparse
import hashlib
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal as L, NewType

import charset_normalizer
from matplotlib.figure import Figure
from tqdm import tqdm

import typedtensor as tt
from typedtensor import Float32, Mul, Rank0, Tensor, UInt8, nn, optim
from typedtensor.dims import B, N, T

Bytes = L[256]
Context = L[64]
Width = L[64]
Length = NewType("Length", int)
Stream = Tensor[tuple[B, T, Width], Float32]

BATCH: Final = 16
CONTEXT: Final = 64
SAVE_EVERY = 200
# Independent of --steps, so that a short run is the beginning of a long one.
SCHEDULE = optim.CosineDecay(peak=5e-3, steps=5000, warmup=50, end=5e-4)


@dataclass(frozen=True)
class Block:
    attention_norm: nn.RMSNorm[Width]
    attention: nn.MultiHeadAttention[Width, L[4]]
    mlp_norm: nn.RMSNorm[Width]
    expand: nn.Linear[Width, Mul[L[4], Width]]
    shrink: nn.Linear[Mul[L[4], Width], Width]

    def __call__(self, x: Stream[B, T]) -> Stream[B, T]:
        x += self.attention(self.attention_norm(x), causal=True)
        return x + self.shrink(nn.gelu(self.expand(self.mlp_norm(x))))


@dataclass(frozen=True)
class Transformer:
    tokens: nn.Embedding[Bytes, Width]
    places: nn.Embedding[Context, Width]
    blocks: tuple[Block, ...]
    norm: nn.RMSNorm[Width]
    out: nn.Linear[Width, Bytes]

    def __call__(self, ids: Tensor[tuple[B, T], UInt8]) -> Tensor[tuple[B, T, Bytes], Float32]:
        x = self.tokens(ids) + self.places(tt.arange(ids.shape[1]))
        for block in self.blocks:
            x = block(x)
        return self.out(self.norm(x))


@dataclass(frozen=True)
class Training:
    """All that the next step depends on, but for the text."""

    model: Transformer
    optimizer: optim.AdamState[Transformer]
    key: tt.random.Key


@dataclass(frozen=True)
class Checkpoint:
    training: Training
    losses: list[float]
    text_digest: str


def new_block(key: tt.random.Key) -> Block:
    k1, k2, k3 = tt.random.split(key, 3)
    return Block(
        nn.RMSNorm.init(64),
        nn.MultiHeadAttention.init(k1, 64, heads=4),
        nn.RMSNorm.init(64),
        nn.Linear.init(k2, 64, 256),
        nn.Linear.init(k3, 256, 64),
    )


def new_training(seed: int) -> Training:
    k1, k2, k3, k4, k5 = tt.random.split(tt.random.key(seed), 5)
    model = Transformer(
        nn.Embedding.init(k1, 256, 64),
        nn.Embedding.init(k2, CONTEXT, 64),
        tuple(new_block(key) for key in tt.random.split(k3, 2)),
        nn.RMSNorm.init(64),
        nn.Linear.init(k4, 64, 256),
    )
    return Training(model, optim.AdamState.init(model), k5)


def loss(model: Transformer, passages: Tensor[tuple[B, L[65]], UInt8]) -> Tensor[Rank0, Float32]:
    return nn.sparse_softmax_cross_entropy(model(passages[:, :-1]), passages[:, 1:]).mean()


@tt.jit
def train_step(
    training: Training, text: Tensor[tuple[N], UInt8]
) -> tuple[Training, Tensor[Rank0, Float32]]:
    key, batch_key = tt.random.split(training.key)
    starts = tt.random.randint(batch_key, (BATCH, 1), 0, text.shape[0] - CONTEXT)
    passages = text[starts + tt.arange(CONTEXT + 1)[None, :]]
    value, grads = tt.value_and_grad(loss)(training.model, passages)
    clipped = optim.clip_by_global_norm(grads, 1.0)
    model, optimizer = optim.adamw(
        training.model, clipped, training.optimizer, SCHEDULE, decay_vectors=False
    )
    return Training(model, optimizer, key), value


@tt.jit
def sample(
    model: Transformer, opening: Tensor[tuple[Context], UInt8], key: tt.random.Key
) -> Tensor[tuple[L[300]], UInt8]:
    def extend(
        window: Tensor[tuple[Context], UInt8], key: tt.random.Key
    ) -> tuple[Tensor[tuple[Context], UInt8], Tensor[Rank0, UInt8]]:
        byte = tt.random.categorical(key, model(window[None])[0, -1] / 0.8).astype(UInt8)
        return tt.concat((window[1:], byte[None])), byte

    return tt.scan(extend, opening, tt.random.keys(key, 300))[1]


def read_text(path: Path, encoding: str | None) -> bytes:
    """The text in UTF-8 with plain line ends and composed accents, however it was saved."""
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "utf_32"]
    match = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=100).best()
    if match is None:
        wanted = encoding or "UTF-8, nor marked as UTF-16"
        raise ValueError(f"{path} is not {wanted}. Name its encoding, as in --encoding cp1252")
    text = unicodedata.normalize("NFC", re.sub("\r\n?", "\n", str(match))).encode()
    if len(text) <= CONTEXT:
        raise ValueError(f"{path} has {len(text)} bytes of text, but needs more than {CONTEXT}")
    return text


def resume_or_start(path: Path, text: bytes, seed: int) -> Checkpoint:
    digest = hashlib.sha256(text).hexdigest()
    if not path.exists():
        return Checkpoint(new_training(seed), [], digest)
    checkpoint = tt.io.load(path, Checkpoint)
    if checkpoint.text_digest != digest:
        raise ValueError(f"{path} was trained on another text. Choose another folder with --out")
    return checkpoint


def train(
    checkpoint: Checkpoint, text: Tensor[tuple[N], UInt8], steps: int, path: Path
) -> Checkpoint:
    done = len(checkpoint.losses)
    try:
        for step in (progress := tqdm(range(done, steps), initial=done, total=max(steps, done))):
            training, value = train_step(checkpoint.training, text)
            # One assignment, so that Ctrl-C cannot fall between the weights and the losses.
            losses = [*checkpoint.losses, value.item()]
            checkpoint = Checkpoint(training, losses, checkpoint.text_digest)
            progress.set_postfix(loss=losses[-1], refresh=False)
            if (step + 1) % SAVE_EVERY == 0:
                tt.io.save(path, checkpoint)
    except KeyboardInterrupt:
        print(f"stopped after step {len(checkpoint.losses)}")
    tt.io.save(path, checkpoint)
    return checkpoint


def plot(losses: list[float], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="training loss (nats per byte)")
    axes.plot(range(1, len(losses) + 1), losses, linewidth=1)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small transformer on a text file.")
    parser.add_argument("text", type=Path)
    parser.add_argument("--steps", type=int, default=1000, help="in all, earlier runs included")
    parser.add_argument("--out", type=Path, default=Path("runs/text"), help="the run's folder")
    parser.add_argument("--seed", type=int, default=0, help="of a new run")
    parser.add_argument("--encoding", help="of a text that is not in a Unicode encoding")
    options = parser.parse_args()
    saved, picture = options.out / "checkpoint.safetensors", options.out / "loss.png"
    try:
        content = read_text(options.text, options.encoding)
        checkpoint = resume_or_start(saved, content, options.seed)
        options.out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    text = tt.ensure(tt.asarray(content), Tensor[tuple[Length], UInt8])
    checkpoint = train(checkpoint, text, options.steps, saved)
    plot(checkpoint.losses, picture)
    written = sample(checkpoint.training.model, text[:CONTEXT], checkpoint.training.key)
    print(written.tobytes().decode(errors="replace"))
    print(f"\nafter {len(checkpoint.losses)} steps: {saved}, {picture}")


if __name__ == "__main__":
    main()
