"""Routes the names that mypy asks about to the code that handles them.

The first plugin to claim a name gets it, so a name is claimed only if it has to do with tensors.
"""

import functools
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from mypy.checker import TypeChecker
from mypy.nodes import MypyFile, SymbolTableNode, TypeInfo
from mypy.operators import reverse_op_methods
from mypy.options import Options
from mypy.plugin import (
    AnalyzeTypeContext,
    AttributeContext,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
    Plugin,
    ReportConfigContext,
)
from mypy.types import FunctionLike, Type

from typedtensor.shapes.symbolic import Undecidable
from typedtensor_mypy import (
    annotations,
    attributes,
    catalogue,
    containers,
    control,
    integers,
    jaxtyping_annotations,
    memory,
    names,
    queries,
    returns,
    signatures,
    standard_library,
    transforms,
    unnamed,
    wrapping,
)
from typedtensor_mypy.sites import Site
from typedtensor_mypy.translation import NotReady, Translator

SignatureContext = TypeVar("SignatureContext", bound=FunctionSigContext | MethodSigContext)
ResultContext = TypeVar("ResultContext", bound=FunctionContext | MethodContext)
HookContext = TypeVar(
    "HookContext",
    bound=FunctionSigContext
    | MethodSigContext
    | FunctionContext
    | MethodContext
    | AttributeContext,
)
Router = TypeVar("Router", bound=Plugin)
Hook = TypeVar("Hook")
Answer = TypeVar("Answer", bound=Type)

_PLACE = "typedtensor.ops.updates.Place"
_SCATTER = "typedtensor.ops.scatter."
_CONVOLUTION_LAYER = "typedtensor.nn.layers.Conv2d.__call__"
_TREE_MAP = "typedtensor.tree.map"
_TRANSFORMS = "typedtensor.transforms."
_BINARY_OPERATORS = {*reverse_op_methods, *reverse_op_methods.values()}
_STANDARD_SIGNATURES = {
    "math.prod": standard_library.product_of,
    "builtins.map": standard_library.mapping,
    "builtins.min": standard_library.extreme,
    "builtins.max": standard_library.extreme,
    **dict.fromkeys(
        ("builtins.enumerate", "builtins.zip", "builtins.reversed", "itertools.pairwise"),
        standard_library.iteration,
    ),
}
_STANDARD_RESULTS: dict[str, Callable[[Site, FunctionContext], Type]] = {
    returns.NAME: returns.returned,
    "builtins.len": standard_library.length,
    "builtins.abs": partial(standard_library.as_op, "abs"),
    "builtins.pow": partial(standard_library.as_op, "pow"),
    "builtins.sum": standard_library.total,
    **dict.fromkeys(
        ("builtins.enumerate", "builtins.zip", "builtins.reversed", "builtins.list"),
        standard_library.over_rows,
    ),
}
_DEPENDENCY_PRIORITY = 10
_GAVE_UP = (
    "typedtensor could not check this. That is a bug in its plugin: --show-traceback shows where"
)


def _remembered(route: Callable[[Router, str], Hook]) -> Callable[[Router, str], Hook]:
    """Keeps each answer, but for a None that may change once mypy has inferred more."""
    hooks: dict[str, Hook] = {}
    memory.on_forgetting(hooks.clear)

    def remembering(plugin: Router, fullname: str) -> Hook:
        if fullname in hooks:
            return hooks[fullname]
        hook = route(plugin, fullname)
        if hook is not None or names.is_foreign(fullname) or fullname.startswith(names.CORE):
            hooks[fullname] = hook
        return hook

    return remembering


class TypedTensorPlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        memory.forget()  # an earlier run in this process had other classes
        self._types = Translator(self.lookup_fully_qualified)

    def report_config_data(self, ctx: ReportConfigContext) -> str | None:
        """mypy watches only the plugin's entry module, so the rest has to void its cache here."""
        return None if names.is_foreign(ctx.id) else _source_digest()

    def get_additional_deps(self, file: MypyFile) -> list[tuple[int, str, int]]:
        # This runs whenever a file is parsed, which is when the daemon's classes may change.
        memory.forget()
        if file.fullname + "." == names.ARITHMETIC:
            return [(_DEPENDENCY_PRIORITY, names.STATIC.removesuffix("."), -1)]
        return []

    def get_type_analyze_hook(self, fullname: str) -> Callable[[AnalyzeTypeContext], Type] | None:
        if fullname in jaxtyping_annotations.ANNOTATED:
            return partial(jaxtyping_annotations.analyze_annotated, self._types, fullname)
        if fullname in annotations.ARITHMETIC:
            return partial(
                annotations.analyze_arithmetic, self._types, annotations.ARITHMETIC[fullname]
            )
        symbol = self._find(fullname)
        node = symbol.node if symbol else None
        if fullname == names.TENSOR and isinstance(node, TypeInfo):
            return partial(annotations.analyze_tensor, self._types, node)
        if node is not None and annotations.needs_expansion(node):
            return partial(annotations.analyze_expansion, self._types, node)
        return None

    @_remembered
    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[FunctionSigContext], FunctionLike] | None:
        if fullname == "dataclasses.replace":
            return self._for_signature(signatures.replace, everywhere=True)
        if fullname in _STANDARD_SIGNATURES:
            return self._for_signature(_STANDARD_SIGNATURES[fullname])
        if fullname.startswith(names.LIBRARY):
            name = fullname.rpartition(".")[2]
            if catalogue.find_op(fullname):
                return self._for_signature(
                    lambda site, ctx: signatures.op_function(site, fullname, ctx)
                )
            if name == "pipe":
                return self._for_signature(signatures.pipe)
            if name == "ensure":
                return self._for_signature(signatures.ensure)
            result_of = control.CONTROL.get(name) if fullname.startswith(_TRANSFORMS) else None
            if solve := control.tree_map if fullname == _TREE_MAP else result_of:
                return self._for_signature(
                    lambda site, ctx: signatures.higher_order(site, name, solve, ctx)
                )
        return self._for_signature(signatures.function) if self._is_relevant(fullname) else None

    @_remembered
    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        owner, _, member = fullname.rpartition(".")
        if owner == names.TENSOR:
            if member == "pipe":
                return self._for_signature(signatures.pipe)
            if target := self._op_behind(member):
                return self._for_signature(
                    lambda site, ctx: signatures.op_method(site, target, ctx)
                )
        if owner == "numpy.ndarray" and member in _BINARY_OPERATORS:
            return self._for_signature(signatures.array_operator)
        if owner in containers.NAMES:
            return self._for_signature(
                lambda site, ctx: standard_library.container_method(site, member, ctx)
            )
        if owner == _PLACE:
            return self._for_signature(
                lambda site, ctx: signatures.update(site, _SCATTER + member, ctx)
            )
        if owner == names.TRANSFORMED:
            return self._for_signature(signatures.transformed) if member == "__call__" else None
        if fullname == _CONVOLUTION_LAYER:
            return self._for_signature(signatures.convolution_layer)
        if self._is_relevant_method(owner, member):
            return self._for_signature(partial(signatures.function, member=member))
        return None

    @_remembered
    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        if fullname == "functools.partial":
            return self._for_result(wrapping.wrap_partial, everywhere=True)
        if fullname in _STANDARD_RESULTS:
            return self._for_result(_STANDARD_RESULTS[fullname])
        name = fullname.rpartition(".")[2]
        if fullname.startswith(names.LIBRARY) and name in transforms.TRANSFORMS:
            return self._for_result(lambda site, ctx: wrapping.wrap(site, name, ctx))
        symbol = self._find(fullname) if "." in fullname else None
        is_class = symbol is not None and isinstance(symbol.node, TypeInfo)
        if "." not in fullname or (is_class and self._is_relevant(fullname)):
            return self._for_result(unnamed.check_again)
        return None

    @_remembered
    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        if fullname == f"{names.TENSOR}.__iter__":
            return self._for_result(attributes.rows)
        # A method of a TypeVar has no full name, and comes as "__mul__ of int".
        member, _, owner = fullname.partition(" of ")
        owner, _, member = (f"builtins.{owner}", "", member) if owner else fullname.rpartition(".")
        if member in integers.METHODS and self._is_number(owner):
            return self._for_result(integers.arithmetic)
        if member == "__neg__" and fullname != "builtins.int.__neg__" and self._is_number(owner):
            return self._for_result(integers.negation)
        return self._for_result(unnamed.check_again) if " of " in fullname else None

    @_remembered
    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        owner, _, member = fullname.rpartition(".")
        if owner == names.TENSOR and member in ("shape", "size"):
            return self._for_attribute(attributes.shape if member == "shape" else attributes.size)
        if owner == names.STACKED:
            return self._for_attribute(
                lambda site, ctx: attributes.stacked_field(site, member, ctx)
            )
        if owner == names.METHODS:
            binding = catalogue.tensor_members().get(member)
            if binding and binding.is_property and (target := self._op_behind(member)):
                return self._for_attribute(
                    lambda site, ctx: signatures.op_property(site, target, ctx.type)
                )
            return None
        symbol = self._find(fullname)
        if symbol is not None and symbol.type is not None and _needs_reading(symbol.type):
            return self._for_attribute(attributes.field)
        return None

    def _find(self, fullname: str) -> SymbolTableNode | None:
        return None if names.is_foreign(fullname) else self.lookup_fully_qualified(fullname)

    @memory.by_value
    def _op_behind(self, method: str) -> str | None:
        """The full name of the op that a method of `Tensor` is."""
        binding = catalogue.tensor_members().get(method)
        symbol = self.lookup_fully_qualified(binding.target) if binding else None
        fullname = symbol.fullname if symbol else None
        return fullname if fullname and catalogue.find_op(fullname) else None

    def _is_relevant(self, fullname: str) -> bool:
        if "." not in fullname or "@" in fullname:
            return True  # something local, which cannot be looked up and no other plugin claims
        symbol = self._find(fullname)
        if symbol is not None and isinstance(symbol.node, TypeInfo):
            return any(self._is_relevant_method(fullname, name) for name in ("__init__", "__new__"))
        return symbol is not None and _speaks_of_dims(symbol.type)

    def _is_relevant_method(self, owner: str, member: str) -> bool:
        symbol = self._find(owner)
        if symbol is None or not isinstance(symbol.node, TypeInfo):
            return "@" in owner
        method = symbol.node.get(member)
        if member == "__call__" and symbol.node.is_generic():
            return True  # its whole signature may be a type argument
        return method is not None and _speaks_of_dims(method.type)

    def _is_number(self, owner: str) -> bool:
        if owner in (names.INT, "builtins.float") or owner in queries.FORMULAS:
            return True
        symbol = self._find(owner)
        info = symbol.node if symbol else None
        return isinstance(info, TypeInfo) and info.is_newtype and info.has_base(names.INT)

    def _for_signature(
        self, handle: Callable[[Site, SignatureContext], FunctionLike], everywhere: bool = False
    ) -> Callable[[SignatureContext], FunctionLike]:
        def hook(ctx: SignatureContext) -> FunctionLike:
            default: FunctionLike = ctx.default_signature
            return self._run(handle, ctx, default, everywhere)

        return hook

    def _for_result(
        self, handle: Callable[[Site, ResultContext], Type], everywhere: bool = False
    ) -> Callable[[ResultContext], Type]:
        return lambda ctx: self._run(handle, ctx, ctx.default_return_type, everywhere)

    def _for_attribute(
        self, handle: Callable[[Site, AttributeContext], Type]
    ) -> Callable[[AttributeContext], Type]:
        return lambda ctx: self._run(handle, ctx, ctx.default_attr_type)

    def _run(
        self,
        handle: Callable[[Site, HookContext], Answer],
        ctx: HookContext,
        default: Answer,
        everywhere: bool = False,
    ) -> Answer:
        """`everywhere` is for the hooks that stand in for mypy's own."""
        assert isinstance(ctx.api, TypeChecker)
        site = Site(ctx.api, ctx.context, self._types)
        try:
            if not site.is_checked:
                return handle(site, ctx) if everywhere else default
            returns.expose(site)
            return handle(site, ctx)
        except (Undecidable, NotReady):
            return default
        except Exception:
            # One unchecked expression is better than no verdict on the rest of the program.
            if self.options.show_traceback:
                raise
            site.checker.note(_GAVE_UP, ctx.context)
            return default


def _needs_reading(field: Type) -> bool:
    return queries.has_formula(field) or bool(queries.axis_names_in(field))


def _speaks_of_dims(typ: Type | None) -> bool:
    return typ is not None and (queries.mentions_tensor(typ) or queries.has_dim_variable(typ))


@functools.cache
def _source_digest() -> str:
    folders = (Path(__file__).parent, catalogue.LIBRARY_FOLDER / "shapes")
    sources = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
