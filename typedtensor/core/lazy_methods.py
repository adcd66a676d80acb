"""The base class that `Tensor` has at run time, where the ops cannot be imported before it exists.

It holds a stand-in for each name in `methods.Methods`, until the first of them is used.
"""

import ast
import importlib
from pathlib import Path


class Methods:
    __slots__ = ()


class _StandIn:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, tensor: object, owner: type) -> object:
        declared = vars(importlib.import_module("typedtensor.core.methods").Methods)
        for name in _NAMES:
            setattr(Methods, name, declared[name])
        return declared[self._name].__get__(tensor, owner)


def _declared_names() -> list[str]:
    source = Path(__file__).with_name("methods.py").read_text(encoding="utf-8")
    declaration = ast.parse(source).body[-1]
    names = []
    for statement in ast.iter_child_nodes(declaration):
        match statement:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                names.append(name)
    return [name for name in names if name != "__slots__"]


_NAMES = _declared_names()
for _name in _NAMES:
    setattr(Methods, _name, _StandIn(_name))
