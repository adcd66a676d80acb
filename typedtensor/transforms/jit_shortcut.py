"""Writes the straight-line Python function that serves repeated calls of one signature.

Walking the arguments as a tree costs more than a small program takes to run. A shortcut does the
same work with no loop: it tests the guards, picks out the addresses, launches the program, and
builds the result. For `f(layer, x)` it reads somewhat like this:

    def shortcut(args, kwargs):
        try:
            if c0() is not None: return MISS  # a trace is open
            v1, v2, = args
            if type(v1) is not c1: return MISS
            v3 = v1.a0
            if v3._layout is not c2: return MISS
            ...

None of the user's text enters the source. Values are passed as globals, and attribute names are
put into the compiled code.
"""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from typedtensor.backends.cpu.memory import aligned, size_class
from typedtensor.core.containers import Entries, Fields, Items
from typedtensor.core.layout import Layout
from typedtensor.core.program import Program, interceptor
from typedtensor.core.statics import Static, static_key
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import open_trace
from typedtensor.core.trees import Branch, Outline, ends
from typedtensor.core.variable import Variable
from typedtensor.transforms.jit_guards import Guard

Shortcut = Callable[[tuple[Any, ...], dict[str, Any]], Any]

MISS = object()
"""What a shortcut returns for a call that is not its own."""

_SHARED_BLOCK_BYTES = 1 << 14
"""Small outputs share blocks of up to this size, since a lease costs more than a tensor."""


class _Place(NamedTuple):
    """Expressions for the address of a buffer, and for what keeps it alive."""

    address: str
    owner: str


def write_shortcut(
    *,
    guards: Sequence[Guard],
    arguments: Outline,
    captured: Sequence[Tensor | Variable],
    layouts: Sequence[Layout],
    program: Program,
    result: Outline,
) -> Shortcut:
    """`arguments` outlines `(args, kwargs)`. `layouts` are of its leaves, then of `captured`."""
    assert isinstance(arguments, Branch)
    writer = _Writer(iter(layouts))
    with writer.testing():
        writer.require(f"{writer.constant(open_trace.get)}() is None")
        writer.require(f"{writer.constant(interceptor.get)}() is None")
        for name, outline in zip(("args", "kwargs"), arguments.children, strict=True):
            writer.match(name, outline)
        for guard in guards:
            writer.match_guard(guard)
        for each in captured:
            writer.capture(each)
    writer.lease(program.fresh_bytes, _lifetimes(program, result))
    writer.line(f"{writer.constant(program.launch)}({_listed(p.address for p in writer.places)})")
    leaves = iter([writer.tensor(*each) for each in program.results])
    writer.line(f"return {writer.build(result, leaves)}")
    return writer.finish()


def _lifetimes(program: Program, result: Outline) -> dict[int, Hashable]:
    """For each slot, a label shared by the outputs that the caller will likely drop together.

    Keeping one output keeps its whole block, so a logged loss must not share with a model.
    """
    is_tuple = isinstance(result, Branch) and issubclass(result.cls, tuple)
    parts = result.children if isinstance(result, Branch) and is_tuple else [result]
    part_of = [index for index, part in enumerate(parts) for _, end in ends(part) if end is None]
    return {
        slot: (part, not layout.spec.shape)
        for part, (layout, slot, _) in zip(part_of, program.results, strict=True)
    }


class _Writer:
    def __init__(self, layouts: Iterator[Layout]) -> None:
        self.places: list[_Place] = []
        """One for each of the program's slots."""
        self._layouts = layouts
        self._lines = ["def shortcut(args, kwargs):"]
        self._indent = 1
        self._numbers = count()
        self._constants: dict[int, str] = {}
        self._globals: dict[str, object] = {"MISS": MISS, "new": object.__new__, "Tensor": Tensor}
        self._attributes: dict[str, str] = {}

    def line(self, text: str) -> None:
        self._lines.append("    " * self._indent + text)

    def require(self, condition: str) -> None:
        self.line(f"if not ({condition}): return MISS")

    def local(self, expression: str) -> str:
        name = f"v{next(self._numbers)}"
        self.line(f"{name} = {expression}")
        return name

    def constant(self, value: object) -> str:
        name = self._constants.setdefault(id(value), f"c{len(self._constants)}")
        self._globals[name] = value
        return name

    def attribute(self, name: str) -> str:
        return self._attributes.setdefault(name, f"a{len(self._attributes)}")

    @contextmanager
    def testing(self) -> Iterator[None]:
        """A missing attribute, a deleted global or an emptied cell is a miss like any other."""
        self.line("try:")
        self._indent += 1
        yield
        self._indent -= 1
        self.line("except (AttributeError, KeyError, ValueError): return MISS")

    def finish(self) -> Shortcut:
        code = _compile("\n".join(self._lines))
        real_names = {stand_in: name for name, stand_in in self._attributes.items()}
        names = tuple([real_names.get(name, name) for name in code.co_names])
        return FunctionType(code.replace(co_names=names), self._globals)

    def match(self, value: str, outline: Outline) -> None:
        if outline is None:
            address = f"v{next(self._numbers)}"
            layout = self.constant(next(self._layouts))
            # A traced tensor has the address 0.
            self.require(f"{value}._layout is {layout} and ({address} := {value}._address)")
            self.places.append(_Place(address, f"{value}._owner"))
        elif isinstance(outline, Static):
            key = f"{self.constant(static_key)}({value}) == {self.constant(outline.key)}"
            self.require(f"{value} is {self.constant(outline.value)} or {key}")
        else:
            self.require(f"type({value}) is {self.constant(outline.cls)}")
            for child, inner in zip(self._open(value, outline), outline.children, strict=True):
                self.match(child, inner)

    def _open(self, value: str, branch: Branch) -> list[str]:
        """Tests the keys of a container, and returns the variables that hold its children."""
        container, keys = branch.container, self.constant(branch.keys)
        if isinstance(container, Fields):
            if not container.is_fixed:
                self.require(f"{self.constant(container.keys)}({value}) == {keys}")
            return [self.local(f"{value}.{self.attribute(name)}") for name in branch.keys]
        if isinstance(container, Entries) and branch.keys:
            self.require(f"(*{value},) == {keys}")
            if branch.cls is not dict or any(type(key) is not str for key in branch.keys):
                traits = self.constant(branch.traits)
                self.require(f"{self.constant(container.traits)}({value}) == {traits}")
            value = f"{value}.values()"
        else:
            self.require(f"len({value}) == {len(branch.keys)}")
        children = [f"v{next(self._numbers)}" for _ in branch.keys]
        if children:
            self.line(f"{_listed(children)} = {value}")
        return children

    def match_guard(self, guard: Guard) -> None:
        home = self.constant(guard.home)
        is_cell = isinstance(guard.home, CellType)
        now = f"{home}.cell_contents" if is_cell else f"{home}[{self.constant(guard.name)}]"
        self.require(f"{now} is {self.constant(guard.value)}")

    def capture(self, captured: Tensor | Variable) -> None:
        if isinstance(captured, Variable):
            self.match(self.local(f"{self.constant(captured)}._value"), None)
        else:
            next(self._layouts)
            address, owner = self.constant(captured._address), self.constant(captured._owner)
            self.places.append(_Place(address, owner))

    def lease(self, fresh_bytes: Sequence[int], lifetimes: dict[int, Hashable]) -> None:
        sizes: list[int] = []
        filling: dict[Hashable, int] = {}
        positions = []
        for slot, nbytes in enumerate(fresh_bytes, start=len(self.places)):
            block = filling.get(lifetimes[slot])
            if block is None or sizes[block] + nbytes > _SHARED_BLOCK_BYTES:
                block = filling[lifetimes[slot]] = len(sizes)
                sizes.append(0)
            positions.append((block, sizes[block]))
            sizes[block] += aligned(nbytes)
        leases = [self.local(f"{self.constant(size_class(size).lease)}()") for size in sizes]
        for block, offset in positions:
            address = self.local(_plus(f"{leases[block]}.address", offset))
            self.places.append(_Place(address, leases[block]))

    def tensor(self, layout: Layout, slot: int, offset: int) -> str:
        tensor, place = self.local("new(Tensor)"), self.places[slot]
        self.line(f"{tensor}._layout = {self.constant(layout)}")
        self.line(f"{tensor}._address = {_plus(place.address, offset)}")
        self.line(f"{tensor}._owner = {place.owner}")
        return tensor

    def build(self, outline: Outline, leaves: Iterator[str]) -> str:
        """The variable or constant that holds a tree with this outline."""
        if not isinstance(outline, Branch):
            return next(leaves) if outline is None else self.constant(outline.value)
        container, cls = outline.container, outline.cls
        children = [self.build(child, leaves) for child in outline.children]
        if cls is list:
            return self.local(f"[{_listed(children)}]")
        if cls is tuple:
            return self.local(f"({_listed(children)})")
        if cls is dict:
            pairs = zip(map(self.constant, outline.keys), children, strict=True)
            return self.local("{" + _listed(f"{key}: {child}" for key, child in pairs) + "}")
        if isinstance(container, Items) and issubclass(cls, tuple):
            new = self.constant(tuple.__new__)
            return self.local(f"{new}({self.constant(cls)}, ({_listed(children)}))")
        if isinstance(container, Fields):
            return self._build_record(outline, children)
        keys, traits = self.constant(outline.keys), self.constant(outline.traits)
        build = self.constant(container.build)
        return self.local(f"{build}({keys}, [{_listed(children)}], {traits})")

    def _build_record(self, branch: Branch, children: list[str]) -> str:
        record, stored = self.local(f"new({self.constant(branch.cls)})"), None
        for name, child in zip(branch.keys, children, strict=True):
            descriptor = inspect.getattr_static(branch.cls, name, None)
            if descriptor is not None and hasattr(type(descriptor), "__set__"):  # such as a slot
                self.line(f"{self.constant(descriptor.__set__)}({record}, {child})")
            else:
                stored = stored or self.local(f"{record}.__dict__")
                self.line(f"{stored}[{self.constant(name)}] = {child}")
        return record


def _listed(items: Iterable[str]) -> str:
    return "".join(f"{item}, " for item in items)


def _plus(address: str, offset: int) -> str:
    return f"{address} + {offset}" if offset else address


@lru_cache(maxsize=64)
def _compile(source: str) -> CodeType:
    module = compile(source, "<typedtensor jit shortcut>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))
