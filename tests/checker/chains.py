"""Makes random chains of ops from the op table, as source that both mypy and Python can take."""

import operator
import random
import re
from dataclasses import dataclass, field

import numpy as np

import typedtensor as tt
from tests.ops.cases import Maker
from tests.ops.table import TABLE
from typedtensor.core.host import dtype_of

HEADER = """\
from math import inf, nan
from typing import Literal as L, TypeVar, reveal_type

import typedtensor as tt
from typedtensor import *
"""
MISTAKES = (tt.ShapeError, tt.DTypeError, IndexError)
_LEAST_NAMED_INT = 5
"""A smaller int may be an axis, and so stays a literal."""


@dataclass
class Step:
    template: str
    """The expression, with `<5>` for an int that a named dim could stand for."""
    outcome: list | Exception
    """The shape and dtype of each result, or what the op raised."""
    is_sized: bool


@dataclass
class Chain:
    inputs: dict = field(default_factory=dict)
    steps: list = field(default_factory=list)

    def source(self, name, named_sizes):
        """The lines of a function. The last `len(steps)` reveal one step each."""

        def dim(size):
            return f"N{size}" if size in named_sizes else f"L[{size}]"

        def integer(match):
            return f"n{match[1]}" if int(match[1]) in named_sizes else match[1]

        parameters = [
            f"{each}: Tensor[tuple[{', '.join(map(dim, shape)) or '()'}], {dtype}]"
            for each, (shape, dtype) in self.inputs.items()
        ]
        parameters += [f"n{size}: N{size}" for size in named_sizes]
        lines = [f"def {name}({', '.join(parameters)}) -> None:"]
        for number, step in enumerate(self.steps):
            expression = re.sub(r"<(\d+)>", integer, step.template)
            lines.append(f"    y{number} = {expression}; reveal_type(y{number})")
        return lines

    @property
    def sizes(self):
        return sorted({size for shape, _ in self.inputs.values() for size in shape if size > 1})


class _Continuing(Maker):
    """Makes a call whose first shape is that of the result before it, if the op can take it."""

    def __init__(self, choose, dtype, shape):
        super().__init__(choose, dtype)
        self.pending = shape

    def shape(self, least_rank=0, most_rank=3, least_size=0):
        shape, self.pending = self.pending, None
        fits = shape is not None and least_rank <= len(shape) <= most_rank
        if fits and all(least_size <= size <= 64 for size in shape):
            return shape
        return super().shape(least_rank, most_rank, least_size)


def random_chain(seed, first_row, length, spoils):
    """A chain that starts with `first_row`. If it `spoils`, its last call gets an odd operand."""
    rng = random.Random(f"{seed} {first_row.name}")
    chain, previous, row = Chain(), None, first_row
    for number in range(length):
        shape, dtype = previous or (None, rng.choice(row.dtypes))
        call = row.make(_Continuing(rng.choice, dtype, shape))
        specs = [(array.shape, dtype_of(array.dtype)) for array in call.arrays]
        if spoils and number == length - 1 and specs and row.jittable:
            victim = rng.randrange(len(specs))
            specs[victim] = _spoiled(rng, *specs[victim])
        names = [f"x{len(chain.inputs) + offset}" for offset in range(len(specs))]
        if previous in specs:
            names[specs.index(previous)] = f"y{number - 1}"
        operands = dict(zip(names, specs, strict=True))
        chain.inputs |= {f"x{len(chain.inputs) + i}": spec for i, spec in enumerate(specs)}
        template = _expression(rng, row, call, names)
        try:
            outcome = _run(template, operands, None if row.jittable else call.arrays)
        except tt.TraceError:
            break  # an index was spoiled into a mask, whose size only data can tell
        chain.steps.append(Step(template, outcome, row.jittable))
        gives_tuple = row.name.split()[0] in ("split", "unstack")
        if isinstance(outcome, Exception) or len(outcome) != 1 or gives_tuple or not row.jittable:
            break
        previous = outcome[0]
        row = rng.choice([each for each in TABLE if previous[1] in each.dtypes] or TABLE)
    return chain


def revealed_tensors(text, sizes):
    """The shape and dtype of each tensor in a revealed type. An unknown size is None."""

    class Formula:
        def __init__(self, operation):
            self.operation = operation

        def __getitem__(self, operands):
            return None if None in operands else self.operation(*operands)

    class Arguments:
        def __getitem__(self, arguments):
            return arguments

    class Items:
        def __getitem__(self, items):
            return items if isinstance(items, tuple) else (items,)

    class Found:
        def __getitem__(self, spec):
            found.append(spec)

    found = []
    names = {"Tensor": Found(), "tuple": Items(), "Literal": Arguments(), "Any": None}
    names |= {name: Formula(getattr(operator, name.lower())) for name in ("Add", "Sub", "Mul")}
    names |= {"Div": Formula(operator.floordiv)} | {f"N{size}": size for size in sizes}
    text = re.sub(r", fallback=.*(\])$", r"\1", re.sub(r"typedtensor[\w.]*\.", "", text))
    eval(text, {name: getattr(tt, name) for name in dir(tt) if name[0].isupper()} | names)
    return found


def _spoiled(rng, shape, dtype):
    kind = rng.choice(["size", "size", "rank", "dtype"])
    if kind == "dtype":
        return shape, rng.choice(
            [tt.Bool, tt.UInt8, tt.Int64, tt.Float16, tt.Float64, tt.Complex64]
        )
    if kind == "rank" or not shape:
        return rng.choice([shape[1:], (*shape, 1), (2, *shape)]), dtype
    axis = rng.randrange(len(shape))
    return (*shape[:axis], rng.choice([1, shape[axis] + 1]), *shape[axis + 1 :]), dtype


def _expression(rng, row, call, names):
    unused = iter(names)

    def written(value):
        if isinstance(value, np.ndarray):
            return next(unused)
        if isinstance(value, tuple):
            return f"({''.join(written(item) + ', ' for item in value)})"
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        if isinstance(value, slice):
            bounds = (value.start, value.stop, value.step)
            return ":".join("" if bound is None else written(bound) for bound in bounds)
        if type(value) is int and value >= _LEAST_NAMED_INT:
            return f"<{value}>"
        return "..." if value is ... else repr(value)

    def index(value):
        return written(value)[1:-1] if isinstance(value, tuple) and value else written(value)

    name = row.name.split()[0]
    if name == "getitem":
        return f"{written(call.args[0])}[{index(call.args[1])}]"
    if name.startswith("at."):
        x, where, values = call.args
        return f"{written(x)}.at[{index(where)}].{name[3:]}({written(values)})"
    arguments = [*map(written, call.args), *(f"{k}={written(v)}" for k, v in call.kwargs.items())]
    is_method = hasattr(tt.Tensor, name) and call.args and isinstance(call.args[0], np.ndarray)
    if is_method and not isinstance(getattr(tt.Tensor, name), property) and rng.random() < 0.5:
        return f"{arguments[0]}.{name}({', '.join(arguments[1:])})"
    return f"tt.{name}({', '.join(arguments)})"


def _run(template, operands, arrays):
    """Traces the call, which checks all that running it would and compiles nothing."""
    scope = {}
    exec(HEADER, scope)
    expression = re.sub(r"<(\d+)>", r"\1", template)
    function = eval(f"lambda {', '.join(operands)}: {expression}", scope)
    outcome = []

    def observed(*tensors):
        outcome.extend((y.shape, y.dtype) for y in tt.tree.leaves(function(*tensors)))

    try:
        if arrays is None:
            tt.trace(observed, *[tt.Spec(*spec) for spec in operands.values()])
        else:
            observed(*map(tt.asarray, arrays))
    except MISTAKES as error:
        return error
    return outcome
