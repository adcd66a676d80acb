"""Loops and branches that compile to native ones."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple, TypeVar

from typedtensor.core.statics import Static
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import Closure, bind_all, call, trace, user_line
from typedtensor.core.trees import Structure, describe, flatten
from typedtensor.ir.control import Scan, Switch, While
from typedtensor.ir.graph import Graph, Origin, Spec
from typedtensor.ir.terms import Draft, cached
from typedtensor.ops import raw
from typedtensor.ops.arguments import operand
from typedtensor.ops.tree_checks import is_number, refuse_arrays
from typedtensor.shapes.dtypes import Bool, DType, Int64, Integer
from typedtensor.shapes.transform_checks import check_has_rows, check_selector
from typedtensor.transforms.arguments import (
    TreeClosure,
    as_tensor,
    common_size,
    expect_function,
    expect_spec,
    matching_leaves,
    prefixed,
    row_spec,
    sharing_captures,
    spec_of,
    trace_tree,
)
from typedtensor.transforms.passes.flags import Flags, chosen, cut, merged, others
from typedtensor.transforms.passes.prune import pruned
from typedtensor.transforms.rules.scan import apply_scan

C = TypeVar("C")
R = TypeVar("R")


def scan(
    f: Callable[..., Any], init: C, xs: Any = None, length: int | None = None, reverse: bool = False
) -> tuple[C, Any]:
    """Runs `carry, y = f(carry, x)` for each row of `xs`. Gives the last carry and all the `y`.

    The carry starts as `init` and keeps its structure, shapes and dtypes. Without `xs`, `length`
    counts the steps. With `reverse` the last row comes first, and each `y` still lies at its row.

    >>> import typedtensor as tt
    >>> total, before = tt.scan(lambda total, x: (total + x, total), 0, tt.arange(4))
    >>> total.item(), before.tolist()
    (6, [0, 0, 1, 3])
    """
    expect_function("scan", "f", f)

    def step(carry: Any, x: Any) -> tuple[Any, Any]:
        result = f(carry, x)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(
                f"scan: f must return (carry, y), but returns {describe(result)}. "
                "If there is no y, use fold"
            )
        return result[0], result[1]

    return _scan("scan", step, init, xs, length, reverse)


def fold(
    f: Callable[..., Any], init: C, xs: Any = None, length: int | None = None, reverse: bool = False
) -> C:
    """Runs `carry = f(carry, x)` for each row of `xs`, as `scan` does, and gives the last carry.

    >>> import typedtensor as tt
    >>> tt.fold(lambda number, digit: number * 10 + digit, 0, tt.asarray([1, 2, 3])).item()
    123
    """
    expect_function("fold", "f", f)
    return _scan("fold", lambda carry, x: (f(carry, x), None), init, xs, length, reverse)[0]


def while_loop(test: Callable[..., Any], body: Callable[..., Any], init: C) -> C:
    """Runs `carry = body(carry)` for as long as `test(carry)` holds. It has no reverse mode.

    >>> import typedtensor as tt
    >>> tt.while_loop(lambda n: n < 100, lambda n: n * 2, 1).item()
    128
    """
    expect_function("while_loop", "test", test)
    expect_function("while_loop", "body", body)
    carry, step = _trace_step("while_loop", lambda state: (body(state), None), init, [])

    def goes_on(*state: Tensor) -> list[Tensor]:
        return [_scalar("while_loop", "the result of test", test(carry.tree(state)), Bool)]

    graphs, captured = sharing_captures([trace(goes_on, carry.specs), step[:2]])
    result: C = carry.tree(bind_all(While(*graphs), *carry.tensors, *captured))
    return result


def cond(
    pred: Tensor[Any, Bool] | bool,
    true_fn: Callable[..., R],
    false_fn: Callable[..., Any],
    *operands: Any,
) -> R:
    """`true_fn(*operands)` if `pred` holds, or else `false_fn(*operands)`.

    Both are traced, and must return the same type. Only one runs.

    >>> import typedtensor as tt
    >>> x = tt.asarray(-3.0)
    >>> tt.cond(x > 0, tt.sqrt, tt.negative, x).item()
    3.0
    """
    is_false = raw.cast(~_scalar("cond", "pred", pred, Bool), Int64)
    result: R = _branch("cond", is_false, {"true_fn": true_fn, "false_fn": false_fn}, operands)
    return result


def switch(
    index: Tensor[Any, Integer] | int, branches: Sequence[Callable[..., R]], *operands: Any
) -> R:
    """`branches[index](*operands)`. An index that is negative or too large raises `IndexError`.

    >>> import typedtensor as tt
    >>> tt.switch(1, [tt.negative, tt.square], tt.asarray(3.0)).item()
    9.0
    """
    if not isinstance(branches, Sequence):
        raise TypeError(f"switch: branches is {describe(branches)}, but must be a sequence")
    count = len(branches)
    if not count:
        raise ValueError("switch: there are no branches")
    message = f"switch: index {{value}} is out of range for {count} branch{'es' * (count > 1)}"
    position = raw.checked_index(_scalar("switch", "index", index, Integer), count, message)
    named = {f"branches[{number}]": branch for number, branch in enumerate(branches)}
    result: R = _branch("switch", position, named, operands)
    return result


def _scalar(name: str, role: str, value: object, dtype: type[DType]) -> Tensor:
    x = as_tensor(value)
    if not isinstance(x, Tensor):
        raise TypeError(f"{name}: {role} must be a tensor, but is {describe(value)}")
    with prefixed(name):
        check_selector(operand(x, role), dtype)
    return x


def _branch(
    name: str, index: Tensor, branches: dict[str, Callable[..., Any]], operands: Sequence[Any]
) -> Any:
    for role, branch in branches.items():
        expect_function(name, role, branch)
    (first_role, first), *rest = branches.items()
    model = trace_tree(lambda: _with_tensors(first(*operands)), [])

    def traced(role: str, branch: Callable[..., Any]) -> Closure:
        def flat() -> list[Tensor]:
            specs, like = model.graph.output_specs, f"that of {first_role}"
            result = branch(*operands)
            return matching_leaves(
                name, result, f"the result of {role}", model.structure, specs, like
            )

        return trace(flat, [])

    graphs, captured = sharing_captures([model[:2], *[traced(*each) for each in rest]])
    return model.structure.unflatten(bind_all(Switch(graphs), index, *captured))


def _with_tensors(tree: object) -> Any:
    """`tree` with its numbers as tensors, but for those in dataclasses, which may be settings."""
    ends, structure = flatten(tree, is_leaf=lambda value: is_number(value) or is_dataclass(value))
    return structure.unflatten(map(as_tensor, ends))


class _Carry(NamedTuple):
    """A loop's state. The numbers among its leaves are settings that the loop does not change."""

    leaves: list[Any]
    structure: Structure

    @property
    def is_tensor(self) -> Flags:
        return tuple([isinstance(leaf, Tensor) for leaf in self.leaves])

    @property
    def tensors(self) -> list[Tensor]:
        return chosen(self.leaves, self.is_tensor)

    @property
    def specs(self) -> list[Spec]:
        return list(map(spec_of, self.tensors))

    def tree(self, tensors: Sequence[Tensor]) -> Any:
        flags = self.is_tensor
        return self.structure.unflatten(merged(flags, tensors, others(self.leaves, flags)))


def _trace_step(
    name: str, step: Callable[..., tuple[Any, Any]], init: object, rows: Sequence[Spec]
) -> tuple[_Carry, TreeClosure]:
    """The carry, and the graph of `step(carry, *rows)`, whose structure is that of `(list, y)`.

    A number in a dataclass stays a number, as a layer's stride must, unless the step changes it.
    """
    carry = _Carry(*flatten(_with_tensors(init), is_leaf=is_number))
    refuse_arrays(name, carry.structure, "init")
    paths = carry.structure.paths("the new carry"), carry.structure.paths("init")
    changed: set[int] = set()

    def flat(*inputs: Tensor) -> tuple[list[Tensor], Any]:
        state, row = cut(inputs, len(carry.tensors))
        new_carry, y = step(carry.tree(state), *row)
        with prefixed(name):
            leaves = carry.structure.leaves_of(new_carry, name="the new carry", like="init")
        changed.update(
            at
            for at, (old, new) in enumerate(zip(carry.leaves, leaves, strict=True))
            if is_number(old) and (isinstance(new, Tensor) or Static(new) != Static(old))
        )
        pairs = chosen(zip(leaves, carry.leaves, *paths, strict=True), carry.is_tensor)
        return [expect_spec(name, path, x, spec_of(old), like) for x, old, path, like in pairs], y

    while True:
        traced = trace_tree(flat, [*carry.specs, *rows])
        if not changed:
            return carry, traced
        while changed:
            at = changed.pop()
            carry.leaves[at] = as_tensor(carry.leaves[at])


def _scan(
    name: str,
    step: Callable[[Any, Any], tuple[Any, Any]],
    init: C,
    xs: object,
    length: int | None,
    reverse: bool,
) -> tuple[C, Any]:
    sequences, of_xs = flatten(xs)
    refuse_arrays(name, of_xs, "xs")
    if not sequences and flatten(xs, is_leaf=lambda x: is_number(x) or isinstance(x, range))[0]:
        raise TypeError(f"{name}: xs holds no tensor. Convert it with tt.asarray")
    named = list(map(operand, sequences, of_xs.paths("xs")))
    with prefixed(name):
        for sequence in named:
            check_has_rows(sequence)
    count = common_size(name, [(sequence, 0) for sequence in named], "length", length)

    carry, (body, captured, structure) = _trace_step(
        name,
        lambda state, *rows: step(state, of_xs.unflatten(rows)),
        init,
        [row_spec(x, 0) for x in sequences],
    )
    operands = [*carry.tensors, *sequences, *captured]
    loop = Scan(body, count, len(carry.tensors), len(sequences), bool(reverse))
    graph = _scan_graph(loop, tuple(map(spec_of, operands)), user_line())
    state, ys = structure.unflatten(call(graph, operands))
    return carry.tree(state), ys


@cached
def _scan_graph(loop: Scan, specs: tuple[Spec, ...], origin: Origin | None) -> Graph:
    with Draft() as draft:
        draft.builder.origin = origin
        return pruned(draft.finish(apply_scan(loop, *map(draft.input, specs))))
