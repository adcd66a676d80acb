"""Checks a call whose arguments may each have one of several shapes, as after an `if` or a loop."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

from mypy.types import ProperType, UnionType, get_proper_type

from typedtensor.shapes.errors import TypedTensorError
from typedtensor_mypy import exactness, names
from typedtensor_mypy.queries import ANY, is_tensor, members
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.translation import Translator, is_any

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


def vaguest(types: Translator, typ: ProperType) -> ProperType | None:
    """The one of several tensors that stands for them all, as `(B, ?)` does for `(B, D)`."""
    tensors = [member for member in members(typ) if is_tensor(member)]
    others = [member for member in members(typ) if not is_tensor(member)]
    if not tensors or not all(map(is_any, others)):
        return None
    merged = types.instance(names.TENSOR, ANY, ANY) if others else _merged(types, tensors)
    return merged if others or merged in tensors else None


def _cases(types: Translator, typ: ProperType) -> list[ProperType]:
    options = members(typ)
    if len(options) > 1 and (vague := vaguest(types, typ)) is not None:
        return [vague]
    if len(options) < 2 or not all(map(is_tensor, options)):
        return [typ]
    # mypy follows a loop for a few passes only, so a longer union is not all that can happen.
    return options if len(options) == 2 else [_merged(types, options)]


def _merged(types: Translator, tensors: Sequence[ProperType]) -> ProperType:
    return functools.reduce(lambda a, b: get_proper_type(types.merge(a, b)) or ANY, tensors)
