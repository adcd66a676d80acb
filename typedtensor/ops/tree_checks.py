"""Refuses the data that a tree would carry along as a plain value, and so pass by in silence."""

import numpy as np

from typedtensor.core.trees import Structure, describe, ends, flatten
from typedtensor.core.variable import Variable
from typedtensor.ops.scalar_operands import SCALAR_TYPES


def is_number(value: object) -> bool:
    return isinstance(value, SCALAR_TYPES)


def refuse_arrays(name: str, structure: Structure, root: str) -> None:
    for path, end in ends(structure.outline, root):
        if end is not None and hasattr(type(end.value), "__dlpack__") and not is_number(end.value):
            found = "an ndarray" if isinstance(end.value, np.ndarray) else "another library's array"
            raise TypeError(f"{name}: {path} is {found}. Convert it with tt.asarray")


def expect_tree(name: str, structure: Structure, root: str) -> None:
    """Refuses arrays, and a value with no leaves whose tensors lie where no tree reaches."""
    refuse_arrays(name, structure, root)
    if structure.size:
        return
    for path, end in ends(structure.outline, root):
        assert end is not None
        if isinstance(end.value, Variable):
            raise TypeError(f"{name}: {path} is a Variable, which is no leaf. Pass its .value")
        is_whole = end is structure.outline and end.value is not None and not is_number(end.value)
        if is_whole or flatten(getattr(end.value, "__dict__", None))[0]:
            raise TypeError(
                f"{name}: {path} is {describe(end.value)}, which is no tree of tensors. "
                "Pass tensors, or dataclasses, tuples, lists and dicts of them"
            )
