import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

PACKAGE = '''
"""A docstring, and then a future import."""
from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, no_type_check

import typedtensor as tt
from typedtensor import Float32, Tensor
from typedtensor.dims import D


@dataclass(frozen=True)
class Layer(Generic[D]):
    scale: Tensor[tuple[D], Float32]
    bias: Tensor[tuple[D], Float32]

    def apply(self, x: Tensor[tuple[D], Float32]) -> Tensor[tuple[D], Float32]:
        return x

    @staticmethod
    def head(x: Tensor[tuple[D], Float32], n: int) -> None:
        first: Tensor[tuple[D], Float32] = x[:n]


@tt.vmap
def batched(x: Tensor[tuple[()], Float32]) -> Tensor[tuple[()], Float32]:
    return x


@no_type_check
def exempt(x: str): ...
'''

TESTS = """
import typedtensor as tt
from model.layers import Layer, batched, exempt

TWO, THREE = tt.asarray([1.0, 2.0]), tt.asarray([1.0, 2.0, 3.0])

def test_right():
    Layer(TWO, TWO).apply(TWO), Layer.head(TWO, 2), batched(TWO), exempt(1)

def test_argument():
    Layer(TWO, TWO).apply(THREE)

def test_field():
    Layer(TWO, THREE)

def test_variable():
    Layer.head(TWO, 1)
"""


def python(*arguments, folder):
    path = os.pathsep.join(map(str, [ROOT, ROOT / "plugins", folder]))
    environment = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, *arguments]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return run.stdout + run.stderr


def test_one_flag_enforces_a_package_and_leaves_no_trace(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "layers.py").write_text(PACKAGE)
    (tmp_path / "conftest.py").write_text("import model.layers")
    (tmp_path / "test_model.py").write_text(TESTS)
    pytest = ("-m", "pytest", "-p", "typedtensor_pytest", "--tb=short")

    report = python(*pytest, "--typedtensor-packages=model,mdoel", folder=tmp_path)
    assert "3 failed, 1 passed" in report
    assert re.findall(r"^E +\S+ShapeError: (.*?),", report, re.MULTILINE) == [
        "Layer.apply: x",
        "Layer: self.bias",
        "Layer.head: first",
    ]
    assert "nothing checked in mdoel" in report
    assert "4 passed" in python(*pytest, folder=tmp_path)


def test_loading_the_plugin_imports_nothing_heavy(tmp_path):
    program = "import sys, typedtensor_pytest; print({'typedtensor', 'numpy'} & set(sys.modules))"
    assert python("-c", program, folder=tmp_path) == "set()\n"
