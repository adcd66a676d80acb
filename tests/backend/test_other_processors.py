"""The templates, for processors with other vectors than this one's."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from tests.compiler.random_graphs import RandomGraph
from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.machine import Machine
from typedtensor.backends.cpu.step_table import launch_of
from typedtensor.compiler.kernel import Kernel
from typedtensor.compiler.pipeline import plan_graph
from typedtensor.compiler.steps import every_step
from typedtensor.ir.movement import View

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("cpu", "features"), [("haswell", "+avx,+avx2,+fma,+f16c"), ("x86-64", "+sse2")]
)
def test_the_kernel_tests_pass_with_narrower_vectors(cpu, features, tmp_path):
    host = llvm.get_host_cpu_features()
    if not all(host.get(feature[1:]) for feature in features.split(",")):
        pytest.skip(f"this processor cannot run code for {cpu}")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": tmp_path}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "tests/backend/test_kernels.py",
        "tests/compiler",
    ]
    done = subprocess.run(
        command, env=os.environ | target, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_kernels_compile_to_neon_code():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = "aarch64-unknown-linux-gnu"
    target = llvm.Target.from_triple(triple).create_target_machine()
    machine = Machine.of(triple, "")
    templates = set()
    for seed in range(40):
        graph, _ = RandomGraph(seed).build(steps=10)
        plan = plan_graph(graph, [View.dense(node.shape) for node in graph.inputs])
        kernels = [step for step in every_step(plan.steps) if isinstance(step, Kernel)]
        templates.update(launch_of(kernel, machine).template for kernel in kernels)
    assert {type(each).__name__ for each in templates} == {"LoopNest", "MatrixProduct", "TiledMap"}

    listings = []
    for template in templates:
        function = Function(machine.features)
        template.emit(function)
        module = llvm.parse_assembly(function.module("kernel"))
        module.triple = triple
        listings.append(target.emit_assembly(module))
    assert any("fmla" in listing for listing in listings)
