"""Files that do not fit, files that are damaged, and saves that fail."""

import json
import os
import pickle
import stat
from dataclasses import dataclass, replace
from typing import Literal as L

import numpy as np
import pytest
import safetensors.numpy

import typedtensor as tt
from tests.io.test_round_trips import MLP, new_mlp
from typedtensor import Float64, Tensor, nn
from typedtensor.dims import D, H
from typedtensor.io import formats

SUFFIXES = [".safetensors", ".npy", ".npz"]


@dataclass(frozen=True)
class Deeper:
    hidden: nn.Linear
    middle: nn.Linear
    out: nn.Linear


@dataclass(frozen=True)
class Shallower:
    out: nn.Linear


@dataclass(frozen=True)
class Wider:
    hidden: nn.Linear[L[6], L[4], Float64]
    out: nn.Linear


@dataclass(frozen=True)
class Vague:
    hidden: object
    out: nn.Linear


@pytest.mark.parametrize(
    ("expected", "error", "words"),
    [
        (MLP[L[6], L[5]], tt.ShapeError, r"hidden\.weight, axis 1 is 4, but must be 5"),
        (Wider, tt.DTypeError, r"hidden\.weight is Float32, but must be Float64"),
        (Deeper, tt.TreeError, "the file has no middle"),
        (Shallower, tt.TreeError, "the file has hidden, but Shallower has no such field"),
        (Vague, tt.TreeError, "at hidden, the file has Linear, but the type does not name"),
        (Tensor, tt.TreeError, "the file has MLP, but the type has a tensor"),
    ],
)
def test_a_file_that_does_not_fit_names_the_field(tmp_path, expected, error, words):
    tt.io.save(tmp_path / "m.safetensors", new_mlp())
    with pytest.raises(error, match=f"m.safetensors.*{words}"):
        tt.io.load(tmp_path / "m.safetensors", expected)


def test_dims_bind_across_fields_and_static_sizes_are_checked(tmp_path):
    tt.io.save(tmp_path / "m", replace(new_mlp(), out=new_mlp(6, 5).out))
    with pytest.raises(tt.ShapeError, match=r"out\.weight, axis 0 is 5"):
        tt.io.load(tmp_path / "m", MLP[D, H])
    tt.io.save(tmp_path / "m", nn.MultiHeadAttention.init(tt.random.key(0), 4, 2))
    with pytest.raises(tt.ShapeError, match="heads is 2, but must be 4"):
        tt.io.load(tmp_path / "m", nn.MultiHeadAttention[L[4], L[4]])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_cut_anywhere_is_corrupt(tmp_path, suffix):
    path = tmp_path / f"x{suffix}"
    tt.io.save(path, tt.arange(5))
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(tt.io.CorruptFileError, match=path.name):
            tt.io.load(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_changed_byte_raises_only_our_errors(tmp_path, suffix):
    path, refused = tmp_path / f"x{suffix}", 0
    tt.io.save(path, tt.arange(5))
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            tt.io.load(path)
        except (tt.io.CorruptFileError, tt.DTypeError):
            refused += 1
    assert refused > len(whole) / 3


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("this was unpickled",)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".pt"])
def test_nothing_is_unpickled(tmp_path, suffix):
    path = tmp_path / f"x{suffix}"
    path.write_bytes(pickle.dumps(Tripwire()))
    with pytest.raises(tt.io.CorruptFileError, match="pickles are never read"):
        tt.io.load(path)
    if writer := {".npy": np.save, ".npz": np.savez}.get(suffix):
        writer(path, np.array([Tripwire()]))
        with pytest.raises(tt.io.CorruptFileError, match="pickles are never read"):
            tt.io.load(path)


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ({"version": 2}, "format version 2.*Upgrade"),
        ({"version": 1, "dtypes": {}, "tree": {"tensor": "y"}}, "matches nothing"),
        ({"version": 1, "dtypes": {}, "tree": {"builtin": "os.system"}}, "matches nothing"),
        ({"version": 1, "dtypes": {}, "tree": {"list": []}}, "no place for the tensor 'x'"),
    ],
)
def test_a_header_that_we_cannot_follow(tmp_path, header, words):
    metadata = {formats.HEADER: json.dumps(header)}
    safetensors.numpy.save_file({"x": np.zeros(2)}, tmp_path / "x", metadata)
    with pytest.raises(tt.io.CorruptFileError, match=words):
        tt.io.load(tmp_path / "x")


def test_an_array_of_strings_is_named(tmp_path):
    np.savez(tmp_path / "x.npz", names=np.array(["a"]))
    with pytest.raises(tt.DTypeError, match="at names"):
        tt.io.load(tmp_path / "x.npz")


def test_missing_paths_raise_pythons_own_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tt.io.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"absent.x\.npy"):
        tt.io.save(tmp_path / "absent" / "x.npy", tt.arange(2))
    with pytest.raises(IsADirectoryError):
        tt.io.save(tmp_path, tt.arange(2))


def test_a_model_is_no_type(tmp_path):
    tt.io.save(tmp_path / "m", new_mlp())
    with pytest.raises(TypeError, match="but must be a type"):
        tt.io.load(tmp_path / "m", new_mlp())


@pytest.mark.parametrize(
    ("name", "tree", "words"),
    [
        ("x", {"a": [np.zeros(2)]}, r"a\.0 is an ndarray.*tt\.asarray"),
        ("x", {"f": lambda x: x}, "f is a function"),
        ("x.npy", [tt.arange(2)], "holds one tensor"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(tmp_path, name, tree, words):
    (tmp_path / name).write_text("old")
    with pytest.raises(TypeError, match=words):
        tt.io.save(tmp_path / name, tree)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch, suffix):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    path = tmp_path / f"x{suffix}"
    tt.io.save(path, tt.arange(2))
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tt.io.save(path, tt.arange(3))
    assert list(tmp_path.iterdir()) == [path]
    assert tt.io.load(path).tolist() == [0, 1]


@pytest.mark.skipif(os.name != "posix", reason="modes and links are POSIX's")
def test_saving_keeps_links_and_permissions(tmp_path):
    target, link, plain = tmp_path / "target", tmp_path / "link", tmp_path / "plain"
    plain.touch()
    tt.io.save(target, tt.arange(2))
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o640)
    link.symlink_to(target)
    tt.io.save(link, tt.arange(3))
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert tt.io.load(target).tolist() == [0, 1, 2]
