"""Between users' functions of trees and the graphs of flat lists of tensors."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import open_trace, trace
from typedtensor.core.trees import Structure, TreeError, describe, flatten
from typedtensor.ir.graph import Graph, GraphBuilder, Spec
from typedtensor.ops.arguments import operand
from typedtensor.ops.creation import asarray
from typedtensor.ops.tree_checks import is_number, refuse_arrays
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.transform_checks import axis_label, check_alike, shared_size

C = TypeVar("C", bound=Callable[..., Any])


class TreeClosure(NamedTuple):
    """A traced function that returns a tree. The graph's last inputs are the captured tensors."""

    graph: Graph
    captured: tuple[Tensor, ...]
    structure: Structure


def trace_tree(function: Callable[..., object], arguments: Sequence[Spec | Tensor]) -> TreeClosure:
    structures = []

    def flat(*inputs: Tensor) -> list[Tensor]:
        leaves, structure = flatten(function(*inputs))
        structures.append(structure)
        return leaves

    return TreeClosure(*trace(flat, arguments), *structures)


def sharing_captures(
    closures: Sequence[tuple[Graph, tuple[Tensor, ...]]],
) -> tuple[tuple[Graph, ...], list[Tensor]]:
    """The graphs, changed so that the last inputs of each are what any of them captured."""
    tensors = {id(x): x for _, captured in closures for x in captured}
    graphs = []
    for graph, captured in closures:
        count = len(graph.inputs) - len(captured)
        own = dict(zip(map(id, captured), graph.inputs[count:], strict=True))
        shared = [own.get(key) or GraphBuilder().input(spec_of(x)) for key, x in tensors.items()]
        graphs.append(Graph((*graph.inputs[:count], *shared), graph.nodes, graph.outputs))
    return tuple(graphs), list(tensors.values())


@contextmanager
def outside_traces() -> Iterator[None]:
    """Ops in this block run at once, even while a function is being traced."""
    token = open_trace.set(None)
    try:
        yield
    finally:
        open_trace.reset(token)


def spec_of(x: Tensor) -> Spec:
    return x._layout.spec


def row_spec(x: Tensor, axis: int) -> Spec:
    return Spec(x.shape[:axis] + x.shape[axis + 1 :], x.dtype)


def common_size(
    name: str, axes: Sequence[tuple[Operand, int]], option: str, stated: int | None
) -> int:
    """The one size of these axes of operands, which the parameter `option` may state."""
    sizes = [(axis_label(x.name, axis), x.shape[axis]) for x, axis in axes]
    if stated is not None:
        if not isinstance(stated, int | np.integer) or stated < 0:
            raise ValueError(f"{name}: {option} must be a count, but is {describe(stated)}")
        sizes.insert(0, (option, int(stated)))
    with prefixed(name):
        size = shared_size(sizes)
    if not isinstance(size, int):
        raise ValueError(f"{name}: there is no tensor to go along. Pass one, or give {option}")
    return size


def as_tensor(value: Any) -> Any:
    """A number as a tensor, and anything else as it is."""
    return asarray(value) if is_number(value) else value


def positions_of(name: str, option: str, argnums: Sequence[int], args: Sequence[Any]) -> list[int]:
    """The arguments that the parameter `option` names, counted from the first."""
    count = len(args)
    for number in argnums:
        if not -count <= number < count:
            raise TypeError(
                f"{name}: {option} asks for argument {number}, "
                f"but the call has {count} positional argument{'s' * (count != 1)}"
            )
    positions = [number % count for number in argnums]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{name}: {option} names an argument twice: {tuple(argnums)}")
    return positions


def expect_function(name: str, role: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"{name}: {role} must be a function, but is {describe(value)}")


def expect_spec(name: str, path: str, value: object, spec: Spec, like: str) -> Tensor:
    """`value` as a tensor of `spec`, which is that of the thing called `like`."""
    if is_number(value) and not isinstance(value, np.generic):
        try:
            value = asarray(value, dtype=spec.dtype)
        except DTypeError:
            raise DTypeError(
                f"{name}: {path} is {value!r}, but {like} is {spec.dtype}, which cannot hold it"
            ) from None
    value = as_tensor(value)
    if not isinstance(value, Tensor):
        raise TypeError(f"{name}: {path} is {describe(value)}, but {like} is a tensor")
    if spec_of(value) != spec:
        with prefixed(name):
            check_alike(operand(value, path), Operand(like, *spec))
    return value


def matching_leaves(
    name: str, tree: object, root: str, structure: Structure, specs: Sequence[Spec], like: str
) -> list[Tensor]:
    """The leaves of `tree`, which must have the structure and the specs of the tree `like`."""
    with prefixed(name):
        leaves = structure.leaves_of(tree, name=root, like=like)
    if all(type(x) is Tensor and spec_of(x) == spec for x, spec in zip(leaves, specs, strict=True)):
        return leaves
    rows = zip(structure.paths(root), leaves, specs, structure.paths(like), strict=True)
    return [expect_spec(name, *row) for row in rows]


class prefixed(AbstractContextManager[None]):
    """Has the errors of trees, shapes and dtypes speak in a transform's name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, (TreeError, ShapeError, DTypeError)):
            raise type(error)(f"{self._name}: {error}") from None


def flatten_specs(name: str, tree: object, root: str) -> tuple[list[Spec], Structure]:
    """The specs in a tree, in which a tensor may stand for its own."""
    leaves, structure = flatten(tree, is_leaf=lambda value: isinstance(value, Spec))
    refuse_arrays(name, structure, root)
    pairs = zip(structure.paths(root), leaves, strict=True)
    return [_valid_spec(f"{name}: {path}", leaf) for path, leaf in pairs], structure


def _valid_spec(place: str, leaf: Any) -> Spec:
    if isinstance(leaf, Tensor):
        return spec_of(leaf)
    shape, dtype = leaf
    if not isinstance(shape, tuple | list) or not all(
        isinstance(size, int | np.integer) and size >= 0 for size in shape
    ):
        raise ShapeError(f"{place} has the shape {shape!r}, which is no tuple of sizes")
    if not (isinstance(dtype, type) and issubclass(dtype, DType)) or dtype.is_abstract:
        raise DTypeError(f"{place} has the dtype {dtype!r}, but needs one such as tt.Float32")
    return Spec(tuple(map(int, shape)), dtype)


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def named_after(function: Callable[..., Any]) -> Callable[[C], C]:
    """Like `functools.wraps`, but without the annotations, which a transform makes untrue."""

    def decorate(wrapper: C) -> C:
        kept = ("__module__", "__name__", "__qualname__", "__doc__")
        functools.update_wrapper(wrapper, function, assigned=kept, updated=())
        return wrapper

    return decorate
