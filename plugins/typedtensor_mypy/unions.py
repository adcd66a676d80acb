"""Checks a call whose arguments may each have one of several shapes, as after an `if` or a loop."""

import functools
import itertools
from collections.abc import Callable
from typing import TypeVar

from mypy.types import ProperType, UnionType, get_proper_type

from typedtensor.shapes.errors import TypedTensorError
from typedtensor_mypy import exactness
from typedtensor_mypy.queries import ANY, is_tensor, members
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.translation import Translator

Verdict = TypeVar("Verdict")

MISFITS = (TypedTensorError, IndexError)
"""What a rule or the solver raises for a mistake in the program."""

_MOST_COMBINATIONS = 16


def for_each_case(
    site: Site, arguments: list[Argument], check_one: Callable[[list[Argument]], Verdict]
) -> list[Verdict]:
    """What `check_one` gives for each combination of shapes that fits.

    Two unions often come from one `if`, so not every combination can occur. It is an error only
    if some shape fits in no combination.
    """
    if UnionType not in [type(argument.type) for argument in arguments]:
        return [exactness.retry(site, arguments, check_one)]
    check = functools.partial(exactness.retry, site, check=check_one)
    cases = [[a._replace(type=case) for case in _cases(site.types, a.type)] for a in arguments]
    combinations = list(itertools.product(*map(enumerate, cases)))
    if len(combinations) > _MOST_COMBINATIONS:
        return [
            check(
                [
                    a._replace(type=ANY) if len(c) > 1 else c[0]
                    for a, c in zip(arguments, cases, strict=True)
                ]
            )
        ]
    verdicts, failures = [], []
    fitted: set[tuple[int, int]] = set()
    for combination in combinations:
        choices = {(position, choice) for position, (choice, _) in enumerate(combination)}
        try:
            verdicts.append(check([argument for _, argument in combination]))
            fitted |= choices
        except MISFITS as error:
            failures.append((choices, error))
    for choices, failure in failures:
        if not choices <= fitted:
            raise failure
    return verdicts


def _cases(types: Translator, typ: ProperType) -> list[ProperType]:
    tensors = [member for member in members(typ) if is_tensor(member)]
    if len(tensors) < 2 or len(tensors) < len(members(typ)):
        return [typ]
    if len(tensors) == 2:
        return list(tensors)
    # mypy follows a loop for a few passes only, so a longer union is not all that can happen.
    return [functools.reduce(lambda a, b: get_proper_type(types.merge(a, b)) or ANY, members(typ))]
