"""What is saved comes back the same, and other libraries can read it."""

import enum
import math
from abc import ABC
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal as L, NamedTuple

import numpy as np
import pytest
import safetensors.numpy

import typedtensor as tt
from typedtensor import Float32, Tensor, nn, optim
from typedtensor.dims import D, H
from typedtensor.shapes.dtypes import DATA_DTYPES

tree_formats = pytest.mark.parametrize("name", ["tree.safetensors", "tree.npz"])


@dataclass(frozen=True)
class MLP(Generic[D, H]):
    hidden: nn.Linear[D, H]
    out: nn.Linear[H, L[10]]


def new_mlp(n_in=6, n_hidden=4):
    k1, k2 = tt.random.split(tt.random.key(0))
    return MLP(nn.Linear.init(k1, n_in, n_hidden), nn.Linear.init(k2, n_hidden, 10))


def reloaded(path, tree, *expected):
    tt.io.save(path, tree)
    return tt.io.load(path, *expected)


@pytest.mark.parametrize("suffix", [".safetensors", ".npy", ".npz"])
@pytest.mark.parametrize("dtype", DATA_DTYPES, ids=str)
def test_every_dtype_keeps_its_bits_in_every_layout(tmp_path, suffix, dtype):
    noise = np.random.default_rng(0).integers(0, 2 if dtype is tt.Bool else 256, 12 * 16, np.uint8)
    x = tt.asarray(noise.view(dtype.type)[:12].reshape(3, 4))
    for view in (x, x.T, x[::-1, 1::2], x[1, 2], x[:0], x[:1].broadcast_to((5, 4))):
        back = reloaded(tmp_path / f"x{suffix}", view)
        assert (back.shape, back.dtype, back.tobytes()) == (view.shape, dtype, view.tobytes())


@pytest.mark.parametrize("suffix", [".safetensors", ".npy", ".npz"])
def test_a_key_stays_a_key(tmp_path, suffix):
    key = tt.random.key(7)
    back = reloaded(tmp_path / f"key{suffix}", key, tt.random.Key)
    assert tt.random.bits(back, (3,)).tolist() == tt.random.bits(key, (3,)).tolist()


@tree_formats
def test_a_generic_record_with_its_optimizer_state(tmp_path, name):
    model = new_mlp()
    tree = model, optim.adam(model, model, optim.AdamState.init(model))[1]
    expected = tuple[MLP[L[6], L[4]], optim.AdamState[MLP[L[6], L[4]]]]
    assert tt.tree.equal(reloaded(tmp_path / name, tree, expected), tree)
    assert tt.tree.equal(reloaded(tmp_path / name, model, MLP), model)


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


class Span(NamedTuple):
    start: int
    weights: Tensor | None


class Part(ABC): ...  # noqa: B024


@dataclass(frozen=True)
class Scale(Part):
    factor: Tensor


def own_function(x):
    return x


@dataclass
class Everything:
    conv: nn.Conv2d[L[2], L[4], L[3], L[2], L["same"]]
    attention: nn.MultiHeadAttention[L[4], L[2]]
    parts: list[Part]
    either: Span | Scale
    table: OrderedDict[tuple[int, str], Span]
    mode: Mode
    plain: tuple
    activation: Callable
    fallback: Callable = own_function
    derived: int = field(init=False)

    def __post_init__(self):
        self.derived = len(self.parts)
        self.plain = (*self.plain, "added once")


@tree_formats
def test_static_fields_come_back(tmp_path, name):
    key, x = tt.random.key(0), tt.arange(3)
    plain = (None, True, 2**80, -0.0, math.inf, 0.1, 1j, "é\n", b"\0", Path("a/b"), tt.Float16, [])
    tree = Everything(
        nn.Conv2d.init(key, 2, 4, 3, stride=2, padding="same"),
        nn.MultiHeadAttention.init(key, 4, 2),
        [Scale(x)],
        Scale(x + 1),
        OrderedDict({(2, "b"): Span(1, None), (1, "a"): Span(2, x)}),
        Mode.EXACT,
        plain,
        nn.gelu,
    )
    back = reloaded(tmp_path / name, tree, Everything)
    assert tt.tree.equal(back, tree)
    assert list(back.table) == list(tree.table)


@tree_formats
def test_names_that_collide_or_are_reserved(tmp_path, name):
    names = ["a.b", "1", 1, "file", "", "__metadata__", "__typedtensor__", "x\0y", "x\0z", "../up"]
    tree = {key: tt.asarray(at) for at, key in enumerate(names)} | {"a": {"b": tt.asarray(-1)}}
    assert tt.tree.equal(reloaded(tmp_path / name, tree), tree)
    assert [each.name for each in tmp_path.iterdir()] == [name]


@tree_formats
@pytest.mark.parametrize("tree", [None, {}, (), 3, {"a": None}], ids=repr)
def test_a_tree_without_tensors(tmp_path, name, tree):
    assert reloaded(tmp_path / name, tree) == tree


def test_without_a_type_records_are_dicts(tmp_path):
    model = new_mlp()
    back = reloaded(tmp_path / "m.safetensors", model)
    assert tt.tree.equal(back, {"hidden": vars(model.hidden), "out": vars(model.out)})


def test_saving_twice_gives_the_same_bytes(tmp_path):
    for name in "ab":
        tt.io.save(tmp_path / name, (new_mlp(), tt.random.key(0)))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_other_libraries_read_our_files(tmp_path):
    model = new_mlp()
    weight = model.out.weight.numpy()
    tt.io.save(tmp_path / "m.safetensors", [model])
    np.testing.assert_array_equal(
        safetensors.numpy.load_file(tmp_path / "m.safetensors")["0.out.weight"], weight
    )
    tt.io.save(tmp_path / "w.npy", model.out.weight)
    np.testing.assert_array_equal(np.load(tmp_path / "w.npy"), weight)
    tt.io.save(tmp_path / "w.npz", {"w": model.out.weight})
    with np.load(tmp_path / "w.npz") as archive:
        np.testing.assert_equal(dict(archive), {"w": weight})


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.safetensors", lambda path, arrays: safetensors.numpy.save_file(arrays, path)),
        ("m.npz", lambda path, arrays: np.savez_compressed(path, **arrays)),
    ],
)
def test_a_plain_checkpoint_is_a_dict_or_the_record_its_names_spell(tmp_path, name, write):
    @dataclass(frozen=True)
    class Stack:
        norms: tuple[nn.LayerNorm[L[3]], ...]
        depth: L[2]

    vector = np.arange(3, dtype=np.float32)
    arrays = {f"norms.{at}.{part}": vector + at for at in (0, 1) for part in ("scale", "bias")}
    write(tmp_path / name, arrays)
    flat = {key: tt.asarray(array) for key, array in arrays.items()}
    assert tt.tree.equal(tt.io.load(tmp_path / name), flat)
    assert tt.tree.equal(tt.io.load(tmp_path / name, dict[str, Tensor[tuple[L[3]], Float32]]), flat)
    norms = [nn.LayerNorm(flat[f"norms.{at}.scale"], flat[f"norms.{at}.bias"]) for at in (0, 1)]
    assert tt.tree.equal(tt.io.load(tmp_path / name, Stack), Stack(tuple(norms), 2))


def test_numpys_other_orders_of_axes_and_bytes(tmp_path):
    array = np.asfortranarray(np.arange(6, dtype=">f8").reshape(2, 3))
    np.save(tmp_path / "x.npy", array)
    assert tt.io.load(tmp_path / "x.npy").tolist() == array.tolist()


def test_a_loaded_tensor_does_not_follow_its_file(tmp_path):
    x = reloaded(tmp_path / "x.npy", tt.arange(4))
    np.lib.format.open_memmap(tmp_path / "x.npy")[:] = 9
    assert x.tolist() == [0, 1, 2, 3]


def test_format_version_1_stays_readable(tmp_path):
    header = """{"version": 1, "dtypes": {"weights": "Complex128"},
        "tree": {"record": "Span", "fields": {"start": 4, "weights": {"tensor": "weights"}}}}"""
    arrays = {"weights": np.array([[1.0, 2.0]])}
    safetensors.numpy.save_file(arrays, tmp_path / "old", {"__typedtensor__": header})
    expected = Span(4, tt.asarray([1 + 2j], dtype=tt.Complex128))
    assert tt.tree.equal(tt.io.load(tmp_path / "old", Span), expected)
