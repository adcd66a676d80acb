"""The types of loops, branches and `tree.map`, which call the function that they are given."""

from collections.abc import Callable

from mypy.types import (
    AnyType,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeVarType,
    get_proper_type,
)

from typedtensor.shapes import transform_checks
from typedtensor.shapes.dtypes import Bool, DType, Integer
from typedtensor.shapes.symbolic import Dim, Undecidable
from typedtensor_mypy import transforms, trees
from typedtensor_mypy.displays import written_items
from typedtensor_mypy.queries import ANY, is_tensor
from typedtensor_mypy.sites import Argument, Given, Site
from typedtensor_mypy.translation import is_any, to_dim
from typedtensor_mypy.unions import MISFITS


def scan(site: Site, given: Given) -> Type:
    carry, length, result = _step(site, given)
    new_carry, output = transforms.pair_of(result, "the new carry and the output")
    _keep_carry(site, "scan", carry, new_carry)
    outputs = trees.stack(site.types, trees.with_tensors(site.types, output), length)
    return site.types.tuple_of([carry, outputs])


def fold(site: Site, given: Given) -> Type:
    carry, _, new_carry = _step(site, given)
    _keep_carry(site, "fold", carry, new_carry)
    return carry


def while_loop(site: Site, given: Given) -> Type:
    carry = _carry(site, given[2])
    _expect_scalar(site, "the result of test", site.call_with(site.source(given[0]), [carry]), Bool)
    _keep_carry(site, "while_loop", carry, site.call_with(site.source(given[1]), [carry]))
    return carry


def cond(site: Site, given: Given) -> Type:
    _expect_scalar(site, given[0].name, given[0].type, Bool)
    return _branches(site, [given[1], given[2]], given.all_at(3))


def switch(site: Site, given: Given) -> Type:
    _expect_scalar(site, given[0].name, given[0].type, Integer)
    branches = given[1]
    if not isinstance(branches.type, TupleType):
        raise Undecidable
    items = branches.type.items
    written = written_items(branches.expression, len(items))
    functions = [
        Argument(f"{branches.name}[{i}]", 1, get_proper_type(typ), written[i])
        for i, typ in enumerate(items)
    ]
    return _branches(site, functions, given.all_at(2))


def tree_map(site: Site, given: Given) -> Type:
    function, tree = site.source(given[0]), given[1].type
    others = [trees.leaves(site.types, "", other.type) for other in given.all_at(2)]
    results: dict[tuple[Type, ...], Type] = {}

    def change(path: str, leaf: Instance) -> Type:
        arguments = (leaf, *(other.get(path, ANY) for other in others))
        if arguments not in results:
            results[arguments] = site.call_with(function, arguments)
        result = get_proper_type(results[arguments])
        is_vague = isinstance(result, AnyType) or (is_tensor(result) and is_any(result.args[0]))
        return leaf if is_vague else result

    if given.named("is_leaf") is not None:
        raise Undecidable
    return trees.map_leaves(
        site.types, "", tree, change, lambda part: part if isinstance(part, TypeVarType) else ANY
    )


def _carry(site: Site, init: Argument) -> Type:
    typ = init.type if init.expression is None else site.infer(init.expression)
    return trees.with_tensors(site.types, typ)


def _step(site: Site, given: Given) -> tuple[Type, Dim, ProperType]:
    """The carry, the number of steps, and what one step returns."""
    carry = _carry(site, given[1])
    sizes: list[tuple[str, Dim]] = []
    if (length := given.named("length")) is not None:
        sizes.append(("length", to_dim(length.type)))
    xs = given.at(2)
    if xs is not None and is_tensor(xs.type):
        transform_checks.check_has_rows(site.types.operand("xs", xs.type))
    item = NoneType() if xs is None else trees.unstack(site.types, "xs", xs.type, 0, sizes)
    return (
        carry,
        transform_checks.shared_size(sizes),
        site.call_with(site.source(given[0]), [carry, item]),
    )


def _keep_carry(site: Site, loop: str, carry: Type, new_carry: Type) -> None:
    try:
        trees.expect_alike(site.types, "the new carry", new_carry, "init", carry)
    except MISFITS as error:
        site.report(loop, error)


def _branches(site: Site, functions: list[Argument], operands: list[Argument]) -> Type:
    given = [
        operand.type if operand.expression is None else site.infer(operand.expression)
        for operand in operands
    ]
    results = [(f.name, site.call_with(site.source(f), given)) for f in functions]
    known = [(name, result) for name, result in results if not is_any(result)]
    if not known:
        return ANY
    first, model = known[0][0], trees.with_tensors(site.types, known[0][1])
    for name, result in known[1:]:
        trees.expect_alike(site.types, f"the result of {name}", result, f"that of {first}", model)
    return model


def _expect_scalar(site: Site, name: str, typ: ProperType, dtype: type[DType]) -> None:
    if is_tensor(typ):
        transform_checks.check_selector(site.types.operand(name, typ), dtype)


CONTROL: dict[str, Callable[[Site, Given], Type]] = {
    "scan": scan,
    "fold": fold,
    "while_loop": while_loop,
    "cond": cond,
    "switch": switch,
    "jvp": transforms.jvp,
    "vjp": transforms.vjp,
}
