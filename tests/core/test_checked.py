"""`tt.checked` and `tt.ensure`, and the same hints under beartype and jaxtyping."""

import asyncio
import pickle
import subprocess
import sys
import textwrap
import typing
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal as L, NamedTuple, NewType, TypedDict, TypeVar

import jaxtyping as jt
import numpy as np
import pytest
from beartype import beartype
from beartype.roar import BeartypeCallHintViolation
from beartype.vale import Is
from typing_extensions import TypeAliasType, TypeVar as TypeVarWithDefault

import typedtensor as tt
from typedtensor import Add, Div, Float32, Float64, Floating, Int64, Mul, Rank1, Rank2, Sub, Tensor
from typedtensor.dims import B, Batch, D, H

F = TypeVar("F", bound=Floating)
G = TypeVarWithDefault("G", bound=Floating, default=Float32)
S = TypeVar("S", bound=tuple[Any, ...])
Rows = NewType("Rows", int)
Vec = Tensor[tuple[D], Float32]
Square = TypeAliasType("Square", Tensor[tuple[H, H], Float32], type_params=(H,))
Nest = TypeAliasType("Nest", "Vec[L[2]] | list[Nest]")


def z(*shape, dtype=np.float32):
    return tt.asarray(np.zeros(shape, dtype))


@dataclass(frozen=True)
class Dense(Generic[D, H, G]):
    weight: "Tensor[tuple[D, H], G]"
    width: H


@dataclass(frozen=True)
class Head(Dense[D, L[3]]):
    rest: "Head[D] | None" = None


@dataclass(frozen=True)
class Stack(Generic[*Batch, D]):
    rows: Tensor[tuple[*Batch, D], Float32]


@dataclass(frozen=True)
class Spelt:
    weight: jt.Float32[Tensor, "rows columns"]  # noqa: F722
    bias: jt.Float32[Tensor, " columns"]  # noqa: F722


class Pair(NamedTuple, Generic[D]):
    first: Vec[D]
    second: Vec[Add[D, L[1]]]


class Example(TypedDict):
    image: Vec[L[2]]


def function_of(*hints, returns=Any):
    def f(a, b=None):
        return a

    f.__annotations__ = dict(zip("ab", hints, strict=False)) | {"return": returns}
    return f


F64 = np.float64
SIZES = {
    "literal": ([Vec[L[3]]], [z(3)], [z(4)], "a, axis 0 is 4, but must be 3"),
    "rank": ([Tensor[Rank2]], [z(1, 2)], [z(2)], r"a has shape \(2,\)"),
    "dtype": ([Tensor[Any, Floating]], [z()], [z(dtype=int)], "a is Int64, but must be Floating"),
    "dtype union": ([Tensor[Any, Float32 | Int64]], [z()], [z(dtype=F64)], "Float32 or Int64"),
    "repeated": ([Tensor[tuple[D, D]]], [z(2, 2)], [z(2, 3)], "a, axis 1 is 3, but D is 2"),
    "optional": ([Vec[L[3]] | None], [None], [z(4)], "a, axis 0 is 4"),
    "no tensor": ([Vec[D]], [z(1)], [np.zeros(1)], r"a is an ndarray.*tt\.asarray"),
    "jaxtyping": ([jt.Float[Tensor, "b 3"]], [z(1, 3)], [z(1, 4)], "a, axis 1 is 4"),
    "string": (["Vec[L[3]]"], [z(3)], [z(4)], "a, axis 0 is 4"),
}
NAMES = {
    "shared": ([Vec[D], Vec[D]], [z(3), z(3)], [z(3), z(4)], r"is 4, but D is 3 \(from a\)"),
    "NewType": ([Vec[Rows], Vec[Rows]], [z(3), z(3)], [z(3), z(4)], "but Rows is 3"),
    "formula": ([Vec[D], Vec[Div[D, L[2]]]], [z(5), z(2)], [z(5), z(3)], "D//2 is 2"),
    "batch": (
        [Tensor[tuple[*Batch, D]], Tensor[tuple[*Batch]]],
        [z(2, 3, 4), z(2, 3)],
        [z(2, 3, 4), z(2, 4)],
        r"\*Batch is \(2, 3\)",
    ),
    "shape": ([Tensor[S], Tensor[S]], [z(1, 2), z(1, 2)], [z(1, 2), z(2)], r"S is \(1, 2\)"),
    "mixed": ([jt.Float[Tensor, "B D"], Vec[D]], [z(2, 3), z(3)], [z(2, 3), z(2)], "D is 3"),
    "broadcast": (
        [jt.Float[Tensor, "n"], jt.Float[Tensor, "#n"]],
        [z(3), z(1)],
        [z(3), z(2)],
        "b is no Float",
    ),
    "ndarray": (
        [jt.Float[Tensor, "n"], jt.Float[np.ndarray, "n"]],
        [z(3), np.zeros(3)],
        [z(3), np.zeros(2)],
        "b is no Float",
    ),
}
THE_REST = {
    "formula first": ([Vec[Mul[L[4], H]], Vec[H]], [z(8), z(2)], [z(8), z(3)], r"4\*H is 12"),
    "dtype variable": ([Tensor[Any, F]] * 2, [z(), z()], [z(), z(dtype=F64)], "never mix"),
    "dtype value": ([Tensor[Any, F], type[F]], [z(), Float32], [z(), Float64], "never mix"),
    "int": ([Vec[D], D], [z(3), 3], [z(3), 4], "b is 4, but D is 3"),
    "int first": (
        [tuple[D, D], Vec[D]],
        [(3, 3), z(3)],
        [(3, 4), z(3)],
        r"a\[1\] is 4, but D is 3",
    ),
    "no dim": ([list[Rows]], [[1, 2]], [[1, "2"]], "must be int"),
    "Variable": ([tt.Variable[tuple[L[1]]]], [tt.Variable(z(1))], [tt.Variable(z(2))], "a.value"),
    "ints": ([Tensor[S], S], [z(3), (3,)], [z(3), (4,)], r"S is \(3,\)"),
    "alias": ([Square[D], Vec[D]], [z(2, 2), z(2)], [z(2, 2), z(3)], "D is 2"),
    "recursive": ([Nest], [[[z(2)], z(2)]], [[[z(3)], z(2)]], r"a\[0\]\[0\], axis 0 is 3"),
    "union": ([Vec[D] | Square[D], Vec[D]], [z(2, 2), z(2)], [z(3, 3), z(2)], "no member"),
    "tuple": ([tuple[Vec[D], int]], [(z(1), 1)], [(z(1), 1, 2)], "a tuple of length 2"),
    "list": ([Sequence[Vec[D]]], [[z(1)] * 9], [[z(1)] * 8 + [z(2)]], r"a\[8\], axis 0 is 2"),
    "dict": ([dict[str, Vec[L[1]]]], [{"k": z(1)}], [{"k": z(2)}], r"a\['k'\], axis 0 is 2"),
    "TypedDict": ([Example], [{"image": z(2)}], [{"image": z(3)}], r"a\['image'\]"),
    "record": ([Dense[H, D], Vec[H]], [Dense(z(2, 3), 3), z(2)], [Dense(z(2, 3), 3), z(3)], "H is"),
    "int field": ([Dense[D, H]], [Dense(z(2, 3), 3)], [Dense(z(2, 3), 4)], "a.width is 4"),
    "default": ([Dense[D, H]], [Dense(z(1, 1), 1)], [Dense(z(1, 1, dtype=F64), 1)], "be Float32"),
    "bare": ([Dense], [Dense(z(1, 1, dtype=F64), 1)], [Dense(z(1), 1)], "a.weight has shape"),
    "inherited": (
        [Head[L[2]]],
        [Head(z(2, 3), 3, Head(z(2, 3), 3))],
        [Head(z(2, 3), 3, Head(z(2, 4), 3))],
        "a.rest.weight, axis 1 is 4, but must be 3",
    ),
    "variadic": ([Stack[L[1], B, D]], [Stack(z(1, 2, 3))], [Stack(z(2, 2, 3))], "must be 1"),
    "NamedTuple": ([Pair[D]], [Pair(z(1), z(2))], [Pair(z(1), z(3))], r"a.second.*D \+ 1 is 2"),
    "names in records": (
        [Spelt, Spelt],
        [Spelt(z(1, 2), z(2)), Spelt(z(2, 3), z(3))],
        [Spelt(z(1, 2), z(2)), Spelt(z(2, 3), z(2))],
        "b.bias, axis 0 is 2, but columns is 3",
    ),
    "value in string": ([jt.Float[Tensor, "{b}"], int], [z(2), 2], [z(2), 3], "a is no Float"),
    "class": ([float], [1], ["1"], "a is '1', but must be float"),
    "Literal": ([L["same", 1]], [1], [True], "must be 'same' or 1"),
    "callable": ([Callable[[int], int]], [abs], [1], "must be Callable"),
    "subclass": ([type[Exception]], [KeyError], [int], r"must be type\[Exception\]"),
    "validator": ([Annotated[int, Is[lambda n: n > 0]]], [1], [0], "a is 0"),
}
CASES = SIZES | NAMES | THE_REST


@pytest.mark.parametrize(("hints", "good", "bad", "message"), CASES.values(), ids=CASES)
def test_checked(hints, good, bad, message):
    f = tt.checked(function_of(*hints))
    for _ in range(2):
        assert f(*good) is f(**dict(zip("ab", good, strict=False))) is good[0]
        with pytest.raises((tt.ShapeError, TypeError), match=f"(?s)f: .*{message}"):
            f(*bad)
        with pytest.raises((tt.ShapeError, TypeError), match=message):
            f(**dict(zip("ab", bad, strict=False)))


@pytest.mark.parametrize("case", SIZES)
def test_plain_beartype(case):
    hints, good, bad, _ = SIZES[case]
    f = beartype(function_of(*hints))
    f(*good)
    with pytest.raises(BeartypeCallHintViolation):
        f(*bad)


@pytest.mark.parametrize("case", SIZES | NAMES)
def test_jaxtyped_with_beartype(case):
    hints, good, bad, _ = CASES[case]
    f = jt.jaxtyped(typechecker=beartype)(function_of(*hints))
    f(*good)
    with pytest.raises(jt.TypeCheckError):
        f(*bad)


def test_beartype_tells_variables_of_one_name_apart():
    beartype(function_of(Tensor[Any, TypeVar("T", bound=Floating)]))(z())
    beartype(function_of(Tensor[Any, TypeVar("T", bound=tt.Integer)]))(z(dtype=int))


def test_the_alias_works_with_isinstance_and_typing():
    assert isinstance(z(2, 3), Tensor[Rank2, Floating]) and isinstance(z(3), Vec[L[3]])
    assert not isinstance(z(2), Tensor[Rank2]) and not isinstance(3, Vec)
    assert isinstance(z(2), jt.Float32[Tensor, "..."]) and not isinstance(z(), jt.Int[Tensor, ""])
    assert Vec[L[3]] == Tensor[tuple[L[3]], Float32] == pickle.loads(pickle.dumps(Vec[L[3]]))
    assert not isinstance(z(4), typing.get_args(list[Vec[B]][L[5]])[0])
    evaluated = typing.get_type_hints(function_of(Tensor["Rank1", "Float32"]))["a"]
    with pytest.raises(tt.ShapeError):
        tt.ensure(z(1, 1), evaluated)
    for wrong in ((2, 3), ((B, D), Float32), (Float32,), (Rank1, np.float32)):
        with pytest.raises(TypeError, match=r"shape|dtype"):
            tt.checked(function_of(Tensor[wrong]))(z(1))


def test_the_result_is_checked_on_every_call():
    results = [z(2), z(2), z(3)]

    @tt.checked
    def f(x: Vec[D]) -> Vec[Sub[D, L[1]]]:
        return results.pop(0)

    f(z(3)), f(z(3))
    with pytest.raises(tt.ShapeError, match="f: the result, axis 0 is 3, but D - 1 is 2"):
        f(z(3))
    g = tt.checked(function_of(jt.Float[Tensor, "n"], int, returns=jt.Float[Tensor, "{b}"]))
    g(z(2), 2)
    with pytest.raises(tt.ShapeError, match="the result"):
        g(z(2), 3)


def test_extra_arguments_and_iterators():
    @tt.checked
    def f(items: Iterable[int], *xs: Vec[D], **named: Vec[D]):
        return list(items)

    assert f(iter([1, 2]), z(1), z(1), y=z(1)) == [1, 2]
    for args, named in (([z(1), z(2)], {"y": z(1)}), ([z(1), z(1)], {"y": z(2)})):
        with pytest.raises(tt.ShapeError):
            f(iter([]), *args, **named)


def test_methods_of_local_records_with_string_annotations():
    N = TypeVar("N", bound=int)

    @dataclass(frozen=True)
    class Bias(Generic[N]):
        values: "Vec[N]"

        @tt.checked
        def __add__(self, x: "Vec[N] | str") -> "Vec[N]":
            return NotImplemented if isinstance(x, str) else x

    assert Bias(z(2)).__add__("text") is NotImplemented
    Bias(z(2)) + z(2)
    with pytest.raises(tt.ShapeError, match=r"N is 3 \(from self\)"):
        Bias(z(3)) + z(2)


def test_coroutines_check_their_arguments():
    @tt.checked
    async def f(x: Vec[L[1]]) -> int:
        return 1

    assert asyncio.run(f(z(1))) == 1
    with pytest.raises(tt.ShapeError):
        asyncio.run(f(z(2)))


def test_an_unreadable_annotation_warns_and_the_others_hold():
    f = tt.checked(function_of("OnlyForMypy", Vec[L[1]]))
    with pytest.warns(UserWarning, match="OnlyForMypy"), pytest.raises(tt.ShapeError):
        f(1, z(2))


def test_a_verdict_keeps_no_argument():
    f, memory = tt.checked(function_of(jt.Float[Tensor, "#n"])), np.ones(2)
    f(tt.from_dlpack(memory, copy=False))
    memory = weakref.ref(memory)
    assert memory() is None


def test_ensure_sees_the_dims_of_the_enclosing_call_alone():
    def helper(y):
        return tt.ensure(y, Vec[D])

    @tt.checked
    def f(x: Vec[D], y, other):
        helper(other)
        return (lambda: y.pipe(tt.ensure, Vec[D]))()

    for _ in range(2):
        f(z(3), z(3), z(5))
        with pytest.raises(tt.ShapeError, match="ensure: the value, axis 0 is 3, but D is 4"):
            f(z(4), z(3), z(5))


@pytest.mark.parametrize("decorator", [tt.checked, tt.jit])
def test_a_new_type_binds_once_for_each_call(decorator):
    @decorator
    def f(a, b, result) -> Vec[Rows]:
        tt.ensure(a, Vec[Rows])
        tt.ensure(b, Vec[Rows])
        return result

    for n in (1, 2, 1):
        assert tt.ensure(f(z(n), z(n), z(n)), Vec[Rows]).shape == (n,)
        for wrong in ([z(n), z(3), z(n)], [z(n), z(n), z(3)]):
            with pytest.raises(tt.ShapeError, match=f"Rows is {n}"):
                f(*wrong)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in Python 3.12")
@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_type_parameter_syntax(future):
    source = """
        type Row[N: int] = Tensor[tuple[N], Float32]

        @dataclass(frozen=True)
        class Bias[N: int]:
            values: Row[N]

            @tt.checked
            def add[*Rest](self, x: Tensor[tuple[*Rest, N], Float32]) -> Row[N]:
                return tt.ensure(self.values, Row[N])
        """
    names = dict(globals())
    exec(future + textwrap.dedent(source), names)
    names["Bias"](z(2)).add(z(5, 2))
    with pytest.raises(tt.ShapeError, match="x, axis -1 is 3, but N is 2"):
        names["Bias"](z(2)).add(z(5, 3))


def test_beartypes_import_hook(tmp_path):
    module = """
        from __future__ import annotations
        from typedtensor import Float32, Rank1, Tensor
        def f(x: Tensor[Rank1, Float32]) -> None: ...
        """
    program = """
        import beartype.claw, sys, typedtensor as tt
        tt.jit, tt.checked
        assert "jaxtyping" not in sys.modules
        beartype.claw.beartype_package("hooked")
        import hooked
        hooked.f(tt.asarray([1.0]))
        print("passed")
        hooked.f(tt.asarray([1]))
        """
    (tmp_path / "hooked.py").write_text(textwrap.dedent(module))
    program = f"import sys; sys.path.append({str(tmp_path)!r})" + textwrap.dedent(program)
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout == "passed\n"
    assert "the value is Int64, but must be Float32" in run.stderr
