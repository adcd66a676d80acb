"""The type of a transformed function records how it was made, and each call works it out anew.

A plain signature could not serve: the shape of `vmap(lambda x: x.sum())` depends on its argument.
"""

from typing import NamedTuple

from mypy.nodes import Expression, LambdaExpr, RefExpr
from mypy.types import Instance, LiteralType, NoneType, ProperType, TupleType, Type, get_proper_type

from typedtensor.shapes.symbolic import Undecidable
from typedtensor_mypy import names
from typedtensor_mypy.queries import ANY, literal_of
from typedtensor_mypy.sites import Argument, Site

_lambdas: dict[tuple[str, str], LambdaExpr] = {}
"""By module and label. Only their own module may use them, as the cache does not hold them."""


class Recipe(NamedTuple):
    transform: str
    functions: list[Expression]
    options: dict[str, ProperType]

    def constant(self, name: str, default: object) -> object:
        """The value of an option, which must be made of literals, None and tuples."""
        return constant_of(self.options[name]) if name in self.options else default


def constant_of(typ: Type) -> object:
    typ = get_proper_type(typ)
    if isinstance(typ, TupleType):
        return tuple(map(constant_of, typ.items))
    if isinstance(typ, NoneType):
        return None
    if (literal := literal_of(typ)) is None:
        raise Undecidable
    return literal.value


def record(
    site: Site, transform: str, functions: list[Argument], options: dict[str, Type]
) -> Instance:
    tuple_of, literal = site.types.tuple_of, site.types.literal
    parts: list[Type] = [literal(transform), tuple_of(_describe(site, f) for f in functions)]
    parts += [tuple_of([literal(name), _frozen(site, typ)]) for name, typ in options.items()]
    return site.types.instance(names.TRANSFORMED, tuple_of(parts))


def read(site: Site, transformed: Instance) -> Recipe:
    match get_proper_type(transformed.args[0]):
        case TupleType(
            items=[LiteralType(value=str(transform)), TupleType(items=functions), *rest]
        ):
            options = {}
            for option in rest:
                match option:
                    case TupleType(items=[LiteralType(value=str(name)), value]):
                        options[name] = get_proper_type(value)
                    case _:
                        raise Undecidable
            return Recipe(transform, [_recall(site, function) for function in functions], options)
    raise Undecidable  # mypy has joined two recipes


def _describe(site: Site, function: Argument) -> Type:
    expression = function.expression
    if isinstance(expression, LambdaExpr):
        label = f"lambda at {expression.line}:{expression.column}"
        _lambdas[site.checker.tree.fullname, label] = expression
        return site.types.literal(label)
    if isinstance(expression, RefExpr) and expression.fullname.startswith(names.LIBRARY):
        return site.types.literal(expression.fullname)  # its rule is found by its name
    return function.type


def _recall(site: Site, description: Type) -> Expression:
    description = get_proper_type(description)
    if not isinstance(description, LiteralType):
        return site.value(description)
    label = str(description.value)
    if label.startswith(names.LIBRARY):
        return site.reference(label)
    return _lambdas.get((site.checker.tree.fullname, label)) or site.value(ANY)


def _frozen(site: Site, typ: Type) -> Type:
    """The type with written values as literals, which mypy would otherwise widen."""
    typ = get_proper_type(typ)
    if isinstance(typ, TupleType) and names.is_foreign(typ.partial_fallback.type.fullname):
        return site.types.tuple_of(_frozen(site, item) for item in typ.items)
    return literal_of(typ) or typ
