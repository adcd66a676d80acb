"""The import hook, which puts checks into a module's syntax tree before it is compiled."""

import ast
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

from typedtensor_pytest import enforcing

_ENFORCING = "@typedtensor"
"""The global through which a module reaches `enforcing`. No source text can clash with it."""


class CheckingFinder:
    def __init__(self, packages: Sequence[str]) -> None:
        self._packages = packages
        self.unused = set(packages)
        """The packages of which nothing has been imported yet."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        named = {each for each in self._packages if f"{name}.".startswith(f"{each}.")}
        if not named:
            return None
        specs = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec = next(filter(None, specs), None)
        # Test modules have pytest's own loader, which must stay to rewrite their asserts.
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = _CheckingLoader(name, spec.loader.path)
            self.unused -= named
        return spec


class _CheckingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Bypasses the bytecode cache, which ordinary runs share."""
        module = _AddChecks().visit(ast.parse(self.get_data(self.path), self.path))
        code: CodeType = compile(
            ast.fix_missing_locations(module), self.path, "exec", dont_inherit=True
        )
        return code

    def exec_module(self, module: ModuleType) -> None:
        vars(module)[_ENFORCING] = enforcing
        super().exec_module(module)


class _AddChecks(ast.NodeTransformer):
    def __init__(self) -> None:
        self._in_function = False

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        is_annotated = node.returns or any(each.annotation for each in parameters)
        # Innermost, since other decorators may change the signature.
        if self._visit_body(node, is_function=True) and is_annotated:
            node.decorator_list.append(_helper("function", node))
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # Outermost, so that it sees the `__init__` that `dataclass` writes.
        if self._visit_body(node, is_function=False) and node.decorator_list:
            node.decorator_list.insert(0, _helper("record", node.decorator_list[0]))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if self._in_function and node.value is not None:
            no_parameters = ast.arguments([], [], None, [], [], None, [])
            hint = ast.Lambda(no_parameters, node.annotation)
            arguments = [node.value, hint, ast.Constant(ast.unparse(node.target))]
            node.value = ast.copy_location(ast.Call(_helper("assigned", node), arguments, []), node)
        return node

    def _visit_body(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, *, is_function: bool
    ) -> bool:
        """Visits what is inside, and returns True, unless the node is marked `no_type_check`."""
        if any(ast.unparse(each).endswith("no_type_check") for each in node.decorator_list):
            return False
        outer, self._in_function = self._in_function, is_function
        self.generic_visit(node)
        self._in_function = outer
        return True


def _helper(name: str, place: ast.AST) -> ast.expr:
    return ast.copy_location(
        ast.Attribute(ast.Name(_ENFORCING, ast.Load()), name, ast.Load()), place
    )
