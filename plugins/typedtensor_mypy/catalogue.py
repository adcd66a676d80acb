"""Finds ops and their rules by reading the library's source.

Importing the ops would load Numba, and mypy keeps no decorators in its cache.
"""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from typedtensor.shapes import dtypes, rules
from typedtensor.shapes.operand import Outcome
from typedtensor_mypy import names

LIBRARY_FOLDER = Path(dtypes.__file__).parents[1]

_OP_HEADER = re.compile(
    r"^@op\(.*?^def (?P<name>\w+)\(.*?:(?=( +#[^\n]*)?$)", re.MULTILINE | re.DOTALL
)
"""From the decorator to the colon. Parsing no more than that saves mypy a noticeable time."""


@dataclass(frozen=True)
class Op:
    name: str
    parameters: tuple[str, ...]
    defaults: Mapping[str, object]
    rule: Callable[..., Outcome] | None
    rule_parameters: tuple[str, ...]


@functools.cache
def find_op(fullname: str) -> Op | None:
    module, _, name = fullname.rpartition(".")
    header = _op_headers(module).get(name) if module.startswith(names.LIBRARY) else None
    if header is None:
        return None
    definition = ast.parse(f"{header} ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    match definition.decorator_list[0]:
        case ast.Call(args=[ast.Attribute(attr=rule)]):
            return _read_op(definition, getattr(rules, rule))
    return _read_op(definition, None)


class Binding(NamedTuple):
    """What a member of `Tensor` stands for."""

    target: str
    """The function, by a name that it is exported under."""
    is_property: bool


@functools.cache
def tensor_members() -> dict[str, Binding]:
    modules: dict[str, str] = {}
    members = {}
    for node in ast.parse(_source(names.METHODS.rpartition(".")[0])).body:
        match node:
            case ast.ImportFrom(module=package, names=imported):
                modules |= {each.asname or each.name: f"{package}.{each.name}" for each in imported}
            case ast.ClassDef(name="Methods", body=body):
                members = dict(filter(None, map(_member, body)))
    return {
        name: Binding(f"{modules.get(module)}.{function}", is_property)
        for name, (module, function, is_property) in members.items()
    }


def _member(statement: ast.stmt) -> tuple[str, tuple[str, str, bool]] | None:
    """Reads `sum = ops.sum`, or a method or property that returns `ops.transpose(self)`."""
    match statement:
        case ast.Assign([ast.Name(name)], ast.Attribute(ast.Name(module), function)):
            return name, (module, function, False)
        case ast.FunctionDef(
            name, body=[*_, ast.Return(ast.Call(ast.Attribute(ast.Name(module), function)))]
        ):
            return name, (module, function, bool(statement.decorator_list))
    return None


@functools.cache
def _op_headers(module: str) -> dict[str, str]:
    return {header["name"]: header[0] for header in _OP_HEADER.finditer(_source(module))}


def _read_op(definition: ast.FunctionDef, rule: Callable[..., Outcome] | None) -> Op:
    given = definition.args
    parameters = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return Op(
        definition.name,
        tuple(parameter.arg for parameter in parameters if parameter is not None),
        _defaults(given),
        rule,
        tuple(inspect.signature(rule).parameters) if rule else (),
    )


def _source(module: str) -> str:
    path = LIBRARY_FOLDER.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _defaults(parameters: ast.arguments) -> dict[str, object]:
    positional = [*parameters.posonlyargs, *parameters.args]
    written = [
        *zip(reversed(positional), reversed(parameters.defaults), strict=False),
        *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
    ]
    defaults: dict[str, object] = {}
    for parameter, default in written:
        if isinstance(default, ast.Name) and hasattr(dtypes, default.id):
            defaults[parameter.arg] = getattr(dtypes, default.id)
        elif default is not None and not any(isinstance(n, ast.Name) for n in ast.walk(default)):
            defaults[parameter.arg] = ast.literal_eval(default)
    return defaults
