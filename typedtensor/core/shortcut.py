"""Writes the straight-line Python function that serves repeated calls of one kind.

Walking the arguments costs more than a small program takes to run. A shortcut, of an op or of a
function under `jit`, does the same work with no loop: it tests the arguments, picks out their
addresses, launches the program, and builds the result. For `f(layer, x)` it begins like this:

    def shortcut(args, kwargs):
        try:
            if not (len(args) == 2): return MISS
            v0, v1, = args
            if not (type(v0) is c1): return MISS
            v2 = v0.a0
            if not (v2._layout is c2 and (v3 := v2._address)): return MISS
"""

import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from typedtensor.backends.cpu.executable import Executable, observers, run_steps
from typedtensor.backends.cpu.memory import size_class
from typedtensor.compiler.rounding import aligned
from typedtensor.core.containers import Entries, Fields, Items
from typedtensor.core.program import Program, interceptor
from typedtensor.core.source import Source, listed
from typedtensor.core.statics import EQUAL_ONLY_IF_ALIKE, Static, static_key
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import open_trace
from typedtensor.core.trees import Branch, Outline, ends

Shortcut = Callable[[tuple[Any, ...], dict[str, Any]], Any]

MISS = object()
"""What a shortcut returns for a call that is not its own."""

MOST_IN_TURN = 8
"""So many shortcuts are tried before a call takes the long way."""

_SHARED_BLOCK_BYTES = 1 << 14
"""Small outputs share blocks of up to this size, since a lease costs more than a tensor."""


def promoted(shortcut: Shortcut, latest: tuple[Shortcut, ...]) -> tuple[Shortcut, ...]:
    """The shortcuts to try from now on, this one first."""
    return (shortcut, *[each for each in latest if each is not shortcut])[:MOST_IN_TURN]


class _Place(NamedTuple):
    """Expressions for the address of a buffer, and for what keeps it alive."""

    address: str
    owner: str


class ShortcutWriter(Source):
    """The program's inputs are taken in order, each by `match`, `take` or `take_constant`."""

    def __init__(self, program: Program) -> None:
        super().__init__("def shortcut(args, kwargs):")
        self._program = program
        self._places: list[_Place] = []
        """One for each of the program's slots."""

    @contextmanager
    def testing(self) -> Iterator[None]:
        """A missing attribute, a deleted global or an emptied cell is a miss like any other."""
        with self.block("try:"):
            yield
            for variable in (open_trace, interceptor):
                self.require(f"{self.constant(variable.get)}() is None")
            self.require(f"not {self.constant(observers)}")
        self.line(f"except (AttributeError, KeyError, ValueError): return {self.constant(MISS)}")

    def require(self, condition: str) -> None:
        self.line(f"if not ({condition}): return {self.constant(MISS)}")

    def arguments(self, count: int, keywords: Sequence[str]) -> list[str]:
        """Tests the form of the call, and returns the variables that hold its arguments."""
        self.require(f"len(args) == {count}")
        names = self.constant(tuple(keywords))
        self.require(f"(*kwargs,) == {names}" if keywords else "not kwargs")
        by_name = [self.local(f"kwargs[{self.constant(name)}]") for name in keywords]
        return self._unpack("args", count) + by_name

    def match(self, value: str, outline: Outline) -> None:
        """Tests a tree, and takes its tensors."""
        if outline is None:
            address = self.new_name()
            layout = self.constant(self._program.layouts[len(self._places)])
            # A traced tensor has the address 0.
            self.require(f"{value}._layout is {layout} and ({address} := {value}._address)")
            self._places.append(_Place(address, f"{value}._owner"))
        elif isinstance(outline, Static):
            self.require(self._is_same(value, outline.value))
        else:
            self.require(f"type({value}) is {self.constant(outline.cls)}")
            for child, inner in zip(self._open(value, outline), outline.children, strict=True):
                self.match(child, inner)

    def take(self, tensor: str) -> None:
        """Takes a variable that will hold a fitting tensor once the tests have passed."""
        self._places.append(_Place(f"{tensor}._address", f"{tensor}._owner"))

    def take_constant(self, tensor: Tensor) -> None:
        self._places.append(_Place(self.constant(tensor._address), self.constant(tensor._owner)))

    def finish(self, result: Outline) -> Shortcut:
        """Runs the program, and returns its outputs as a tree with this outline."""
        program = self._program
        self._lease(program.fresh_bytes, _lifetimes(program, result))
        if program.executable is not None:
            self._launch(program.executable)
        leaves = iter([self._tensor(*each) for each in program.results])
        self.line(f"return {self._build(result, leaves)}")
        return self.function()

    def _is_same(self, value: str, expected: object) -> str:
        """A condition that agrees with `static_key`, and spares the usual values that call."""
        if type(expected) in EQUAL_ONLY_IF_ALIKE:
            kind = self.constant(type(expected))
            is_equal = f"type({value}) is {kind} and {value} == {self.constant(expected)}"
        elif type(expected) is slice:
            names = ("start", "stop", "step")
            parts = [self._is_same(f"{value}.{name}", getattr(expected, name)) for name in names]
            is_equal = " and ".join([f"type({value}) is slice", *parts])
        else:
            key = self.constant(static_key(expected))
            is_equal = f"{self.constant(static_key)}({value}) == {key}"
        return f"({value} is {self.constant(expected)} or {is_equal})"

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
            return self._unpack(f"{value}.values()", len(branch.keys))
        self.require(f"len({value}) == {len(branch.keys)}")
        return self._unpack(value, len(branch.keys))

    def _unpack(self, items: str, count: int) -> list[str]:
        names = [self.new_name() for _ in range(count)]
        if names:
            self.line(f"{listed(names)} = {items}")
        return names

    def _lease(self, fresh_bytes: Sequence[int], lifetimes: dict[int, Hashable]) -> None:
        sizes: list[int] = []
        filling: dict[Hashable, int] = {}
        positions = []
        for slot, nbytes in enumerate(fresh_bytes, start=len(self._places)):
            block = filling.get(lifetimes[slot])
            if block is None or sizes[block] + nbytes > _SHARED_BLOCK_BYTES:
                block = filling[lifetimes[slot]] = len(sizes)
                sizes.append(0)
            positions.append((block, sizes[block]))
            sizes[block] += aligned(nbytes)
        leases = [self.local(f"{self.constant(size_class(size).lease)}()") for size in sizes]
        for block, offset in positions:
            address = self.local(_plus(f"{leases[block]}.address", offset))
            self._places.append(_Place(address, leases[block]))

    def _launch(self, executable: Executable) -> None:
        """`Executable.launch`, written out."""
        if (workspaces := executable.workspaces) is None:
            self._run(executable, "0")
            return
        block = self.local(f"{self.constant(workspaces.borrow)}()")
        with self.block("try:"):
            self._run(executable, f"{block}[0]")
        self.line(f"finally: {self.constant(workspaces.give_back)}({block})")

    def _run(self, executable: Executable, workspace: str) -> None:
        words = [self.constant(executable.header), workspace, *[at for at, _ in self._places]]
        self.line(f"frame = {self.constant(executable.pack)}({listed(words)})")
        with self.block(f"if status := {self.constant(run_steps)}(frame):"):
            self.line(f"{self.constant(executable.resume)}(status, frame)")

    def _tensor(self, layout: object, slot: int, offset: int) -> str:
        tensor, place = self._new(Tensor), self._places[slot]
        self.line(f"{tensor}._layout = {self.constant(layout)}")
        self.line(f"{tensor}._address = {_plus(place.address, offset)}")
        self.line(f"{tensor}._owner = {place.owner}")
        return tensor

    def _new(self, cls: type) -> str:
        return self.local(f"{self.constant(object.__new__)}({self.constant(cls)})")

    def _build(self, outline: Outline, leaves: Iterator[str]) -> str:
        """The variable or constant that holds a tree with this outline."""
        if not isinstance(outline, Branch):
            return next(leaves) if outline is None else self.constant(outline.value)
        container, cls = outline.container, outline.cls
        children = [self._build(child, leaves) for child in outline.children]
        if cls is list:
            return self.local(f"[{listed(children)}]")
        if cls is tuple:
            return self.local(f"({listed(children)})")
        if cls is dict:
            pairs = zip(map(self.constant, outline.keys), children, strict=True)
            return self.local("{" + listed(f"{key}: {child}" for key, child in pairs) + "}")
        if isinstance(container, Items) and issubclass(cls, tuple):
            new = self.constant(tuple.__new__)
            return self.local(f"{new}({self.constant(cls)}, ({listed(children)}))")
        if isinstance(container, Fields):
            return self._build_record(outline, children)
        keys, traits = self.constant(outline.keys), self.constant(outline.traits)
        build = self.constant(container.build)
        return self.local(f"{build}({keys}, [{listed(children)}], {traits})")

    def _build_record(self, branch: Branch, children: list[str]) -> str:
        record, stored = self._new(branch.cls), None
        for name, child in zip(branch.keys, children, strict=True):
            descriptor = inspect.getattr_static(branch.cls, name, None)
            if descriptor is not None and hasattr(type(descriptor), "__set__"):  # such as a slot
                self.line(f"{self.constant(descriptor.__set__)}({record}, {child})")
            else:
                stored = stored or self.local(f"{record}.__dict__")
                self.line(f"{stored}[{self.constant(name)}] = {child}")
        return record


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


def _plus(address: str, offset: int) -> str:
    return f"{address} + {offset}" if offset else address
