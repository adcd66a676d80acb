from llvmlite import binding

class _JitEngine:
    _ee: binding.ExecutionEngine

class _Codegen:
    _data_layout: str
    _engine: _JitEngine
    _tm: binding.TargetMachine
    def _pass_builder(self) -> binding.PassBuilder: ...
    def magic_tuple(self) -> tuple[str, str, str]: ...

class _Context:
    def codegen(self) -> _Codegen: ...

class _Target:
    target_context: _Context

cpu_target: _Target
