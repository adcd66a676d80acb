from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import typedtensor as tt
from typedtensor import tree

ONE, TWO = tt.asarray(1.0), tt.asarray(2.0)


@dataclass(frozen=True)
class Frozen:
    a: object
    b: object = "label"


@dataclass(frozen=True, slots=True)
class Slotted:
    a: object


@dataclass
class Mutable:
    a: object


class Pair(NamedTuple):
    a: object
    b: object


def containers(children):
    entries = st.dictionaries(st.text("a'\n", max_size=2) | st.integers(0, 2), children, max_size=3)
    return st.one_of(
        st.lists(children, max_size=3),
        st.lists(children, max_size=3).map(tuple),
        entries,
        entries.map(OrderedDict),
        entries.map(lambda each: defaultdict(list, each)),
        st.builds(Frozen, children, children),
        st.builds(Slotted, children),
        st.builds(Mutable, children),
        st.builds(Pair, children, children),
    )


TENSORS = st.integers(0, 9).map(tt.asarray)
TREES = st.recursive(
    TENSORS | st.sampled_from([None, 1, True, -0.0, "a"]), containers, max_leaves=8
)
identity = tt.jit(lambda value: value)


@pytest.mark.filterwarnings("ignore::typedtensor.RetraceWarning")
@settings(max_examples=150, deadline=None, derandomize=True)
@given(TREES)
def test_trees_come_back_as_they_were(value):
    leaves, structure = tree.flatten(value)
    for rebuilt in (tree.unflatten(structure, leaves), identity(value), identity(value)):
        assert repr(rebuilt) == repr(value)
        assert tree.structure(rebuilt) == structure
        assert hash(tree.structure(rebuilt)) == hash(structure)
        assert tree.equal(rebuilt, value)
    for path, leaf in zip(structure.paths("value"), leaves, strict=True):
        assert eval(path) is leaf


def test_map_matches_dicts_by_key_and_keeps_the_first_order():
    difference = tree.map(tt.subtract, {"b": TWO, "a": ONE}, {"a": ONE, "b": ONE})
    assert [(key, x.item()) for key, x in difference.items()] == [("b", 1), ("a", 0)]
    assert tree.equal({"b": TWO, "a": ONE}, {"a": ONE, "b": TWO})


def test_map_carries_other_fields_along():
    table = np.arange(3)
    value = Frozen(ONE, [table, {1}, None])
    assert tree.map(tt.add, value, Frozen(ONE, [table.copy(), {1}, None])).b[0] is table
    assert tree.map_with_path(lambda path, x: path, [value]) == [Frozen("[0].a", value.b)]
    assert tree.map(str, [1, ONE.shape], is_leaf=lambda x: isinstance(x, int)) == ["1", ()]


@pytest.mark.parametrize("rebuild", [lambda value: tree.map(tt.positive, value), identity])
def test_post_init_runs_once_and_what_it_set_is_kept(rebuild):
    @dataclass(frozen=True)
    class Scaled:
        x: tt.Tensor
        half: tt.Tensor = field(init=False)

        def __post_init__(self):
            object.__setattr__(self, "half", self.x)
            object.__setattr__(self, "x", self.x * 2)
            object.__setattr__(self, "undeclared", "kept")

        @cached_property
        def cached(self):
            return self.x

    original = Scaled(ONE)
    assert original.cached.item() == 2
    for rebuilt in (rebuild(original), rebuild(original)):
        assert (rebuilt.x.item(), rebuilt.half.item(), rebuilt.undeclared) == (2, 1, "kept")
        assert "cached" not in vars(rebuilt)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (Frozen([ONE]), "at a, tree 2 has a list, but tree 1 has a dict"),
        (Frozen({"v": [ONE]}), "at a, tree 2 has the key 'v', but tree 1 has no such key"),
        (Frozen({}), "at a, tree 2 has no key 'w', but tree 1 has one"),
        (Frozen({"w": []}), "at a['w'], tree 2 has a list of length 0, but tree 1 has length 1"),
        (Frozen({"w": [ONE]}, "x"), "at b, tree 2 has 'x', but tree 1 has 'label'"),
        (ONE, "tree 2 has a tensor, but tree 1 has a Frozen"),
    ],
)
def test_a_difference_is_named_by_its_path(other, message):
    with pytest.raises(tt.TreeError) as raised:
        tree.map(tt.add, Frozen({"w": [ONE]}), other)
    assert str(raised.value) == f"tree.map: {message}"


def test_static_values_differ_by_type_and_value():
    values = [1, 1.0, True, 0.0, -0.0, 1 + 0j, np.float32(1), np.float64(1), "1", None]
    values += [frozenset({1}), frozenset({True}), {1: None}, {True: None}, slice(1), slice(1.0)]
    assert len({tree.structure(value) for value in values}) == len(values)
    assert tree.structure(float("nan")) == tree.structure(float("nan"))


def test_equal_looks_at_shape_dtype_and_elements():
    for other in (TWO, ONE[None], ONE.astype(tt.Float64), 1.0, [ONE]):
        assert not tree.equal(ONE, other)
    assert not tree.equal(ONE * float("nan"), ONE * float("nan"))


def test_a_prefix_spreads_over_branches():
    structure = tree.structure(({"a": ONE, "b": [ONE, ONE]}, ONE))
    assert structure.spread(({"b": None, "a": 1}, 0)) == [1, None, None, 0]


def test_bad_trees_are_refused():
    with pytest.raises(tt.TreeError, match=r"got 2 leaves, but Structure\(\[\*\]\) has 1"):
        tree.unflatten(tree.structure([ONE]), [ONE, ONE])
    loop = []
    loop.append(loop)
    with pytest.raises(tt.TreeError, match="contains itself"):
        tree.leaves(loop)
