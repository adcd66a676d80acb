"""The types of calls through `grad`, `vmap`, `compose`, `partial` and their kin."""

from collections.abc import Callable
from typing import NamedTuple

from mypy.nodes import ARG_NAMED, ARG_POS, Expression
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    get_proper_type,
)

from typedtensor.shapes import transform_checks
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.symbolic import (
    UNKNOWN_AXES,
    Rest,
    Undecidable,
)
from typedtensor_mypy import recipes, trees
from typedtensor_mypy.queries import ANY, is_plain_tuple, is_tensor
from typedtensor_mypy.recipes import Recipe
from typedtensor_mypy.sites import Given, Site
from typedtensor_mypy.translation import to_dim, to_shape
from typedtensor_mypy.unions import MISFITS
from typedtensor_mypy.values import scalar_of


class Passed(NamedTuple):
    """The arguments of a call to a transformed function."""

    positional: list[Expression]
    keywords: dict[str, Expression]

    def to(self, site: Site, function: Expression) -> ProperType:
        kinds = [ARG_POS] * len(self.positional) + [ARG_NAMED] * len(self.keywords)
        names = [*[None] * len(self.positional), *self.keywords]
        return site.call(function, [*self.positional, *self.keywords.values()], kinds, names)


def apply(site: Site, transformed: Instance, passed: Passed) -> Type:
    try:
        recipe = recipes.read(site, transformed)
    except Undecidable:
        return ANY
    try:
        return TRANSFORMS[recipe.transform](site, recipe, passed)
    except Undecidable:
        return ANY
    except MISFITS as error:
        site.report(recipe.transform, error)
        return site.failed


def check_loss(site: Site, result: Type, has_aux: object) -> tuple[Type, Type]:
    """The scalar that `grad` differentiates, and what comes with it."""
    loss, aux = (
        pair_of(result, "the loss and the aux") if has_aux else (get_proper_type(result), ANY)
    )
    if is_tensor(loss):
        transform_checks.check_loss(site.types.operand("the result", loss))
    elif isinstance(loss, TupleType) or scalar_of(loss, None) is not None:
        raise ShapeError(
            "the function must return one tensor. "
            "To return more, give (value, aux) and pass has_aux=True"
        )
    return loss, aux


def pair_of(result: Type, parts: str) -> tuple[ProperType, ProperType]:
    result = get_proper_type(result)
    if isinstance(result, TupleType) and len(result.items) == 2:
        return get_proper_type(result.items[0]), get_proper_type(result.items[1])
    if isinstance(result, TupleType) or is_tensor(result):
        raise ShapeError(f"the function must return a pair: {parts}")
    return ANY, ANY


def jvp(site: Site, given: Given) -> Type:
    if not isinstance(given[1].type, TupleType):
        raise Undecidable
    primals = site.types.tuple_of(trees.with_tensors(site.types, p) for p in given[1].type.items)
    trees.expect_alike(site.types, "tangents", given[2].type, "primals", primals)
    result = site.call_with(site.source(given[0]), primals.items)
    if _has_aux(given):
        value, aux = pair_of(result, "the result and the aux")
        return site.types.tuple_of([value, value, aux])
    return site.types.tuple_of([result, result])


def vjp(site: Site, given: Given) -> Type:
    primals = [trees.with_tensors(site.types, primal.type) for primal in given.all_at(1)]
    result = site.call_with(site.source(given[0]), primals)
    value, *aux = pair_of(result, "the result and the aux") if _has_aux(given) else [result]
    function = site.types.instance("builtins.function")
    pullback = CallableType([value], [ARG_POS], [None], site.types.tuple_of(primals), function)
    return site.types.tuple_of([value, pullback, *aux])


def _has_aux(given: Given) -> bool:
    option = given.named("has_aux")
    return option is not None and bool(recipes.constant_of(option.type))


def _differentiate(site: Site, recipe: Recipe, passed: Passed) -> tuple[ProperType, Type]:
    """The function's result, and the argument or arguments that it is differentiated by."""
    argnums = recipe.constant("argnums", 0)
    positional = list(passed.positional)
    chosen = []
    for number in argnums if isinstance(argnums, tuple) else (argnums,):
        if not isinstance(number, int):
            raise Undecidable
        if not -len(positional) <= number < len(positional):
            raise ShapeError(f"argnums is {argnums}, but {len(positional)} arguments were given")
        chosen.append(trees.with_tensors(site.types, site.infer(positional[number])))
        positional[number] = site.value(chosen[-1])
    result = Passed(positional, passed.keywords).to(site, recipe.functions[0])
    return result, site.types.tuple_of(chosen) if isinstance(argnums, tuple) else chosen[0]


def _grad(site: Site, recipe: Recipe, passed: Passed) -> Type:
    has_aux = recipe.constant("has_aux", False)
    result, gradient = _differentiate(site, recipe, passed)
    try:
        _, aux = check_loss(site, result, has_aux)
    except MISFITS as error:
        site.report(recipe.transform, error)
        result = aux = ANY
    if recipe.transform == "value_and_grad":
        return site.types.tuple_of([result, gradient])
    return site.types.tuple_of([gradient, aux]) if has_aux else gradient


def _jacobian(site: Site, recipe: Recipe, passed: Passed) -> Type:
    result, inputs = _differentiate(site, recipe, passed)
    has_aux = recipe.constant("has_aux", False)
    value, aux = pair_of(result, "the result and the aux") if has_aux else (result, ANY)

    def block(output: Instance, source: Instance) -> Type:
        shape = to_shape(output.args[0]) + to_shape(source.args[0])
        is_writable = sum(isinstance(dim, Rest) for dim in shape) < 2
        return site.types.tensor(shape if is_writable else (UNKNOWN_AXES,), source.args[1])

    def row(_: str, output: Instance) -> Type:
        return trees.map_leaves(site.types, "", inputs, lambda _, source: block(output, source))

    derivative = trees.map_leaves(site.types, "", value, row)
    if recipe.transform == "hessian":
        derivative = trees.map_leaves(site.types, "", derivative, row)
    return site.types.tuple_of([derivative, aux]) if has_aux else derivative


def _vmap(site: Site, recipe: Recipe, passed: Passed) -> Type:
    sizes = [("axis_size", to_dim(recipe.options.get("axis_size", ANY)))]

    def remove_axis(path: str, tree: Type, axis: int) -> Type:
        return trees.unstack(site.types, path, tree, axis, sizes)

    def example(path: str, argument: Expression, axes: object) -> Expression:
        if axes is None:
            return argument
        return site.value(_along(site, path, site.infer(argument), axes, remove_axis))

    in_axes = recipe.constant("in_axes", 0)
    each = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(passed.positional)
    if len(each) != len(passed.positional):
        raise ShapeError(
            f"in_axes has {len(each)} entries, but {len(passed.positional)} arguments were given"
        )
    pairs = enumerate(zip(passed.positional, each, strict=True))
    examples = Passed(
        [example(f"args[{index}]", *pair) for index, pair in pairs],
        {
            name: example(f"kwargs[{name!r}]", argument, 0)
            for name, argument in passed.keywords.items()
        },
    )
    size = transform_checks.shared_size(sizes)
    result = examples.to(site, recipe.functions[0])

    def add_axis(path: str, tree: Type, axis: int) -> Type:
        return trees.stack(site.types, trees.with_tensors(site.types, tree), size, axis)

    return _along(site, "the result", result, recipe.constant("out_axes", 0), add_axis)


def _along(
    site: Site, path: str, tree: Type, axes: object, change: Callable[[str, Type, int], Type]
) -> Type:
    """Changes each part of a tree for which `axes`, a prefix of that tree, gives an axis."""
    tree = get_proper_type(tree)
    if axes is None:
        return tree
    if isinstance(axes, int):
        return change(path, tree, axes)
    if not isinstance(axes, tuple) or not is_plain_tuple(tree) or len(axes) != len(tree.items):
        return ANY
    pairs = enumerate(zip(tree.items, axes, strict=True))
    return site.types.tuple_of(_along(site, f"{path}[{i}]", *pair, change) for i, pair in pairs)


def _compose(site: Site, recipe: Recipe, passed: Passed) -> Type:
    result: Type = ANY
    for function in recipe.functions:
        result = passed.to(site, function)
        passed = Passed([site.value(result)], {})
    return result


def _partial(site: Site, recipe: Recipe, passed: Passed) -> Type:
    fixed = {name: site.value(typ) for name, typ in recipe.options.items()}
    leading = [fixed.pop(name) for name in list(fixed) if name.isdigit()]
    return Passed(leading + passed.positional, fixed | passed.keywords).to(
        site, recipe.functions[0]
    )


TRANSFORMS: dict[str, Callable[[Site, Recipe, Passed], Type]] = {
    "grad": _grad,
    "value_and_grad": _grad,
    "jacobian": _jacobian,
    "hessian": _jacobian,
    "vmap": _vmap,
    "compose": _compose,
    "partial": _partial,
    "jit": _compose,
    "checked": _compose,
    "checkpoint": _compose,
}
