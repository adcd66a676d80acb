"""The plugin as a guest of mypy: the daemon, other plugins, other code and broken code."""

import ast
import os
import random
import re

import pytest

from tests.checker import harness
from typedtensor_mypy.catalogue import LIBRARY_FOLDER, find_op

LAYER = """\
from dataclasses import dataclass
from typing import Generic, Literal as L

import typedtensor as tt
from typedtensor import Float32, Mul, Tensor
from typedtensor.dims import B, D

@dataclass(frozen=True)
class Layer(Generic[D]):
    weight: Tensor[tuple[D, Mul[L[2], D]], Float32]

    def __call__(self, x: Tensor[tuple[B, D], Float32]) -> Tensor[tuple[B, Mul[L[2], D]], Float32]:
        return x @ self.weight

layer = Layer(tt.zeros((3, 6)))
batched = tt.vmap(layer)
"""

USER = """\
import typedtensor as tt
from layer import batched

def use() -> None:
    batched(tt.zeros((7, 2, 3))) @ tt.zeros((6, 1))
"""

WITHOUT_TENSORS = """\
import dataclasses
import functools
import math
from typing import Annotated, Final, NewType, TypeVar, reveal_type

N = TypeVar("N", bound=int)
UserId = NewType("UserId", int)
SIZE: Final = 3

@dataclasses.dataclass
class Point:
    x: Annotated[int, "a b"]

def pick(a: N, b: N) -> N:
    reveal_type((a * b, a**b, -a, max(a, b)))
    return a

def main(user: UserId, power: int) -> None:
    double = SIZE * 2
    mixed = [1, "a"]
    reveal_type((pick(1, 2), user + 1, double, 2**power, power**0.5, mixed[0], sum([1.5])))
    reveal_type((math.prod((2, 3)), len(mixed), abs(-1), functools.partial(pick, 1)))
    dataclasses.replace(Point(1), x="a")
    functools.partial(divmod, 1)(2, 3)
    functools.partial(len, 1)
"""

WITH_PYDANTIC = """\
from typing import Annotated, Literal as L

from pydantic import BaseModel, ConfigDict, Field

import typedtensor as tt

class Settings(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, frozen=True)
    width: Annotated[L[4], Field()]
    bias: tt.Tensor[tuple[L[4]], tt.Float32]

settings = Settings(width=4, bias=tt.zeros((4,)))
Settings(width=4)  # E: call-arg
settings.width = 4  # E: misc
tt.zeros((settings.width + 1,)) + settings.bias  # E: tensor-shape
"""


def test_it_loads_neither_numpy_nor_numba(tmp_path):
    program = (
        "import sys, typedtensor_mypy.hooks\n"
        "from typedtensor_mypy.catalogue import find_op\n"
        "assert find_op('typedtensor.ops.reduction.sum').rule\n"
        "print(*{'numpy', 'numba', 'jaxtyping'} & set(sys.modules), end='')"
    )
    finished = harness.run("-c", program, cwd=tmp_path)
    assert (finished.returncode, finished.stdout) == (0, ""), finished.stderr


def test_it_finds_every_op_that_the_source_defines():
    for path in LIBRARY_FOLDER.rglob("*.py"):
        module = ".".join(path.relative_to(harness.ROOT).with_suffix("").parts)
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef):
                is_op = any(ast.unparse(each).startswith("op(") for each in node.decorator_list)
                assert (find_op(f"{module}.{node.name}") is not None) == is_op, node.name


def test_code_without_tensors_is_checked_as_before(tmp_path):
    path = tmp_path / "plain.py"
    path.write_text(WITHOUT_TENSORS)
    with_plugin = harness.check(harness.configure(tmp_path), path)
    without = harness.check(harness.configure(tmp_path, plugins=""), path)
    assert with_plugin == without
    assert len(without) > 4


def test_it_works_beside_the_plugin_of_pydantic(tmp_path):
    path = tmp_path / "settings.py"
    path.write_text(WITH_PYDANTIC)
    config = harness.configure(tmp_path, plugins="typedtensor_mypy, pydantic.mypy")
    assert harness.differences(harness.check(config, path), path) == []


def test_a_transformed_function_comes_whole_from_the_cache(config, tmp_path):
    (tmp_path / "layer.py").write_text(LAYER)
    user = tmp_path / "user.py"
    user.write_text(USER)
    assert harness.check(config, user) == []
    user.write_text(USER.replace("(6, 1)", "(16, 1)"))
    [report] = harness.check(config, user)
    assert "x, axis 2 is 6, but y, axis 0 is 16" in report.message


def test_deep_nesting_takes_no_exponential_time(config, tmp_path):
    """At this depth, checking each argument twice would never end."""
    nested = "tt.tanh(" * 40 + "x" + " @ w)" * 40
    path = tmp_path / "deep.py"
    path.write_text(
        "import typedtensor as tt\n"
        "x, w = tt.zeros((2, 3)), tt.zeros((3, 3))\n"
        f"{nested} @ x  # E: tensor-shape\n"
        f"tt.vmap(lambda x: {nested})(x) @ x  # E: tensor-shape\n"
    )
    assert harness.differences(harness.check(config, path), path) == []


def test_the_daemon_follows_edits(tmp_path):
    config = harness.configure(tmp_path)
    layer = tmp_path / "layer.py"
    (tmp_path / "user.py").write_text(USER)

    def codes_with(source):
        layer.write_text(source)
        arguments = (
            "run",
            "--timeout",
            "120",
            "--",
            "--config-file",
            config,
            "user.py",
            "layer.py",
        )
        finished = harness.run("-m", "mypy.dmypy", *arguments, cwd=tmp_path)
        assert finished.returncode in (0, 1), finished.stdout + finished.stderr
        return [(report.path, report.code) for report in harness.parse(finished.stdout)]

    try:
        assert codes_with(LAYER) == []
        assert codes_with(LAYER.replace("(3, 6)", "(3, 16)")) == [("layer.py", "tensor-shape")]
        wider = LAYER.replace("(3, 6)", "(3, 9)").replace("L[2]", "L[3]")
        assert codes_with(wider) == [("user.py", "tensor-shape")]
        assert codes_with(LAYER + "\n") == []
    finally:
        harness.run("-m", "mypy.dmypy", "stop", cwd=tmp_path)


def half_written(source, rng):
    """The source with a share of its lines damaged, in ways that still parse."""
    tokens = ["None", "...", "'a'", "()", "[]", "x", "undefined", "0", "-1", "1.5", "tt", "Tensor"]
    tokens += ["(lambda: 0)", "*x", "**x", "True", "tt.zeros(())", "int", "N", "Mul[N]", "L[0]"]
    lines = source.splitlines()
    for number, line in enumerate(lines):
        spots = list(re.finditer(r"(?<=[(\[ ])[\w.]+(?=[,)\]])|, [\w.=]+(?=\))", line))
        if spots and not line.endswith(",") and "import" not in line and rng.random() < 0.5:
            spot = rng.choice(spots)
            replacement = "" if spot[0].startswith(",") else rng.choice(tokens)
            changed = line[: spot.start()] + replacement + line[spot.end() :]
            # mypy itself crashes on a `*` in a subscript where no tuple belongs.
            is_fair = "*" not in replacement or "[" not in line
            if is_fair and parses(changed) and parses(line):
                lines[number] = changed
    return "\n".join(lines)


def parses(line):
    statement = line.partition("  #")[0].strip()
    body = " pass" if statement.endswith(":") else ""
    try:
        compile(f"def f():\n {statement}{body}", "", "exec")
    except SyntaxError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_half_written_code_does_not_crash_it(config, tmp_path):
    rng = random.Random(int(os.environ.get("DAMAGE_SEED", "0")))
    paths = []
    for case in sorted(harness.CASES.glob("*.py")):
        for variant in range(3):
            paths.append(tmp_path / f"{case.stem}_{variant}.py")
            paths[-1].write_text(half_written(case.read_text(), rng))
    # `check` fails on a crash, since the settings turn off the plugin's own safety net.
    assert len(harness.check(config, harness.CASES / "reexports.py", *paths)) > 500
