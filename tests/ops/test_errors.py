"""What the ops refuse, and in which words."""

import re
import traceback

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import DTypeError, ShapeError, TraceError


def ints(*shape):
    return tt.zeros(shape, dtype=tt.Int64)


def floats(*shape):
    return tt.zeros(shape)


def mask(*shape):
    return tt.ones(shape, dtype=tt.Bool)


SHAPE_ERRORS = [
    (lambda: floats(2, 3) + floats(4), "add: x, axis 1 is 3, but y, axis 0 is 4"),
    (lambda: floats(2, 3) / floats(2), "keepdims=True"),
    (lambda: floats(2, 3) * floats(3, 2), "use .T"),
    (lambda: floats(5, 1) - floats(5), "y[:, None] or x.squeeze(axis=-1)"),
    (lambda: floats(5, 1) - floats(5), "To broadcast both, write y[None, :]"),
    (lambda: tt.where(mask(4), floats(3, 1), 0.0), "where: condition, axis 0 is 4"),
    (lambda: floats(2, 3).broadcast_to((3,)), "x has more axes than shape"),
    (lambda: floats(2, 3).sum(axis=2), "sum: axis 2 is out of range for x of shape (2, 3)"),
    (lambda: floats(2, 3).sum(axis=(0, -2)), "twice"),
    (lambda: floats(2, 0).max(axis=1), "max: axis 1 of x of shape (2, 0) is empty"),
    (lambda: floats(0).argmin(), "is empty"),
    (lambda: floats().sort(), "axis -1 is out of range"),
    (lambda: floats(3).top_k(4), "k is 4, but x, axis -1 is 3"),
    (lambda: floats(2, 3).reshape((4, 2)), "has 6 elements, but shape (4, 2) has 8"),
    (lambda: floats(2, 3).reshape((4, -1)), "needs a multiple of 4"),
    (lambda: floats(2, 3).reshape((-1, -1)), "only one size may be negative"),
    (lambda: floats(0, 3).reshape((0, -1)), "could be any size"),
    (lambda: floats(2, 3).squeeze(axis=0), "x, axis 0 is 2"),
    (lambda: floats(2, 3, 4).transpose((1, 0)), "swapaxes"),
    (lambda: floats(3).mT, "needs at least 2 axes"),
    (lambda: floats(2, 3).expand_dims(3), "out of range for a new axis"),
    (lambda: tt.concat((floats(2, 3), floats(2, 4))), "tensors[0], axis 1 is 3, but tensors[1]"),
    (lambda: tt.concat((floats(2, 3), floats(3))), "Add 1 axis"),
    (lambda: tt.concat(()), "tensors is empty"),
    (lambda: tt.stack((floats(2), floats(3))), "use concat"),
    (lambda: floats(7).split(2), "x, axis 0 is 7, which 2 equal sections do not fill"),
    (lambda: floats(7).split((2, 4)), "add up to 6"),
    (lambda: floats(2, 2, 2).pad(((1, 1), (1, 1))), "a pair for each axis"),
    (lambda: floats(2).pad(-1), "cannot be negative"),
    (lambda: floats(0).pad(1, mode="edge"), "nothing to copy"),
    (lambda: tt.zeros((2, -1)), "cannot be negative"),
    (lambda: tt.asarray([[1, 2], [3]]), "asarray: values[0] has shape (2,), but values[1]"),
    (lambda: tt.arange(0, 3, 0), "step is 0"),
    (lambda: floats(2, 3) @ floats(4, 3), "matmul: x, axis 1 is 3, but y, axis 0 is 4"),
    (lambda: floats(2, 3) @ floats(4, 3), "y.mT"),
    (lambda: floats(5, 2, 3) @ floats(4, 3, 2), "x, axis 0 is 5, but y, axis 0 is 4"),
    (lambda: floats(5, 1, 2, 3) @ floats(4, 3, 2), "To broadcast both"),
    (lambda: tt.tensordot(floats(2, 3), floats(2, 3), 1), "summed together"),
    (lambda: tt.einsum("ij,jk->ik", floats(2, 3), floats(4, 5)), "the letter j"),
    (lambda: tt.einsum("ij->ik", floats(2, 3)), "has k, which no operand has"),
    (lambda: tt.einsum("ij,jk", floats(2, 3)), "terms for 2 operands"),
    (lambda: tt.einsum("ijk", floats(2, 3)), "needs 3 axes (ijk)"),
    (lambda: tt.einsum("...i->i", floats(2, 3)), "the output needs ... too"),
    (lambda: floats(2, 7).rearrange("b (h k) -> b h k", h=2), "h is 2, which does not divide it"),
    (lambda: floats(2, 6).rearrange("b (h k) -> b h k"), "does not settle both h and k"),
    (lambda: floats(2, 6).rearrange("b d -> d"), "has b on one side only"),
    (lambda: floats(2, 6).rearrange("b (d -> d b"), "parentheses"),
    (lambda: floats(4, 4)[ints(4, 1), ints(4)], "To broadcast both"),
    (lambda: floats(4, 3).at[0].set(floats(4)), "values, axis 0 is 4, but x[index], axis 0 is 3"),
    (lambda: floats(4).at[mask(4)].set(floats(3)), "x[index], axis 0 is 4"),
    (lambda: floats(4, 3).take_along_axis(ints(4)), "the same rank"),
    (lambda: floats(4).boolean_mask(mask(4), size=3), "mask has 4 true elements, but size is 3"),
]

DTYPE_ERRORS = [
    (lambda: floats(2) + floats(2).astype(tt.Float64), "add: y is Float64, but x is Float32"),
    (lambda: ints(2) * 0.5, "multiply: y is a float, which does not fit Int64"),
    (lambda: 0.5 - ints(2), "subtract: x is a float"),
    (lambda: ints(2) * np.float32(2), "y is a float"),
    (lambda: ints(2).astype(tt.UInt8) + 300, "y is 300, which does not fit UInt8"),
    (lambda: tt.where(mask(2), floats(2).astype(tt.Float16), -1e9), "does not fit Float16"),
    (lambda: ints(2) / 2, "divide: x is Int64, but must be Inexact"),
    (lambda: ints(2).mean(), "must be Inexact"),
    (lambda: floats(2) * mask(2), "y is Bool"),
    (lambda: floats(2) & floats(2), "must be Integer or Bool"),
    (lambda: tt.where(floats(2), 1, 2), "condition is Float32, but must be Bool"),
    (lambda: tt.add(1, 2), "both scalars"),
    (lambda: floats(2)[floats(2)], "must be Integer or Bool"),
    (lambda: floats(2)[1.0], "holds a float"),
    (lambda: floats(2)[True], "holds a bool"),
    (lambda: floats(2)[: ints()], "dynamic_slice"),
    (lambda: floats(2).astype(tt.Floating), "abstract"),
    (lambda: floats(2).astype(np.float64), "such as tt.Float32"),
    (lambda: floats(2).bitcast(tt.Int64), "the same width"),
    (lambda: tt.full((2,), 0.5, dtype=tt.Int32), "fill_value is a float"),
    (lambda: tt.full_like(ints(2), 0.5), "fill_value is a float"),
    (lambda: tt.arange(300, dtype=tt.UInt8), "299, which does not fit UInt8"),
    (lambda: tt.concat((floats(2), ints(2))), "Dtypes never mix"),
    (lambda: tt.asarray([floats(), ints()]), "Dtypes never mix"),
    (lambda: tt.asarray([floats(2), np.zeros(2)]), "Dtypes never mix"),
    (lambda: tt.isdtype(floats(), np.float32), "must be a dtype"),
    (lambda: floats(2).take(0.5), "indices is a float"),
    (lambda: ints(2).at[0].set(0.5), "values is a float"),
]

INDEX_ERRORS = [
    (lambda: floats(3)[3], "getitem: index 3 is out of range: x, axis 0 is 3"),
    (lambda: floats(2, 3)[:, -4], "index -4 is out of range: x, axis 1 is 3"),
    (lambda: floats(3)[:5], "write min(stop, 3)"),
    (lambda: floats(3)[-5:], "write max(start, -3)"),
    (lambda: floats(3)[3::-1], "write min(start, 2)"),
    (lambda: floats(3)[0, 0], "addresses 2 axes"),
    (lambda: floats(3)[..., ...], "only one ellipsis"),
    (lambda: floats(3)[mask(4)], "the mask, axis 0 is 4"),
    (lambda: floats(2, 3)[1, ints(2) + 3], "getitem: index 3 is out of range: x, axis 1 is 3"),
    (lambda: floats(3)[ints(2) - 4], "index -4 is out of range"),
    (lambda: floats(3)[~ints(1).astype(tt.UInt64)], "out of range"),
    (lambda: floats(0)[ints(1)], "x, axis 0 is 0"),
    (lambda: floats(3).at[3].set(1), "set: index 3 is out of range: x, axis 0 is 3"),
    (lambda: floats(3).at[ints(2) + 9].add(1), "add: index 9 is out of range"),
    (lambda: floats(3).take(ints(2) + 3), "take: index 3"),
    (lambda: floats(3).take_along_axis(ints(2) + 3), "take_along_axis: index 3"),
    (lambda: floats(5).dynamic_slice(3, 3), "start is 3 and size is 3, but x, axis 0 is 5"),
    (
        lambda: floats(5).dynamic_slice(ints() + 3, 3),
        "start is 3 and size is 3, but x, axis 0 is 5",
    ),
    (lambda: floats(5).dynamic_slice(ints() - 1, 3), "start is -1"),
    (lambda: tt.one_hot(ints(2) - 1, 3), "label -1 is out of range: depth is 3"),
]

TYPE_ERRORS = [
    (lambda: floats(2) + np.zeros(2, np.float32), "tt.asarray"),
    (lambda: floats(2) == np.zeros(2, np.float32), "tt.asarray"),
    (lambda: tt.exp(1.0), "exp: x is 1.0, but must be a tensor"),
    (lambda: floats(6).reshape(2, 3), "reshape: too many positional arguments"),
    (lambda: floats(6).reshape((2.0, 3)), "shape is (2.0, 3)"),
    (lambda: floats(6).sum(dim=0), "The parameters are x, axis, keepdims"),
    (lambda: floats(6).sum(axis={0}), "axis is {0}"),
    (lambda: floats(6).pad(1, mode="mirror"), "'reflect'"),
    (lambda: floats(1, 6).sum(True), "axis is True"),
    (lambda: floats(2) - [1, 2], "must be a tensor or a number. Convert it with tt.asarray"),
    (lambda: floats(1, 6).squeeze(), "axis"),
    (lambda: tt.concat(floats(2), floats(2)), "tensors is a tensor"),
]

CASES = [
    *[(ShapeError, *case) for case in SHAPE_ERRORS],
    *[(DTypeError, *case) for case in DTYPE_ERRORS],
    *[(IndexError, *case) for case in INDEX_ERRORS],
    *[(TypeError, *case) for case in TYPE_ERRORS],
    (ZeroDivisionError, lambda: 1 // ints(2), "floor_divide: y is 0"),
    (ZeroDivisionError, lambda: ints(2) % 0, "remainder: y is 0"),
    (ValueError, lambda: ints(2) ** -1, "pow: y is -1"),
]


@pytest.mark.parametrize("transform", [lambda f: f, lambda f: tt.jit(f)], ids=["eager", "jit"])
@pytest.mark.parametrize(("kind", "mistake", "words"), CASES, ids=[case[2] for case in CASES])
def test_is_refused(kind, mistake, words, transform):
    with pytest.raises(kind, match=re.escape(words)):
        transform(mistake)()


def test_a_remembered_call_still_checks_each_scalar():
    small = tt.zeros(2, dtype=tt.UInt8)
    assert (small + 255).tolist() == [255, 255]
    with pytest.raises(DTypeError, match="add: y is 256"):
        small + 256


def test_a_remembered_call_still_checks_each_position():
    x = tt.arange(4)
    assert x.dynamic_slice(2, 2).tolist() == [2, 3]
    with pytest.raises(IndexError, match="start is 3"):
        x.dynamic_slice(3, 2)


@pytest.mark.parametrize(
    "mistake", [lambda: floats(2) + floats(3), lambda: floats(3).take(ints(1) + 5)]
)
def test_the_traceback_ends_beside_the_users_line(mistake):
    with pytest.raises((ShapeError, IndexError)) as caught:
        mistake()
    files = [frame.filename for frame in traceback.extract_tb(caught.tb)]
    assert len([file for file in files if file != __file__]) <= 1


@pytest.mark.parametrize(
    "select",
    [
        lambda x: x[x > 0],
        lambda x: x.boolean_mask(x > 0),
        lambda x: x.at[x > 0].set(tt.ones(2)),
    ],
)
def test_a_size_that_depends_on_data_is_refused_under_jit(select):
    x = tt.asarray([1.0, -1.0, 2.0])
    select(x)
    with pytest.raises(TraceError, match="size="):
        tt.jit(select)(x)


def test_an_escaped_tensor_is_refused_by_a_remembered_call():
    x, escaped = tt.ones(3), []
    tt.jit(lambda x: escaped.append(x) or x)(x)
    for use in (lambda x: x + x, lambda x: x * 2, lambda x: x.sum(axis=0), lambda x: x[0]):
        use(x)
        with pytest.raises(TraceError, match="outside its trace"):
            use(escaped[0])
