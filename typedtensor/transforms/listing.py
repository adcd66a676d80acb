"""Writes a graph as a typed program that reads like Python."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from string import ascii_letters

from typedtensor.ir.control import HostCall, Nested, Switch
from typedtensor.ir.elementwise import Elementwise, Guard, ScalarOp
from typedtensor.ir.graph import Compound, Graph, Node, Pick, Primitive, Spec
from typedtensor.ir.movement import Broadcast, Reshape, Slice
from typedtensor.ir.structural import Accumulate, Constant, Contract, Reduce, ReplaceSlice
from typedtensor.transforms.primitives import CustomDerivative

_INDENT = "    "


def listing(name: str, graph: Graph, parameters: Sequence[str]) -> str:
    numbers = (f"v{number}" for number in count())
    unused = (each for each in numbers if each not in parameters)
    return "\n".join(_function(name, graph, parameters, unused))


def primitive_name(primitive: Primitive) -> str:
    match primitive:
        case ScalarOp(name):
            return name
        case Reduce(combine):
            return f"reduce_{combine}"
        case Accumulate(combine):
            return f"running_{combine}"
        case Constant():
            return "full"
        case Contract():
            return "einsum"
    return re.sub(r"(?<!^)(?=[A-Z])", "_", type(primitive).__name__).lower()


def _function(
    name: str, graph: Graph, parameters: Sequence[str], unused: Iterator[str]
) -> Iterator[str]:
    names = dict(zip(graph.inputs, parameters, strict=True))
    typed = ", ".join(f"{names[node]}: {_type(node.spec)}" for node in graph.inputs)
    yield f"def {name}({typed}) -> {_types(graph.output_specs)}:"
    for line in _statements(graph, names, unused):
        yield _INDENT + line


def _statements(graph: Graph, names: dict[Node, str], unused: Iterator[str]) -> Iterator[str]:
    # An elementwise op tells the shape of its constants, so those need no line of their own.
    spelled_out = set(graph.outputs).union(
        *[node.operands for node in graph.nodes if not isinstance(node.primitive, Elementwise)]
    )
    results: dict[Node, list[str]] = {}
    for node in graph.nodes:
        primitive = node.primitive
        if isinstance(primitive, Pick):
            names[node] = results[node.operands[0]][primitive.index]
            continue
        if isinstance(primitive, Constant) and node not in spelled_out:
            names[node] = repr(primitive.value)
            continue
        inner = primitive.graphs if isinstance(primitive, Nested) else {}
        for role, body in inner.items():
            yield from _function(role, body, [next(unused) for _ in body.inputs], unused)
        arguments = [*inner, *[names[operand] for operand in node.operands], *_options(primitive)]
        line = f"{primitive_name(primitive)}({', '.join(arguments)})"
        if isinstance(primitive, Compound):
            specs = primitive.infer_all(*[operand.spec for operand in node.operands])
            results[node] = [next(unused) for _ in specs]
            line = f"{', '.join(results[node])}: {_types(specs)} = {line}" if specs else line
        else:
            names[node] = next(unused)
            line = f"{names[node]}: {_type(node.spec)} = {line}"
        yield f"{line}  # {node.origin.scope}" if node.origin and node.origin.scope else line
    yield f"return {', '.join(names[output] for output in graph.outputs)}".rstrip()


def _options(primitive: Primitive) -> list[str]:
    """The parameters that the result's type does not already tell."""
    match primitive:
        case Guard(exception):
            return [f"raises={exception.__name__}"]
        case Elementwise() | Reshape() | Broadcast() | Switch() | HostCall():
            return []
        case Constant(value):
            return [repr(value)]
        case CustomDerivative(name=name):
            return [repr(name)]
        case Reduce(axes=axes):
            return [f"axes={axes}"]
        case Contract(left, right, result):
            letter = dict(zip(dict.fromkeys(left + right), ascii_letters, strict=False))
            words = [
                "".join(letter.get(label, "?") for label in each) for each in (left, right, result)
            ]
            return ['"{},{}->{}"'.format(*words)]
        case Slice(_, starts, steps) | ReplaceSlice(Slice(_, starts, steps)):
            return [f"starts={starts}", *[f"steps={steps}"] * any(step != 1 for step in steps)]
    return [
        f"{name}={value!r}"
        for name, value in vars(primitive).items()
        if not isinstance(value, Graph | Spec) and value is not False
    ]


def _type(spec: Spec) -> str:
    return f"{spec.dtype}[{', '.join(map(str, spec.shape))}]"


def _types(specs: Sequence[Spec]) -> str:
    return _type(specs[0]) if len(specs) == 1 else f"({', '.join(map(_type, specs))})"
