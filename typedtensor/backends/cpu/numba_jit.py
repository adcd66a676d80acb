"""Compiles LLVM IR with Numba's JIT. This is the one module that uses Numba's private API."""

import hashlib
import os
import sys
from functools import cache

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from typedtensor.backends import disk_cache
from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.machine import Machine
from typedtensor.backends.cpu.template import Template

_codegen = cpu_target.target_context.codegen()
_TARGET = (*_codegen.magic_tuple(), llvm.llvm_version_info)

HOST = Machine.of(triple=_TARGET[0], feature_list=_TARGET[2])
"""The processor that Numba compiles for, which `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` set."""

if sys.platform != "win32":
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@cache
def kernel_address(template: Template) -> int:
    """The address of the template's machine code, which stays for the life of the process."""
    function = Function(HOST.features)
    template.emit(function)
    digest = hashlib.sha256(f"{_TARGET}{function.module('kernel')}".encode()).hexdigest()
    name = disk_cache.PREFIX + digest[:40]
    engine = _codegen._engine._ee
    with global_compiler_lock:
        if not engine.get_function_address(name):
            code = disk_cache.fetch(name, lambda: _object_code(function.module(name)))
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
        return engine.get_function_address(name)


def _object_code(text: str) -> bytes:
    module = llvm.parse_assembly(text)
    module.triple = _TARGET[0]
    module.data_layout = _codegen._data_layout
    module.verify()
    # The IR is vectorised already. Numba's full optimiser would gain little, and take far longer.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, _codegen._pass_builder())
    return _codegen._tm.emit_object(module)
