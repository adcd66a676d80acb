"""Continues a prompt with GPT-2.

    python examples/gpt2.py "The meaning of life is" [--model FOLDER_OR_HUB_NAME]

The sizes come from the model's configuration, so they are NewTypes: names that mypy keeps apart,
and that are bound to numbers at run time. The key-value cache has a fixed length, so one compiled
program reads the prompt and one more makes every token.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal as L, NewType

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import typedtensor as tt
from typedtensor import Div, Float32, Int64, Mul, Rank0, Tensor, nn
from typedtensor.dims import I, O, S, T

Vocabulary = NewType("Vocabulary", int)
Context = NewType("Context", int)
Width = NewType("Width", int)
Heads = NewType("Heads", int)
Prompt = NewType("Prompt", int)
Slots = NewType("Slots", int)

Ids = Tensor[tuple[T], Int64]
Stream = Tensor[tuple[T, Width], Float32]

USUAL_OPTIONS = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


@dataclass(frozen=True)
class Cache(Generic[S]):
    """What one block remembers of each of `S` positions."""

    keys: Tensor[tuple[S, Heads, Div[Width, Heads]], Float32]
    values: Tensor[tuple[S, Heads, Div[Width, Heads]], Float32]


@dataclass(frozen=True)
class Block:
    heads: Heads
    attention_norm: nn.LayerNorm[Width]
    qkv: nn.Linear[Width, Mul[L[3], Width]]
    mix: nn.Linear[Width, Width]
    mlp_norm: nn.LayerNorm[Width]
    expand: nn.Linear[Width, Mul[L[4], Width]]
    shrink: nn.Linear[Mul[L[4], Width], Width]

    def __call__(
        self, x: Stream[T], positions: Ids[T], cache: Cache[S]
    ) -> tuple[Stream[T], Cache[S]]:
        packed = self.qkv(self.attention_norm(x))
        qkv = packed.rearrange("t (part h k) -> part t h k", part=3, h=self.heads)
        keys, values = cache.keys.at[positions].set(qkv[1]), cache.values.at[positions].set(qkv[2])
        is_visible = tt.arange(keys.shape[0])[None, :] <= positions[:, None]
        mixed = nn.attention(
            qkv[0].swapaxes(0, 1), keys.swapaxes(0, 1), values.swapaxes(0, 1), mask=is_visible
        )
        x += self.mix(mixed.rearrange("h t k -> t (h k)"))
        x += self.shrink(nn.gelu(self.expand(self.mlp_norm(x)), approximate=True))
        return x, Cache(keys, values)


@dataclass(frozen=True)
class GPT2:
    tokens: nn.Embedding[Vocabulary, Width]
    places: nn.Embedding[Context, Width]
    blocks: tuple[Block, ...]
    norm: nn.LayerNorm[Width]

    def empty_caches(self, slots: S) -> list[Cache[S]]:
        width, heads = self.norm.scale.shape[0], self.blocks[0].heads
        nothing = tt.zeros((slots, heads, width // heads))
        return [Cache(nothing, nothing) for _ in self.blocks]

    def __call__(
        self, ids: Ids[T], start: Tensor[Rank0, Int64], caches: list[Cache[S]]
    ) -> tuple[Stream[T], list[Cache[S]]]:
        """Reads the tokens that stand at `start` and after, given the caches of those before."""
        positions = start + tt.arange(ids.shape[0])
        x = self.tokens(ids) + self.places(positions)
        filled: list[Cache[S]] = []
        for block, cache in zip(self.blocks, caches, strict=True):
            x, cache = block(x, positions, cache)
            filled.append(cache)
        return self.norm(x), filled

    def logits(self, x: Stream[T]) -> Tensor[tuple[T, Vocabulary], Float32]:
        return x @ self.tokens.weight.T


@tt.jit
def next_token(
    model: GPT2,
    ids: Ids[T],
    start: Tensor[Rank0, Int64],
    caches: list[Cache[S]],
    key: tt.random.Key,
    temperature: float,
) -> tuple[Ids[L[1]], Tensor[Rank0, Int64], list[Cache[S]]]:
    """The token after `ids`, its position, and the caches with `ids` in them."""
    x, caches = model(ids, start, caches)
    logits, position = model.logits(x[-1][None]), start + ids.shape[0]
    if temperature == 0:
        return logits.argmax(axis=-1), position, caches
    token = tt.random.categorical(tt.random.fold_in(key, position), logits / temperature)
    return token, position, caches


def generate(
    model: GPT2, prompt: list[int], count: int, temperature: float = 0.0, seed: int = 0
) -> Iterator[int]:
    ids = tt.ensure(tt.asarray(prompt), Ids[Prompt])
    caches, key = model.empty_caches(Slots(len(prompt) + count)), tt.random.key(seed)
    token, position, caches = next_token(model, ids, tt.asarray(0), caches, key, temperature)
    for remaining in reversed(range(count)):
        yield token.item()
        if remaining:
            token, position, caches = next_token(model, token, position, caches, key, temperature)


def fetch(source: str, name: str) -> Path:
    """A file of a local folder, or else of a repository on the Hugging Face Hub."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


@tt.checked
def load(source: str) -> GPT2:
    config = json.loads(fetch(source, "config.json").read_bytes())
    for option, usual in USUAL_OPTIONS.items():
        if config.get(option, usual) != usual:
            raise ValueError(f"{source} is not plain GPT-2: its {option} is {config[option]}")
    stored = tt.io.load(fetch(source, "model.safetensors"), dict[str, Tensor])
    weights = {name.removeprefix("transformer."): each for name, each in stored.items()}
    width, heads = Width(config["n_embd"]), Heads(config["n_head"])

    @tt.checked
    def matrix(name: str, rows: I, columns: O) -> Tensor[tuple[I, O], Float32]:
        return tt.ensure(weights[name], Tensor[tuple[I, O], tt.Floating]).astype(Float32)

    @tt.checked
    def vector(name: str, size: O) -> Tensor[tuple[O], Float32]:
        return tt.ensure(weights[name], Tensor[tuple[O], tt.Floating]).astype(Float32)

    def linear(name: str, n_in: I, n_out: O) -> nn.Linear[I, O]:
        return nn.Linear(matrix(f"{name}.weight", n_in, n_out), vector(f"{name}.bias", n_out))

    def norm(name: str) -> nn.LayerNorm[Width]:
        scale, bias = vector(f"{name}.weight", width), vector(f"{name}.bias", width)
        return nn.LayerNorm(scale, bias, config["layer_norm_epsilon"])

    def block(name: str) -> Block:
        return Block(
            heads,
            norm(f"{name}.ln_1"),
            linear(f"{name}.attn.c_attn", width, 3 * width),
            linear(f"{name}.attn.c_proj", width, width),
            norm(f"{name}.ln_2"),
            linear(f"{name}.mlp.c_fc", width, 4 * width),
            linear(f"{name}.mlp.c_proj", 4 * width, width),
        )

    return GPT2(
        nn.Embedding(matrix("wte.weight", Vocabulary(config["vocab_size"]), width)),
        nn.Embedding(matrix("wpe.weight", Context(config["n_positions"]), width)),
        tuple(block(f"h.{number}") for number in range(config["n_layer"])),
        norm("ln_f"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a prompt with GPT-2.")
    parser.add_argument("prompt", nargs="?", default="The best thing about static types is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a folder or a Hub name")
    parser.add_argument("--tokens", type=int, default=40, help="the most tokens to add")
    parser.add_argument("--temperature", type=float, default=0.7, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    try:
        model = load(options.model)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    tokenizer = Tokenizer.from_file(str(fetch(options.model, "tokenizer.json")))
    prompt = list(tokenizer.encode(options.prompt).ids)
    context = model.places.weight.shape[0]
    if not prompt or options.tokens < 1 or options.temperature < 0:
        parser.error("give a prompt, at least one token to add, and a temperature of 0 or more")
    if len(prompt) + options.tokens > context:
        parser.error(f"{len(prompt)} tokens and {options.tokens} more exceed the limit, {context}")

    began, end_of_text = time.perf_counter(), tokenizer.token_to_id("<|endoftext|>")
    added: list[int] = []
    for token in generate(model, prompt, options.tokens, options.temperature, options.seed):
        if token == end_of_text:
            break
        added.append(token)
    print(tokenizer.decode(prompt + added))
    print(f"{len(added)} tokens in {time.perf_counter() - began:.1f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
